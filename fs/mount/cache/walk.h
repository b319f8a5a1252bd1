/*
 * The threads that were answered ESTALE and are walking their path a second time.
 *
 * Requests do not say which system call they belong to. An open or a change ends its walk on arrival. Any
 * other walk ends by time, and quickly, since a later open must not settle for what an earlier call found.
 */
#pragma once

#include "fs/mount/cache/node.h"

void walks_start(void);
/* Returns -ESTALE. `arriving` says that the call is one that will end the walk. */
int walk_again(pid_t thread, const struct node *stale, bool arriving);
bool walk_is_second(pid_t thread);
/* The result of a lookup on the way; NULL for a missing name. */
void walk_found(pid_t thread, const struct node *node);
/* Whether the second walk came to this node, so that a third would be no use. */
bool walk_met(pid_t thread, const struct node *node, bool arriving);
void walk_end(pid_t thread);
