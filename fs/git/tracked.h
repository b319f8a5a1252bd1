/* Which files an index has. */
#pragma once

#include "fs/tree/tree.h"

/* Whether the index of the repository at `root` has `path`. True when that is not known. */
bool tracked_contains(const char *root, const char *path, bool ignore_case);
/* Reads the tree's index now. May wait for git. */
void tracked_prime(bool ignore_case);
