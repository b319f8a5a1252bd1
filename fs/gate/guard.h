/* What the files of the guard share: the mount that they guard. Constant once the mount is up. */
#pragma once

#include "fs/gate/journal.h"
#include "fs/gate/naming.h"
#include "fs/gate/sharing_hooks.h"
#include "fs/gate/view_hooks.h"
#include "fs/tree/tree.h"

struct guard {
    struct tree *tree;
    struct lockdb *db;
    const char *mountpoint;
    const char *agent; /* the mount's own, or NULL */
    pid_t supervisor;  /* 0 in a command */
    bool fold;
    bool own_view;   /* every agent has its own view of git, and not only those that `start` began */
    bool for_others; /* other users can enter the mount */
    bool guards_git; /* the git directory is inside the mount, so git's changes can be seen whole */
    const struct journal_hooks *journal; /* NULL unless git's commands can be undone */
    const struct view_hooks *view;       /* likewise */
    const struct sharing_hooks *sharing; /* NULL outside a mount */
};

extern struct guard guard;

/* Says which of the guards for git are off in this mount, and why. */
GPtrArray *guard_notes(void);
/* For struct lockdb_options. */
uint64_t guard_inode_at(const char *path);
