/*
 * The lock store of one tree, shared by every process that opens the same state directory.
 *
 * All work happens in a *critical section*, which excludes every other section in every process:
 *
 *     lockdb_enter(db, LOCKDB_PATIENCE);
 *     if (!lockdb_conflict(db, &me, &target)) {
 *         lockdb_claim(db, &me, &target, 0, NULL);
 *         if (lockdb_commit(db) == 0 && change_the_file() < 0)
 *             lockdb_retract(db);
 *     }
 *     lockdb_leave(db);
 *
 * Errors are negative errno values and stick: after one, the section's other calls do nothing and find
 * nothing, and lockdb_status, lockdb_commit and lockdb_leave return it. So "no conflict" means nothing
 * until one of those three has returned 0. lockdb_why then gives the cause and the cure.
 *
 * No section works on much more than LOCKDB_PAGE locks. A call that needs more done first, such as ending a
 * dead holder's, does one page of that, commits, and fails the section with -ERESTART. Then leave, call
 * lockdb_yield, and start over. So look for conflicts before changing anything.
 *
 * Paths are bytes, relative to the tree's root, with no ".", ".." or doubled slash; the root is "".
 * Locks end lazily: whichever section meets an expired lock or a dead holder removes it.
 * Calls need a critical section unless they say otherwise. A store must not cross fork().
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Times are in milliseconds. */
enum {
    LOCKDB_PATIENCE = 5000,     /* longer than any healthy section */
    LOCKDB_GUEST_HOLD = 10000,  /* how long a guest's write holds a file */
    LOCKDB_RENEWAL = 200,       /* one claim vouches for the changes of this long */
    LOCKDB_HISTORY = 20000,     /* events kept */
    LOCKDB_PAGE = 256,          /* locks that one section reads, ends or moves */
    LOCKDB_NAME_MAX = 64,       /* bytes in an agent's name, and in a subagent's id */
    LOCKDB_CLAIM_HOLD = 300000, /* how long a claim waits for its edit: a person may have to allow that */
    LOCKDB_NOTICES = 20,        /* ended locks of which one agent is told at a time */
    LOCKDB_INTENT_MAX = 1024,   /* bytes in an intent */
};

#define LOCKDB_FILE "locks.db"
/* SQLite's usual VFS, but it resolves no path. There once a store has been opened. */
#define LOCKDB_VFS "axisfs"

struct lockdb;

/* ---- Keys. No critical section needed. ---- */

#define LOCKDB_HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t lockdb_hash(uint64_t seed, const void *bytes, size_t size);

/* The path without case, Unicode form and ignorable code points. Components that are not UTF-8 stay. */
char *lockdb_fold(const char *path);

/* What follows `directory` in `path`, from the slash on. The two may be spelled differently where names fold.
 */
const char *lockdb_beneath(const char *path, const char *directory);

/* The inode key of `name` in `dirfd`, or of `dirfd` itself if `name` is "". 0 if there is no such file. */
uint64_t lockdb_inode(int dirfd, const char *name);

/* The clock of `changed` and of expiry. Setting the date does not move it. */
int64_t lockdb_now(void);
/* Likewise, but it goes on while the machine sleeps, as other machines' clocks do. */
int64_t lockdb_uptime(void);

/* ---- Opening, and sections ---- */

/* A process, told from a later one with its pid. `space` names the pid namespace. */
struct life {
    int64_t pid, start, space;
};

/* What makes a store one mount's. A later process goes on as that mount if it is given these. */
struct lockdb_tenure {
    int64_t mount;
    int directory, flock;
};

struct lockdb_options {
    int directory;     /* the state directory, open for reading; the store takes it over */
    const char *shown; /* its path, for messages */
    int anchor;        /* the state counts as deleted unless `route`, from here, leads to it */
    const char *route;
    uint64_t boot; /* changes when the machine restarts, which ends every lock */
    bool (*alive)(const struct life *life);
    uint64_t (*inode_at)(const char *path); /* the inode key of the file at a path, or 0; may be NULL */
    int64_t (*flock_holder)(int directory); /* the pid that has its flock, or 0; may be NULL */
    bool serving;                           /* the opener is a mount */
    bool fold;
    int64_t ttl;
    /* A dead process's, whose descriptors the store takes over. `directory` is that of the tenure. */
    const struct lockdb_tenure *inherited;
};

/* A mount gets -EPROTONOSUPPORT while a mount of an earlier release keeps the database in its format. */
int lockdb_open(const struct lockdb_options *options, struct lockdb **opened);
void lockdb_close(struct lockdb *db);
/* The descriptors stay the store's. */
struct lockdb_tenure lockdb_tenure(const struct lockdb *db);
/*
 * An inherited store keeps all other processes out of the critical section, which the dead one may never have
 * left, until this. By then its write handles have to be announced again.
 */
void lockdb_let_go(struct lockdb *db);

/* Explains this thread's last error. */
const char *lockdb_why(void);

/* Starts a critical section, or gives up after `patience` with -ETIMEDOUT. Only a section that started is
 * left. */
int lockdb_enter(struct lockdb *db, int64_t patience);
/* Right after lockdb_enter: the section is for one change to the tree, and many more may follow at once. */
void lockdb_expect_more(struct lockdb *db);
/* Outside a section, with a moment to spare: does what a burst has put off. It never waits. */
void lockdb_catch_up(struct lockdb *db);
int lockdb_status(const struct lockdb *db);
/* Fails the section if the state was deleted, replaced or overwritten. Whatever writes does this first. */
int lockdb_verify(struct lockdb *db);
/* Also tries a write. */
int lockdb_check_writing(struct lockdb *db);
/* Reads every page, from a snapshot. Call outside a critical section, after one that verified the store. */
int lockdb_check_pages(struct lockdb *db);
/* Makes the section's work so far survive a crash. The section goes on. */
int lockdb_commit(struct lockdb *db);
int lockdb_leave(struct lockdb *db);
/* Between two sections of a long job: lets those who wait go first. */
void lockdb_yield(struct lockdb *db);

/* A signal to every process of the tree, which falls with the last one that raised it. No section needed. */
void lockdb_barrier(struct lockdb *db, bool raise);
bool lockdb_barrier_is_up(const struct lockdb *db);

/* Counters that move when something of their kind happens. No critical section needed. */
enum lockdb_counter { COUNT_FENCES, COUNT_AGENTS, COUNT_RELEASES, COUNTERS };
uint64_t lockdb_counter(struct lockdb *db, enum lockdb_counter counter);
/* Moves COUNT_RELEASES when the section ends, for a lock that has ended elsewhere. Needs a section. */
void lockdb_wake_waiters(struct lockdb *db);
/* The file in the state directory that is written whenever a counter moves. */
#define LOCKDB_COUNTERS_FILE "counters"

/* ---- Agents ---- */

enum agent_kind {
    AGENT_MOUNT,   /* lives as long as the store that it joined is open */
    AGENT_RUN,     /* lives as long as `life` */
    AGENT_NAMED,   /* named by its environment; lives as long as its program, if it has one */
    AGENT_PROGRAM, /* lives as long as `life` */
    AGENT_GUEST,   /* `life` is its session, and ends nothing */
    AGENT_START,   /* like AGENT_RUN, with its own view of git */
};

static inline bool is_launched(enum agent_kind kind)
{
    return kind == AGENT_RUN || kind == AGENT_START;
}

/* A subagent has its parent's id, kind and life, and no record of its own. Its name is PARENT/ID. */
struct agent {
    int64_t id;
    enum agent_kind kind;
    char name[2 * (LOCKDB_NAME_MAX + 1)];
    struct life life;
    unsigned subagent; /* where ID starts in `name`; 0 unless it is a subagent */
};

/* ID, or NULL. */
static inline const char *subagent_id(const struct agent *agent)
{
    return agent->subagent ? agent->name + agent->subagent : NULL;
}

/* These three need no critical section. */
struct agent agent_subagent(const struct agent *parent, const char *id);
/* The parent of a subagent, and otherwise the agent itself. */
struct agent agent_family(const struct agent *agent);
/* Whether the two never refuse each other: they are the same, or a parent and its subagent. */
bool agents_share(const struct agent *one, const struct agent *other);
/* Passes a page of a subagent's locks to its parent, and ends its unused claims. True if none are left. */
bool lockdb_retire(struct lockdb *db, const struct agent *subagent);

struct agent_record {
    struct agent agent;
    struct life program; /* the one agent program that may use the name; pid 0 if none yet */
    int64_t denied;      /* of a program: the agent whose name it would have had */
    int64_t since;       /* Unix time */
    char *intent;
};

/* No critical section needed. */
struct agent lockdb_agent(const struct lockdb *db, enum agent_kind kind, const char *name, struct life life);

/* False if another live agent has the name. Joining twice is harmless. */
bool lockdb_join(struct lockdb *db, const struct agent *agent, const char *intent);
/* Gives the agent's name to `program`. False if another live program has it. */
bool lockdb_bind(struct lockdb *db, const struct agent *agent, const struct life *program);
void lockdb_deny(struct lockdb *db, const struct agent *program, int64_t denied);
/* Notes that the agent is about to take a lock, so that lockdb_claim cannot restart the section. */
bool lockdb_acts(struct lockdb *db, const struct agent *agent);
/* Removes an agent and ends its locks. */
void lockdb_dismiss(struct lockdb *db, const struct agent *agent, const char *reason);
/* Ends the locks that have expired or whose holder is gone. */
void lockdb_sweep(struct lockdb *db);
/* What the agent has said it is doing, or NULL. */
char *lockdb_agent_intent(struct lockdb *db, int64_t agent);
/* The live agents, as struct agent_record, by name. */
GPtrArray *lockdb_agents(struct lockdb *db);

/* ---- Locks ---- */

struct lock {
    char *path, *holder, *intent;
    int64_t holder_id; /* of the parent, if a subagent holds it */
    unsigned subagent; /* as in struct agent, of `holder` */
    uint64_t inode;
    unsigned flags;
    int64_t since, expires; /* Unix time; `expires` is 0 while the holder has the file open for writing */
    int64_t age;
    int64_t changed; /* the holder has not changed the file after this lockdb_now() */
    int64_t mount;   /* the store through which it last did */
    bool open;       /* the holder has the file open for writing */
    bool expired;    /* the store's own: it hands out no such lock */
};

enum lock_flag {
    LOCK_PINNED = 1,    /* asked for by name, not taken by a change */
    LOCK_DIRECTORY = 2, /* a reservation */
    LOCK_BORN = 4,      /* the file did not exist before the lock */
    LOCK_FOLDED = 8,    /* taken where names are compared folded */
    LOCK_UNUSED = 16,   /* claimed for an edit that has yet to come. It ends at `changed` */
};

/* A target always meets the locks on its name and on its inode. */
enum lock_reach {
    REACH_BENEATH = 1,
    REACH_RESERVED = 2, /* reservations above */
    REACH_ABOVE = 4,    /* any lock above */
};

struct lock_target {
    const char *path; /* NULL for a file that has no name */
    uint64_t inode;   /* 0 for a name that has no file */
    unsigned reach;
};

/* Whether the agent may treat the lock as its own. See agents_share. */
bool lock_is_shared_with(const struct lock *lock, const struct agent *agent);
struct lock *lock_copy(const struct lock *lock);
void lock_free(struct lock *lock);
typedef struct lock LockdbLock;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockdbLock, lock_free)

/* The locks that `target` meets, by path: at most `limit` (0: all, but not with REACH_BENEATH), and none that
 * is shared with `except`, which may be NULL. */
GPtrArray *lockdb_locks(struct lockdb *db, const struct lock_target *target, const struct agent *except,
                        unsigned limit);
struct lock *lockdb_conflict(struct lockdb *db, const struct agent *agent, const struct lock_target *target);
/* At least one lock of each holder that is in the agent's way. */
GPtrArray *lockdb_conflicts(struct lockdb *db, const struct agent *agent, const struct lock_target *target);

/* A place among the locks, for one of the functions below. Starts zeroed. */
struct lock_cursor {
    char *after; /* the path of the last lock that was passed */
    bool done;
};

static inline void lock_cursor_clear(struct lock_cursor *cursor)
{
    g_free(cursor->after);
    *cursor = (struct lock_cursor){0};
}
#define AUTO_CURSOR __attribute__((cleanup(lock_cursor_clear))) struct lock_cursor

/*
 * The next locks at and beneath `path`, by path. Only those of `holder`, unless that is 0. A page may be
 * empty before the cursor is done. The cursor stays where it is if the section has failed. Pages come in the
 * order of keys, in which a directory comes just before all that is in it.
 */
GPtrArray *lockdb_page(struct lockdb *db, const char *path, int64_t holder, struct lock_cursor *cursor);
/* Likewise, the locks at and directly in `path`, and one from each subdirectory. Some may come twice. */
GPtrArray *lockdb_children(struct lockdb *db, const char *path, struct lock_cursor *cursor);
/* Likewise, all that `target` meets with REACH_BENEATH and REACH_RESERVED. The pages too are by path. */
GPtrArray *lockdb_sorted_page(struct lockdb *db, const struct lock_target *target,
                              struct lock_cursor *cursor);
/* Adds the next of an agent's locks to `count`, including any that have expired unnoticed. */
void lockdb_count(struct lockdb *db, int64_t holder, struct lock_cursor *cursor, unsigned *count);

/* Whether a lock's `mount` is this store, or one that has closed and so left it to any other. */
bool lockdb_tends(struct lockdb *db, int64_t mount);

enum claim_result { CLAIM_NONE, CLAIM_RENEWED, CLAIM_TAKEN };

/* Takes or renews a lock that lockdb_conflict found free in this section. An agent that has ended gets none.
 * A subagent takes its parent's lock over, so that its siblings are refused. A parent only renews. */
enum claim_result lockdb_claim(struct lockdb *db, const struct agent *agent, const struct lock_target *target,
                               unsigned flags, const char *intent);
/* Likewise, for an edit that may come within `hold`. */
enum claim_result lockdb_claim_ahead(struct lockdb *db, const struct agent *agent,
                                     const struct lock_target *target, int64_t hold);
/* Takes back the locks that this section took, leaving no trace. */
void lockdb_retract(struct lockdb *db);
bool lockdb_holds(struct lockdb *db, int64_t agent, const char *path);
/* Says which file now has a name. False if `agent` does not hold that name. */
bool lockdb_rekey(struct lockdb *db, int64_t agent, const char *path, uint64_t inode);
/* The intent that was given for this very lock, or NULL. */
char *lockdb_intent(struct lockdb *db, const char *path);

/*
 * Around a directory's rename: the agent holds both sets of names, then only the new. Or retract. More than a
 * page of locks is moved later, by whoever next looks at either place; lockdb_move_finish then returns false.
 */
void lockdb_move_begin(struct lockdb *db, const struct agent *agent, const char *from, const char *to,
                       bool exchange);
bool lockdb_move_finish(struct lockdb *db, const struct agent *agent);

/* Sends a file's write handles back to be admitted again, and waits for the writes under way. */
void lockdb_fence(struct lockdb *db, uint64_t inode);
void lockdb_fence_all(struct lockdb *db);

void lockdb_release(struct lockdb *db, const struct lock *lock, const char *reason);
void lockdb_force(struct lockdb *db, const struct lock *lock, const char *by);

/* ---- Write handles. No critical section needed. ----
 *
 * A handle is announced within the section that admitted it, and remembers COUNT_FENCES as that section left
 * it. Each write then runs between lockdb_write_begin and lockdb_write_end. A section that changes who holds
 * an announced file moves the counter and waits for the writes under way; lockdb_write_begin then returns
 * false, and the handle has to be admitted again.
 */
int lockdb_writer_add(struct lockdb *db, int64_t agent, uint64_t inode);
void lockdb_writer_remove(struct lockdb *db, int64_t agent, uint64_t inode);
bool lockdb_has_writer(struct lockdb *db, uint64_t inode);
bool lockdb_write_begin(struct lockdb *db, uint64_t inode, uint64_t fences);
/* The same inside a section, where no fence can come between. It needs no counter that can be read. */
bool lockdb_write_mark(struct lockdb *db, uint64_t inode);
void lockdb_write_end(struct lockdb *db, uint64_t inode);

/* ---- History ---- */

struct event {
    int64_t id, time;
    const char *event, *agent, *path;
    const char *holder, *detail; /* may be NULL */
};

void lockdb_log(struct lockdb *db, const struct event *event);
/* Events are numbered without gaps. 0 if there is none. */
int64_t lockdb_last_event(struct lockdb *db);
/* Visits the first `limit` events that follow event `after`, oldest first. */
void lockdb_events(struct lockdb *db, int64_t after, int64_t limit,
                   void (*visit)(const struct event *event, void *data), void *data);
/* The agent that last locked `path`, or NULL. */
char *lockdb_last_holder(struct lockdb *db, const char *path);

/* ---- The queue of those who wait to lock ---- */

/* Keeps a place for these targets, for two seconds. Pass ticket 0 at first, then what was returned. */
int64_t lockdb_queue(struct lockdb *db, int64_t ticket, const struct agent *agent,
                     const struct lock_target *targets, size_t count);
void lockdb_dequeue(struct lockdb *db, int64_t ticket);

struct waiter {
    int64_t ticket;
    struct agent agent; /* without kind and life */
    GPtrArray *paths;
};

/* The waiters that came before `ticket` (0: all) and share no locks with `agent`, as struct waiter, in order.
 */
GPtrArray *lockdb_ahead(struct lockdb *db, int64_t ticket, const struct agent *agent);
/* Whether the waiter wants `path`, or something above or beneath it. */
bool lockdb_awaits(struct lockdb *db, const struct waiter *waiter, const char *path);

/* ---- git ---- */

/* A process that has, or waits for, the turn in a git directory; or that has made a lock file there. */
struct use {
    const char *path;
    uint64_t inode; /* of the lock file; 0 for a turn */
    struct life life;
    const char *agent, *program;
    bool alive;
};

/* Adding a turn twice keeps its place. */
void lockdb_use_add(struct lockdb *db, const struct use *use);
/* Anybody's, if `life` is NULL. */
void lockdb_use_remove(struct lockdb *db, const char *path, const struct life *life);
/* Those of the path, or those beneath it, oldest first. */
GPtrArray *lockdb_uses(struct lockdb *db, const char *path, bool beneath);

/* These are stored, so new ones go last. */
enum made {
    MADE_COMMIT,
    MADE_STASH,
    MADE_HOLDING_STASH,     /* one whose files stay locked */
    MADE_OPERATION,         /* a merge or the like; its id is the git directory */
    MADE_REPOSITORY,        /* inside another; its id is the work tree */
    MADE_NESTED_COMMIT,     /* that such a one has checked out; see fs/view/submodules.c */
    MADE_PASS,              /* a file that a rebase passes over; its agent is the file's owner */
    MADE_HOLDING_OPERATION, /* as MADE_OPERATION, of an agent whose locks stay until it is over */
};

/* The first maker of a commit stays. Only the latest thousand of a kind are kept, but all passes. */
void lockdb_made_add(struct lockdb *db, enum made kind, const char *id, const char *agent);
/* Those whose id starts so. */
void lockdb_made_remove(struct lockdb *db, enum made kind, const char *prefix);
/* Id -> the agent's name. */
GHashTable *lockdb_made(struct lockdb *db, enum made kind);

/* The other agents that have been alive since this one began, without guests: name -> its id, or NULL once it
 * has ended. */
GHashTable *lockdb_others(struct lockdb *db, const struct agent *agent);

/* ---- Who waits for whom ---- */

struct wait {
    struct agent waiter; /* without kind and life */
    struct lock *lock;
};

/* After lockdb_queue: a lock is in that waiter's way. One is kept for each holder. */
void lockdb_wait_for(struct lockdb *db, int64_t ticket, const struct agent *agent, const struct lock *lock);
/* The shortest chain of struct wait that leads from this ticket back to its agent. Empty if there is none. */
GPtrArray *lockdb_cycle(struct lockdb *db, int64_t ticket, const struct agent *agent);

/* ---- What a holder has yet to be told ---- */

enum notice_kind { NOTICE_AWAITED, NOTICE_FORCED, NOTICE_EXPIRED };

struct lock_notice {
    enum notice_kind kind;
    char *path;
    char *other; /* who waits, or who forced */
};

/* For a waiter in another tree. Each is told of once. */
void lockdb_notice_waiter(struct lockdb *db, const struct lock *lock, const char *waiter);
/* As struct lock_notice. Each is given once. */
GPtrArray *lockdb_notices(struct lockdb *db, const struct agent *agent);
