/* Keeps the kernel's caches true when the backing directory changes other than through this mount. */
#pragma once

#include "fs/mount/session/mount.h"

/* Call once mounted. Also starts the node table. */
void watcher_start(void);
/* Brings the node table up to date now; the kernel hears soon after. Call without `names`. */
void watcher_catch_up(void);
/* The daemon itself changed this path: drops the cached listing of its directory now, and the rest soon. */
void watcher_restored(const char *path);

/* ---- notifier.c ---- */

/* Call before mounting, or its libraries could come through the mount and keep that busy. */
void notifier_spawn(void);
/* Attaches it to the mount. */
bool notifier_start(void);
/* Makes the kernel forget an entry. This waits for the directory's lock, so only the watcher may call it. */
void notifier_send(fuse_ino_t parent, const char *name);
/* Returns once the kernel has heard all that was sent. False if some of it may have been lost. */
bool notifier_wait(void);
