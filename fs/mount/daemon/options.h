/* What a daemon is started with. */
#pragma once

#include "fs/tree/tree.h"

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

/* As text for another program, without the mountpoint and the functions. */
char *options_pack(const struct daemon_options *options);
/* False if that is no such text. What it fills in is never freed. */
bool options_unpack(const char *text, struct daemon_options *options);
