/* Parsing an index, as gitformat-index(5) describes it. */
#include "fs/git/index.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

enum { HEADER = 12, EXTENDED = 0x4000, LENGTH = 0xfff, LARGEST = 1 << 30 };

/* `at` is NULL once something was missing. */
struct reader {
    const uint8_t *at, *end;
};

static const uint8_t *take(struct reader *reader, size_t size)
{
    const uint8_t *start = reader->at && size <= (size_t)(reader->end - reader->at) ? reader->at : NULL;
    reader->at = start ? start + size : NULL;
    return start;
}

static uint64_t take_number(struct reader *reader, size_t size)
{
    const uint8_t *bytes = take(reader, size);
    uint64_t number = 0;
    for (size_t i = 0; bytes && i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static uint64_t take_varint(struct reader *reader)
{
    uint64_t byte = take_number(reader, 1), number = byte & 127;
    while (byte & 128) {
        byte = take_number(reader, 1);
        number = (number + 1) << 7 | (byte & 127);
    }
    return number;
}

/* `name` is the one before, which version 4 builds on. It becomes the entry's, until the next is read. */
static bool read_entry(struct reader *reader, const struct index *index, GString *name,
                       struct index_entry *read)
{
    const uint8_t *start = reader->at;
    struct index_entry entry = {0};
    if (!take(reader, sizeof entry.stat))
        return false;
    memcpy(entry.stat, start, sizeof entry.stat);
    for (int i = 0; i < AT_END; i++)
        entry.stat[i] = GUINT32_FROM_BE(entry.stat[i]);
    const uint8_t *id = take(reader, index->id_size);
    uint32_t flags = (uint32_t)take_number(reader, 2);
    entry.flags = (flags & ~(uint32_t)(EXTENDED | LENGTH)) |
                  (flags & EXTENDED ? (uint32_t)take_number(reader, 2) << 16 : 0);
    uint64_t dropped = index->version == 4 ? take_varint(reader) : name->len;
    const uint8_t *nul = reader->at ? memchr(reader->at, 0, (size_t)(reader->end - reader->at)) : NULL;
    if (!nul || !id || dropped > name->len ||
        (entry.flags >> 16 & ~((ENTRY_INTENT_TO_ADD | ENTRY_SKIP_WORKTREE) >> 16)))
        return false;
    g_string_append_len(g_string_truncate(name, name->len - dropped), (const char *)reader->at,
                        nul - reader->at);
    take(reader, index->version == 4 ? (size_t)(nul - reader->at) + 1
                                     : (size_t)(((nul - start + 8) & ~7) - (reader->at - start)));
    memcpy(entry.id, id, index->id_size);
    entry.name = name->str;
    *read = entry;
    return reader->at && MIN(name->len, LENGTH) == (flags & LENGTH);
}

/* Sets a bit of `marks` for each bit of a compressed bitmap. */
static bool read_bitmap(struct reader *reader, uint8_t *marks, uint64_t count, uint8_t mark)
{
    take(reader, 4);
    uint64_t place = 0;
    for (uint64_t words = take_number(reader, 4); reader->at && words-- > 0;) {
        uint64_t word = take_number(reader, 8), run = (word >> 1 & UINT32_MAX) * 64, literals = word >> 33;
        if (literals > words || ((word & 1) && place + run > count) || place > LARGEST)
            return false;
        for (uint64_t i = 0; (word & 1) && i < run; i++)
            marks[place + i] |= mark;
        for (place += run, words -= literals; reader->at && literals-- > 0; place += 64) {
            uint64_t bits = take_number(reader, 8);
            for (uint64_t i = 0; i < 64 && place + i < count; i++)
                marks[place + i] |= bits >> i & 1 ? mark : 0;
        }
    }
    return take(reader, 4);
}

/* The split index starts with the entries that replace shared ones, which have no names. */
static bool merge_shared(struct index *index, const struct index *base, struct reader *link)
{
    enum { DELETED = 1, REPLACED = 2 };
    unsigned count = base->entries->len, next = 0;
    g_autofree uint8_t *marks = g_malloc0(count + 1);
    if (link->at < link->end &&
        (!read_bitmap(link, marks, count, DELETED) || !read_bitmap(link, marks, count, REPLACED)))
        return false;
    g_autoptr(GArray) own = index->entries;
    index->entries = g_array_sized_new(false, false, sizeof(struct index_entry), count + own->len);
    for (unsigned i = 0; i < count; i++) {
        if ((marks[i] & REPLACED) && next == own->len)
            return false;
        struct index_entry entry =
            marks[i] & REPLACED ? g_array_index(own, struct index_entry, next++) : *ENTRY_AT(base, i);
        entry.name = g_string_chunk_insert(index->names, ENTRY_AT(base, i)->name);
        if (!(marks[i] & DELETED))
            g_array_append_val(index->entries, entry);
    }
    g_array_append_vals(index->entries, &g_array_index(own, struct index_entry, next), own->len - next);
    g_array_sort(index->entries, index_order);
    return true;
}

static bool complete(struct index *index, struct reader *link, int directory)
{
    const uint8_t *id = take(link, index->id_size);
    if (!id || memcmp(id, (uint8_t[INDEX_ID_MAX]){0}, index->id_size) == 0)
        return id;
    index->shared = text_hex("sharedindex.", id, index->id_size);
    AUTO_FD file = open_beneath(directory, index->shared, O_RDONLY | O_NONBLOCK, 0);
    g_autoptr(GitIndex) base = file < 0 ? NULL : index_read(file, -1);
    return base && base->id_size == index->id_size && merge_shared(index, base, link);
}

static bool read_extension(struct reader *reader, struct index *index, int directory)
{
    const char *name = (const char *)take(reader, 4);
    size_t size = take_number(reader, 4);
    const uint8_t *data = take(reader, size);
    if (!data || !name)
        return false;
    if (memcmp(name, "link", 4) == 0)
        return !index->shared && complete(index, &(struct reader){data, data + size}, directory);
    if (memcmp(name, "TREE", 4) == 0)
        g_string_append_len(index->trees, (const char *)data, (gssize)size);
    else if (memcmp(name, "REUC", 4) == 0 || memcmp(name, "sdir", 4) == 0)
        g_string_append_len(index->extensions, name, (gssize)size + 8);
    /* The others that start with a capital are caches, which git does without. */
    return g_ascii_isupper(*name) || memcmp(name, "sdir", 4) == 0;
}

static bool is_in_order(const struct index *index)
{
    for (unsigned i = 0; i < index->entries->len; i++)
        if (!*ENTRY_AT(index, i)->name || (i && index_order(ENTRY_AT(index, i - 1), ENTRY_AT(index, i)) >= 0))
            return false;
    return true;
}

static struct index *parse_with(const GString *bytes, int directory, size_t id_size)
{
    if (bytes->len < HEADER + id_size || memcmp(bytes->str, "DIRC", 4) != 0)
        return NULL;
    struct reader reader = {(const uint8_t *)bytes->str + 4,
                            (const uint8_t *)bytes->str + bytes->len - id_size};
    g_autoptr(GitIndex) index = index_empty(id_size);
    g_autoptr(GString) name = g_string_new(NULL);
    memcpy(index->checksum, reader.end, id_size);
    index->version = (unsigned)take_number(&reader, 4);
    bool sound = index->version >= 2 && index->version <= 4;
    uint64_t count = take_number(&reader, 4);
    sound = sound && count <= bytes->len / sizeof ENTRY_AT(index, 0)->stat;
    g_array_set_size(index->entries, sound ? (unsigned)count : 0);
    for (unsigned i = 0; sound && i < count; i++) {
        sound = read_entry(&reader, index, name, ENTRY_AT(index, i));
        ENTRY_AT(index, i)->name = g_string_chunk_insert_len(index->names, name->str, (gssize)name->len);
    }
    while (sound && reader.at != reader.end)
        sound = read_extension(&reader, index, directory);
    return sound && is_in_order(index) ? g_steal_pointer(&index) : NULL;
}

/* The file does not say which hash it has. With the wrong one, lengths and names do not add up. */
struct index *index_parse(const GString *bytes, int directory)
{
    return parse_with(bytes, directory, 20) ?: parse_with(bytes, directory, INDEX_ID_MAX);
}

/* Whether the entries are all that there is: no extension says that some are elsewhere. */
static bool ends_plainly(int fd, off_t offset, off_t end)
{
    for (uint8_t head[8]; offset < end;) {
        if (pread(fd, head, sizeof head, offset) != sizeof head || !g_ascii_isupper(*head))
            return false;
        offset += (off_t)(sizeof head + take_number(&(struct reader){head + 4, head + 8}, 4));
    }
    return offset == end;
}

bool index_scan(int fd, size_t id_size, void (*visit)(const struct index_entry *entry, void *data),
                void *data)
{
    enum { WINDOW = 256 << 10, LONGEST_ENTRY = 32 << 10 };
    g_autofree uint8_t *window = g_malloc(WINDOW);
    g_autoptr(GString) name = g_string_new(NULL);
    struct stat file;
    off_t offset = 0;
    ssize_t size = pread(fd, window, WINDOW, offset);
    if (size < HEADER || memcmp(window, "DIRC", 4) != 0 || fstat(fd, &file) < 0)
        return false;
    struct reader reader = {window + 4, window + size};
    struct index index = {.version = (unsigned)take_number(&reader, 4), .id_size = id_size};
    if (index.version < 2 || index.version > 4)
        return false;
    for (uint64_t count = take_number(&reader, 4); count > 0; count--) {
        if (size == WINDOW && reader.end - reader.at < LONGEST_ENTRY) {
            offset += reader.at - window;
            size = pread(fd, window, WINDOW, offset);
            reader = (struct reader){window, window + MAX(size, 0)};
        }
        struct index_entry entry;
        if (!read_entry(&reader, &index, name, &entry))
            return false;
        visit(&entry, data);
    }
    return ends_plainly(fd, offset + (reader.at - window), file.st_size - (off_t)id_size);
}
