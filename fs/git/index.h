/*
 * git's index, in versions 2 to 4, with either hash, split or sparse. libgit2 cannot read all of those, and
 * a request that has to change one may not wait for git.
 */
#pragma once

#include "fs/util/base.h"

enum { INDEX_ID_MAX = 32, MODE_SUBMODULE = 0160000 };

/* The numbers that an entry keeps of its file, in the order in which they are stored. */
enum {
    AT_CTIME,
    AT_CTIME_NS,
    AT_MTIME,
    AT_MTIME_NS,
    AT_DEVICE,
    AT_INODE,
    AT_MODE,
    AT_UID,
    AT_GID,
    AT_SIZE,
    AT_END
};

enum entry_flag {
    ENTRY_STAGE = 0x3000,
    ENTRY_ASSUME_UNCHANGED = 0x8000,
    ENTRY_INTENT_TO_ADD = 0x2000 << 16,
    ENTRY_SKIP_WORKTREE = 0x4000 << 16,
};

struct index_entry {
    uint32_t stat[AT_END];
    uint32_t flags;
    uint8_t id[INDEX_ID_MAX]; /* ends in zeros where the hash is shorter */
    const char *name;         /* not owned */
};

struct index {
    GArray *entries; /* by name, and then by stage */
    unsigned version;
    size_t id_size;
    uint8_t checksum[INDEX_ID_MAX];
    char *shared;                /* the name of the file that a split index was completed from */
    GString *trees, *extensions; /* the cache of trees; the others that stay true when entries change */
    GStringChunk *names;
    struct index *original; /* of a copy, which has the names */
    GString *bytes;         /* that index_read has found */
    uint64_t serial;        /* no other has had it in this process */
    _Atomic unsigned users;
};

struct index *index_share(struct index *index);
void index_release(struct index *index);
typedef struct index GitIndex;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GitIndex, index_release)

/* ---- index_read.c ---- */

/* `directory` has any shared index. NULL if the bytes are not understood. */
struct index *index_parse(const GString *bytes, int directory);
/* Visits the entries in little memory. False, perhaps after some, if the file is not understood with that
 * size of id, or is split or sparse. */
bool index_scan(int fd, size_t id_size, void (*visit)(const struct index_entry *entry, void *data),
                void *data);

/* ---- index_recent.c ---- */

/* The same of a file. Others may get the same index, so only a copy may be changed. */
struct index *index_read(int fd, int directory);
/* Frees the memory that makes reading one again quick. */
void indexes_forget(void);

/* ---- index_write.c. The result is never split. ---- */

/* With `hashed`, it has a true checksum unless the index had none; otherwise the one that the index had. */
GString *index_bytes(const struct index *index, bool hashed);

/* ---- index.c ---- */

struct index *index_empty(size_t id_size);
struct index *index_copy(struct index *index);
/* Sets `first` to the place of the name's entries, and returns how many there are. */
unsigned index_find(const struct index *index, const char *name, unsigned *first);
/* The one entry that a sparse index has for a directory around the name; or NULL. */
const struct index_entry *index_sparse_at(const struct index *index, const char *name);
bool index_has_beneath(const struct index *index, const char *name);
/* Gives `names` the entries in `entries`, and no others. One that is a directory of the rest, or lies in a
 * file, is left out. True if that made any difference. */
bool index_replace(struct index *index, const GPtrArray *names, GArray *entries);
/* Adds entries that `git status` says nothing of, and that leave the cache of trees in use. No other command
 * may be given them. False, and nothing is added, if one of the names is in the way of an entry. */
bool index_add_unseen(struct index *index, const GPtrArray *names);
/* The names for which the two would give different commits. They belong to the indexes. */
GPtrArray *index_differences(const struct index *one, const struct index *other);
int index_order(const void *one, const void *other);

/* Sets all of `stat` but the mode. */
void entry_set_stat(struct index_entry *entry, const struct stat *file);
/* To the nanosecond, which git itself does not look at. */
bool entry_has_stat(const struct index_entry *entry, const struct stat *file);

#define ENTRY_AT(index, place) (&g_array_index((index)->entries, struct index_entry, place))
