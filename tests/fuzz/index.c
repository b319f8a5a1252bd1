/*
 * An index reads the same from memory and from its disk. What is written of it, also with entries replaced,
 * is read back the same.
 */
#include "fs/git/index.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

static void check_alike(const struct index *one, const struct index *other)
{
    AUTO_WALK others = index_walk(other, "");
    FOR_EACH_ENTRY (entry, one, "") {
        const struct index_entry *twin = index_next(&others);
        g_assert_nonnull(twin);
        g_assert_cmpstr(twin->name, ==, entry->name);
        g_assert_true(!memcmp(twin, entry, offsetof(struct index_entry, id) + INDEX_ID_MAX));
        g_assert_true(index_find(other, entry->name, NULL));
    }
    g_assert_null(index_next(&others));
    g_assert_true(g_string_equal(one->trees, other->trees) &&
                  g_string_equal(one->extensions, other->extensions));
}

static void check_written(const struct index *index)
{
    AUTO_FD file = memfd_create("index", 0);
    g_assert_cmpint(index_write(index, file), ==, 0);
    g_autoptr(GitIndex) again = index_parse(file, -1, 0);
    g_assert_nonnull(again);
    /* Bytes that are made for it can be an index with either hash. */
    if (again->id_size == index->id_size)
        check_alike(index, again);
}

static void check_replaced(struct index *before, unsigned place)
{
    g_autoptr(GitIndex) index = index_copy(before);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) entries = entries_new();
    entries_add(entries,
                &(struct index_entry){.stat[AT_MODE] = 0100644, .flags = ENTRY_SKIP_WORKTREE, .id = {1}},
                "a/b");
    g_ptr_array_add(names, g_strdup("a/b"));
    FOR_EACH_ENTRY (entry, before, "")
        if (place-- == 0)
            g_ptr_array_add(names, g_strdup(entry->name));
    index_replace(index, names, entries);
    check_written(index);
    g_autoptr(GPtrArray) changed = index_differences(before, index);
    for (unsigned i = 0; i < changed->len; i++)
        g_assert_true(g_ptr_array_find_with_equal_func(names, changed->pdata[i], g_str_equal, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FD file = memfd_create("index", 0);
    g_assert_true(write(file, data, size) == (ssize_t)size);
    g_autoptr(GitIndex) kept = index_parse(file, -1, (off_t)size), left = index_parse(file, -1, 0);
    g_assert_true(!kept == !left);
    if (kept) {
        check_alike(kept, left);
        check_written(kept);
        check_replaced(left, size % 3);
    }
    return 0;
}
