/* An open file. */
#pragma once

#include "fs/gate/writer.h"
#include "fs/mount/cache/node.h"
#include "fs/mount/virtual/virtual.h"

struct handle {
    /* Constant once the kernel is told of it. `writer` and a control file guard themselves. */
    uint64_t id; /* first, for ids.h */
    struct node *node;
    int fd;                /* -1 for a virtual file */
    struct writer *writer; /* NULL unless open for writing */
    bool set_id;
    struct virtual_content content;
    pid_t opener;

    /* Guarded by the mutex in handle.c. */
    unsigned references; /* the kernel's, and those from handle_just_opened */
};

/* handle.c. Takes over what `opened` has. */
struct handle *handle_new(const struct handle *opened, struct node *node, pid_t thread);
/* The handle lives until its RELEASE, so at least until the request that named it is answered. */
struct handle *handle_of(const struct fuse_file_info *info);
void handle_close(struct handle *handle);
/* For an open that failed before handle_new. */
void handle_clear(struct handle *opened);
/* A reference to the write handle that this thread opened on the node a moment ago, or NULL. Close it. */
struct handle *handle_just_opened(const struct node *node, pid_t thread);

/* data.c. The only way to change a file through a handle. `from` is as in struct change. */
ssize_t handle_change(fuse_req_t request, struct handle *handle, off_t from,
                      ssize_t (*apply)(int fd, void *data), void *data);

/* file_locks.c. Ends the fcntl locks that an owner has on the file, or that were taken through the handle. */
void record_locks_flush(const struct handle *handle, uint64_t owner);
void record_locks_release(const struct handle *handle);
