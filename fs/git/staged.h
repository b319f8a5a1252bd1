/* What an index or a branch is about to become. */
#pragma once

#include "fs/tree/tree.h"

/* Whether closing this file finishes a new index or a new value for a branch. */
bool is_staging_file(const char *path);
/* The work tree that a staging file belongs to, or NULL. `file` is set to what it will replace, such as
 * "index". */
char *staging_repository(const struct tree *tree, const char *path, char **file);
/* Which of `paths`, or of all files if there are none, it would change. NULL if git cannot tell. Waits for
 * git. */
GPtrArray *staged_changes(const char *root, const char *file, const char *path, int fd,
                          const GPtrArray *paths);
