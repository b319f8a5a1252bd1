/*
 * Locks between trees: worktrees of one repository, or clones that use one server.
 *
 * A change first passes the tree's own locks. It then needs a *grant*: a claim in the shared store, noted in
 * the tree's database (lockdb/grants.h). Asking for one is a detour. Two threads do the rest: the *listener*
 * renews the lease and hears from other trees, and the *tender* keeps the claims in line with the tree's work
 * and commits. Neither has anything in memory that a new daemon could not find again.
 */
#pragma once

#include "fs/gate/guard.h"
#include "lockdb/shared/shared.h"

#define WORKTREES "worktrees"

/* Reads the repository's choice. `ttl` is the mount's, or 0. */
void sharing_load(int64_t ttl);
bool sharing_is_on(void);

/* For a mount, which goes on following the choice. */
void sharing_start(int64_t ttl);
void sharing_stop(void);
/* Once the mount is gone: brings the claims up to date a last time. */
void sharing_finish(void);

/* ---- For the commands. Outside the critical section unless they say otherwise. Failures set `why`. ---- */

/* `where` is WORKTREES or a URI. `project` may be NULL. These two may set `why` and succeed. */
int sharing_join(const char *where, const char *project, bool is_new, char **why);
int sharing_leave(char **why);
/* Both are NULL while sharing is off. */
void sharing_describe(const char **where, const char **project);
/* As shared_trees gives them. */
int sharing_trees(GPtrArray **rows, char **why);
/* How long an unmerged commit holds, in ms. Sets `why` if the setting is no number. Waits for git. */
int64_t sharing_unmerged_hold(char **why);

struct wish {
    char *root; /* of its work tree */
    char *path;
    bool directory;
};

/* Inside a critical section: adds a struct wish if the path needs a grant and has none. */
void sharing_add_wish(GPtrArray **wishes, const char *path, bool directory);

struct obstacle {
    char *path;
    struct shared_claim *claim;
};

void obstacle_clear(struct obstacle *obstacle);
/* Checks the wishes against other trees' claims, and with `takes` claims them. -EBUSY sets `obstacle`. */
int sharing_ask(const struct caller *caller, const GPtrArray *wishes, bool takes, const char *intent,
                struct obstacle *obstacle, char **why);
char *sharing_sentence(const struct caller *caller, const struct obstacle *obstacle);
/* Tells the other trees, in the background, of a refusal or that the agent waits. */
void sharing_report(const char *agent, const struct obstacle *obstacle, bool waits);
/* Moves when an obstacle may have gone, other than by running out. Asking says that somebody waits. */
uint64_t sharing_news(void);

/* Ends every tree's claims at and beneath a path. `why` is also set if the path may not be free. */
int sharing_force(const struct caller *caller, const char *path, char **why);

/* The next of the other trees' claims that hold in the work tree around `path`, with paths of this tree.
 * `after` is as for shared_others. */
int sharing_list(const char *path, char **after, GPtrArray **claims, char **why);
/* Other trees' events, as shared_events gives them. Moves `after`. */
int sharing_events(int64_t *after, int64_t limit, GPtrArray **rows, char **why);
/* "MACHINE:PLACE" and the branch of the work tree that has a directory. */
void sharing_place(const char *directory, char **tree, char **branch);
/* Inside a critical section: who else holds a file that is work here too, or NULL. */
char *sharing_clash(const char *path);
