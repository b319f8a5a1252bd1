/* An index is the entries of a file with changes laid over them, whether that file is in memory or not. */
#include "tests/unit/fixture.h"

#include "fs/git/index.h"

#include <sys/mman.h>

enum { NAMES = 400, ROUNDS = 30 };

static char names[NAMES][32];

/* `sizes` has one for each name: 0 if it has no entry. */
static void change_some(struct index *index, uint32_t *sizes, GRand *random)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    g_autoptr(GArray) entries = entries_new();
    for (int i = NAMES, share = g_rand_int_range(random, 1, 20); i-- > 0;) {
        if (g_rand_int_range(random, 0, share))
            continue;
        sizes[i] = (uint32_t)g_rand_int_range(random, 0, 4);
        struct index_entry entry = {.stat = {[AT_MODE] = 0100644, [AT_SIZE] = sizes[i]},
                                    .flags = sizes[i] == 3 ? ENTRY_SKIP_WORKTREE : 0};
        g_ptr_array_add(changed, names[i]);
        if (sizes[i])
            entries_add(entries, &entry, names[i]);
    }
    index_replace(index, changed, entries);
}

static void assert_has(const struct index *index, const uint32_t *sizes)
{
    AUTO_WALK walk = index_walk(index, "");
    for (int i = 0; i < NAMES; i++) {
        struct index_entry found = {0};
        assert_int_equal(index_find(index, names[i], &found), sizes[i] != 0);
        assert_int_equal(found.stat[AT_SIZE], sizes[i]);
        const struct index_entry *next = sizes[i] ? index_next(&walk) : NULL;
        assert_string_equal(next ? next->name : "", sizes[i] ? names[i] : "");
    }
    assert_null(index_next(&walk));
}

static struct index *through_a_file(const struct index *index, off_t most_kept, int *fd)
{
    *fd = memfd_create("index", MFD_CLOEXEC);
    assert_int_equal(index_write(index, *fd), 0);
    struct index *read = index_parse(*fd, -1, most_kept);
    assert_non_null(read);
    return read;
}

static void it_has_what_was_put_into_it(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GitIndex) index = index_empty(20);
    uint32_t sizes[NAMES] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GitIndex) before = index;
        g_autoptr(GitIndex) copy = index_copy(before);
        copy->version = round % 3 ? 2 : 4;
        for (int twice = 0; twice < 2; twice++) {
            change_some(copy, sizes, random);
            assert_has(copy, sizes);
        }
        AUTO_FD fd = -1;
        index = through_a_file(copy, round % 2 ? 0 : INT32_MAX, &fd);
        assert_has(index, sizes);
    }
}

static void one_whose_file_is_cut_short_is_not_written(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GitIndex) made = index_empty(20);
    change_some(made, (uint32_t[NAMES]){0}, random);
    AUTO_FD fd = -1;
    AUTO_FD out = memfd_create("index", MFD_CLOEXEC);
    g_autoptr(GitIndex) index = through_a_file(made, 0, &fd), copy = index_copy(index);
    assert_true(index_is_intact(copy));
    assert_int_equal(ftruncate(fd, 500), 0);
    assert_false(index_is_intact(copy));
    assert_int_equal(index_write(copy, out), -EIO);
}

int main(void)
{
    for (int i = 0; i < NAMES; i++)
        g_snprintf(names[i], sizeof names[i], "part%02d/file%03d%.*s", i / 30, i, i % 9, "........");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_has_what_was_put_into_it),
        cmocka_unit_test(one_whose_file_is_cut_short_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
