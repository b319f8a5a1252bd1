/* Which files are as in HEAD. */
#pragma once

#include "fs/tree/tree.h"

/* The paths in the tree that `git status` lists for the repository at `root`, of `paths` at least. NULL if
 * git cannot tell. */
GHashTable *uncommitted_paths(const struct tree *tree, const char *root, const GPtrArray *paths, bool fold);
/* Removes from `locks`, which lie in the repository at `root`, those with uncommitted work. */
void keep_committed(const struct tree *tree, const char *root, GPtrArray *locks, bool fold);
