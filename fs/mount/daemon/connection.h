/* The connection to the kernel: making it, passing it from server to server, and ending it. */
#pragma once

#include "fs/mount/daemon/options.h"

/* Makes `mount.session`. Fails only for bad options. */
int connection_prepare(const struct daemon_options *options, const struct tree *tree, char **why);
bool connection_mount(const char *mountpoint);

/* In a successor, before the leftovers are closed: has the kernel send the unanswered requests again. */
void connection_recall_requests(void);
/* In place of connection_mount. */
bool connection_adopt(void);
/* Keeps the kernel's INIT, once it is answered. Only from then on can a successor take over. */
void connection_note_init(const void *request, size_t size);

/* Whether the mount is still uppermost at its place. */
bool connection_is_at(const char *mountpoint);
void connection_unmount(const char *mountpoint);
