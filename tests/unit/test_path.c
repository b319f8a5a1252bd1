/* Paths and files. */
#include "fs/util/path.h"
#include "tests/unit/fixture.h"

static void within_means_whole_components(void **state G_GNUC_UNUSED)
{
    assert_string_equal(path_within("src/a/b", "src"), "a/b");
    assert_string_equal(path_within("src", "src"), "");
    assert_string_equal(path_within("src", ""), "src");
    assert_string_equal(path_within("/tmp", "/"), "tmp");
    assert_null(path_within("src2/a", "src"));
    assert_null(path_within("src", "src/a"));
}

static void joining_and_splitting(void **state G_GNUC_UNUSED)
{
    assert_text(path_join("a", "b"), "a/b");
    assert_text(path_join("", "b"), "b");
    assert_text(path_join("a", ""), "a");
    assert_text(path_join("/", "b"), "/b");
    assert_text(path_parent("a/b/c"), "a/b");
    assert_text(path_parent("a"), "");
    assert_text(path_parent("/a"), "/");
    assert_string_equal(path_name("a/b"), "b");
    assert_true(path_is_plain("") && path_is_plain("a/..b/.c"));
    const char *bad[] = {"/a", "a/", "a//b", ".", "a/../b"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(path_is_plain(bad[i]));
}

static int make_files(void)
{
    int directory = open(scratch, O_PATH | O_CLOEXEC);
    assert_false(mkdirat(directory, "a", 0700) || mkdirat(directory, "a/b", 0700) ||
                 mknodat(directory, "file", 0600, 0) || symlinkat("a/b", directory, "deep") ||
                 symlinkat("deep/missing", directory, "dangling") ||
                 symlinkat(scratch, directory, "a/absolute") || symlinkat("loop", directory, "loop"));
    return directory;
}

/* Where the path leads within the scratch directory, or the error's name. */
static char *resolved(const char *relative)
{
    g_autofree char *path = path_join(scratch, relative), *result = NULL;
    int error = path_resolve(path, &result);
    return g_strdup(error ? strerrorname_np(-error) : path_within(result, scratch));
}

static void resolving_goes_on_past_what_exists(void **state G_GNUC_UNUSED)
{
    AUTO_FD directory G_GNUC_UNUSED = make_files();
    assert_text(resolved("./a//b/"), "a/b");
    assert_text(resolved("deep/.."), "a");
    assert_text(resolved("deep/new/file"), "a/b/new/file");
    assert_text(resolved("dangling/file"), "a/b/missing/file");
    assert_text(resolved("a/absolute/file"), "file");
    assert_text(resolved("loop"), "ELOOP");
    assert_text(resolved("file/beneath"), "ENOTDIR");
    g_autofree char *name = g_strnfill(NAME_MAX + 1, 'n'), *path = path_join("missing", name);
    assert_text(resolved(path), "ENAMETOOLONG");
}

static void opening_beneath_follows_no_symlink_and_does_not_leave(void **state G_GNUC_UNUSED)
{
    AUTO_FD directory = make_files();
    AUTO_FD opened = open_beneath(directory, "a/b", O_PATH, 0);
    g_autofree char *expected = path_join(scratch, "a/b");
    assert_text(fd_location(opened), expected);
    assert_int_equal(open_beneath(directory, "deep", O_RDONLY, 0), -ELOOP);
    assert_int_equal(open_beneath(directory, "a/absolute/file", O_RDONLY, 0), -ELOOP);
    assert_int_equal(open_beneath(opened, "..", O_RDONLY, 0), -EXDEV);
    assert_int_equal(open_beneath(directory, "/", O_RDONLY, 0), -EXDEV);
}

static void reading_stops_at_the_limit(void **state G_GNUC_UNUSED)
{
    g_autofree char *path = path_join(scratch, "file");
    assert_true(g_file_set_contents(path, "a\0b", 3, NULL));
    AUTO_FD file = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) content = read_all(file, 3);
    assert_int_equal(content->len, 3);
    lseek(file, 0, SEEK_SET);
    assert_null(read_all(file, 2));
    assert_int_equal(errno, EFBIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_means_whole_components),
        cmocka_unit_test(joining_and_splitting),
        SCRATCH_TEST(resolving_goes_on_past_what_exists),
        SCRATCH_TEST(opening_beneath_follows_no_symlink_and_does_not_leave),
        SCRATCH_TEST(reading_stops_at_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
