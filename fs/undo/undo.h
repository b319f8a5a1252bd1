/*
 * Makes a git command all or nothing. Each outermost git process has a journal of what it changed. At its
 * first refusal the journal is rolled back, the rest of the command is refused, and the command is stopped.
 *
 *     undo_before(caller, path, ...);  change the file;  undo_after(caller, path, ...);
 *
 * Call inside a critical section unless noted.
 */
#pragma once

#include "fs/agent/caller.h"
#include "fs/tree/tree.h"

/* Moves what dead daemons had saved to where people can reach it, and returns a message if there was any. */
char *undo_start(const struct tree *tree, struct lockdb *db);
void undo_stop(void);

/* What undo_before returns, other than an error. */
enum undo_interest {
    UNDO_IGNORES,
    UNDO_FOLLOWS, /* call undo_after */
    UNDO_RECORDS, /* and both again for each write through a handle */
};

/*
 * For a caller that is part of a command. `in_place` if the file's content or mode is about to change, and
 * not just its name. -EBUSY if the command was rolled back.
 */
int undo_before(const struct caller *caller, const char *path, bool in_place);
/* `locked` if the change took a new lock, which then goes with it. */
void undo_after(const struct caller *caller, const char *path, bool failed, bool locked);
/* The same pair for the rename of a directory. */
int undo_before_move(const struct caller *caller, const char *to);
void undo_after_move(const struct caller *caller, const char *from, const char *to);

/* Returns what to tell the user, or NULL if that was done before. Adds each path to `restored`. */
char *undo_roll_back(const struct caller *caller, GPtrArray *restored);
/* Ends a command that was rolled back, once that leaves nothing behind. Call outside a critical section,
 * after each of its changes and while the caller still waits. */
void undo_stop_command(const struct caller *caller);

/* Whether a roll-back might change this path behind the kernel's back. No critical section needed. */
bool undo_may_restore(const char *path);

/* How many commands have been rolled back. No critical section needed. */
uint64_t undo_count(void);
/*
 * Whether a roll-back since `count`, or one that may yet come, brings back uncommitted work at this path.
 * If so, its lock is looked at again later.
 */
bool undo_delays_end(const char *path, uint64_t count);
