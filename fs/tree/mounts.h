/* The kernel's table of mounts. Reading it enters no filesystem, so a dead or stopped mount does no harm. */
#pragma once

#include "fs/util/base.h"

struct mounted {
    char *point;
    char *source; /* of an axisfs mount: its REPO */
    char *root;   /* the part of the filesystem that it shows; not "/" for a bind mount of a subdirectory */
    dev_t device;
    bool axisfs;
    uid_t owner;      /* of a FUSE mount */
    bool admits_root; /* of a FUSE mount: it has allow_other or allow_root */
};

/* The mounts that process `pid` (0: this one) sees, as struct mounted, oldest first. */
GPtrArray *mounts_list(pid_t pid);
/* The mount that a resolved path lies on. */
const struct mounted *mounts_find(const GPtrArray *mounts, const char *path);
/* The axisfs mount that a resolved path lies within, or NULL. */
const struct mounted *mounts_find_axisfs(const GPtrArray *mounts, const char *path);
/* Whether the mount's daemon has gone. */
bool mount_is_dead(const char *point);
/* The path of a directory that has the most ancestors, seeing through bind mounts of a subdirectory. */
char *mounts_widest_path(const GPtrArray *mounts, const char *path);
/* detach.c. Takes a mount out of the table. */
int detach_mount(const char *point, bool lazily);
