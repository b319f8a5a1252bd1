/* Keeps the kernel's caches true when the backing directory changes other than through this mount. */
#pragma once

#include "fs/mount/session/mount.h"

/* Call once mounted. Starts the node table, or loads a predecessor's. */
void watcher_open(void);
/* Starts its thread. */
void watcher_start(void);
/* Call when the workers have ended. On return, the watcher is done with the tree and the session's
 * descriptor. */
void watcher_stop(void);
/* Brings the node table up to date now; the kernel hears soon after. Call without `names`. */
void watcher_catch_up(void);
/* Waits until the kernel has heard too. Not for a request that has a directory locked. */
void watcher_sync(void);
/* The daemon itself changed this path: drops the cached listing of its directory now, and the rest soon. */
void watcher_restored(const char *path);
