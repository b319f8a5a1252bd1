/* Reading and writing through a handle. */
#include "fs/mount/ops/change.h"
#include "fs/mount/ops/handle.h"
#include "fs/mount/ops/handlers.h"
#include "fs/mount/session/credentials.h"

#include <sys/statvfs.h>

/* One change to a range of a file. */
struct range {
    const char *bytes;
    size_t size;
    off_t offset;
    int flags;
    int source;
    off_t source_offset;
};

struct as_caller {
    fuse_req_t request;
    ssize_t (*apply)(int fd, void *data);
    void *data;
};

void on_read(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, size_t size, off_t offset,
             struct fuse_file_info *info)
{
    const struct handle *handle = handle_of(info);
    if (handle->content.text || handle->content.control) {
        virtual_read(request, &handle->content, size, offset);
    } else {
        g_autofree char *bytes = g_malloc(size);
        ssize_t got = pread(handle->fd, bytes, size, offset);
        if (got < 0)
            reply_status(request, -errno);
        else
            fuse_reply_buf(request, bytes, (size_t)got);
    }
}

/* So that quotas apply and set-id bits are cleared. Who may write was settled at open. */
static ssize_t apply_as_caller(int fd, void *data)
{
    const struct as_caller *call = data;
    become_caller(call->request);
    ssize_t result = call->apply(fd, call->data);
    become_daemon();
    return result;
}

ssize_t write_as_caller(fuse_req_t request, struct writer *writer, bool disowned, off_t from,
                        ssize_t (*apply)(int fd, void *data), void *data)
{
    return writer_write(writer, thread_of(request), disowned, from, apply_as_caller,
                        &(struct as_caller){request, apply, data});
}

static bool is_disowned(const struct handle *handle)
{
    return handle->node->removed_by == writer_agent(handle->writer);
}

int handle_cut_if_large(fuse_req_t request, struct handle *handle, off_t size)
{
    return cut_if_large(request, handle->writer, handle->fd, is_disowned(handle), size);
}

ssize_t handle_change(fuse_req_t request, struct handle *handle, off_t from, ssize_t (*apply)(int, void *),
                      void *data)
{
    if (!handle->writer)
        return -EBADF;
    return write_as_caller(request, handle->writer, is_disowned(handle), from, apply, data);
}

static void reply_count(fuse_req_t request, ssize_t count)
{
    if (count < 0)
        reply_status(request, count);
    else
        fuse_reply_write(request, (size_t)count);
}

static ssize_t write_range(int fd, void *data)
{
    const struct range *range = data;
    return checked(pwrite(fd, range->bytes, range->size, range->offset));
}

static ssize_t append_range(int fd, void *data)
{
    const struct range *range = data;
    return append_once(fd, range->bytes, range->size);
}

void on_write(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *info)
{
    /* The kernel's idea of where the file ends may be behind another mount's appends. */
    bool appends = (info->flags & O_APPEND) && !info->writepage;
    struct range range = {.bytes = bytes, .size = size, .offset = offset};
    struct handle *handle = handle_of(info);
    ssize_t count = handle_change(request, handle, appends ? PAST_THE_END : offset,
                                  appends ? append_range : write_range, &range);
    /* A direct write leaves the clearing of set-id bits to the backing disk, unseen by the kernel. */
    if (handle->set_id)
        attributes_revoke(handle->node);
    reply_count(request, count);
}

static ssize_t allocate_range(int fd, void *data)
{
    const struct range *range = data;
    return checked(fallocate(fd, range->flags, range->offset, (off_t)range->size));
}

/* What the disk has no room for goes to it whole: some disks refuse that at once, and slices would fill them.
 */
static off_t slice_of(int fd, int mode, off_t size)
{
    struct statvfs disk;
    if (size <= LARGE || fstatvfs(fd, &disk) < 0)
        return size;
    fsblkcnt_t room = mode & FALLOC_FL_PUNCH_HOLE ? disk.f_blocks : disk.f_bavail;
    return (fsblkcnt_t)size <= room * disk.f_frsize ? LARGE : size;
}

void on_fallocate(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, int mode, off_t offset, off_t size,
                  struct fuse_file_info *info)
{
    struct handle *handle = handle_of(info);
    off_t slice = slice_of(handle->fd, mode, size),
          from = mode & ~FALLOC_FL_KEEP_SIZE ? offset : PAST_THE_END;
    ssize_t error = 0;
    for (off_t done = 0; done < size && !error; done += slice) {
        struct range range = {
            .size = (size_t)MIN(slice, size - done), .offset = offset + done, .flags = mode};
        error = handle_change(request, handle, from, allocate_range, &range);
    }
    reply_status(request, error);
}

static ssize_t copy_range(int fd, void *data)
{
    struct range *range = data;
    return checked(copy_file_range(range->source, &range->source_offset, fd, &range->offset, range->size,
                                   (unsigned)range->flags));
}

void on_copy_file_range(fuse_req_t request, fuse_ino_t from_id G_GNUC_UNUSED, off_t from_offset,
                        struct fuse_file_info *from, fuse_ino_t id G_GNUC_UNUSED, off_t offset,
                        struct fuse_file_info *info, size_t size, int flags)
{
    /* A copy may be partial, and a long one would keep its lock from changing hands. */
    struct range range = {.size = MIN(size, 16 << 20),
                          .offset = offset,
                          .flags = flags,
                          .source = handle_of(from)->fd,
                          .source_offset = from_offset};
    reply_count(request, range.source < 0
                             ? -EXDEV
                             : handle_change(request, handle_of(info), offset, copy_range, &range));
}

void on_fsync(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, int data_only, struct fuse_file_info *info)
{
    int fd = handle_of(info)->fd;
    reply_status(request, fd < 0 ? 0 : checked(data_only ? fdatasync(fd) : fsync(fd)));
}

void on_lseek(fuse_req_t request, fuse_ino_t id G_GNUC_UNUSED, off_t offset, int whence,
              struct fuse_file_info *info)
{
    int fd = handle_of(info)->fd;
    off_t found = fd < 0 ? -1 : lseek(fd, offset, whence);
    if (found < 0)
        reply_status(request, fd < 0 ? -EINVAL : -errno);
    else
        fuse_reply_lseek(request, found);
}
