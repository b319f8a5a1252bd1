/* Ending locks that have no uncommitted work left to protect, or an exempt name. */
#pragma once

#include "fs/tree/tree.h"

void settle_start(const struct tree *tree, struct lockdb *db, bool fold);
void settle_stop(void);
/* Has the lock on `path`, or every lock if it is NULL, looked at soon. */
void settle_later(const char *path);
