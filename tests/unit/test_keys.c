/* The name key and the inode key. */
#include "tests/unit/fixture.h"

#include <fcntl.h>
#include <unistd.h>
#include <utf8proc.h>

static bool fold_alike(const char *one, const char *other)
{
    g_autofree char *first = lockdb_fold(one), *second = lockdb_fold(other);
    return strcmp(first, second) == 0;
}

static void folding_ignores_case_and_form(void **state G_GNUC_UNUSED)
{
    assert_text(lockdb_fold("Src/Auth.TS"), "src/auth.ts");
    assert_true(fold_alike("caf\u00e9", "CAFE\u0301"));
    assert_true(fold_alike("stra\u00df"
                           "e",
                           "STRASSE"));
    assert_true(fold_alike("\u212a", "k"));
    assert_false(fold_alike("caf\u00e9", "cafe"));
}

static void equal_greek_names_fold_alike(void **state G_GNUC_UNUSED)
{
    assert_true(fold_alike("\u03a3", "\u03c2"));
    /* The iota subscript folds to a letter, after which the accents can no longer be put in order. */
    assert_true(fold_alike("\u03b1\u0345\u0301", "\u03b1\u0301\u0345"));
    assert_true(fold_alike("\u1fb3\u0301", "\u1fb4"));
}

static void every_character_folds_like_its_other_forms(void **state G_GNUC_UNUSED)
{
    for (gunichar c = 1; c < 0x20000; c++) {
        char name[8] = "";
        if (!g_unichar_validate(c) || c == '/')
            continue;
        g_unichar_to_utf8(c, name);
        g_autofree char *folded = lockdb_fold(name);
        g_autofree char *composed = (char *)utf8proc_NFC((const utf8proc_uint8_t *)name);
        if (!*folded || strchr(folded, '/') || !fold_alike(name, folded) || !fold_alike(name, composed))
            fail_msg("U+%04X", c);
    }
}

static void a_fullwidth_slash_is_no_separator(void **state G_GNUC_UNUSED)
{
    assert_text(lockdb_fold("A\uff0f"
                            "B"),
                "a\uff0f"
                "b");
}

static void a_component_that_is_not_utf8_keeps_its_bytes(void **state G_GNUC_UNUSED)
{
    assert_text(lockdb_fold("SRC/X\xff/Y"), "src/X\xff/y");
    assert_false(fold_alike("\xff", "\xfe"));
}

static void the_hash_is_part_of_the_format(void **state G_GNUC_UNUSED)
{
    assert_int_equal(lockdb_hash(LOCKDB_HASH_SEED, "a", 1), UINT64_C(0xaf63dc4c8601ec8c));
}

static void the_inode_key_follows_the_file(void **state G_GNUC_UNUSED)
{
    int directory = open(scratch, O_PATH | O_CLOEXEC);
    int file = openat(directory, "file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    uint64_t key = lockdb_inode(directory, "file");
    assert_int_not_equal(key, 0);
    assert_int_equal(linkat(directory, "file", directory, "hard", 0), 0);
    assert_int_equal(symlinkat("file", directory, "symlink"), 0);
    assert_int_equal(lockdb_inode(directory, "hard"), key);
    assert_int_not_equal(lockdb_inode(directory, "symlink"), key);
    assert_int_equal(lockdb_inode(directory, "missing"), 0);

    unlinkat(directory, "hard", 0);
    unlinkat(directory, "file", 0);
    assert_int_equal(lockdb_inode(file, ""), key);
    close(file);
    /* ext4 gives this file the same inode number. */
    close(openat(directory, "file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    assert_int_not_equal(lockdb_inode(directory, "file"), key);
    close(directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folding_ignores_case_and_form),
        cmocka_unit_test(equal_greek_names_fold_alike),
        cmocka_unit_test(every_character_folds_like_its_other_forms),
        cmocka_unit_test(a_fullwidth_slash_is_no_separator),
        cmocka_unit_test(a_component_that_is_not_utf8_keeps_its_bytes),
        cmocka_unit_test(the_hash_is_part_of_the_format),
        SCRATCH_TEST(the_inode_key_follows_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
