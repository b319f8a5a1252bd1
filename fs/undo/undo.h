/*
 * Makes a git command all or nothing. Each outermost git process has a journal of what it changed. At its
 * first refusal the journal is rolled back, and the rest of the command is refused.
 *
 *     undo_save(command, path, ...);  change the file;  undo_note(command, path, ...);
 *
 * Call inside a step unless noted.
 */
#pragma once

#include "fs/git/git.h"

/* Moves what dead daemons had saved to where people can reach it, and returns a message if there was any. */
char *undo_start(const struct tree *tree, struct lockdb *db);
void undo_stop(void);

/* Whether a change to this path belongs in the journal. `is_git` is false for git's hooks and editors. */
bool undo_records(const char *path, bool is_git);
/* Whether the command was rolled back. */
bool undo_was_done(const struct life *command);

/* `in_place` if the file's content or mode is about to change, and not just its name. */
int undo_save(const struct life *command, const char *path, bool in_place);
/* `locked` if the change took a new lock, which then goes with it. */
void undo_note(const struct life *command, const char *path, bool failed, bool locked);
void undo_note_directory_move(const struct life *command, const char *from, const char *to);

/* Returns what to tell the user, or NULL if that was done before. Adds each path to `restored`. */
char *undo_roll_back(const struct life *command, int64_t agent, GPtrArray *restored);

/* Whether a roll-back might change this path behind the kernel's back. No step needed. */
bool undo_may_restore(const char *path);

/* How many commands have been rolled back. No step needed. */
uint64_t undo_count(void);
/*
 * Whether a roll-back since `count`, or one that may yet come, brings back uncommitted work at this path.
 * If so, its lock is looked at again later.
 */
bool undo_delays_end(const char *path, uint64_t count);

/* heedless.c. Call outside a step, when a git process whose command was rolled back is refused an unlink. */
void undo_stop_heedless(pid_t git);
/* Call outside a step after any roll-back, while the refused process still waits. */
void undo_stop_above_hook(pid_t refused, const struct life *command);
