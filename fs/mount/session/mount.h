/* What the files of the daemon share. */
#pragma once

#include "fs/gate/guard.h"

#include <fuse_lowlevel.h>

/* Constant once the kernel's INIT is answered. */
struct mount {
    struct fuse_session *session;
    bool for_others;    /* -o allow_other or allow_root */
    bool direct_writes; /* the kernel keeps its cache right around them */
};

extern struct mount mount;

/* operations.c. The table of handlers. */
extern const struct fuse_lowlevel_ops operations;

/* loop.c. From here on, a signal that asks to stop is kept for loop_run. */
void loop_catch_signals(void);
/* Serves until the mount ends (true) or a signal comes (false). Requests are still served in
 * `before_stopping`. */
bool loop_run(void (*before_stopping)(void));

/* credentials.c. With -o allow_other, this thread's file access is the caller's in between. */
int become_caller(fuse_req_t request);
void become_daemon(void);

/* descriptors.c. Raises the limit on descriptors, and shares it out. */
void descriptors_start(void);
/* Call before opening a backing file for a handle. Explains its -EMFILE to the caller. */
int descriptors_check(fuse_req_t request);
void descriptors_count(int change);

/* closer.c */
void closer_start(void);
/* Takes over `fd`, which may be negative. */
void close_soon(int fd);

static inline pid_t thread_of(fuse_req_t request)
{
    return fuse_req_ctx(request)->pid;
}

static inline void reply_status(fuse_req_t request, long result)
{
    fuse_reply_err(request, result < 0 ? (int)-result : 0);
}
