/* The format is that of git's Documentation/technical/reftable. libgit2 1.5 does not know it. */
#include "fs/git/reftable.h"

#include "fs/git/layout.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

enum { HEADER = 24, HASH_ID = 4, BLOCK_HEADER = 4, RESTART = 3, LARGEST = 256 << 20 };
enum value { DELETED, ONE_ID, TWO_IDS, SYMBOLIC };

/* `at` is NULL once something was read past `end`. */
struct reader {
    const unsigned char *at, *end;
};

static const unsigned char *take(struct reader *reader, uint64_t count)
{
    const unsigned char *taken =
        reader->at && count <= (uint64_t)(reader->end - reader->at) ? reader->at : NULL;
    reader->at = taken ? taken + count : NULL;
    return taken;
}

static uint64_t big_endian(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* As offsets are written in a pack: each further byte also adds one. */
static uint64_t take_number(struct reader *reader)
{
    uint64_t value = UINT64_MAX;
    for (const unsigned char *byte; (byte = take(reader, 1));) {
        value = (value + 1) << 7 | (*byte & 0x7f);
        if (!(*byte & 0x80))
            break;
    }
    return value;
}

/* `name` is the previous record's, with which this one shares a prefix. */
static void take_record(struct reader *reader, GString *name, size_t id_size, GHashTable *refs)
{
    uint64_t shared = take_number(reader), rest = take_number(reader), type = rest & 7;
    const unsigned char *suffix = take(reader, rest >> 3);
    take_number(reader);
    uint64_t size = type == SYMBOLIC ? take_number(reader) : type * id_size;
    const unsigned char *value = take(reader, size);
    if (!suffix || !value || shared > name->len || type > SYMBOLIC) {
        reader->at = NULL;
        return;
    }
    g_string_append_len(g_string_truncate(name, shared), (const char *)suffix, (gssize)(rest >> 3));
    if (path_within(name->str, "refs") && !is_head_or_branch(name->str) && !same(name->str, "refs/stash"))
        return;
    g_hash_table_insert(refs, g_strdup(name->str),
                        type == SYMBOLIC ? g_strdup_printf("ref: %.*s", (int)size, value)
                                         : text_hex("", value, MIN(size, id_size)));
}

GHashTable *reftable_parse(const unsigned char *bytes, size_t size)
{
    if (size < HEADER + HASH_ID || memcmp(bytes, "REFT", 4) != 0 || (bytes[4] != 1 && bytes[4] != 2))
        return NULL;
    size_t id_size = bytes[4] == 2 && memcmp(bytes + HEADER, "s256", HASH_ID) == 0 ? 32 : 20;
    g_autoptr(GHashTable) refs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) name = g_string_new(NULL);
    /* The first block's length counts the file's header. Names are sorted, so the rest can be left out. */
    size_t start = 0, type = HEADER + (bytes[4] == 2 ? HASH_ID : 0);
    while (type + BLOCK_HEADER <= size && bytes[type] == 'r' && strcmp(name->str, "refs/stash") < 0) {
        size_t records = type + BLOCK_HEADER, end = start + big_endian(bytes + type + 1, 3);
        size_t trailer = end <= size && end >= records + 2 ? big_endian(bytes + end - 2, 2) * RESTART + 2 : 0;
        if (!trailer || trailer > end - records)
            return NULL;
        struct reader reader = {bytes + records, bytes + end - trailer};
        while (reader.at && reader.at < reader.end)
            take_record(&reader, name, id_size, refs);
        if (!reader.at)
            return NULL;
        while (end < size && !bytes[end])
            end++;
        start = type = end;
    }
    return g_steal_pointer(&refs);
}

GHashTable *reftable_changes(int fd)
{
    AUTO_FD readable = open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    unsigned char header[HEADER];
    if (pread(readable, header, sizeof header, 0) != sizeof header)
        return NULL;
    /* The numbers of its first and its last transaction. */
    if (big_endian(header + 8, 8) != big_endian(header + 16, 8))
        return g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) table = read_all(readable, LARGEST);
    return table ? reftable_parse((const unsigned char *)table->str, table->len) : NULL;
}
