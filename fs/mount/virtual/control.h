/*
 * One open of .axis/control, through which commands speak to the mount. A command sends its request in
 * chunks, reads the reply, and may poll to wait for any lock to end. Several threads may share one.
 */
#pragma once

#include "fs/control/service.h"
#include "fs/mount/session/mount.h"

struct control *control_new(void);
/* In a successor, for one that a predecessor made. Returns it. */
struct control *control_load(struct control *control);
/* Also takes the command out of the queue of waiters. */
void control_free(struct control *control);

/* The last chunk has the request answered, so call outside a critical section. -E2BIG drops the request. */
int control_receive(struct control *control, const struct control_chunk *chunk, pid_t thread, uid_t user);
/* Replies to `request` with a part of the last answer. */
void control_read(fuse_req_t request, struct control *control, size_t size, off_t offset);
/* Whether a lock has ended since the last answer. Takes over `waiter`, if any, and wakes it when one does. */
bool control_poll(struct control *control, struct fuse_pollhandle *waiter);

/* Call when the workers have ended. On return, the thread that wakes waiters is done with the store and the
 * kernel. */
void control_stop(void);
