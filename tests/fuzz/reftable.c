/* The bytes as a whole table, and as the records of a table's only block. */
#include "fs/git/reftable.h"
#include "tests/fuzz/fuzz.h"

static void check(const uint8_t *bytes, size_t size)
{
    /* A copy of the exact size, so that reading past the end is seen. */
    g_autofree uint8_t *table = g_memdup2(bytes, size);
    g_autoptr(GHashTable) refs = reftable_parse(table, size);
    g_autoptr(GList) ids = refs ? g_hash_table_get_values(refs) : NULL;
    /* They become git's arguments. */
    for (const GList *id = ids; id; id = id->next)
        g_assert_true(g_str_has_prefix(id->data, "ref: ") ||
                      g_regex_match_simple("^([0-9a-f]{40}|[0-9a-f]{64})?$", id->data, 0, 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check(data, size);
    size_t length = 28 + size + 2;
    uint8_t start[28] = {'R', 'E', 'F', 'T', 1, [24] = 'r', 0, (uint8_t)(length >> 8), (uint8_t)length};
    g_autoptr(GByteArray) table = g_byte_array_append(g_byte_array_new(), start, sizeof start);
    g_byte_array_append(g_byte_array_append(table, data, (unsigned)size), (const uint8_t[]){0, 0}, 2);
    check(table->data, table->len);
    return 0;
}
