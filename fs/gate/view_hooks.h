/* What the gate asks of the agents' own view of git. See fs/view/view.h. */
#pragma once

#include "fs/agent/caller.h"

struct change;
struct end;
struct refusal;

struct view_hooks {
    /* Inside the critical section: one of the gate's checks, and what follows a change that has succeeded. */
    int (*check)(struct change *change, struct end *end);
    void (*finish)(const struct change *change);

    /* Outside it, and free to wait for git. Takes the place of commit_guard_check. */
    int (*flush)(const struct caller *caller, const char *path, int fd, struct refusal *refusal);
    /* Removes from `locks`, which lie in the repository at `root`, those whose file is in their holder's
     * stash. */
    void (*keep_unstashed)(const char *root, GPtrArray *locks);
};
