/* What an index or a branch is about to become. */
#pragma once

#include "fs/tree/tree.h"

/* Whether closing this file finishes a new index or a new value for a branch. */
bool is_staging_file(const char *path);
/* The work trees in the tree whose index or HEAD the staging file at `path` may change. */
GPtrArray *staging_repositories(const struct tree *tree, const char *path);
/*
 * The paths in `root`, one of those, that the file would change once it is renamed: among `paths`, or all if
 * that is empty. `fd` is the file. NULL if git cannot tell. Runs git.
 */
GPtrArray *staged_changes(const struct tree *tree, const char *root, const char *path, int fd,
                          const GPtrArray *paths);

/* The refs that a staging file other than the index changes, with values as reftable_parse gives them; or
 * NULL. */
GHashTable *staged_refs(const struct tree *tree, const char *path, int fd);
/* The files that change if `ref`, which is HEAD or its branch, moves to `commit`; or NULL. Waits for git. */
GPtrArray *changes_to(const char *root, const char *ref, const char *commit);
/* The work tree of a git directory, or NULL if it has none in the tree. Waits for git in a submodule. */
char *work_tree_at(const struct tree *tree, const char *directory);
