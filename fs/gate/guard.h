/* What the files of the guard share: the mount that they guard. Constant once the mount is up. */
#pragma once

#include "fs/gate/naming.h"
#include "fs/tree/tree.h"

struct guard {
    struct tree *tree;
    struct lockdb *db;
    const char *mountpoint;
    bool fold;
    bool guards_git; /* the git directory is inside the mount, so git's changes can be seen whole */
    /* Tells the mount that a path was changed other than by a request. Called inside a critical section. */
    void (*restored)(const char *path);
};

extern struct guard guard;

/* Says which of the guards for git are off in this mount, and why. */
GPtrArray *guard_notes(void);
