/* The life of a daemon, which is a supervisor and one server after another. */
#pragma once

#include "fs/mount/daemon/options.h"

/*
 * Mounts, and serves until the end. Problems go to stderr. Once in a process, which becomes the supervisor
 * and exits by itself: this returns in the first server alone, with the exit status.
 */
int daemon_run(const struct daemon_options *options);
/* All that a supervisor does that has become this program. `memory` is the descriptor that is handed over. */
int daemon_resume(const char *mountpoint, int memory);
