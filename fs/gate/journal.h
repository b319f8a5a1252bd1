/* What the gate tells the undo about the changes of a git command. The undo's own changes pass the gate too.
 */
#pragma once

#include "fs/agent/caller.h"

/* What `before` returns, other than an error. */
enum journal_interest {
    JOURNAL_IGNORES,
    JOURNAL_FOLLOWS,      /* call `after` */
    JOURNAL_RECORDS,      /* and for each write through a handle, `before` or `goes_on` too */
    JOURNAL_COPIES_FIRST, /* call `copy`, and ask again */
};

struct journal_hooks {
    /* ---- Inside the critical section ---- */

    /* `in_place` if the file's content or mode is about to change, and not just its name. -EBUSY if the
     * command was rolled back. */
    int (*before)(const struct caller *caller, const char *path, bool in_place);
    /* `locked` if the change took a new lock, which then goes with it. After a write, outside the section. */
    void (*after)(const struct caller *caller, const char *path, bool failed, bool locked);
    /* The same pair for the rename of a directory. */
    int (*before_move)(const struct caller *caller, const char *to);
    void (*after_move)(const struct caller *caller, const char *from, const char *to);
    /* Whether a roll-back since `count`, or one that may yet come, brings back uncommitted work at this path.
     * If so, its lock is looked at again later. */
    bool (*delays_end)(const char *path, uint64_t count);

    /* ---- Outside it ---- */

    /* Whether a write needs no `before`: the file is as the command left it, and has no other name. */
    bool (*goes_on)(const struct caller *caller, const char *path);
    void (*copy)(const struct caller *caller, const char *path);
    /* Returns what to tell the user, or NULL if that was done before. */
    char *(*roll_back)(const struct caller *caller);
    /* Whether a killed process was rolling the command back, so that `roll_back` has to go on. */
    bool (*is_cut_off)(const struct caller *caller);
    /* After each change, while the caller still waits: ends a command that was rolled back. */
    void (*stop)(const struct caller *caller);
    /* Moves whenever a roll-back begins or ends. */
    uint64_t (*count)(void);
};
