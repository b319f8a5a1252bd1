/*
 * How far each request has got. After a takeover the kernel sends the unanswered ones again, and a handler
 * that may not do its work twice looks here for what the first attempt did.
 */
#pragma once

#include "fs/handover/memory.h"

/* One thread's, from progress_begin to progress_end. */
struct progress {
    uint64_t request; /* the kernel's number for it; 0 while there is none */
    int64_t orphaned; /* when a successor first found it */
    bool done;        /* its change has been made */
    bool noted;       /* see progress_first_saw */
    uint64_t counted; /* the node whose lookup it has counted */
    int64_t seen;

    /* Of an open: the handle that it has made. Before that, the file that it has created. */
    uint64_t handle;
    dev_t device;
    ino_t number;
    int fd; /* set by a successor, and otherwise -1 */

    /* Of a change that is being made. */
    uint64_t checkpoint;
    uint64_t parents[2], children[2]; /* the nodes at each end */
};
HANDED_OVER(struct progress, 112);

/* Around a request, in the thread that handles it. */
void progress_begin(uint64_t request);
void progress_end(void);
/* As that thread ends. */
void progress_leave(void);
struct progress *progress(void);
/* Whether a predecessor may have read this request too. */
bool progress_repeats(void);
/* What the first attempt at this request passed here. */
int64_t progress_first_saw(int64_t value);

/* In a successor: the struct progress of the requests that may come again. Good until requests are served. */
GList *progress_load(void);
