/* The table of handlers, for fuse_session_new. Start the watcher and the closer before serving with it. */
#pragma once

#include "fs/mount/session/mount.h"

extern const struct fuse_lowlevel_ops operations;
