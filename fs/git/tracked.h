/* Which files an index has. */
#pragma once

#include "fs/tree/tree.h"

/* Whether the index of the repository at `root` has `path`. True when that is not known. */
bool tracked_contains(const char *root, const char *path, bool ignore_case);
/* Whether an index of it has said that a file with these times has the blob `id`, by way of git's filters.
 * That stays true, so the newest index is looked at only if `reads` is set. */
bool tracked_vouches(const char *root, const struct stat *file, const uint8_t *id, bool reads);
/* Whether this thread had either answer only because the index is too large to read inside a critical
 * section. */
bool tracked_is_behind(void);
/* Then reads it. */
void tracked_catch_up(void);
/* Reads the tree's index now. May wait for git. */
void tracked_prime(bool ignore_case);
