/* Which files an index has. */
#pragma once

#include "fs/tree/tree.h"

/* Whether the index of the repository at `root` has `path`. True when that is not known. */
bool tracked_contains(const char *root, const char *path, bool ignore_case);
/* Whether this thread was told so only because the index is too large to read inside a critical section. */
bool tracked_is_behind(void);
/* Then reads it. */
void tracked_catch_up(void);
/* Reads the tree's index now. May wait for git. */
void tracked_prime(bool ignore_case);
