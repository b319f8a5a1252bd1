/* Writing an index. */
#include "fs/git/index.h"

enum { EXTENDED = 0x4000, LENGTH = 0xfff };

static void put_number(GString *out, uint32_t number)
{
    uint32_t stored = GUINT32_TO_BE(number);
    g_string_append_len(out, (const char *)&stored, sizeof stored);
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

/* Appending each field by itself would take most of the time. */
static void put_fixed_part(GString *out, const struct index *index, const struct index_entry *entry,
                           size_t length)
{
    uint32_t part[AT_END + INDEX_ID_MAX / 4 + 1];
    for (int i = 0; i < AT_END; i++)
        part[i] = GUINT32_TO_BE(entry->stat[i]);
    memcpy(part + AT_END, entry->id, sizeof entry->id);
    uint32_t extended = entry->flags >> 16;
    uint32_t flags = (entry->flags & 0xffff) | (extended ? EXTENDED : 0) | (uint32_t)MIN(length, LENGTH);
    part[AT_END + index->id_size / 4] = GUINT32_TO_BE(flags << 16 | extended);
    g_string_append_len(out, (const char *)part,
                        (gssize)(sizeof entry->stat + index->id_size + (extended ? 4 : 2)));
}

static void put_entry(GString *out, const struct index *index, const struct index_entry *entry,
                      const char *before)
{
    size_t start = out->len, length = strlen(entry->name), common = 0;
    put_fixed_part(out, index, entry, length);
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
    put_number(out, version_of(index));
    put_number(out, index->entries->len);
    for (unsigned i = 0; i < index->entries->len; i++)
        put_entry(out, index, ENTRY_AT(index, i), i ? ENTRY_AT(index, i - 1)->name : "");
    if (index->trees->len) {
        put_number(g_string_append(out, "TREE"), (uint32_t)index->trees->len);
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
