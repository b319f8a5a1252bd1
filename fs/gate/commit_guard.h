/* An agent cannot stage or commit a change to a file that another agent holds. */
#pragma once

#include "fs/gate/refusal.h"

/* Checks a staging file (see staged.h) that is being closed. Waits for git, so call outside a section. */
int commit_guard_check(const struct caller *caller, const char *path, int fd, struct refusal *refusal);
/* The same where it is known which files of the repository at `root` would change. */
int commit_guard_paths(const struct caller *caller, const char *root, const GPtrArray *changed,
                       struct refusal *refusal);
/* Whether another agent holds the very name. */
bool commit_guard_holds(const struct caller *caller, const char *path);
