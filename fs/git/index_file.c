/* Decoding entries, as gitformat-index(5) describes them. */
#include "fs/git/index_file.h"

#include "fs/util/path.h"

/* In entries. A search decodes half a block, and each block costs a name's memory. */
enum { BLOCK_IN_MEMORY = 8, BLOCK_ON_DISK = 64 };
enum { LONGEST_STRIDE = 16 /* blocks */ };
enum { WINDOW = 256 << 10, LONGEST_ENTRY = 32 << 10 };

struct block {
    size_t offset;
    const char *before; /* the name of the entry before its first, which version 4 builds on */
};

#define BLOCK_AT(file, place) (&g_array_index((file)->blocks, struct block, place))

struct index_file *index_file_open(int fd, off_t most_kept)
{
    struct stat about;
    if (fstat(fd, &about) < 0 || !S_ISREG(about.st_mode) || about.st_size > LARGEST_INDEX)
        return NULL;
    struct index_file *file = g_new(struct index_file, 1);
    *file = (struct index_file){fcntl(fd, F_DUPFD_CLOEXEC, 0), about,
                                .blocks = g_array_new(false, false, sizeof(struct block)),
                                .names = g_string_chunk_new(1 << 14)};
    if (about.st_size <= most_kept) {
        index_file_read(file, 0, (size_t)about.st_size, &file->bytes);
        close_fd(&file->fd);
        file->fd = -1;
    }
    if (file->unreadable)
        g_clear_pointer(&file, index_file_free);
    return file;
}

void index_file_free(struct index_file *file)
{
    close_fd(&file->fd);
    g_clear_pointer(&file->bytes, g_byte_array_unref);
    g_array_unref(file->blocks);
    g_string_chunk_free(file->names);
    g_free(file);
}

struct reader index_file_read(struct index_file *file, size_t offset, size_t size, GByteArray **window)
{
    if (file->bytes)
        return (struct reader){file->bytes->data + offset, file->bytes->data + offset + size};
    *window = *window ?: g_byte_array_sized_new((unsigned)size + 1);
    uint8_t *bytes = g_byte_array_set_size(*window, (unsigned)size)->data;
    if (pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size)
        return (struct reader){bytes, bytes + size};
    file->unreadable = true;
    return (struct reader){0};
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

/* In version 4, `name` is the one before, and becomes the entry's. */
static bool read_entry(struct reader *reader, const struct index_file *file, GString *name,
                       struct index_entry *entry)
{
    const uint8_t *start = take(reader, sizeof entry->stat + file->id_size);
    uint32_t flags = (uint32_t)take_number(reader, 2);
    uint32_t extended = flags & EXTENDED ? (uint32_t)take_number(reader, 2) << 16 : 0;
    uint64_t dropped = file->version == 4 ? take_varint(reader) : 0;
    const char *rest = (const char *)reader->at;
    const uint8_t *nul = rest ? memchr(rest, 0, (size_t)(reader->end - reader->at)) : NULL;
    if (!start || !nul || (extended & ~(uint32_t)(ENTRY_INTENT_TO_ADD | ENTRY_SKIP_WORKTREE)) ||
        (file->version == 4 && dropped > name->len))
        return false;
    size_t length = (size_t)(nul - reader->at);
    memcpy(entry->stat, start, sizeof entry->stat);
    for (int i = 0; i < AT_END; i++)
        entry->stat[i] = GUINT32_FROM_BE(entry->stat[i]);
    memcpy(entry->id, start + sizeof entry->stat, file->id_size);
    entry->flags = (flags & ~(uint32_t)(EXTENDED | NAME_LENGTH)) | extended;
    entry->name = rest;
    if (file->version == 4) {
        take(reader, length + 1);
        entry->name =
            g_string_append_len(g_string_truncate(name, name->len - dropped), rest, (gssize)length)->str;
        length = name->len;
    } else {
        take(reader, (size_t)(((nul - start + 8) & ~7) - (reader->at - start)));
    }
    return reader->at && MIN(length, NAME_LENGTH) == (flags & NAME_LENGTH);
}

static void add_block(struct index_file *file, size_t offset, const char *before)
{
    struct block block = {offset, g_string_chunk_insert(file->names, before)};
    g_array_append_val(file->blocks, block);
}

static bool read_header(struct index_file *file, GByteArray **window)
{
    struct reader reader = index_file_read(file, 0, INDEX_HEADER, window);
    bool known = take_number(&reader, 4) == 0x44495243; /* DIRC */
    file->version = (unsigned)take_number(&reader, 4);
    file->count = (unsigned)take_number(&reader, 4);
    return known && file->version >= 2 && file->version <= 4;
}

size_t index_file_scan(struct index_file *file, size_t id_size)
{
    g_autoptr(GByteArray) window = NULL;
    if ((size_t)file->about.st_size < INDEX_HEADER + id_size || !read_header(file, &window))
        return 0;
    file->id_size = id_size;
    file->sorted = true;
    file->latest = 0;
    g_array_set_size(file->blocks, 0);
    g_autoptr(GString) name = g_string_new(NULL), before = g_string_new(NULL);
    struct index_entry entry = {0};
    struct reader reader = {0};
    size_t offset = INDEX_HEADER, end = (size_t)file->about.st_size - id_size, left = 0;
    for (unsigned i = 0; i < file->count; i++) {
        if (left < LONGEST_ENTRY && offset + left < end) {
            left = file->bytes ? end - offset : MIN(end - offset, WINDOW);
            reader = index_file_read(file, offset, left, &window);
        }
        if (i % (file->bytes ? BLOCK_IN_MEMORY : BLOCK_ON_DISK) == 0)
            add_block(file, offset, before->str);
        struct index_entry last = {.flags = entry.flags, .name = before->str};
        if (!read_entry(&reader, file, name, &entry))
            return 0;
        file->sorted = file->sorted && *entry.name && index_order(&last, &entry) < 0;
        file->latest = MAX(file->latest, entry.stat[AT_MTIME]);
        g_string_assign(before, entry.name);
        offset += left - (size_t)(reader.end - reader.at);
        left = (size_t)(reader.end - reader.at);
    }
    add_block(file, offset, before->str);
    return offset;
}

void file_walk_start(struct file_walk *walk, struct index_file *file, const char *name)
{
    unsigned low = 0;
    for (unsigned high = file && *name ? file->blocks->len : 0; low + 1 < high;) {
        unsigned middle = low + (high - low) / 2;
        if (strcmp(BLOCK_AT(file, middle)->before, name) < 0)
            low = middle;
        else
            high = middle;
    }
    *walk = (struct file_walk){.file = file, .block = low, .stride = 1};
    if (file && file->version == 4)
        walk->name = g_string_new(BLOCK_AT(file, low)->before);
}

/* A search needs one block, and a long walk few reads. */
static bool read_blocks(struct file_walk *walk)
{
    struct index_file *file = walk->file;
    if (!file || walk->block + 1 >= file->blocks->len)
        return false;
    size_t start = BLOCK_AT(file, walk->block)->offset;
    walk->block = MIN(walk->block + walk->stride, file->blocks->len - 1);
    walk->stride = MIN(2 * walk->stride, LONGEST_STRIDE);
    walk->reader = index_file_read(file, start, BLOCK_AT(file, walk->block)->offset - start, &walk->window);
    return true;
}

const struct index_entry *file_walk_next(struct file_walk *walk)
{
    if (walk->reader.at == walk->reader.end && !read_blocks(walk))
        return NULL;
    if (read_entry(&walk->reader, walk->file, walk->name, &walk->entry))
        return &walk->entry;
    walk->file->unreadable = true;
    walk->file = NULL;
    walk->reader = (struct reader){0};
    return NULL;
}

void file_walk_clear(struct file_walk *walk)
{
    g_clear_pointer(&walk->window, g_byte_array_unref);
    if (walk->name)
        g_string_free(walk->name, true);
}
