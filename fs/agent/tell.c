/* Writing to another process's stderr. */
#include "fs/agent/process.h"
#include "fs/tree/mounts.h"
#include "fs/util/path.h"

#include <limits.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <termios.h>

/* Writing there would wait for a daemon, perhaps this one, or change a file behind its lock. */
static bool is_in_a_mount(pid_t pid, int file, const struct statx *about, const char *tree_root)
{
    g_autofree char *location = fd_location(file);
    if (!location || path_within(location, tree_root))
        return true;
    g_autoptr(GPtrArray) mounts = mounts_list(pid);
    for (unsigned i = 0; i < mounts->len; i++) {
        const struct mounted *mount = mounts->pdata[i];
        if (mount->axisfs && mount->device == makedev(about->stx_dev_major, about->stx_dev_minor))
            return true;
    }
    return false;
}

static bool is_terminal(const struct statx *about)
{
    unsigned major = about->stx_rdev_major;
    return S_ISCHR(about->stx_mode) &&
           (major == TTY_MAJOR || (major >= UNIX98_PTY_SLAVE_MAJOR && major < UNIX98_PTY_SLAVE_MAJOR + 8));
}

/* The process's own open file, with its offset. Yama allows this only for descendants. */
static int duplicate_stderr(pid_t pid, int expected)
{
    AUTO_FD process = process_watch(pid);
    AUTO_FD copy = (int)syscall(SYS_pidfd_getfd, process, STDERR_FILENO, 0);
    g_autofree char *found = fd_location(copy);
    g_autofree char *wanted = fd_location(expected);
    return found && same(found, wanted) ? take_fd(&copy) : -1;
}

bool tell(pid_t thread, const char *line, const char *tree_root)
{
    pid_t pid = process_of_thread(thread);
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", thread, STDERR_FILENO);
    AUTO_FD file = open(link, O_PATH | O_CLOEXEC);
    struct statx about;
    if (file < 0 || statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &about) < 0)
        return false;
    /* Only what the process could write itself is written. The inode shows that it has not swapped files. */
    g_autoptr(GString) info = process_file(thread, "fdinfo/2");
    long flags = process_field(info, "flags"), inode = process_field(info, "ino");
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || (inode >= 0 && (uint64_t)inode != about.stx_ino))
        return false;

    size_t size = strlen(line);
    if (S_ISSOCK(about.stx_mode)) {
        AUTO_FD socket = duplicate_stderr(pid, file);
        return send(socket, line, size, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
    }
    if (S_ISFIFO(about.stx_mode) || is_terminal(&about)) {
        /* A description of our own, so that not blocking does not become the process's problem. */
        AUTO_FD stream = open(fd_path(file).text, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        /* After su or sudo, the stream is another user's and cannot be opened again. */
        if (stream < 0 && errno == EACCES && size <= PIPE_BUF)
            stream = duplicate_stderr(pid, file);
        struct termios modes;
        bool full_screen = tcgetattr(stream, &modes) == 0 && !(modes.c_lflag & ICANON);
        return !full_screen && poll(&(struct pollfd){.fd = stream, .events = POLLOUT}, 1, 0) == 1 &&
               write(stream, line, size) > 0;
    }
    if (S_ISREG(about.stx_mode) && !is_in_a_mount(pid, file, &about, tree_root)) {
        AUTO_FD log = duplicate_stderr(pid, file);
        if (log < 0 && (flags & O_APPEND))
            log = open(fd_path(file).text, O_WRONLY | O_APPEND | O_CLOEXEC);
        return write(log, line, size) > 0;
    }
    return false;
}
