/* Changes that would keep the critical section for long: to a leased file, and to a large one. */
#include "fs/mount/ops/change.h"
#include "fs/mount/session/credentials.h"
#include "fs/util/path.h"

enum { MOST_LEASES = 3 };

static void await_lease(struct change *change)
{
    struct request *request = change->data;
    close_fd(&request->slow.fd);
    /* Kept open until the request ends, since no new lease is granted meanwhile. */
    int access = change->operation == OP_NONE ? O_RDONLY : O_WRONLY;
    request->slow.fd = open(fd_path(change->ends[0].fd).text, access | O_CLOEXEC);
}

int detour_lease(struct request *request, struct change *change, int result)
{
    bool waits = result == -EWOULDBLOCK && !(request->open_flags & O_NONBLOCK) && change->ends[0].fd >= 0 &&
                 S_ISREG(change->ends[0].file.st_mode) && request->slow.leases++ < MOST_LEASES;
    return waits ? gate_detour(change, await_lease) : result;
}

bool must_shrink(const struct request *request, const struct change *change)
{
    return change->operation == OP_OVERWRITE && !request->slow.shrunk &&
           change->ends[0].file.st_size - request->from > LARGE;
}

static ssize_t cut(int fd, void *size)
{
    return checked(ftruncate(fd, *(off_t *)size));
}

int cut_if_large(fuse_req_t request, struct writer *writer, int fd, bool disowned, off_t size)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || file.st_size - size <= LARGE)
        return 0;
    /* Holes cost nothing. */
    off_t span = file.st_size - size, slices = MIN(span, file.st_blocks * 512) / LARGE + 1, from = size;
    ssize_t error = 0;
    /* The first has the whole file kept. What is left in between is no version of it. */
    for (off_t left = slices - 1; left >= 0 && !error; left--, from = PAST_THE_END)
        error = write_as_caller(request, writer, disowned, from, cut, &(off_t){size + span / slices * left});
    return (int)error;
}

/* As a write through a handle. If that fails, the change itself finds out why. */
static void shrink(struct change *change)
{
    struct request *request = change->data;
    cut_if_large(request->fuse, request->slow.writer, request->slow.fd, false, request->from);
    g_clear_pointer(&request->slow.writer, writer_free);
    request->slow.shrunk = true;
}

int detour_shrink(struct request *request, struct change *change)
{
    close_fd(&request->slow.fd);
    /* With all the access that the caller asks for, so that nothing is cut for an open that then fails. */
    int access = (request->open_flags & O_ACCMODE) == O_WRONLY ? O_WRONLY : O_RDWR;
    int flags = access | (request->open_flags & O_NOATIME) | O_NONBLOCK | O_CLOEXEC;
    request->slow.fd = become_caller(request->fuse) ?: checked(open(fd_path(change->ends[0].fd).text, flags));
    become_daemon();
    int error = gate_finish(change, MIN(request->slow.fd, 0))
                    ?: writer_new(change, request->slow.fd, &request->slow.writer);
    return error ?: gate_detour(change, shrink);
}

static void flush(struct change *change)
{
    struct request *request = change->data;
    start_writeback(change->ends[0].fd);
    request->slow.flushed = true;
}

int detour_flush(struct request *request, struct change *change)
{
    const struct end *ends = change->ends;
    bool replaces = change->operation == OP_RENAME && ends[1].fd >= 0 && S_ISREG(ends[0].file.st_mode);
    return replaces && ends[0].file.st_size > LARGE && !request->slow.flushed ? gate_detour(change, flush)
                                                                              : 0;
}
