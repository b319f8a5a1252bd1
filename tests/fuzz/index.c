/* What is written of any index that was understood, with entries replaced, is read back the same. */
#include "fs/git/index.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

static void count_entry(const struct index_entry *entry G_GNUC_UNUSED, void *count)
{
    ++*(unsigned *)count;
}

/* A scan finds what parsing does, if it finds anything. `index` may be NULL. */
static void check_scan(const GString *bytes, const struct index *index)
{
    AUTO_FD file = memfd_create("index", 0);
    unsigned count = 0;
    g_assert_true(write(file, bytes->str, bytes->len) == (ssize_t)bytes->len);
    if (index_scan(file, index ? index->id_size : 20, count_entry, &count) && index)
        g_assert_cmpuint(count, ==, index->entries->len);
}

static void check_written(const struct index *index)
{
    g_autoptr(GString) bytes = index_bytes(index, true);
    g_autoptr(GitIndex) again = index_parse(bytes, -1);
    g_assert_nonnull(again);
    /* Bytes that are made for it can be an index with either hash. */
    if (again->id_size != index->id_size)
        return;
    g_assert_cmpuint(again->entries->len, ==, index->entries->len);
    for (unsigned i = 0; i < index->entries->len; i++) {
        g_assert_cmpstr(ENTRY_AT(again, i)->name, ==, ENTRY_AT(index, i)->name);
        g_assert_true(
            !memcmp(ENTRY_AT(again, i), ENTRY_AT(index, i), offsetof(struct index_entry, id) + INDEX_ID_MAX));
    }
    g_assert_true(g_string_equal(again->trees, index->trees) &&
                  g_string_equal(again->extensions, index->extensions));
}

static void check(const GString *bytes)
{
    g_autoptr(GitIndex) index = index_parse(bytes, -1), before = index_parse(bytes, -1);
    check_scan(bytes, index);
    if (!index)
        return;
    check_written(index);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct index_entry));
    struct index_entry entry = {
        .stat[AT_MODE] = 0100644, .flags = ENTRY_SKIP_WORKTREE, .id = {1}, .name = "a/b"};
    g_array_append_val(entries, entry);
    g_ptr_array_add(names, "a/b");
    if (before->entries->len)
        g_ptr_array_add(names, (char *)ENTRY_AT(before, before->entries->len / 2)->name);
    index_replace(index, names, entries);
    check_written(index);
    g_autoptr(GPtrArray) changed = index_differences(before, index);
    for (unsigned i = 0; i < changed->len; i++)
        g_assert_true(g_ptr_array_find_with_equal_func(names, changed->pdata[i], g_str_equal, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) bytes = g_string_new_len((const char *)data, (gssize)size);
    check(bytes);
    return 0;
}
