/* The life of a daemon. */
#pragma once

#include "fs/tree/tree.h"

#include <signal.h>

/* Tells a daemon that it was unmounted, though another mount namespace keeps a copy. */
#define SIGNAL_UNMOUNTED SIGUSR1

enum { DEFAULT_TTL = 30 * 60 * 1000 };

/* Constant while the daemon runs. */
struct daemon_options {
    const char *repo, *mountpoint; /* resolved */
    const char *agent;             /* NULL for a mount that tells its callers apart */
    int64_t ttl;
    bool fold, own_view;
    char **fuse_options;
    bool hurry; /* the tree is uncovered until this mount is up */
    tree_uncover *uncover;
    /* Called once the mount exists, just before it is served. */
    void (*mounted)(const char *mountpoint);
};

/* Mounts, and serves until the end. Problems go to stderr. Returns the exit status. Once in a process. */
int daemon_run(const struct daemon_options *options);
