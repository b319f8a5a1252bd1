/*
 * The process that makes the kernel forget entries and pages. notifier.c says why it is not a thread.
 *
 * Call notifier_spawn, mount, and call notifier_start; or in a successor, notifier_load. Entries are for the
 * watcher's thread alone. The process ends with the daemon.
 */
#pragma once

#include "fs/mount/session/mount.h"

/* Call before mounting, or its libraries could come through the mount and keep that busy. */
void notifier_spawn(void);
/* Attaches it to the mount. False if there is no notifier, and so no entry can be taken back. */
bool notifier_start(void);
void notifier_load(void);
/* Has it end now. Call after the watcher has stopped. */
void notifier_stop(void);
/* Makes the kernel forget an entry. This waits for the directory's lock, so call it without `names`. */
void notifier_send(fuse_ino_t parent, const char *name);
/* Returns once the kernel has heard all that was sent. False if the process had to be replaced: send again.
 */
bool notifier_wait(void);
/* Makes the kernel drop a file's attributes and pages. That may wait for other requests, so hold nothing. */
void notifier_drop_pages(fuse_ino_t node);

/* All that the notifier's process does. */
_Noreturn void notifier_main(void);
