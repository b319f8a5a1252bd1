"""The relay writes replies from the caller's core. Whatever becomes of it, each call is answered, and done once."""
import itertools
import os
import select
import signal

import pytest

from support import puppet
from support.daemons import helper_of
from support.preload import preloading
from support.scene import wait_until
from support.takeover import replace_server

# The relay gets only the time that other tests leave.
PATIENCE = 180
pytestmark = [pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores"),
              pytest.mark.timeout(3 * PATIENCE)]

# In place of each of the relay's writes, notes that it has taken a reply and does INSTEAD.
FAULTY = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int fd, const void *bytes, size_t size)
{
    char name[16];
    prctl(PR_GET_NAME, name);
    if (strcmp(name, "axis-relay") != 0)
        return syscall(SYS_write, fd, bytes, size);
    close(open(TAKEN, O_WRONLY | O_CREAT, 0600));
    INSTEAD;
    return size;
}
"""
# Holds the server up before it repeats a relayed reply, and notes each time that it came second.
LATE = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

ssize_t write(int fd, const void *bytes, size_t size)
{
    ssize_t (*real)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    struct stat file;
    if (gettid() == getpid() || fstat(fd, &file) < 0 || file.st_rdev != makedev(10, 229))
        return real(fd, bytes, size);
    usleep(5000);
    ssize_t written = real(fd, bytes, size);
    if (written < 0 && errno == ENOENT) {
        int notes = open(NOTES, O_WRONLY | O_CREAT | O_APPEND, 0600);
        real(notes, ".", 1);
        close(notes);
        errno = ENOENT;
    }
    return written;
}
"""
APPENDS = """
for number in numbers:
    with open("x.log", "a") as file:
        file.write(f"{number}\\n")
"""


def bytes_written(process):
    return int(puppet.read(f"/proc/{process}/io").split("wchar:")[1].split()[0])


class Appender:
    """An agent whose calls follow each other closely."""

    def __init__(self, scene, **options):
        self.scene, self.agent, self.count = scene, scene.mount("alice", **options), 0

    def send(self, count):
        self.agent.send(puppet.execute, APPENDS, {"numbers": range(self.count, self.count + count)})
        self.count += count

    def work(self):
        self.send(500)
        self.agent.receive()

    def work_until(self, condition):
        return wait_until(lambda: self.work() or condition(), PATIENCE)

    def relay(self):
        return helper_of(self.agent.daemon, "axis-relay")

    def engage(self, size=1):
        """Works until the relay has written so many bytes of replies, and returns its pid."""
        relay = self.relay()
        self.work_until(lambda: bytes_written(relay) >= size)
        return relay

    def assert_each_line_is_there_once(self):
        assert self.scene.on_disk("x.log").split() == list(map(str, range(self.count)))


def with_faulty_relay(scene, instead):
    taken = scene.path("taken")
    appender = Appender(scene, environment=preloading(
        scene, f'#define TAKEN "{taken}"\n#define INSTEAD {instead}\n{FAULTY}'))
    appender.work_until(lambda: os.path.exists(taken))
    return appender


def test_the_relay_answers_and_holds_nothing_of_the_tree(scene):
    appender = Appender(scene)
    # Enough for an open to be among them, whose handle would go if its reply seemed to have failed.
    relay = appender.engage(400)
    appender.assert_each_line_is_there_once()
    assert os.sched_getscheduler(relay) == os.SCHED_IDLE
    assert [os.readlink(f"/proc/{relay}/fd/{fd}") for fd in os.listdir(f"/proc/{relay}/fd")] == ["/dev/fuse"]


def test_replies_too_large_for_the_relay_arrive_whole(scene):
    appender = Appender(scene)
    relay = appender.relay()
    # Each write makes the next read a request.
    rereads = """
for number in range(300):
    text = f"{number:8}" * 8192
    with open("large.log", "w") as file:
        file.write(text)
    for _ in range(10):
        open("large.log").close()
    with open("large.log") as file:
        assert file.read() == text
"""
    wait_until(lambda: appender.agent.call(puppet.execute, rereads, {}) or bytes_written(relay) > 4000, PATIENCE)
    assert appender.relay() == relay


def test_a_library_inside_the_mount_does_not_keep_it_busy(scene):
    scene.sh("mkdir lib && cp $(pkg-config --variable=libdir sqlite3)/libsqlite3.so.0 lib")
    daemon = scene.mount_in_place(environment={"LD_LIBRARY_PATH": scene.repo + "/lib"})
    scene.sh("for i in $(seq 2000); do echo $i >> x.log; done")
    scene.sh(f"axisfs unmount {scene.repo}", "/")
    assert daemon.wait(20) == 0


def test_an_idle_relay_sleeps(scene):
    relay = Appender(scene).engage()
    wait_until(lambda: "State:\tS" in puppet.read(f"/proc/{relay}/status"), 30)


def test_replies_that_the_relay_loses_arrive(scene):
    appender = with_faulty_relay(scene, "")
    appender.work()
    appender.assert_each_line_is_there_once()


def test_requests_may_overtake_the_thread_whose_reply_was_relayed(scene):
    """ThreadSanitizer runs this too, to see that the next thread comes after it in memory."""
    notes = scene.path("notes")
    puppet.write(notes, "")
    alice = scene.mount("alice", environment=preloading(scene, f'#define NOTES "{notes}"\n{LATE}'))
    # No request lies between such an open and its RELEASE.
    opens = "import os\nfor _ in range(500): os.close(os.open('README', os.O_RDONLY))"
    wait_until(lambda: alice.call(puppet.execute, opens, {}) or os.path.getsize(notes) >= 20, PATIENCE)
    assert alice.read("README") == scene.on_disk("README")


def test_a_relay_that_is_stuck_in_a_write_may_use_any_core(scene):
    appender = with_faulty_relay(scene, "pause()")
    # The next trial sends it to one core again, so it is looked at between calls.
    appender.work_until(lambda: os.sched_getaffinity(appender.relay()) == os.sched_getaffinity(0))
    appender.assert_each_line_is_there_once()


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"])
def test_calls_go_on_without_the_relay(scene, number):
    appender = Appender(scene)
    relay = appender.engage()
    appender.send(5000)
    os.kill(relay, number)
    appender.agent.receive()
    appender.assert_each_line_is_there_once()


@pytest.mark.parametrize("how", ["kill", "restart"])
def test_the_relay_ends_with_its_server_and_the_next_has_its_own(scene, how):
    appender = Appender(scene)
    with open(os.pidfd_open(appender.engage()), "rb") as relay:
        appender.send(20000)
        replace_server(scene, appender.agent, how)
        appender.agent.receive()
        assert select.select([relay], [], [], 30)[0]
    appender.engage()
    appender.assert_each_line_is_there_once()


def test_the_relay_keeps_to_the_daemons_cores(scene):
    own, other = itertools.islice(os.sched_getaffinity(0), 2)
    appender = Appender(scene, launcher=["taskset", "--cpu-list", str(own)])
    appender.agent.call(os.sched_setaffinity, 0, {other})
    for _ in range(5):
        appender.work()
    assert os.sched_getaffinity(appender.relay()) == {own} and bytes_written(appender.relay()) == 0
    appender.assert_each_line_is_there_once()
