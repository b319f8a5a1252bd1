/* From the paths that people type to paths in the tree. */
#pragma once

#include "fs/cli/link.h"

/* Of one that is resolved. NULL if it lies outside. */
char *link_path(const struct link *link, const char *resolved);
/* The "paths" of a request, or NULL after saying why. With `symlinks_too`, a symlink stands for itself
 * besides its target. */
json_t *link_paths(const struct link *link, char **paths, bool symlinks_too);
/* The same, but a symlink stands for itself alone. */
json_t *link_entries(const struct link *link, char **paths);
/* Like path_resolve, but a symlink at the end is left as it is. The caller frees `resolved`. */
int resolve_entry(const char *path, char **resolved);
