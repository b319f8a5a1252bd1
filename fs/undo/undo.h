/*
 * Makes a git command all or nothing. Each outermost git process has a journal of what it changed, which the
 * gate fills (see gate/journal.h). At its first refusal the journal is rolled back, the rest of the command
 * is refused, and the command is stopped.
 */
#pragma once

#include "fs/gate/guard.h"

/*
 * Hooks the undo into the gate, if the mount guards git, and loads a predecessor's journals. `restored` hears
 * of each path that a roll-back has changed.
 */
void undo_open(void (*restored)(const char *path));
/* In a mount's first server: moves what dead daemons had saved into the history, and says so on stderr. */
void undo_recover(void);
/* In a successor, before lockdb_let_go. */
void undo_resume(void);
/* Starts its thread. */
void undo_start(void);
void undo_stop(void);

/* Whether a roll-back might change this path behind the kernel's back. */
bool undo_may_restore(const char *path);
