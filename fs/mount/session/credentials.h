/*
 * Acting as the caller, so that with -o allow_other the backing disk applies the caller's permissions and
 * quota, and new files are the caller's. Without that option these calls do nothing.
 *
 * Call become_caller, touch the backing file, and call become_daemon, even if become_caller failed. Each
 * affects the calling thread only. They do not nest, and nothing in between may touch the state.
 */
#pragma once

#include "fs/mount/session/mount.h"

/* -EACCES if the daemon cannot act as this caller. */
int become_caller(fuse_req_t request);
/* Keeps errno. */
void become_daemon(void);
