/* What the files of the undo share. Nothing outside includes this. */
#pragma once

#include "fs/git/layout.h"
#include "fs/handover/memory.h"
#include "fs/undo/saved.h"
#include "fs/undo/undo.h"

/* States of a path. Any other value is a file's. */
enum { STATE_ABSENT = 0, STATE_DIRECTORY = 2 };

/* A piece that is handed over, as a journal and a note are. */
struct entry {
    uint64_t journal, place; /* its ref; and higher for each later entry */
    uint64_t until;          /* the place of the rename after which its path means another file; or 0 */
    char *path;
    char *moved_to; /* if set, the entry is a directory's rename */
    struct git_file git;
    uint64_t before, after; /* the path's state before the command, and as the command last left it */
    int saved;              /* the number of the file that was there */
    mode_t mode;            /* of the directory that was there */
    nlink_t links;          /* of the file that was there */
    uid_t uid;
    gid_t gid;
    bool foreign; /* another process wrote here between two of the command's changes */
    bool locked, noted;
    bool current;       /* it is the one in `by_path` */
    bool stays, undone; /* the roll-back may not undo it; has been through it */
    bool remade;        /* it has begun to make the directory again, or to move it back */
    bool renamed : 1;   /* it is a table that comes back under a new name */
    bool crossed : 1;   /* it is a directory out of or into which another was moved */
    int error;          /* why it was left then */
    char paths[];
};
HANDED_OVER(struct entry, 112);

enum table { LOCK_FILES, TYPED, BY_TOOLS, LINKED, CREATED };

/* A value in one of a journal's tables. */
struct note {
    uint64_t value, journal;
    enum table table;
    char key[];
};
HANDED_OVER(struct note, 24);

/* A copy that was made outside the critical section, for an entry that is yet to be added. */
struct copy {
    int saved; /* or why it failed */
    uint64_t state;
};

/* Guarded by undo.mutex. Once `rolled_back` is set, only `lock_files` and the last group change, and the rest
 * is the roll-back's. */
struct journal {
    struct life command;
    int watch;          /* readable once the command has ended */
    GPtrArray *entries; /* oldest first */
    GHashTable *by_path;
    uint64_t added;     /* entries, ever */
    GHashTable *copies; /* path -> struct copy. A successor makes them again */
    /* Of struct note. */
    GHashTable *lock_files; /* git's, that the command has made -> the pid that did */
    GHashTable *typed;      /* files of a git directory that its editor or a hook wrote last */
    GHashTable *by_tools;   /* paths in the work tree that those changed -> the state before */
    GHashTable *linked;     /* inode number -> the saved file that is a hard link to it */
    GHashTable *created;    /* paths in git directories that it has made -> whether it is a directory */
    uint64_t prunes;        /* what prunes_count gives unless another command removes objects */
    uint64_t pruning;       /* the same, but it is raised first */
    struct saved saved;
    bool rolled_back, moves_head;
    bool planned, refs_stay; /* conflicts_find has run; what it found */

    unsigned users; /* the command, and threads that work on it without the mutex */
    bool undone, stopped;
    bool cut_off; /* a predecessor was rolling it back, and nobody has gone on with that */
    bool told;    /* that it is undone */
    bool delays;  /* the end of some lock */
};
HANDED_OVER(struct journal, 160);

extern struct undo {
    void (*restored)(const char *path);
    /* Guards all journals. Lookups take it while they hold the mount's names, so never call the mount inside
     * it. */
    struct mutex mutex;
} undo;

/* ---- undo.c ---- */

struct journal *journal_find(const struct life *command);
/* NULL, with errno ESRCH, if the command has ended and left a child behind. */
struct journal *journal_find_or_start(const struct life *command);
/* Call with no mutex. Frees the journal after its last user. */
void journal_release(struct journal *journal);
/* Sets `rolled_back`. False if it was set, unless that roll-back was cut off. */
bool journal_close(struct journal *journal);
/* `fd` is the file, or negative if there is none. */
uint64_t state_of(int fd);
uint64_t state_at(const char *path);

static inline bool is_change(const struct entry *entry)
{
    return entry->moved_to || entry->before != entry->after;
}

/* ---- journal.c: a journal in memory that is handed over ---- */

struct journal *journal_new(const struct life *command);
void journal_free(struct journal *journal);
/* Adds a copy of `entry`, and unless that is a rename makes it the one in `by_path`. */
void journal_add(struct journal *journal, const struct entry *entry);
void journal_note(struct journal *journal, enum table table, const char *key, uint64_t value);
/* Those of a predecessor, without their `watch`. */
GSList *journals_load(void);

/* ---- record.c ---- */

/* How many objects have been removed through any mount of the tree. */
uint64_t prunes_count(void);
/* Saves a copy of the file at `path`, up to a size, to be published if the command is rolled back. */
int journal_keep(struct journal *journal, const char *path, off_t most);

/* The hooks of the same names. */
int record_before(const struct caller *caller, const char *path, bool in_place);
void record_after(const struct caller *caller, const char *path, bool failed, bool locked);
int record_before_move(const struct caller *caller, const char *to);
void record_after_move(const struct caller *caller, const char *from, const char *to);
bool record_goes_on(const struct caller *caller, const char *path);
void record_copy(const struct caller *caller, const char *path);

/* ---- created.c ---- */

/* Whether the command made the directory whose path is the first `size` bytes of `path`. */
bool created_has(const struct journal *journal, const char *path, size_t size);
/* Before the entry's `after` becomes `state`. */
void created_note(struct journal *journal, const struct entry *entry, uint64_t state);
void created_move(struct journal *journal, const char *from, const char *to);
/* A file that someone else has put into a git directory that the command made, which is then theirs too. */
char *created_find_stranger(const struct journal *journal);

/* ---- trail.c ---- */

struct trail {
    GHashTable *last;    /* the path that a file has now -> its last entry */
    GHashTable *earlier; /* entry -> the one before it for the same file */
    GHashTable *now;     /* entry -> that path, unless a directory has been moved over it */
};

struct trail trail_of(const struct journal *journal);
/* The command's earlier change to the entry's file, if that left what the entry found. Or NULL. */
struct entry *trail_leading_to(const struct trail *trail, const struct entry *entry);
void trail_clear(struct trail *trail);

/* ---- tables.c ---- */

/* The paths of the tables that git is about to take off the list at `path`. None if that is no such list. */
GPtrArray *tables_dropped_from(const char *path, struct git_file git);
bool is_table(const char *path, struct git_file git);
bool is_table_list(const char *path, struct git_file git);
/* Whether the entry is a table that its list does not name, and that any git may therefore remove. */
bool table_is_unlisted(const struct entry *entry);
/* Makes those count as removed by the command, whoever does it, and when. */
void tables_note_removals(struct journal *journal);
/* Once it is known what stays: sets `renamed`, and writes the new names into the saved lists. */
void tables_rename(struct journal *journal, const struct trail *trail);
/* Where the entry's saved file goes. */
char *path_to_restore(const struct journal *journal, const struct entry *entry);
/* Whether undoing the entry now would remove a table that its list names. */
bool table_is_needed(const struct entry *entry);
/* Why a table of this list has not come back. 0 if all have, or if the entry is no list. */
int tables_failure(const struct journal *journal, const struct entry *list);

/* ---- conflicts.c: what others have done since, and what of the command therefore has to stay ---- */

/* Sets `stays` and `refs_stay`. Returns why nothing at all may be undone, or NULL. */
char *conflicts_find(struct journal *journal, const struct trail *trail);

/* ---- rollback.c, outcome.c and stop.c ---- */

struct outcome {
    char *obstacle;    /* why the roll-back did not begin, or did not go on */
    GPtrArray *left;   /* paths that it had to leave */
    int error;         /* the last cause of that, other than another process's write */
    const char *place; /* where saved files were published */
};

char *journal_roll_back(struct journal *journal, const struct caller *caller);
char *outcome_text(const struct journal *journal, const struct outcome *outcome);
void stop_command(const struct caller *caller);
