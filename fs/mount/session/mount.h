/*
 * The daemon's one FUSE session, and what every handler needs of a request.
 *
 * daemon.c fills in `mount` before the first request, and the kernel's INIT completes it. The session is
 * never destroyed, so any thread may notify the kernel through it.
 *
 * Each request gets exactly one reply. That frees the request, and lets the kernel release the request's
 * handle and forget its node, so none of the three may be used afterwards.
 */
#pragma once

#include "fs/gate/guard.h"

#include <fuse_lowlevel.h>

enum { LARGEST_WRITE = 1 << 20 };

/* Constant once the kernel's INIT is answered. */
struct mount {
    struct fuse_session *session;
    bool for_others;    /* -o allow_other or allow_root */
    bool direct_writes; /* the kernel keeps its cache right around them */
};

extern struct mount mount;

/* The calling thread, or 0 if the kernel names none. */
static inline pid_t thread_of(fuse_req_t request)
{
    return fuse_req_ctx(request)->pid;
}

/* `result` is a negative errno, or anything else for success. */
static inline void reply_status(fuse_req_t request, long result)
{
    fuse_reply_err(request, result < 0 ? (int)-result : 0);
}
