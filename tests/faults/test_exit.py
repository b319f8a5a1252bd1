"""A daemon's last moments: its state is closed, and threads that nobody joins are still there."""
import contextlib
import glob
import os
import subprocess
import time

from support import puppet
from support.checkout import Paused, journals
from support.preload import preloading
from support.scene import wait_until

# Holds the process between main's return and its end, for as long as the file that it makes is there.
# Reading the closed store seldom crashes by itself, so here it ends the process.
LINGERS = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic int closed;

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
    if (closed)
        _exit(99);
    return syscall(SYS_pread64, fd, bytes, size, offset);
}

__attribute__((destructor)) static void linger(void)
{
    if (strcmp(program_invocation_short_name, "axisfs") != 0)
        return;
    closed = 1;
    close(creat(getenv("LINGERING"), 0600));
    for (int i = 0; i < 3000 && access(getenv("LINGERING"), F_OK) == 0; i++)
        usleep(10000);
}
"""


def watches(daemon, path):
    def mentions(info):
        try:
            return f" ino:{os.stat(path).st_ino:x} " in puppet.read(info)
        except FileNotFoundError:
            return False
    return any(map(mentions, glob.glob(f"/proc/{daemon.pid}/fdinfo/*")))


def test_a_lock_ends_while_a_waiters_daemon_exits(scene):
    lingering = scene.path("lingering")
    alice = scene.mount("alice")
    bob = scene.mount("bob", environment={**preloading(scene, LINGERS), "LINGERING": lingering})
    alice.write("README")
    scene.start(["axisfs", "wait", "--timeout", "50s", "README"], bob.root)
    wait_until(lambda: watches(bob.daemon, scene.behind(".git/axis/counters")))
    bob.daemon.terminate()
    wait_until(lambda: os.path.exists(lingering))
    alice.unlock("README")
    time.sleep(0.3)
    os.unlink(lingering)
    assert bob.daemon.wait(30) == 0


def test_a_journal_that_is_being_freed_is_gone_after_the_exit(scene, holdup):
    alice, = holdup.agents("separate", "alice")
    alice.write("README")
    command = Paused(scene, alice, "git restore README", "true")
    with holdup.at("forget", command.resume):
        alice.daemon.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            alice.daemon.wait(1)
    assert alice.daemon.wait(30) == 0
    assert journals(scene) == []
