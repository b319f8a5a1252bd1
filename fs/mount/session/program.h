/* The daemon, its notifier and a successor on trial are this program again, started under these names. */
#pragma once

#define OWN_PROGRAM "/proc/self/exe"
#define DAEMON_NAME "axisfs-daemon"
#define NOTIFIER_NAME "axis-notifier"
#define PROBE_NAME "axisfs-probe"
