/* Sends each reply the quicker way: directly, or through the relay. */
#pragma once

#include <fuse_lowlevel.h>

/* Once the session is mounted; see relay_start. A libfuse before 3.14 lets nobody else write its replies. */
void replies_start(struct fuse_session *session);
/* In place of fuse_session_process_buf. The thread holds nothing: afterwards, this may wait for /proc. */
void replies_process(struct fuse_session *session, const struct fuse_buf *request);
