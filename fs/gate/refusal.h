/* Saying why a change was refused. The refuse_ functions return the errno to answer, and need a critical
 * section. */
#pragma once

#include "fs/gate/gate.h"

/* `path` is the one that was asked for. `subject` is set to the one that the line is about. */
char *refusal_line(const struct agent *refused, const char *path, const struct lock *lock,
                   const char **subject);

/* Also undoes the git command that the caller is, if it is one. */
int refuse_held(struct refusal *refusal, const struct caller *caller, const char *path,
                const struct lock *lock);
int refuse_stale(struct refusal *refusal, const struct caller *caller, const char *path);
/* Needs no section. */
int refuse_because(struct refusal *refusal, int error, const char *path, const char *why);
/* Undoes the caller's git command, after any refusal. */
void refusal_undo(struct refusal *refusal, const struct caller *caller, const char *path);

/* After the section: records the refusal, if there is one, tells the caller, and frees it. */
void refusal_deliver(struct refusal *refusal, const struct caller *caller);
void refusal_record(const char *agent, const char *line);
/* The agent's recent refusals, a line each, newest last. */
char *refusals_of(const char *agent);
