/*
 * Answers the commands' requests, inside a daemon or, for a tree that is not mounted, inside the command.
 *
 * A request is {"do": VERB, "paths": [{"path": ...}], ...}, with paths relative to the tree's root.
 * With "subagent": ID, it is answered as that subagent of a caller that `start` began.
 * A reply is {"status": EXIT_STATUS, "messages": [...], "result": ...}.
 */
#pragma once

#include "fs/control/report.h"
#include "fs/gate/section.h"

enum status { STATUS_DONE = 0, STATUS_ERROR = 1, STATUS_USAGE = 2, STATUS_HELD = 75 };

enum { SERVICE_PATHS_MAX = 10000, SERVICE_REQUEST_MAX = 8 << 20 };

/* A command reaches its mount by opening CONTROL_FILE, sending chunks with ioctl, and reading the reply. */
#define CONTROL_FILE ".axis/control"
struct control_chunk {
    uint32_t size, last;
    char bytes[8184];
};
/* Not write(2), which a sandbox with a read-only tree would forbid. */
#define CONTROL_SEND _IOW('a', 0x78, struct control_chunk)

/* What a client keeps between requests. Starts zeroed. */
struct client {
    int64_t ticket;   /* its place in the queue of waiters */
    int64_t in_cycle; /* since when its wait has been part of a cycle, or 0 */
    uid_t user;       /* who sent the request */

    /* Another tree's lock that it waits for. The store is not asked again before there is news. */
    json_t *obstacle;
    uint64_t news;
    int64_t obstacle_stands, events_stand;
};

json_t *service_answer(const json_t *request, const struct caller *caller, struct client *client);
void service_hang_up(struct client *client);

/* ---- For the verbs, which run inside a critical section, and again whenever that starts over ---- */

/* What a verb needs of other trees: that they do not hold its paths; or a grant, for a lock or for an edit.
 */
enum need { NEED_FREE, NEED_LOCK, NEED_EDIT };

struct call {
    const json_t *request;
    const struct caller *caller;
    struct client *client;
    struct lock_target *targets;
    unsigned *flags; /* LOCK_DIRECTORY or 0, for each target */
    size_t count;
    json_t *reply;

    /* For a verb that takes several sections. */
    struct section section;
    bool begun;
    size_t next;
    int64_t last_event, final_event;
    struct lock_cursor cursor;
    size_t said; /* messages that a restart of the section keeps */

    /* What is to be asked of other trees once the section has ended. */
    GPtrArray *wishes;
    enum need need;
    char *intent;
    unsigned askings;
    bool looks_only; /* the verb need not run again */
    /* Their events, newest first, with ages as of this Unix time. */
    GPtrArray *events;
    int64_t fetched;
};

/* Sets the targets from the request's paths, for a verb that is not run in a section. False with a message.
 */
bool call_resolve(struct call *call);
/* From here on, a restart keeps the targets and what was said. False if the section has failed. */
bool call_begin(struct call *call);

void call_say(struct call *call, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Takes over `result` as the reply's, and returns STATUS_DONE. */
enum status call_give(struct call *call, json_t *result);
bool call_flag(const struct call *call, const char *name);
/* The request's intent, through `intent`. False, with a message, if it is too long. */
bool call_intent(struct call *call, const char **intent);

/* locking.c. A waiter asks many times, and only its last answer `counts` as a refusal. */
enum status call_refuse(struct call *call, const char *path, const struct lock *lock, bool counts);
enum status verb_lock(struct call *call);
enum status verb_check(struct call *call);

/* Takes ordinary locks, all or none. They wait for their edit for "hold" ms, at most LOCKDB_CLAIM_HOLD. */
enum status verb_claim(struct call *call);
/* Passes the subagent's locks to its parent. */
enum status verb_retire(struct call *call);

/* waiting.c. The answer to a waiter that has its place in the queue. "final" in the reply ends the wait. */
enum status call_wait(struct call *call, unsigned reach, const char *path, const struct lock *lock);
/* The answer to one that does not wait, or no longer. */
enum status call_give_up(struct call *call, const char *path, const struct lock *lock, bool counts);

/* notices.c. Gives the sentences that the caller, as a holder, has yet to hear. */
enum status verb_notices(struct call *call);

/* work.c. The request's paths as they are, for a verb that does not resolve them; NULL with a message. */
GPtrArray *call_paths(struct call *call);
/* Around questions to the history, which is brought up to date first. False with a message. */
bool call_enter_history(struct call *call);
enum status call_leave_history(struct call *call);
enum status verb_work(struct call *call);
enum status verb_owned(struct call *call);
enum status verb_owners(struct call *call);

/* versions.c */
struct version;
json_t *version_json(const struct version *version);
enum status verb_history(struct call *call);
enum status verb_versions(struct call *call);
enum status verb_content(struct call *call);
enum status verb_forget(struct call *call);
enum status verb_health(struct call *call);

/* asking.c */
enum status verb_agents(struct call *call);
enum status verb_locks(struct call *call);

/* unlocking.c */
enum status verb_unlock(struct call *call);

/* unreported.c */
enum status verb_unreported(struct call *call);

/* sharing.c */
enum status verb_share(struct call *call);
/* True if other trees have to be asked first. The verb then returns at once, and runs again if they agree. */
bool call_lacks_grants(struct call *call, enum need need);
/* These two, and the next ones but the last, are for outside the critical section. */
enum status call_ask_others(struct call *call, bool *again);
enum status call_force_others(struct call *call);

/* others.c */
struct shared_claim;
json_t *claim_json(const struct shared_claim *claim);
/* Says of each lock which work tree and branch it is in. */
void add_places(json_t *locks);
/* Adds a part, and sets "next" if more follow. */
void add_others_locks(struct call *call, json_t *locks, const char *from);
/* For a request that has "others_after". The reply's "others_last" is what to send next. */
void fetch_others_events(struct call *call);
/* Moves those up to a Unix time into the result. */
void add_others_events(struct call *call, int64_t until);
