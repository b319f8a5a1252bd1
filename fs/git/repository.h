/* The tree's repository, and those nested in it. Paths are relative to the tree's root. */
#pragma once

#include "fs/tree/tree.h"

/* Call before mounting. */
void repositories_start(const struct tree *tree);
/* Whether the tree itself is one. */
bool is_linked_worktree(void);
/* Whether a component of the path is ".git". */
bool is_git_path(const char *path);
/* Whether the directory has a .git that git may accept. A stray one does not count. */
bool is_repository(const char *directory);
/* The work tree of the innermost repository around a path, or NULL. */
char *repository_around(const char *path);
/* The path of a repository's git directory, or NULL if that lies outside the tree. */
char *repository_git_path(const char *root);
/* Opens a repository's git directory. Returns the descriptor. */
int repository_open(const char *root);
/* The same, without a new descriptor for the tree's own. Any other is also put into `opened`. */
int repository_borrow(const char *root, int *opened);
/* Likewise the directory with its configuration and branches, which for a linked worktree is the main one's.
 */
int repository_open_common(const char *root);
