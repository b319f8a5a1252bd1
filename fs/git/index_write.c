/* Writing an index. */
#include "fs/git/index.h"

enum { EXTENDED = 0x4000, LENGTH = 0xfff };

static void put_number(GString *out, uint32_t number, size_t size)
{
    uint32_t stored = GUINT32_TO_BE(number);
    g_string_append_len(out, (const char *)&stored + sizeof stored - size, (gssize)size);
}

static void put_varint(GString *out, size_t number)
{
    char bytes[16];
    size_t start = sizeof bytes - 1;
    bytes[start] = (char)(number & 127);
    while (number >>= 7)
        bytes[--start] = (char)(128 | (--number & 127));
    g_string_append_len(out, bytes + start, (gssize)(sizeof bytes - start));
}

static void put_entry(GString *out, const struct index *index, const struct index_entry *entry,
                      const char *before)
{
    size_t start = out->len, length = strlen(entry->name), common = 0;
    uint32_t stat[AT_END];
    for (int i = 0; i < AT_END; i++)
        stat[i] = GUINT32_TO_BE(entry->stat[i]);
    g_string_append_len(out, (const char *)stat, sizeof stat);
    g_string_append_len(out, (const char *)entry->id, (gssize)index->id_size);
    put_number(out,
               (entry->flags & 0xffff) | (entry->flags >> 16 ? EXTENDED : 0) | (uint32_t)MIN(length, LENGTH),
               2);
    if (entry->flags >> 16)
        put_number(out, entry->flags >> 16, 2);
    if (index->version == 4) {
        while (before[common] && before[common] == entry->name[common])
            common++;
        put_varint(out, strlen(before) - common);
    }
    g_string_append_len(out, entry->name + common, (gssize)(length - common) + 1);
    if (index->version != 4)
        g_string_append_len(out, (char[8]){0}, (gssize)((start - out->len) % 8));
}

static unsigned version_of(const struct index *index)
{
    for (unsigned i = 0; index->version != 4 && i < index->entries->len; i++)
        if (ENTRY_AT(index, i)->flags >> 16)
            return 3;
    return index->version == 4 ? 4 : 2;
}

GString *index_bytes(const struct index *index, bool hashed)
{
    GString *out =
        g_string_append(g_string_sized_new(index->entries->len * 112UL + index->trees->len), "DIRC");
    put_number(out, version_of(index), 4);
    put_number(out, index->entries->len, 4);
    for (unsigned i = 0; i < index->entries->len; i++)
        put_entry(out, index, ENTRY_AT(index, i), i ? ENTRY_AT(index, i - 1)->name : "");
    if (index->trees->len) {
        put_number(g_string_append(out, "TREE"), (uint32_t)index->trees->len, 4);
        g_string_append_len(out, index->trees->str, (gssize)index->trees->len);
    }
    g_string_append_len(out, index->extensions->str, (gssize)index->extensions->len);
    uint8_t checksum[INDEX_ID_MAX] = {0};
    if (hashed && memcmp(checksum, index->checksum, sizeof checksum) != 0) {
        g_autoptr(GChecksum) sum =
            g_checksum_new(index->id_size == INDEX_ID_MAX ? G_CHECKSUM_SHA256 : G_CHECKSUM_SHA1);
        g_checksum_update(sum, (const guchar *)out->str, (gssize)out->len);
        g_checksum_get_digest(sum, checksum, &(gsize){sizeof checksum});
    } else {
        memcpy(checksum, index->checksum, sizeof checksum);
    }
    return g_string_append_len(out, (const char *)checksum, (gssize)index->id_size);
}
