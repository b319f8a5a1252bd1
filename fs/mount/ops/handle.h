/* An open file. */
#pragma once

#include "fs/gate/writer.h"
#include "fs/mount/cache/node.h"
#include "fs/mount/virtual/virtual.h"

/* A piece that is handed over. */
struct handle {
    /* Constant once the kernel is told of it. `writer` and a control file guard themselves. */
    uint64_t id; /* first, for ids.h */
    struct node *node;
    int fd;                /* -1 for a virtual file */
    struct writer *writer; /* NULL unless open for writing */
    bool set_id;
    struct virtual_content content;
    pid_t opener;
    uint64_t node_id, writer_ref;

    /* Guarded by the mutex in handle.c. */
    unsigned references; /* the kernel's, and those from handle_just_opened */
    bool released;       /* by the kernel */
};
HANDED_OVER(struct handle, 96);

/* handle.c. Takes over what `opened` has. */
struct handle *handle_new(const struct handle *opened, struct node *node, pid_t thread);
/* The handle lives until its RELEASE, so at least until the request that named it is answered. */
struct handle *handle_of(const struct fuse_file_info *info);
/* NULL if there is none. */
struct handle *handle_find(uint64_t id);
void handle_close(struct handle *handle);
/* Gives up the kernel's reference. */
void handle_release(struct handle *handle);
/* In a successor: once the nodes are loaded, and once the store is open. */
void handles_load(void);
void handles_resume(void);
/* For an open that failed before handle_new. */
void handle_clear(struct handle *opened);
/* A reference to the write handle that this thread opened on the node a moment ago, or NULL. Close it. */
struct handle *handle_just_opened(const struct node *node, pid_t thread);

/* data.c. The only way to change a file through a handle. `from` is as in struct change. */
ssize_t handle_change(fuse_req_t request, struct handle *handle, off_t from,
                      ssize_t (*apply)(int fd, void *data), void *data);
/* Before a truncation. See cut_if_large. */
int handle_cut_if_large(fuse_req_t request, struct handle *handle, off_t size);

/* append.c. Returns what write does. */
ssize_t append_once(int fd, const char *bytes, size_t size);

/* file_locks.c. Ends the fcntl locks that an owner has on the file, or that were taken through the handle. */
void record_locks_flush(const struct handle *handle, uint64_t owner);
void record_locks_release(const struct handle *handle);
void record_locks_load(void);
