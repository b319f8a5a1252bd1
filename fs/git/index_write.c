/* Writing an index. */
#include "fs/git/index.h"

#include <openssl/evp.h>

enum { EXTENDED = 0x4000, LENGTH = 0xfff };
/* Room for all of an entry but its name: the fixed part, the longest varint, and padding. */
enum { AROUND_NAME = 4 * AT_END + INDEX_ID_MAX + 4 + 16 + 8 };

static void put_number(GString *out, uint32_t number)
{
    uint32_t stored = GUINT32_TO_BE(number);
    g_string_append_len(out, (const char *)&stored, sizeof stored);
}

/* Each of these three returns where it has stopped. */
static char *put_varint(char *at, size_t number)
{
    char bytes[16];
    size_t start = sizeof bytes - 1;
    bytes[start] = (char)(number & 127);
    while (number >>= 7)
        bytes[--start] = (char)(128 | (--number & 127));
    return mempcpy(at, bytes + start, sizeof bytes - start);
}

static char *put_fixed_part(char *at, const struct index *index, const struct index_entry *entry,
                            size_t length)
{
    uint32_t part[AT_END + INDEX_ID_MAX / 4 + 1];
    for (int i = 0; i < AT_END; i++)
        part[i] = GUINT32_TO_BE(entry->stat[i]);
    memcpy(part + AT_END, entry->id, sizeof entry->id);
    uint32_t extended = entry->flags >> 16;
    uint32_t flags = (entry->flags & 0xffff) | (extended ? EXTENDED : 0) | (uint32_t)MIN(length, LENGTH);
    part[AT_END + index->id_size / 4] = GUINT32_TO_BE(flags << 16 | extended);
    return mempcpy(at, part, sizeof entry->stat + index->id_size + (extended ? 4 : 2));
}

static char *put_entry(char *start, const struct index *index, const struct index_entry *entry,
                       const char *before)
{
    size_t length = strlen(entry->name), common = 0;
    char *at = put_fixed_part(start, index, entry, length);
    if (index->version == 4) {
        while (before[common] && before[common] == entry->name[common])
            common++;
        at = put_varint(at, strlen(before) - common);
    }
    at = mempcpy(at, entry->name + common, length - common + 1);
    memset(at, 0, 8);
    return index->version == 4 ? at : at + (size_t)(start - at) % 8;
}

/* Appending each to the string would take most of the time. */
static void put_entries(GString *out, const struct index *index)
{
    size_t used = out->len, room = used;
    for (unsigned i = 0; i < index->entries->len; i++)
        room += AROUND_NAME + strlen(ENTRY_AT(index, i)->name);
    char *at = g_string_set_size(out, room + index->trees->len)->str + used;
    for (unsigned i = 0; i < index->entries->len; i++)
        at = put_entry(at, index, ENTRY_AT(index, i), i ? ENTRY_AT(index, i - 1)->name : "");
    g_string_truncate(out, (size_t)(at - out->str));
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
    GString *out = g_string_new("DIRC");
    put_number(out, version_of(index));
    put_number(out, index->entries->len);
    put_entries(out, index);
    if (index->trees->len) {
        put_number(g_string_append(out, "TREE"), (uint32_t)index->trees->len);
        g_string_append_len(out, index->trees->str, (gssize)index->trees->len);
    }
    g_string_append_len(out, index->extensions->str, (gssize)index->extensions->len);
    uint8_t checksum[INDEX_ID_MAX] = {0};
    /* GLib's hashes take five times as long. */
    const EVP_MD *hash = index->id_size == INDEX_ID_MAX ? EVP_sha256() : EVP_sha1();
    if (!hashed || memcmp(checksum, index->checksum, sizeof checksum) == 0)
        memcpy(checksum, index->checksum, sizeof checksum);
    else if (!EVP_Digest(out->str, out->len, checksum, NULL, hash, NULL))
        g_error("OpenSSL does not compute the hash of git's index");
    return g_string_append_len(out, (const char *)checksum, (gssize)index->id_size);
}
