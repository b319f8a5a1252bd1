/* Which names take no lock, by git's ignore rules and .axisignore. */
#pragma once

#include "fs/tree/tree.h"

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
/* The work tree that a path lies in, or NULL; good until the next call. Call inside a critical section. */
const char *exempt_repository(const char *path);
/* Whether a directory is ignored or exempt as a whole. Call inside a critical section. */
bool exempt_directory(const char *path);
/* Whether a work tree would be ignored if it were a plain directory. Call inside a critical section. */
bool exempt_without_git(const char *root);
/* Whether the path is that of a .gitignore or of .axisignore. */
bool is_rules_file(const char *path);
/* Has an inotify instance watch those of a repository's rules that lie outside the mounted files. */
void exempt_watch(int watches, const char *root);
