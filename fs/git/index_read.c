/* Parsing an index: its extensions, and completing a split one. */
#include "fs/git/index_file.h"
#include "fs/util/path.h"
#include "fs/util/text.h"

enum { EXTENSION_HEADER = 8 };

/* Sets a bit of `marks` for each bit of a compressed bitmap. */
static bool read_bitmap(struct reader *reader, uint8_t *marks, uint64_t count, uint8_t mark)
{
    take(reader, 4);
    uint64_t place = 0;
    for (uint64_t words = take_number(reader, 4); reader->at && words-- > 0;) {
        uint64_t word = take_number(reader, 8), run = (word >> 1 & UINT32_MAX) * 64, literals = word >> 33;
        if (literals > words || ((word & 1) && place + run > count) || place > LARGEST_INDEX)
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

/* The entries of a split index become changes to the shared one's. Those that replace one come first, and
 * have no names. */
static bool merge_shared(struct index *index, struct index *base, struct reader *link)
{
    enum { DELETED = 1, REPLACED = 2 };
    unsigned count = base->entries->count;
    g_autofree uint8_t *marks = g_malloc0(count + 1);
    if (link->at < link->end &&
        (!read_bitmap(link, marks, count, DELETED) || !read_bitmap(link, marks, count, REPLACED)))
        return false;
    g_autoptr(GArray) gone = entries_new(), added = entries_new();
    g_autoptr(GStringChunk) names = g_string_chunk_new(1 << 12);
    AUTO_WALK own = index_walk(index, "");
    unsigned place = 0;
    FOR_EACH_ENTRY (shared, base, "") {
        uint8_t mark = place < count ? marks[place++] : 0;
        if (!mark)
            continue;
        struct index_entry entry = {.flags = shared->flags | ENTRY_GONE,
                                    .name = g_string_chunk_insert(names, shared->name)};
        g_array_append_val(gone, entry);
        const struct index_entry *replacing = mark & REPLACED ? index_next(&own) : NULL;
        if (!replacing && (mark & REPLACED))
            return false;
        if (replacing && !(mark & DELETED))
            entries_add(added, replacing, entry.name);
    }
    for (const struct index_entry *entry; (entry = index_next(&own));)
        entries_add(added, entry, g_string_chunk_insert(names, entry->name));
    g_array_sort(added, index_order);
    for (unsigned i = 0; i < added->len; i++)
        if (!*ENTRY_AT(added, i)->name || (i && index_order(ENTRY_AT(added, i - 1), ENTRY_AT(added, i)) == 0))
            return false;
    index->original = index_share(base);
    index->entries = base->entries;
    index_apply(index, gone);
    index_apply(index, added);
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

/* The others that start with a capital are caches, which git does without. */
static bool is_needed(const char *name)
{
    return same(name, "TREE") || same(name, "REUC") || !g_ascii_isupper(*name);
}

/* `whole` has the extension's name and size too. */
static bool read_extension(struct index *index, const char *name, struct reader whole, int directory)
{
    struct reader data = whole;
    if (!take(&data, EXTENSION_HEADER))
        return false;
    if (same(name, "link"))
        return !index->shared && complete(index, &data, directory);
    if (same(name, "TREE"))
        g_string_append_len(index->trees, (const char *)data.at, data.end - data.at);
    else
        g_string_append_len(index->extensions, (const char *)whole.at, whole.end - whole.at);
    index->sparse |= same(name, "sdir");
    return g_ascii_isupper(*name) || same(name, "sdir");
}

static bool read_rest(struct index *index, size_t offset, int directory)
{
    struct index_file *file = index->file;
    g_autoptr(GByteArray) window = NULL;
    size_t end = (size_t)file->about.st_size - index->id_size;
    while (end - offset >= EXTENSION_HEADER) {
        struct reader header = index_file_read(file, offset, EXTENSION_HEADER, &window);
        char name[5] = "";
        if (!header.at)
            return false;
        memcpy(name, take(&header, 4), 4);
        size_t size = EXTENSION_HEADER + take_number(&header, 4);
        if (size > end - offset ||
            (is_needed(name) &&
             !read_extension(index, name, index_file_read(file, offset, size, &window), directory)))
            return false;
        offset += size;
    }
    const uint8_t *checksum = index_file_read(file, end, index->id_size, &window).at;
    if (checksum)
        memcpy(index->checksum, checksum, index->id_size);
    return checksum && offset == end;
}

static struct index *parse_with(struct index_file *file, int directory, size_t id_size)
{
    size_t end = index_file_scan(file, id_size);
    g_autoptr(GitIndex) index = index_empty(id_size);
    index->entries = index->file = file;
    index->version = file->version;
    if (end && read_rest(index, end, directory) && (file->sorted || index->shared) && index_is_intact(index))
        return g_steal_pointer(&index);
    index->file = NULL;
    return NULL;
}

/* The file does not say which hash it has. With the wrong one, lengths and names do not add up. */
struct index *index_parse(int fd, int directory, off_t most_kept)
{
    struct index_file *file = index_file_open(fd, most_kept);
    struct index *index =
        file ? parse_with(file, directory, 20) ?: parse_with(file, directory, INDEX_ID_MAX) : NULL;
    if (file && !index)
        index_file_free(file);
    return index;
}

bool index_ends_alike(const struct index *index, int fd)
{
    uint8_t end[INDEX_ID_MAX + 1];
    off_t offset = index->file->about.st_size - (off_t)index->id_size;
    return pread(fd, end, sizeof end, offset) == (ssize_t)index->id_size &&
           memcmp(end, index->checksum, index->id_size) == 0;
}

bool index_is_intact(const struct index *index)
{
    const struct index_file *file = index->file;
    /* Not by its times: each git that reads a shared index moves them. */
    if (file && !file->bytes && (file->unreadable || !index_ends_alike(index, file->fd)))
        return false;
    return !index->original || index_is_intact(index->original);
}
