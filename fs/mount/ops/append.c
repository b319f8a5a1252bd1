/* An append lands once, though the kernel may send it twice. */
#include "fs/mount/ops/handle.h"
#include "fs/mount/session/progress.h"
#include "fs/util/path.h"

#include <sys/uio.h>

/* How much that other mounts have appended meanwhile is searched. */
enum { MOST_SEARCHED = 16 << 20 };

/* How many of the bytes the first attempt wrote, given that the file has grown from `before` to `now`. */
static size_t landed(int fd, const char *bytes, size_t size, off_t before, off_t now)
{
    size_t grown = MIN((size_t)(now - before), size + MOST_SEARCHED);
    AUTO_FD readable = open(fd_path(fd).text, O_RDONLY | O_CLOEXEC);
    g_autofree char *tail = g_malloc(grown);
    if (pread(readable, tail, grown, before) != (ssize_t)grown)
        return MIN(grown, size);
    if (grown < size)
        return memcmp(tail, bytes, grown) == 0 ? grown : 0;
    return memmem(tail, grown, bytes, size) ? size : 0;
}

ssize_t append_once(int fd, const char *bytes, size_t size)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return -errno;
    off_t before = progress_first_saw(file.st_size);
    size_t done = file.st_size > before ? landed(fd, bytes, size, before, file.st_size) : 0;
    struct iovec rest = {(char *)bytes + done, size - done};
    ssize_t count = done && done == size ? 0 : checked(pwritev2(fd, &rest, 1, 0, RWF_APPEND));
    return done ? (ssize_t)done + MAX(count, 0) : count;
}
