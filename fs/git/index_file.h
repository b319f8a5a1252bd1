/*
 * The entries of one index file. They are decoded when they are asked for, a block at a time, and a large
 * file stays on its disk. Only fs/git/index*.c include this.
 */
#pragma once

#include "fs/git/index.h"

enum { INDEX_HEADER = 12, EXTENDED = 0x4000, NAME_LENGTH = 0xfff, LARGEST_INDEX = 1 << 30 };
/* Of one of an index's changes: the file's entry with that name and stage is left out. */
enum { ENTRY_GONE = 1 };

struct index_file {
    /* Constant once it is scanned. */
    int fd; /* -1 if `bytes` has them all */
    struct stat about;
    GByteArray *bytes; /* NULL if they stay on the disk */
    unsigned version, count;
    size_t id_size;
    GArray *blocks; /* the last is empty, and lies where the extensions start */
    GStringChunk *names;
    uint32_t latest; /* of the entries' times of modification */
    bool sorted;

    _Atomic bool unreadable;
};

/* `fd` is open for reading, and stays the caller's. NULL if it cannot be read. */
struct index_file *index_file_open(int fd, off_t most_kept);
void index_file_free(struct index_file *file);
/* Finds the blocks, and returns where the entries end; 0 if they make no sense with that size of id. */
size_t index_file_scan(struct index_file *file, size_t id_size);
/* The bytes last until `window`, which starts as NULL, is used again or freed. */
struct reader index_file_read(struct index_file *file, size_t offset, size_t size, GByteArray **window);

/* Goes to a place some entries before the first with this name. */
void file_walk_start(struct file_walk *walk, struct index_file *file, const char *name);
const struct index_entry *file_walk_next(struct file_walk *walk);
void file_walk_clear(struct file_walk *walk);

/* index_read.c. Whether the file ends where the index's own did, and with the same checksum. */
bool index_ends_alike(const struct index *index, int fd);

/* index.skipHash leaves zeros. */
static inline bool index_has_checksum(const struct index *index)
{
    return memcmp(index->checksum, (uint8_t[INDEX_ID_MAX]){0}, INDEX_ID_MAX) != 0;
}

static inline const uint8_t *take(struct reader *reader, size_t size)
{
    const uint8_t *start = reader->at && size <= (size_t)(reader->end - reader->at) ? reader->at : NULL;
    reader->at = start ? start + size : NULL;
    return start;
}

static inline uint64_t take_number(struct reader *reader, size_t size)
{
    const uint8_t *bytes = take(reader, size);
    uint64_t number = 0;
    for (size_t i = 0; bytes && i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}
