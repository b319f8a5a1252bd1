/*
 * The one way from a node to its backing file. The path is walked without following symlinks and the file
 * found is checked against the node, so the path is the file's true name key.
 *
 * If the name now means another file, the answer is ESTALE, and the kernel walks the caller's path again.
 * It does so only once. So the files that the second walk finds are pinned, and cannot go stale too.
 *
 * Call with `names` shared, which may be released and taken again meanwhile.
 */
#pragma once

#include "fs/mount/cache/node.h"

enum approach {
    BY_NAME,   /* opens, truncate and operations on entries, which must meet what has the name now */
    BY_EITHER, /* the call may have been made on a descriptor, and then the kernel does not try again */
    BY_LOOKUP  /* never ESTALE: mkdir, mknod, symlink and link try again only if their own request says so */
};

/* Belongs to one request, and owns `fd` and `path`. */
struct place {
    int fd;
    char *path;
    bool lost; /* `path` is the name that the file had */
    struct stat file;
};

void place_clear(struct place *place);
#define AUTO_PLACE __attribute__((cleanup(place_clear))) struct place
#define NO_PLACE                                                                                             \
    {                                                                                                        \
        .fd = -1                                                                                             \
    }

int place_find(fuse_req_t request, struct node *node, int flags, enum approach approach, struct place *place);
/* The same, taking and releasing `names`. */
int place_get(fuse_req_t request, struct node *node, int flags, enum approach approach, struct place *place);
/* The operation that a second walk was for has been reached. */
void place_arrived(fuse_req_t request);

/* Looks up an entry of the directory at `parent`. On success the kernel has to be told, or the node
 * forgotten. */
int entry_find(fuse_req_t request, struct node *parent, const struct place *place, const char *name,
               struct fuse_entry_param *entry);
void entry_reply(fuse_req_t request, int error, const struct fuse_entry_param *entry);
/* Notes that the kernel gets these attributes, and returns the seconds for which it may keep them. */
double attributes_told(struct node *node, const struct stat *file);
/* Makes the kernel ask for the attributes again. Waits for nothing, so any request may call it. */
void attributes_revoke(struct node *node);
