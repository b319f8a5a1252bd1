/* What axisfs knows about git. Paths are relative to the tree's root. */
#pragma once

#include "fs/tree/tree.h"

/* ---- program.c: running git ----
 *
 * git may go through our own mount. So nobody may wait for it inside a critical section, or in a request for
 * which the kernel has locked a directory.
 */

/* Call before mounting. With `as_owner`, a daemon that is root runs git as the tree's owner. */
void git_start(const struct tree *tree, bool as_owner);
/* Whether git runs in this tree. If not, `why` says what stops it. */
bool git_works(const char **why);
/* Runs git in `directory` and returns its output, or NULL if it failed. `index` replaces the usual one. */
GString *git_run(const char *directory, const char *index, const char *const *arguments,
                 const GPtrArray *paths);
#define GIT(directory, ...) git_run(directory, NULL, (const char *const[]){__VA_ARGS__, NULL}, NULL)
/* Output that is one line, without its newline. Frees `output`. */
char *git_line(GString *output);
/* Keeps git out of the mount for a moment, so that it can be unmounted. */
void git_pause(void);
bool git_is_paused(void);

#define FOR_EACH_ITEM(item, output)                                                                          \
    for (const char *item = (output)->str; (item) < (output)->str + (output)->len; (item) += strlen(item) + 1)

/* ---- repository.c: the tree's repository and those nested in it ---- */

/* Call before mounting. */
void repositories_start(const struct tree *tree);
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
/* Likewise the directory with its configuration and branches, which for a linked worktree is the main one's.
 */
int repository_open_common(const char *root);

/* ---- casing.c: core.ignoreCase. `usual` applies where it is not set. ---- */

enum casing { CASE_EXACT, CASE_IGNORED, CASE_UNKNOWN };

/* Unknown until git has been asked, and again once the repository's configuration has changed. */
enum casing casing_of(const char *root);
/* Asks git in the background. */
void casing_ask(const char *root, bool usual);
/* Asks about the tree's repository now. Waits for git. */
void casing_prime(bool usual);

/* ---- tracked.c ---- */

/* Whether the index of the repository at `root` has `path`. True when that is not known. */
bool tracked_contains(const char *root, const char *path, bool ignore_case);
/* Reads the tree's index now. May wait for git. */
void tracked_prime(bool ignore_case);

/* ---- exempt.c ---- */

/* Call before mounting. */
void exempt_start(const struct tree *tree);
/* Whether a file at this path takes no lock. Call inside a critical section. */
bool is_exempt(const char *path);
/* Says that a path was changed through this mount. Call inside a critical section. */
void exempt_notice(const char *path);
/* Describes the next file of rules that was found not to be fully in use, or NULL. Call inside a critical
 * section. */
char *exempt_problem(void);
/* Reads the rules for a directory. False if git ignores it, and so reads none in it. Call inside a critical
 * section. */
bool exempt_reads_in(const char *directory);
/* Whether the path is that of a .gitignore or of .axisignore. */
bool is_rules_file(const char *path);
/* Has an inotify instance watch those of a repository's rules that lie outside the mounted files. */
void exempt_watch(int watches, const char *root);

/* ---- settle.c: ending locks that have no uncommitted work left to protect, or an exempt name ---- */

void settle_start(const struct tree *tree, struct lockdb *db, bool fold);
void settle_stop(void);
/* Has the lock on `path`, or every lock if it is NULL, looked at soon. */
void settle_later(const char *path);

/* status.c. Removes from `locks`, which lie in the repository at `root`, those with uncommitted work. */
void keep_committed(const struct tree *tree, const char *root, GPtrArray *locks, bool fold);

/* ---- staged.c: what an index or a branch is about to become ---- */

/* Whether closing this file finishes a new index or a new value for a branch. */
bool is_staging_file(const char *path);
/* Finds the one among `locks` whose file would change. `fd` is the staging file. Waits for git. */
int find_staged(const char *path, int fd, const GPtrArray *locks, bool fold, const struct lock **found);
