/* Carries a changing request through the gate. */
#pragma once

#include "fs/gate/writer.h"
#include "fs/mount/cache/place.h"

/* What detours.c keeps between two passes through the gate. */
struct slow_file {
    int fd;
    struct writer *writer;
    bool shrunk, flushed;
    unsigned leases;
};

struct request {
    fuse_req_t fuse;
    enum operation operation;
    /* Each end is a node or, with a name, an entry of one. */
    struct {
        struct node *node;
        const char *name;
    } ends[2];
    enum approach approach; /* for an end that is a node */
    mode_t empty_mode;      /* as in struct change */
    int open_flags;         /* of an open; for a truncation by name, O_WRONLY */
    bool opens; /* a create, which passes the gate again even if a predecessor has made the file */
    off_t from; /* as in struct change; of OP_OVERWRITE, the new size */

    /* Optional: sees the resolved ends, and may choose another operation or fail. */
    int (*refine)(struct request *request, struct change *change);
    /* Changes the backing files, as the caller. Opens with O_NONBLOCK, so that a lease gives -EWOULDBLOCK. */
    int (*apply)(struct request *request, const struct end *ends);
    /* Optional: runs after a success, still inside the critical section. */
    int (*conclude)(struct request *request, struct change *change);
    /* Optional: receives the entry at the last end. */
    struct fuse_entry_param *entry;
    const void *arguments;

    /* change.c's own. */
    struct slow_file slow;
};

int change_run(struct request *request);
/* data.c. As writer_write, with the caller's credentials. */
ssize_t write_as_caller(fuse_req_t request, struct writer *writer, bool disowned, off_t from,
                        ssize_t (*apply)(int fd, void *data), void *data);

/* ---- detours.c: what would take too long inside the critical section ---- */

/* Whoever takes a lock or renames a directory waits for a write under way, so one handles about this much. */
enum { LARGE = 4 << 20 };

/* If that frees much, cuts the file down to `size` in slices, each a write of its own. */
int cut_if_large(fuse_req_t request, struct writer *writer, int fd, bool disowned, off_t size);
/* Before gate_admit. See start_writeback. */
int detour_flush(struct request *request, struct change *change);
/* Whether the change frees so much of a file that detour_shrink has to come first. Call in place of `apply`.
 */
bool must_shrink(const struct request *request, const struct change *change);
int detour_shrink(struct request *request, struct change *change);
/* Takes the result of `apply`, and waits for the lease if that was the cause of its failure. */
int detour_lease(struct request *request, struct change *change, int result);
