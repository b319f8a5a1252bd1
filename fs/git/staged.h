/* What an index or a branch is about to become. */
#pragma once

#include "fs/tree/tree.h"

/* Whether closing this file finishes a new index or a new value for a branch. */
bool is_staging_file(const char *path);
/* Finds the one among `locks` whose file would change. `fd` is the staging file. Waits for git. */
int find_staged(const char *path, int fd, const GPtrArray *locks, bool fold, const struct lock **found);
