/* Ending locks that have no uncommitted work left to protect, or an exempt name. */
#pragma once

#include "fs/tree/tree.h"

void settle_start(const struct tree *tree, struct lockdb *db, bool fold);
void settle_stop(void);
/* Has the lock on `path`, or every lock if it is NULL, looked at soon. */
void settle_later(const char *path);
/* The same for a lock that was just renewed, at which it is no use looking yet. */
void settle_when_quiet(const char *path);
/* Ends the needless locks of all but one agent in a repository, waiting for git and for up to a second more.
 * Those of which `is_work` knows better are not looked at. */
void settle_now(const char *root, int64_t except, bool (*is_work)(const char *path, void *data), void *data);
