/*
 * The second check: claims that several trees share, in SQLite or on a PostgreSQL server. One set of
 * statements serves both. Each call is one round trip, or one for SHARED_AT_ONCE claims, and needs no
 * critical section.
 *
 * A tree's claims on uncommitted work last for an *epoch* of its lease. They stand until another tree finds
 * the lease run out, removes them and starts a new epoch, all in one transaction. So a tree that renews and
 * finds its epoch unchanged has lost nothing, whatever any clock says.
 *
 * Every request for a claim carries a new *token*, and a claim is given back by its token. So a release that
 * is slow to arrive cannot remove a claim that was made after it.
 *
 * Calls return 0 or a negative errno, which shared_why explains. After an error but -EAGAIN, close the link.
 */
#pragma once

#include "lockdb/lockdb.h"

enum { SHARED_PATIENCE = 4000 /* ms */, SHARED_AT_ONCE = 64 /* claims in one call */ };

/* These are stored, so new ones go last. */
enum shared_kind {
    SHARED_WORK,
    SHARED_RESERVED,
    SHARED_COVER,     /* of a directory, until its files have claims of their own */
    SHARED_COMMITTED, /* holds without a lease, against trees that have not merged it */
};

enum shared_state {
    SHARED_HELD,
    SHARED_RECALLED, /* forced, and still in the way until its tree has stopped writing */
    SHARED_FORCED,   /* in nobody's way, and only there to tell its tree */
};

struct shared_tree {
    const char *project, *id;
    const char *clone; /* the repository, which linked worktrees have in common */
    const char *machine, *place, *branch;
    int64_t ttl;
};

/* Owns its text. In one that was read, none is NULL. */
struct shared_claim {
    char *key, *path;
    enum shared_kind kind;
    enum shared_state state;
    char *token;
    char *holder, *intent, *branch;
    char *asker; /* who waits for it, or has forced it */
    char *tree, *machine, *place;
    int64_t age, left; /* ms by the store's clock: since it was made, and until it may be ended */

    /* Of a committed one. `base` is the commit at which its tree began to change the file. */
    char *base, *parent, *commit, *blob;
};

void shared_claim_free(struct shared_claim *claim);
typedef struct shared_claim SharedClaim;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedClaim, shared_claim_free)
GPtrArray *shared_claims_new(void);

/* The project and the folded name. All beneath a name start with its key. */
char *shared_key(const char *project, const char *name);

/* ---- Links. Each serves one thread at a time. ---- */

struct shared_link;

/* `directory` is where the database of a repository's worktrees is kept. `boot` is as for lockdb_open. */
int shared_open_file(int directory, const char *shown, uint64_t boot, struct shared_link **opened);
/* With `prepares`, it makes the tables or brings them up to this format. Gives up at `deadline`. */
int shared_open_server(const char *uri, bool prepares, int64_t deadline, struct shared_link **opened);
void shared_close(struct shared_link *link);
/* Why a URI cannot be used, or NULL. It never quotes the URI, which may hold a password. */
const char *shared_check_uri(const char *uri);
/* Likewise, going by its form alone. */
bool shared_has_password(const char *uri);
const char *shared_why(void);

enum { SHARED_NO_WAIT = -1 };
/* Calls give up at this lockdb_now(), with -ETIMEDOUT; with 0, each has SHARED_PATIENCE. With SHARED_NO_WAIT,
 * one that finds the file busy is -EAGAIN. */
void shared_set_deadline(struct shared_link *link, int64_t deadline);
/* False if the server has closed a link that was idle, as when it restarts. */
bool shared_is_open(struct shared_link *link);

enum shared_news { NEWS_RELEASE = 1, NEWS_MAIL = 2 /* see shared_mail */ };
/* Returns a descriptor that becomes readable when there is news. */
int shared_listen(struct shared_link *link, const char *project);
/* Takes the news without waiting. Mail counts only if it is for one of `trees`, which holds ids. */
int shared_hear(struct shared_link *link, const GPtrArray *trees);

/* ---- claims.c ---- */

/* Makes the project and the tree known. It needs every privilege that any other call does. */
int shared_enrol(struct shared_link *link, const struct shared_tree *tree);

struct shared_request {
    const char *key, *path;
    enum shared_kind kind;
    const char *holder, *intent;
    const char *blob;   /* what the tree's HEAD has of the file, or NULL */
    const char *merged; /* see shared_merged_add; may be NULL */
    bool takes;         /* otherwise it only looks */
    bool hurries;       /* it does not want to know the blockers */

    /* The answer. Neither, if what was in the way has just gone or the epoch has ended: then ask again. */
    bool granted;
    GPtrArray *blockers; /* struct shared_claim, the committed ones last; or NULL. The caller frees it */
};

/* If `epoch` is 0, first renews the lease, ends those that have run out, and sets it. */
int shared_claim(struct shared_link *link, const struct shared_tree *tree, struct shared_request **requests,
                 unsigned count, int64_t *epoch);
/* Adds a commit, or the token of a committed claim, to a list of what a tree has merged. */
void shared_merged_add(GString *list, const char *id);
/* Stores committed claims, which hold for `hold` ms. */
int shared_commit(struct shared_link *link, const char *project, const GPtrArray *claims, int64_t hold);
/* Removes claims that were read, unless they have been made anew. */
int shared_release(struct shared_link *link, const char *project, const GPtrArray *claims);
/* Removes a tree's claims, or with `keeps_commits` only those that need a lease. */
int shared_leave(struct shared_link *link, const char *project, const char *tree, bool keeps_commits);
/* Removes some of what has been over for long. */
int shared_tidy(struct shared_link *link, const char *project);

/* ---- mail.c: what one tree wants of another ---- */

/* Recalls every tree's claims at and beneath a key, and gives the first of them. Committed ones end at once.
 */
int shared_recall(struct shared_link *link, const struct shared_tree *tree, const char *key, const char *by,
                  GPtrArray **recalled);
/* Gives one that is still recalled, if there is any: that whose lease lasts longest. */
int shared_recalled(struct shared_link *link, const char *project, const char *key, GPtrArray **recalled);
/* Waits no longer for the trees of those that are. */
int shared_force(struct shared_link *link, const char *project, const char *key);
/* Logs that an agent was refused by a claim, or with `waits` tells the claim's tree that it waits. */
int shared_report(struct shared_link *link, const struct shared_tree *tree,
                  const struct shared_claim *blocker, const char *agent, const char *path, bool waits);
/* The tree's claims that were forced, until it releases them, and once those that somebody waits for. */
int shared_mail(struct shared_link *link, const struct shared_tree *tree, GPtrArray **claims);

/* ---- reading.c ---- */

/* The tree's own claims, and the committed ones of its whole clone. */
int shared_own(struct shared_link *link, const struct shared_tree *tree, GPtrArray **claims);
/* The live claims of other trees, by key, from `*after` on, which starts as NULL and is NULL at the end. */
int shared_others(struct shared_link *link, const struct shared_tree *tree, bool only_committed, char **after,
                  GPtrArray **claims);

/* These give rows of text, each a GStrv. */
enum {
    TREE_ID,
    TREE_CLONE,
    TREE_MACHINE,
    TREE_PLACE,
    TREE_BRANCH,
    TREE_SILENCE,
    TREE_EXPIRES /* 0 once ended */
};
int shared_trees(struct shared_link *link, const char *project, GPtrArray **rows);
int shared_projects(struct shared_link *link, GPtrArray **rows);
enum { EVENT_ID, EVENT_AGE, EVENT_NAME, EVENT_AGENT, EVENT_PATH, EVENT_HOLDER, EVENT_TREE, EVENT_PLACE };
/* The latest `limit` events that follow event `after`, newest first. */
int shared_events(struct shared_link *link, const char *project, int64_t after, int64_t limit,
                  GPtrArray **rows);
