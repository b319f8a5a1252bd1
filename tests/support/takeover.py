"""Killing the process that serves a mount: from outside, or from inside at a chosen system call."""
import json
import mmap
import os
import select
import signal
import struct

from support.preload import preloading

SOURCE = r"""
#define _GNU_SOURCE
#define FUSE_USE_VERSION 35
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <linux/fuse.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static struct {
    _Atomic long nth, every, passed, kills, never_resends, tears, victim, deaths;
} *plan;
static __thread long points = -1; /* passed in this request; -1 outside one that changes something */
static __thread long resent, number;
static _Atomic long resent_under_way;
static pid_t supervisor;

__attribute__((constructor)) static void map_plan(void)
{
    int fd = REAL(open64)(PLAN, O_RDWR);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REAL(close)(fd);
    supervisor = getpid();
}

static void die(void)
{
    plan->deaths = plan->victim == number ? plan->deaths + 1 : 1;
    plan->victim = number;
    plan->kills++;
    kill(getpid(), SIGKILL);
    pause();
}

static void point(void)
{
    /* A request with many points has to get through in the end, and so does one that waits for others. */
    int spared = resent ? plan->victim == number && plan->deaths >= 6 : resent_under_way > 0;
    long every = points < 0 || spared ? 0 : plan->every;
    if ((points >= 0 && ++points == plan->nth && !resent) || (every && ++plan->passed % every == 0))
        die();
}

void fuse_session_process_buf(struct fuse_session *session, const struct fuse_buf *buffer)
{
    const struct fuse_in_header *request = buffer->mem;
    int opcode = request->opcode;
    resent = request->unique >> 63;
    number = request->unique << 1;
    points = opcode == FUSE_INIT || opcode == FUSE_LOOKUP || opcode == FUSE_GETATTR || opcode == FUSE_GETXATTR ||
             opcode == FUSE_FORGET || opcode == FUSE_BATCH_FORGET ? -1 : 0;
    resent_under_way += resent;
    REAL(fuse_session_process_buf)(session, buffer);
    resent_under_way -= resent;
    points = -1;
}

#define AFTER(type, function, parameters, arguments) \
    type function parameters { type got = REAL(function) arguments; int e = errno; point(); errno = e; return got; }

AFTER(int, mkdirat, (int d, const char *n, mode_t m), (d, n, m))
AFTER(int, mknodat, (int d, const char *n, mode_t m, dev_t r), (d, n, m, r))
AFTER(int, symlinkat, (const char *t, int d, const char *n), (t, d, n))
AFTER(int, linkat, (int d, const char *n, int e2, const char *m, int f), (d, n, e2, m, f))
AFTER(int, unlinkat, (int d, const char *n, int f), (d, n, f))
AFTER(int, renameat, (int d, const char *n, int e2, const char *m), (d, n, e2, m))
AFTER(int, renameat2, (int d, const char *n, int e2, const char *m, unsigned f), (d, n, e2, m, f))
AFTER(int, ftruncate64, (int d, off64_t s), (d, s))
AFTER(int, flock, (int d, int o), (d, o))
AFTER(int, setxattr, (const char *p, const char *n, const void *v, size_t s, int f), (p, n, v, s, f))
AFTER(int, removexattr, (const char *p, const char *n), (p, n))
AFTER(ssize_t, pwrite64, (int d, const void *b, size_t s, off64_t o), (d, b, s, o))
#define MODE ({ __builtin_va_list rest; __builtin_va_start(rest, f); __builtin_va_arg(rest, int); })
AFTER(int, openat64, (int d, const char *n, int f, ...), (d, n, f, MODE))
AFTER(int, open64, (const char *n, int f, ...), (n, f, MODE))

ssize_t pwritev64v2(int fd, const struct iovec *parts, int count, off64_t offset, int flags)
{
    int tears = plan->tears && !resent;
    struct iovec half = {parts->iov_base, parts->iov_len / 2};
    ssize_t result = REAL(pwritev64v2)(fd, tears ? &half : parts, count, offset, flags);
    tears ? die() : point();
    return result;
}

/* A reply, or a record of the history. */
ssize_t writev(int fd, const struct iovec *parts, int count)
{
    point();
    ssize_t result = REAL(writev)(fd, parts, count);
    point();
    return result;
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    const struct fuse_out_header *notice = bytes;
    if (plan && plan->never_resends && size == sizeof *notice && !notice->unique && notice->error == 7)
        return errno = EINVAL, -1;
    return REAL(write)(fd, bytes, size);
}

/* The supervisor counts crashes by this clock, on which they now lie a minute apart. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    static long minutes;
    int result = REAL(clock_gettime)(clock, time);
    if (clock == CLOCK_BOOTTIME && getpid() == supervisor)
        time->tv_sec += 60 * ++minutes;
    return result;
}
"""
FIELDS = "nth", "every", "passed", "kills", "never_resends", "tears", "victim", "deaths"


class Killer:
    """A daemon that is started with `environment` survives any number of crashes, and crashes by this plan:

    nth: at that point of each request that comes for the first time. every: at one point in so many.
    tears: half way through each append. never_resends: as on Linux before 6.9.
    """

    def __init__(self, scene):
        with open(scene.path("plan"), "w+b") as file:
            file.truncate(8 * len(FIELDS))
            self.memory = mmap.mmap(file.fileno(), 0)
        self.environment = preloading(scene, f'#define PLAN "{file.name}"\n{SOURCE}')

    def plan(self, **values):
        for name, value in values.items():
            struct.pack_into("l", self.memory, 8 * FIELDS.index(name), value)

    @property
    def kills(self):
        return struct.unpack_from("l", self.memory, 8 * FIELDS.index("kills"))[0]


def mounts(scene, program="axisfs"):
    """Mountpoint -> what `axisfs mounts` says of it."""
    listed = json.loads(scene.sh(program + " mounts --json", "/"))
    return {mount["mountpoint"]: mount for mount in listed if mount["mountpoint"].startswith(scene.directory + "/")}


def kill_server(pid, number=signal.SIGKILL):
    """Returns once it has ended."""
    process = os.pidfd_open(pid)
    try:
        signal.pidfd_send_signal(process, number)
        assert select.select([process], [], [], 30)[0], "the server does not end"
    finally:
        os.close(process)


def replace_server(scene, agent, how):
    """That of the agent's mount, by "kill" or by "restart". Returns once the successor answers."""
    old = agent.daemon.server
    if how == "kill":
        kill_server(old)
    else:
        scene.sh(f"axisfs restart {agent.root}", "/")
    scene.sh(f"stat -f {agent.root}", "/")
    assert agent.daemon.server != old
