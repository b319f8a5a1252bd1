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

/* The entries of a file, with changes laid over them. They go by name, and then by stage. */
struct index {
    struct index_file *entries; /* its own file's, or its original's; NULL for none */
    GArray *changes;            /* sorted */
    GStringChunk *names;        /* of those */
    unsigned version;
    size_t id_size;
    uint8_t checksum[INDEX_ID_MAX];
    bool sparse;
    char *shared;                /* the name of the file that a split index was completed from */
    GString *trees, *extensions; /* the cache of trees; the others that stay true when entries change */
    struct index_file *file;     /* that it was read from */
    struct index *original;      /* of a copy or a split index */
    uint64_t serial;             /* no other has had it in this process */
    _Atomic unsigned users;
};

struct index *index_share(struct index *index);
void index_release(struct index *index);
typedef struct index GitIndex;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GitIndex, index_release)

/* `at` is NULL once something was missing. */
struct reader {
    const uint8_t *at, *end;
};

/* These two are index.c's to look into. */
struct file_walk {
    struct index_file *file;
    unsigned block, stride; /* the next to be read, and how many then */
    struct reader reader;
    GByteArray *window;
    GString *name;
    struct index_entry entry;
};

struct index_walk {
    struct file_walk stored;
    bool ahead; /* the file's last entry has yet to be given */
    bool over;
    const GArray *changes;
    unsigned change; /* the next of them */
};

/* ---- index_read.c ---- */

/*
 * `fd` is open for reading, and `directory` has any shared index. NULL if the bytes are not understood. A
 * file of more than `most_kept` bytes is not copied, but read again and again.
 */
struct index *index_parse(int fd, int directory, off_t most_kept);
/* False if that has gone wrong, or the file has changed. What was found out so far may then lack entries. */
bool index_is_intact(const struct index *index);

/* ---- index_recent.c ---- */

/* The same of any descriptor. Others may get the same index, so only a copy may be changed. */
struct index *index_read(int fd, int directory);
/* Frees what makes reading one again quick. */
void indexes_forget(void);

/* ---- index_write.c. The result is never split. ---- */

/* Into an empty file, with the checksum that the index had. */
int index_write(const struct index *index, int fd);
/* Over the file that `index` was copied from, with a true checksum unless that had none. */
int index_store(const struct index *index, int fd);

/* ---- index.c ---- */

struct index *index_empty(size_t id_size);
int index_order(const void *one, const void *other);

/* Starts at the first entry whose name is not before `name`. The index may not change during the walk. */
struct index_walk index_walk(const struct index *index, const char *name);
/* The entry, and its name, last until the next call. */
const struct index_entry *index_next(struct index_walk *walk);
void index_walk_clear(struct index_walk *walk);
#define AUTO_WALK __attribute__((cleanup(index_walk_clear))) struct index_walk
#define FOR_EACH_ENTRY(entry, index, name)                                                                   \
    for (AUTO_WALK walk_ = index_walk(index, name); !walk_.over; walk_.over = true)                          \
        for (const struct index_entry *(entry); ((entry) = index_next(&walk_));)

/* Whether the name has an entry. `first` may be NULL, and gets `name` itself as its name. */
bool index_find(const struct index *index, const char *name, struct index_entry *first);
bool index_has_conflict(const struct index *index, const char *name);
/* Whether any entry has one of the flags. */
bool index_has_flag(const struct index *index, uint32_t flags);
/* No entry has a later time of modification, in seconds. */
uint32_t index_latest(const struct index *index);
bool index_has_beneath(const struct index *index, const char *name);
/* The name of the entry that a directory above the name has, as a sparse one (`slash`) or a file; or NULL. */
char *index_above(const struct index *index, const char *name, bool slash);
/* Whether a sparse index has one entry for a directory around the name. */
bool index_sparse_at(const struct index *index, const char *name);
/* The names for which the two would give different commits. */
GPtrArray *index_differences(const struct index *one, const struct index *other);

/* Sets all of `stat` but the mode. */
void entry_set_stat(struct index_entry *entry, const struct stat *file);
/* To the nanosecond, which git itself does not look at. */
bool entry_has_stat(const struct index_entry *entry, const struct stat *file);

/* ---- index_edit.c ---- */

struct index *index_copy(struct index *index);
/* Appends the entries of the name, which get `name` itself as theirs. */
void index_gather(const struct index *index, const char *name, GArray *entries);
/* Each takes the place of the entry with its name and stage. They have to be sorted, and differ in those. */
void index_apply(struct index *index, const GArray *changes);
/* Gives `names` the entries in `entries`, and no others. A new one that is a directory of the rest, or lies
 * in a file, is left out. True if that made any difference. */
bool index_replace(struct index *index, const GPtrArray *names, GArray *entries);
/* Adds entries that `git status` says nothing of, and that leave the cache of trees in use. No other command
 * may be given them. False, and nothing is added, if one of the names is in the way of an entry. */
bool index_add_unseen(struct index *index, const GPtrArray *names);

#define ENTRY_AT(entries, place) (&g_array_index(entries, struct index_entry, place))

static inline GArray *entries_new(void)
{
    return g_array_new(false, false, sizeof(struct index_entry));
}

/* Adds a copy that has `name`, since the entry's own may not last. */
static inline struct index_entry *entries_add(GArray *entries, const struct index_entry *entry,
                                              const char *name)
{
    g_array_append_vals(entries, entry, 1);
    struct index_entry *added = ENTRY_AT(entries, entries->len - 1);
    added->name = name;
    return added;
}
