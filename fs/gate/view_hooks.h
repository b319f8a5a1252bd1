/* What the gate asks of the agents' own view of git. See fs/view/view.h. */
#pragma once

#include "fs/agent/caller.h"

struct change;
struct end;
struct refusal;

struct view_hooks {
    /* Inside the critical section: the gate's checks before and after that of the holder, and what follows a
     * change that has succeeded. */
    int (*spare)(struct change *change, struct end *end);
    int (*check)(struct change *change, struct end *end);
    void (*finish)(const struct change *change);

    /* Outside it, and free to wait for git. Takes the place of commit_guard_check. */
    int (*flush)(const struct caller *caller, const char *path, int fd, struct refusal *refusal);
    /* Likewise, for a file that git closes empty, to give it up. */
    int (*give_up)(const struct caller *caller, const char *path, struct refusal *refusal);
    /* Removes from `locks`, which lie in the repository at `root`, those that are needed although git
     * sees no work: the file is in its holder's stash, its holder's merge or the like is unfinished, or a
     * rebase passes over it. */
    void (*keep_needless)(const char *root, GPtrArray *locks);
    /* Adds the files that such a rebase passes over: path -> owner. HEAD says nothing about their work. */
    void (*add_passed)(const char *root, GHashTable *paths);
    /* A way forward for an agent with the view, beyond what the refusal says; or NULL. */
    char *(*advise)(const struct caller *caller, const struct refusal *refusal);
};
