/* ioctl and poll, which mean something only on the control file. */
#include "fs/mount/ops/handle.h"
#include "fs/mount/ops/handlers.h"
#include "fs/mount/virtual/control.h"

#include <poll.h>
#include <sys/ioctl.h>

void on_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument G_GNUC_UNUSED,
              struct fuse_file_info *info, unsigned flags G_GNUC_UNUSED, const void *input, size_t input_size,
              size_t output_size G_GNUC_UNUSED)
{
    /* The node is asked first, because a directory has no handle. */
    bool ours = node_of(id)->virtual == VIRTUAL_CONTROL && command == CONTROL_SEND &&
                input_size == sizeof(struct control_chunk);
    int error = ours ? control_receive(handle_of(info)->content.control, input, thread_of(request),
                                       fuse_req_ctx(request)->uid)
                     : -ENOTTY;
    if (error)
        reply_status(request, error);
    else
        fuse_reply_ioctl(request, 0, NULL, 0);
}

void on_poll(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *info,
             struct fuse_pollhandle *waiter)
{
    struct control *control = handle_of(info)->content.control;
    if (control) {
        fuse_reply_poll(request, control_poll(control, waiter) ? POLLIN : 0);
        return;
    }
    if (waiter)
        fuse_pollhandle_destroy(waiter);
    fuse_reply_poll(request, POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM);
}
