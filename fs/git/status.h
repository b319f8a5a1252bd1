/* Which files are as in HEAD. */
#pragma once

#include "fs/tree/tree.h"

/* Removes from `locks`, which lie in the repository at `root`, those with uncommitted work. */
void keep_committed(const struct tree *tree, const char *root, GPtrArray *locks, bool fold);
