/*
 * A daemon that outlives its command. start_in_background runs this program again under DAEMON_NAME, and
 * main.c hands that process to background_main.
 */
#pragma once

#include "fs/mount/daemon/daemon.h"

/* Returns the exit status for `mount`, once the mount answers or has failed. */
int start_in_background(const struct daemon_options *options);
/* All that the process started that way does. */
int background_main(const char *mountpoint);
