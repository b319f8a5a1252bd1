/*
 * Makes a git command all or nothing. Each outermost git process has a journal of what it changed, which the
 * gate fills (see gate/journal.h). At its first refusal the journal is rolled back, the rest of the command
 * is refused, and the command is stopped.
 */
#pragma once

#include "fs/gate/guard.h"

/*
 * Hooks the undo into the gate, if the mount guards git. `restored` hears of each path that a roll-back has
 * changed. Moves what dead daemons had saved into the history, and says so on stderr.
 */
void undo_start(void (*restored)(const char *path));
void undo_stop(void);

/* Whether a roll-back might change this path behind the kernel's back. */
bool undo_may_restore(const char *path);
