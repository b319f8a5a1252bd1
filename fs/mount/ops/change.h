/* Carries a changing request through the gate. */
#pragma once

#include "fs/gate/gate.h"
#include "fs/mount/cache/place.h"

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

    /* Optional: sees the resolved ends, and may choose another operation or fail. */
    int (*refine)(struct request *request, struct change *change);
    /* Changes the backing files, as the caller. */
    int (*apply)(struct request *request, const struct end *ends);
    /* Optional: runs after a success, still inside the critical section. */
    int (*conclude)(struct request *request, struct change *change);
    /* Optional: receives the entry at the last end. */
    struct fuse_entry_param *entry;
    const void *arguments;
};

int change_run(struct request *request);
