/*
 * The process that makes the kernel forget entries. notifier.c says why it is not a thread.
 *
 * Call notifier_spawn, mount, and call notifier_start. From then on only the watcher's thread may call these,
 * so nothing is guarded. The process ends with the daemon.
 */
#pragma once

#include "fs/mount/session/mount.h"

/* Call before mounting, or its libraries could come through the mount and keep that busy. */
void notifier_spawn(void);
/* Attaches it to the mount. False if there is no notifier, and so no entry can be taken back. */
bool notifier_start(void);
/* Makes the kernel forget an entry. This waits for the directory's lock, so call it without `names`. */
void notifier_send(fuse_ino_t parent, const char *name);
/* Returns once the kernel has heard all that was sent. False if the process had to be replaced: send again.
 */
bool notifier_wait(void);

/* All that the notifier's process does. */
_Noreturn void notifier_main(void);
