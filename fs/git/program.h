/*
 * Running git. It may go through our own mount, so nobody may wait for it inside a critical section, or in a
 * request for which the kernel has locked a directory. Paths are relative to the tree's root.
 */
#pragma once

#include "fs/tree/tree.h"

/* In the environment of a git that is to see everybody's work, whoever runs it. */
#define PLAIN_GIT "AXIS_PLAIN_GIT"

/* Call before mounting. With `as_owner`, a daemon that is root runs git as the tree's owner. */
void git_start(const struct tree *tree, bool as_owner);
/* Whether git runs in this tree. If not, `why` says what stops it. */
bool git_works(const char **why);
/* Runs git in `directory` and returns its output, or NULL if it failed. `index` replaces the usual one. */
GString *git_run(const char *directory, const char *index, const char *const *arguments,
                 const GPtrArray *paths);
#define GIT(directory, ...) git_run(directory, NULL, (const char *const[]){__VA_ARGS__, NULL}, NULL)
/*
 * For questions about commits and refs, which even a request may ask: this git is given the directory that
 * the tree's worktrees have in common by its descriptor, and so stays out of the mount. Its HEAD is the main
 * tree's.
 */
GString *git_run_beneath(int64_t deadline, const char *const *arguments, const GPtrArray *more);
#define GIT_BENEATH(deadline, more, ...)                                                                     \
    git_run_beneath(deadline, (const char *const[]){__VA_ARGS__, NULL}, more)
/* Output that is one line, without its newline. Frees `output`. */
char *git_line(GString *output);
/* Keeps git out of the mount for a moment, so that it can be unmounted. */
void git_pause(void);
bool git_is_paused(void);
/* Once the mount is gone. */
void git_resume(void);

#define FOR_EACH_ITEM(item, output)                                                                          \
    for (const char *item = (output)->str; (item) < (output)->str + (output)->len; (item) += strlen(item) + 1)
