/* Any bytes as a name: harmless on a terminal, one word to a shell, and unchanged by JSON. */
#include "fs/control/report.h"
#include "fs/util/text.h"
#include "tests/fuzz/fuzz.h"

static void assert_harmless(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL));
    for (; *text; text = g_utf8_next_char(text))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(text)));
}

/* What a shell makes of the word. */
static char *unquote(const char *word)
{
    if (!g_str_has_prefix(word, "$'")) {
        g_auto(GStrv) words = NULL;
        g_assert_true(g_shell_parse_argv(word, NULL, &words, NULL) && !words[1]);
        return g_strdup(words[0]);
    }
    const char *end = word + 2;
    while (*end && *end != '\'')
        end += *end == '\\' && end[1] ? 2 : 1;
    g_assert_cmpstr(end, ==, "'");
    g_autofree char *inside = g_strndup(word + 2, (size_t)(end - word - 2));
    return g_strcompress(inside);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *name = text_of(data, size);
    g_autofree char *escaped = text_escape(name);
    assert_harmless(escaped);
    g_assert_true(text_width(escaped) <= 2 * strlen(escaped));
    if (is_agent_name(name))
        assert_harmless(name);

    g_autofree char *word = text_quote(name);
    g_autofree char *shown = text_escape(word);
    g_autofree char *meant = unquote(word);
    g_assert_cmpstr(shown, ==, word);
    g_assert_cmpstr(meant, ==, name);

    g_autoptr(json_t) object = json_set_path(json_object(), name);
    g_autofree char *json = json_dumps(object, 0);
    g_autoptr(json_t) received = json_loads(json, 0, NULL);
    g_autofree char *path = json_get_path(received);
    g_assert_cmpstr(path, ==, name);
    return 0;
}
