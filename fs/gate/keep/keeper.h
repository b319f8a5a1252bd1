/* Keeping history.db up to date with the log, and with HEAD. Call outside a critical section. */
#pragma once

#include "fs/gate/guard.h"
#include "fs/history/history.h"

/* The thread that does so in the background. */
void keeper_start(void);
void keeper_stop(void);
/* These two may be called anywhere. The second says that some work may have been committed. */
void keeper_wake(void);
void keeper_prune(void);

/* Takes the history's lock, and catches up. If it returns 0, call history_unlock. */
int keeper_enter(int64_t patience);
/* Under that lock: makes all that is kept survive a power failure, and empties the log. False if it could
 * not. */
bool keeper_compact(void);

/* Counts the agent's read as fresh if the file has since been rewritten with the same bytes. */
void keeper_compare(const struct agent *agent, const char *path, int fd);

/* prune.c. Ends the ownership of files that are as in HEAD. Waits for git. */
void prune_owners(const _Atomic bool *stopping);
/* The same beneath one directory, as far as that can be told without git. */
void prune_beneath(const char *directory);
/* Whether a file is as in HEAD, likewise. */
bool is_committed(const char *path);
