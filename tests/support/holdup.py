"""Holds a daemon up in a library call or at a lease for as long as a test likes, so that nothing is timed."""
import contextlib
import fcntl
import os
import signal

from support import puppet
from support.preload import preloading
from support.scene import wait_until

# The point "free" is where the blocks of a file of this size are freed.
MARKED = 333333
SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define HOLD(point) hold(DIRECTORY "/" point ".armed", DIRECTORY "/" point ".reached")

static void hold(const char *armed, const char *reached)
{
    if (strcmp(program_invocation_short_name, "axisfs") == 0 && rename(armed, reached) == 0)
        while (access(reached, F_OK) == 0)
            usleep(2000);
}

int open64(const char *path, int flags, ...)
{
    __builtin_va_list rest;
    __builtin_va_start(rest, flags);
    if (flags & O_TRUNC)
        HOLD("overwrite");
    return REAL(open64)(path, flags, __builtin_va_arg(rest, int));
}

int ftruncate64(int fd, off64_t size)
{
    HOLD("cut");
    return REAL(ftruncate64)(fd, size);
}

int fallocate64(int fd, int mode, off64_t offset, off64_t size)
{
    HOLD("allocate");
    return REAL(fallocate64)(fd, mode, offset, size);
}

int sync_file_range(int fd, off64_t offset, off64_t size, unsigned flags)
{
    HOLD("writeback");
    return REAL(sync_file_range)(fd, offset, size, flags);
}

ssize_t sendfile64(int to, int from, off64_t *offset, size_t size)
{
    HOLD("copy");
    return REAL(sendfile64)(to, from, offset, size);
}

int mkdirat(int directory, const char *name, mode_t mode)
{
    int result = REAL(mkdirat)(directory, name, mode), error = errno;
    if (strcmp(name, "made") == 0)
        HOLD("made");
    errno = error;
    return result;
}

int renameat2(int from, const char *old, int to, const char *new, unsigned flags)
{
    HOLD("rename");
    int result = REAL(renameat2)(from, old, to, new, flags), error = errno;
    HOLD("renamed");
    errno = error;
    return result;
}

/* Whether the process would still have the file open, apart from `except`. */
static int is_open(const struct stat *file, int except)
{
    struct stat other;
    for (int fd = 0; fd < 1024; fd++)
        if (fd != except && fstat(fd, &other) == 0 && other.st_ino == file->st_ino && other.st_dev == file->st_dev)
            return 1;
    return 0;
}

int close(int fd)
{
    struct stat file;
    if (fstat(fd, &file) == 0 && file.st_size == MARKED && file.st_nlink == 0 && !is_open(&file, fd))
        HOLD("free");
    return REAL(close)(fd);
}

int unlinkat(int directory, const char *name, int flags)
{
    struct stat file;
    if (fstatat(directory, name, &file, 0) == 0 && file.st_size == MARKED && !is_open(&file, -1))
        HOLD("free");
    if (strcmp(name, "paths") == 0)
        HOLD("forget");
    return REAL(unlinkat)(directory, name, flags);
}

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
    ssize_t got = REAL(pread64)(fd, bytes, size, offset);
    struct stat file;
    if (got >= 4 && memcmp(bytes, "DIRC", 4) == 0 && fstat(fd, &file) == 0 && file.st_size >= 256 << 10)
        HOLD("index");
    return got;
}

int sqlite3_step(sqlite3_stmt *statement)
{
    static int pages;
    if (strstr(REAL(sqlite3_sql)(statement) ?: "", "UPDATE jobs SET after") && ++pages == 2)
        HOLD("second-page");
    return REAL(sqlite3_step)(statement);
}
"""


class Holdup:
    """Daemons that the scene starts with `environment` can be held up."""

    def __init__(self, scene):
        self.scene = scene
        defined = f'#define DIRECTORY "{scene.directory}"\n#define MARKED {MARKED}\n'
        self.environment = preloading(scene, defined + SOURCE)

    def agents(self, layout, *names):
        return self.scene.agents(layout, *names, environment=self.environment)

    @contextlib.contextmanager
    def at(self, point, start, time=1):
        """Calls `start`, and waits until a daemon has come to a point of SOURCE. It goes on after the block."""
        reached = self.scene.path(point + ".reached")
        for go in [start] + [lambda: os.unlink(reached)] * (time - 1):
            puppet.write(self.scene.path(point + ".armed"), "")
            go()
            wait_until(lambda: os.path.exists(reached), 30)
        try:
            yield
        finally:
            os.unlink(reached)


@contextlib.contextmanager
def lease(scene, path, kind=fcntl.F_RDLCK):
    """Yields a function that returns once somebody waits for the lease."""
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with open(scene.behind(path)) as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, kind)
            yield lambda: wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != kind, 30)
    finally:
        signal.signal(signal.SIGIO, before)
