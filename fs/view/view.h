/*
 * Each agent's own view of git.
 *
 * There is one index. An agent's git reads a copy in which others' work is as in HEAD, and a copy of
 * info/exclude that lists their new files. When it writes the index, their real entries are put back. The
 * view only makes commands succeed: it is the gate that keeps git off what is hidden.
 *
 * A git process becomes known when it first opens a HEAD, which it does before all else and with no directory
 * locked. That is where it waits for its turn. Paths are relative to the tree's root.
 */
#pragma once

#include "fs/gate/guard.h"

/* Hooks the view into the gate, if the mount guards git, and loads what a predecessor knew. */
void view_attach(void);
/* Starts its thread. */
void view_start(void);
/* Ends all waits for a turn. */
void view_stop(void);

/*
 * Before a thread opens a file named HEAD in a git directory. May wait, until `gives_up` says true. Returns 1
 * if its git takes a turn.
 */
int view_begin(pid_t thread, const char *path, bool (*gives_up)(void *data), void *data);

/* Whether a file of this name may have views. */
bool view_concerns(const char *name);
/* Whether the thread gets a file of its own at this path. Does not wait for git. */
bool view_differs(pid_t thread, const char *path);
/* What is said of that file until it is open. */
int view_stat(const char *path, struct stat *file);
/* Opens it for reading. Returns the descriptor. */
int view_open(pid_t thread, const char *path);
