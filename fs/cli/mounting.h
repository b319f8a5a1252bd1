/* Making and removing mounts, for the commands that do either. Paths are resolved ones. */
#pragma once

#include "fs/mount/daemon/daemon.h"

/* Mounts, replacing a dead mount. With `unless_there`, a live mount at that place is success. Returns the
 * exit status. */
int start_mount(struct daemon_options *options, bool foreground, bool unless_there);
/* What keeps this user from mounting, with the cure, or NULL. The caller frees it. */
char *fuse_problem(void);
/* Warns of the processes that a new mount has covered. */
void name_those_beneath(const char *point);
