/* What the files of lockdb share. Nothing outside includes this, but for a test. */
#pragma once

#include "lockdb/lockdb.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sqlite3.h>
#include <sys/types.h>

/*
 * Byte locks are read locks on bytes of the state directory. The kernel drops them with their process, and
 * they are seen from every namespace.
 */
#define BYTES_WRITING INT64_C(0)        /* one for each file with a write under way */
#define BYTE_WAITING (INT64_C(1) << 40) /* somebody waits for the critical section */
#define BYTE_BARRIER (BYTE_WAITING + 1)
#define BYTES_MOUNTS (INT64_C(1) << 61)  /* one for each live mount */
#define BYTES_WRITERS (INT64_C(1) << 62) /* one for each agent and file that it has open for writing */
#define MOUNT_IDS (INT64_C(1) << 52)

/* The layout of LOCKDB_COUNTERS_FILE. */
struct counters {
    uint64_t count[COUNTERS];
    uint64_t place; /* the directory that the state was made in; a copy has another */
    uint64_t boot;
    uint64_t files; /* store_files() when the running mounts opened them */
};

#define REDO_FILE "redo"

struct redo {
    int fd;
    GString *noted; /* changes that are to be appended */
    off_t size;     /* of what this transaction has appended */
    int64_t batch;
    bool lacking;  /* the transaction has changes that will not be in the log */
    bool repeated; /* it began with those that the log had */
};

/* Times are in µs. What is atomic may be read without the store's mutex. */
struct burst {
    _Atomic bool on, stopping;
    _Atomic int64_t last; /* when the latest change began or ended */
    int64_t looked, committed;
    unsigned streak; /* of changes without a pause */
    bool changes;    /* this section is for a change to the tree */
    bool watched;
    pthread_t watcher;
    sem_t begun;
};

/* Of an agent's own lock. `path` is NULL if it has none, and otherwise the receiver's to free. */
struct own {
    char *path;
    uint64_t inode;
    unsigned flags;
    int64_t changed, mount;
    bool of_subagent;
};

struct sighting {
    char *path;
    int64_t holder;
    struct own own;
};

enum { MOST_DEFERRED = 4 };

struct lockdb {
    /* Constant once open. */
    struct lockdb_options options;
    int observer; /* the directory again: a description does not see its own byte locks */
    int flock;    /* and again: a copy of the byte locks' descriptor must not keep the critical section */
    int counters;
    /* The database, its -wal and its -shm. Closing them would drop SQLite's locks, so they are closed last.
     */
    int header, log, index;
    int64_t mount;
    uint64_t files;

    _Atomic int64_t stuck_until; /* a wait for a critical section has run out lately */
    _Atomic unsigned waiting;    /* threads that wait for `mutex` */

    pthread_mutex_t mutex; /* taken before the flock on the directory; guards this group */
    sqlite3 *sql;
    GHashTable *statements; /* by the address of their text */
    int64_t format;         /* below the newest only in a command, beside an earlier release's mount */
    int error;
    bool in_transaction, verified, released;
    bool damaged; /* the cause of some error so far */
    uint64_t verified_stamp;
    off_t index_size;
    GPtrArray *taken;      /* paths that this section locked */
    GPtrArray *taken_over; /* and those that a subagent took from its parent */
    int64_t first_event;
    GPtrArray *moves;              /* that this section has begun */
    int64_t first_job;             /* of those that this section has deferred */
    bool no_jobs, no_reservations; /* were found in this section */
    unsigned ended;                /* locks, by this section */
    int64_t alive;                 /* was last found alive in this section */
    int64_t actor;                 /* has passed lockdb_acts in this section */
    int64_t renewed;               /* has passed it since a burst last looked */
    struct sighting seen[2];       /* by this section; see own.c */
    unsigned sightings;
    bool entered;
    bool holds_on; /* to the flock; see lockdb_let_go */
    bool locked;   /* the flock is ours */
    struct redo redo;
    struct burst burst;
    int64_t last_event; /* of this transaction; 0 if not known */
    sqlite3_stmt *deferred[MOST_DEFERRED];
    _Atomic unsigned deferrals; /* may be read without the mutex */

    pthread_mutex_t bytes; /* guards this group; may be taken inside a critical section */
    GHashTable *held;      /* byte -> how often this process has locked it */
    bool withholding;      /* see bytes_withhold */
    GHashTable *withheld;  /* those of `held` that the kernel has not been told of */
    uint64_t counts[COUNTERS];
};

/* key.c. Each component is folded and ends in a NUL, so a name and all beneath it form one range. */
GString *key_of(const struct lockdb *db, const char *path);
/* Whether two paths with equal keys up to the shorter one's end are equal that far, unfolded. */
bool paths_nest(const char *one, const char *other);

/* sql.c */
int store_fail(struct lockdb *db, int error, const char *format, ...) G_GNUC_PRINTF(3, 4);
int store_damaged(struct lockdb *db, const char *how);
/* Keeps what the section has done, and fails it with -ERESTART. */
void store_restart(struct lockdb *db);
int sql_check(struct lockdb *db, int result);
/* `type` is one of SQLite's, or STATEMENT. An integer is the bytes of an int64_t. */
struct value {
    int type;
    const char *bytes;
    size_t size;
};
enum { STATEMENT = 0 };
/* `keeping` is as in sqlite3_bind_blob. */
void sql_bind(struct lockdb *db, sqlite3_stmt *statement, int index, struct value value,
              sqlite3_destructor_type keeping);
/* `types` has a letter a parameter: i int64_t, t text or NULL, p path, k key, K the end of a key's range. */
sqlite3_stmt *sql_query(struct lockdb *db, const char *text, const char *types, ...);
bool sql_next(struct lockdb *db, sqlite3_stmt *query);
void sql_change(struct lockdb *db, const char *text, const char *types, ...);
/*
 * In a burst, this change is only noted for the redo log. It is run by sql_catch_up, or before another
 * statement starts. So nothing may ask for its effects but by a statement.
 */
void sql_change_soon(struct lockdb *db, const char *text, const char *types, ...);
void sql_catch_up(struct lockdb *db);
const char *sql_text(sqlite3_stmt *query, int column);
void sql_done(sqlite3_stmt **query);
#define QUERY __attribute__((cleanup(sql_done))) sqlite3_stmt

/* schema.c */
/* Migrates, unless another mount lives, which would then fail every change. */
int schema_load(struct lockdb *db, bool in_use);
/* Fails the section if a newer axisfs has migrated the database. Returns its format version. */
int64_t schema_check(struct lockdb *db);

/* health.c */
int health_of_index(struct lockdb *db);
int health_of_files(struct lockdb *db);

/* section.c */
int store_lock(struct lockdb *db, int64_t patience);
void store_unlock(struct lockdb *db);
/* Sleeps a little longer each time. False once `deadline` has passed. */
bool store_back_off(unsigned *round, int64_t deadline);
uint64_t store_files(const struct lockdb *db);

/* burst.c */
/* As a section begins: whether what the last one found out about the state still holds. */
bool burst_has_just_looked(struct lockdb *db);
/* As a section ends. */
bool burst_goes_on(struct lockdb *db);
/* Whether a transaction whose changes are all in the redo log may stay open. */
bool burst_puts_off_commit(struct lockdb *db);
/* Outside a section, once no more changes can come. */
void burst_stop(struct lockdb *db);

/* redo.c */
/* As a transaction begins. */
void redo_repeat(struct lockdb *db);
/* A change's statement, and then each of its parameters. */
void redo_note(struct lockdb *db, struct value value);
/* True if the log now has all the changes of the transaction. */
bool redo_append(struct lockdb *db);
/* Whether committing the transaction takes the log into the database. */
bool redo_is_taken_in(const struct lockdb *db);
void redo_end(struct lockdb *db, bool committed);
/* Whether another process would find the whole log. */
bool redo_is_in_place(const struct lockdb *db);

/* bytes.c */
int byte_lock_set(const struct lockdb *db, int64_t byte, bool on);
bool byte_lock_seen(const struct lockdb *db, int64_t first, int64_t count);
bool other_mounts_seen(const struct lockdb *db);
/* Of those that an inherited store has. A count of 0 means all that follow. */
void byte_locks_drop(const struct lockdb *db, int64_t first, int64_t count);
/* Locks a byte once more, or once less. Only that of an open file can be withheld. */
int byte_count(struct lockdb *db, int64_t byte, int change, bool of_file);
bool file_bytes_seen(struct lockdb *db, int64_t first, int64_t count);
/*
 * Others move a counter only in a section, and ask only about files that were opened before their last. So
 * while the only mount keeps the flock, counters and the bytes of open files stay in memory. They have to be
 * published before the flock is given up.
 */
bool bytes_withhold(struct lockdb *db);
bool bytes_are_many(struct lockdb *db);
bool bytes_publish(struct lockdb *db);
void store_count(struct lockdb *db, enum lockdb_counter counter);

/* fence.c */
bool writer_seen(struct lockdb *db, int64_t agent, uint64_t inode);

/* agents.c */
bool agent_is_gone(struct lockdb *db, int64_t id);
/* Ends as many of its locks as this section may, and with the last the agent. False if some are left. */
bool agent_retire(struct lockdb *db, int64_t id, const char *reason);

/* git_state.c. For lockdb_others: as an agent is retired, and before one joins. */
void departure_note(struct lockdb *db, int64_t agent);
void arrival_prepare(struct lockdb *db, const struct agent *agent);

/* own.c */
/* However the agent spelled the name, where names fold. */
struct own own_find(struct lockdb *db, int64_t agent, const GString *key, const char *path);
/* `row` is the first of SELECT_LOCKS at or beneath the path; NULL if there is none. */
void own_note(struct lockdb *db, const char *path, sqlite3_stmt *row);
bool was_seen_free(const struct lockdb *db, const char *path);
void owns_forget(struct lockdb *db);

/* claim.c */
/* Removes the agent's lock on a name, if any, for another to take its place. `heir` inherits what it stood
 * for. */
void absorb_lock(struct lockdb *db, const char *path, struct lock *heir);
void delete_lock(struct lockdb *db, const char *path);
void expire_lock(struct lockdb *db, const struct lock *lock);
void log_lock(struct lockdb *db, struct event event, unsigned flags);

/* subagents.c. The first id after `after` among those of the agent's subagents that hold a lock, or NULL. */
char *subagent_after(struct lockdb *db, int64_t agent, const char *after);

/* queue.c */
enum { PLACE_KEPT = 2000 };
struct agent waiting_agent(int64_t id, const char *name, int subagent);

/* waits.c. As struct wait: those for one agent's locks, or its subagents'. */
GPtrArray *waits_for(struct lockdb *db, int64_t holder);

/* notices.c */
void notice_add(struct lockdb *db, const struct lock *lock, enum notice_kind kind, const char *other);

/* page.c */
/* Moves the cursor to `last`, or to the end if that is NULL. A failed section empties the page instead. */
GPtrArray *page_end(const struct lockdb *db, GPtrArray *locks, const char *last, struct lock_cursor *cursor);

/* find.c */
#define SELECT_LOCKS                                                                                         \
    "SELECT path, name, coalesce(locks.intent, agents.intent), holder, inode, flags, locks.since, taken,"    \
    " changed, locks.mount, kind, active, ttl, locks.* FROM locks CROSS JOIN agents ON agents.id = holder "
/* The last of locks.*, which format 1 lacks. */
enum { SUBAGENT_COLUMN = 23 };
/* Of a row of SELECT_LOCKS. Rows are found by folded name. Unless either side folds, they count only if they
 * are spelled like `path`. */
bool row_matches(const struct lockdb *db, sqlite3_stmt *query, const char *path);
const char *row_subagent(const struct lockdb *db, sqlite3_stmt *query);
struct lock *row_lock(struct lockdb *db, sqlite3_stmt *query);
GPtrArray *locks_new(void);
/* Sorts locks by path, and ends and removes those that have expired or whose holder is gone. True if any had.
 */
bool locks_sift(struct lockdb *db, GPtrArray *locks);
/*
 * Ends an agent's locks for `reason`, or if that is NULL those that have expired, giving up after `most_kept`
 * that have not. False if the section may end no more.
 */
bool locks_end(struct lockdb *db, int64_t agent, const char *reason, unsigned most_kept);

/* move.c */
/* One allocation: the strings follow the struct. */
struct move {
    struct lock lock;
    int64_t taken;
    const char *to, *subagent;
    char text[];
};

/* Adds a page of the agent's locks beneath `from` that follow `*after`, which it advances. True at the end.
 */
bool moves_find(struct lockdb *db, int64_t agent, const char *from, const char *to, char **after,
                GPtrArray *moves);
/* Gives the agent the lock's new name as well. */
void move_copy(struct lockdb *db, const struct move *move);
/* Replaces the old names by the new. */
void moves_apply(struct lockdb *db, const GPtrArray *moves, const char *by);

/* vfs.c */
void vfs_register(void);
/* While this is on, the thread's writes to a -wal file are joined. Only round a COMMIT. */
void vfs_gather(bool wanted);

/* jobs.c */
void jobs_defer(struct lockdb *db, const struct agent *agent, const char *from, const char *to,
                bool exchange);
/* The directory was renamed. */
void jobs_confirm(struct lockdb *db);
/* Restarts the section, after one page of work, if locks at, above or beneath `path` have yet to move. */
void jobs_catch_up(struct lockdb *db, const char *path);

static inline int64_t unix_now(void)
{
    return g_get_real_time() / 1000;
}
