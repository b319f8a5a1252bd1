/* Text for people. */
#include "fs/util/text.h"
#include "tests/unit/fixture.h"

static void escaping_leaves_one_harmless_line(void **state G_GNUC_UNUSED)
{
    assert_text(text_escape("caf\u00e9 \\ \u65e5"), "caf\u00e9 \\ \u65e5");
    assert_text(text_escape("a\nb\tc\r\033[2J\x7f"), "a\\nb\\tc\\x0d\\x1b[2J\\x7f");
    assert_text(text_escape("\xc2\x9b"), "\\xc2\\x9b");
    assert_text(text_escape("\xe2\x80\xa8"), "\\xe2\\x80\\xa8");
    assert_text(text_escape("\xff \xed\xa0\x80 \xe2\x82"), "\\xff \\xed\\xa0\\x80 \\xe2\\x82");
}

static void bash_reads_a_quoted_word_back(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = {"a", "7", " ", "'", "\"", "\\", "$",    "`",    "*",    "~",
                                         "!", "#", "{", ";", "\n", "\t", "\033", "\xff", "\xc3", "\u00e9"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) script = g_string_new("printf %s/"), expected = g_string_new(NULL);
    for (int i = 0; i < 1000; i++) {
        g_autoptr(GString) word = g_string_new(NULL);
        for (int size = g_rand_int_range(random, 0, 6); size > 0; size--)
            g_string_append(word, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *quoted = text_quote(word->str);
        assert_text(text_escape(quoted), quoted);
        g_string_append_printf(script, " %s", quoted);
        g_string_append_printf(expected, "%s/", word->str);
    }
    char *output = NULL;
    assert_true(g_spawn_sync(NULL, (char *[]){"bash", "-c", script->str, NULL}, NULL, G_SPAWN_SEARCH_PATH,
                             NULL, NULL, &output, NULL, NULL, NULL));
    assert_text(output, expected->str);
    assert_text(text_quote("/app/src/auth-2.ts"), "/app/src/auth-2.ts");
}

static void agent_names(void **state G_GNUC_UNUSED)
{
    g_autofree char *too_long = g_strnfill(LOCKDB_NAME_MAX + 1, 'n');
    assert_true(is_agent_name("Zo\u00eb's agent") && is_agent_name(too_long + 1));
    const char *bad[] = {"", too_long, "a\n", "\x7f", "\xc2\x85", "\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(is_agent_name(bad[i]));
}

static void durations(void **state G_GNUC_UNUSED)
{
    assert_int_equal(parse_duration("500ms"), 500);
    assert_int_equal(parse_duration("030s"), 30000);
    assert_int_equal(parse_duration("10m"), 600000);
    assert_int_equal(parse_duration("2h"), 2 * HOUR);
    const char *bad[] = {
        "", "5", "s", "-1s", "+1s", " 1s", "1 s", "1.5s", "1S", "1m30s", "99999999999999999999h"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_int_equal(parse_duration(bad[i]), -1);
    assert_text(text_duration(-5000), "0s");
    assert_text(text_duration(59999), "59s");
    assert_text(text_duration(60000), "1m");
    assert_text(text_duration(49 * HOUR), "2d");
}

static void times_are_rfc_3339_however_far(void **state G_GNUC_UNUSED)
{
    assert_text(text_time(INT64_C(1000000000999)), "2001-09-09T01:46:40Z");
    assert_text(text_time(INT64_MAX), "9999-12-31T23:59:59Z");
    assert_text(text_time(-5000), "1970-01-01T00:00:00Z");
}

static void tables_align_by_width_on_the_screen(void **state G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) table = table_new();
    table_add(table, "PATH", "BY", "WHY", NULL);
    table_add(table, "\u65e5\u672c\u8a9e", "", "x", NULL);
    table_add(table, "e\u0301\n", "bob", "", NULL);
    assert_text(table_text(table), "PATH    BY   WHY\n"
                                   "\u65e5\u672c\u8a9e       x\n"
                                   "e\u0301\\n     bob\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaping_leaves_one_harmless_line),
        cmocka_unit_test(bash_reads_a_quoted_word_back),
        cmocka_unit_test(agent_names),
        cmocka_unit_test(durations),
        cmocka_unit_test(times_are_rfc_3339_however_far),
        cmocka_unit_test(tables_align_by_width_on_the_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
