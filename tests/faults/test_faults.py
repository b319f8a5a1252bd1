"""Stopped daemons, a full disk, a clock that jumps, few descriptors, and a stderr that cannot take a line."""
import os
import signal
import subprocess

import pytest

from support import dates, puppet
from support.faults import (assert_fails_closed, assert_mount_is_refused, between_steps, step_is_under_way, stop,
                            unmount)
from support.scene import wait_until


def test_stopped_idle_daemon_delays_nobody_and_keeps_its_locks(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    alice.call(os.open, "src/main.c", os.O_WRONLY)
    with between_steps(scene):
        stop(alice.daemon)
    bob.write("src/util.c")
    bob.assert_cannot_write("src/main.c", alice)
    scene.mount("carol").write("README")
    alice.daemon.send_signal(signal.SIGCONT)
    alice.assert_cannot_write("src/util.c", bob)


def stop_inside_a_step(scene, agent):
    agent.send(puppet.execute, "while not os.path.exists(end): os.chmod('src/main.c', 0o644)",
               {"end": scene.path("end")})

    def caught():
        stop(agent.daemon)
        if step_is_under_way(scene) and f" {agent.daemon.server} " in "".join(
                line for line in puppet.read("/proc/locks").splitlines() if "FLOCK" in line):
            return True
        agent.daemon.send_signal(signal.SIGCONT)
    wait_until(caught, 60)
    puppet.write(scene.path("end"), "")


@pytest.mark.parametrize("cure", [signal.SIGCONT, signal.SIGKILL], ids=["resumed", "killed"])
def test_daemon_stopped_inside_a_step(scene, cure):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    stop_inside_a_step(scene, alice)
    advice = f"kill -CONT {alice.daemon.server}"
    assert_fails_closed(scene, bob, "src/util.c", "ETIMEDOUT", advice)
    assert bob.read("src/main.c") == "alice\n"
    assert "util.c" in bob.call(os.listdir, "src")
    done = bob.run("axisfs lock README")
    assert done.returncode == 1 and advice in done.stderr
    alice.daemon.send_signal(cure)
    wait_until(lambda: bob.can_write("src/util.c"), 30)
    if cure == signal.SIGCONT:
        alice.receive()
        bob.assert_cannot_write("src/main.c", alice)


def test_reads_on_a_shared_mount_go_on_while_steps_are_stuck(scene):
    alice, = scene.agents("shared", "alice")
    alice.write("src/main.c")
    with between_steps(scene):
        done = scene.run("cat src/main.c && ls src && echo guest > README")
        assert done.stdout.startswith("alice\n") and "util.c" in done.stdout
        assert done.returncode == 1 and f"kill -CONT {os.getpid()}" in done.stderr
    assert scene.on_disk("README") == "readme\n"
    alice.write("README")


@pytest.fixture
def small_disk(scene):
    """Returns a function that fills the repository's disk with out/ballast, which git ignores."""
    os.mkdir(scene.path("disk"))
    scene.sh(f"mount -t tmpfs -o size=2m tmpfs {scene.path('disk')}")
    scene.use_repository(scene.path("disk/repo"))
    os.mkdir(scene.behind("out"))
    return lambda: scene.run(f"cat /dev/zero >> {scene.behind('out/ballast')}")


@pytest.mark.needs_root("a small disk")
def test_full_disk_under_a_mount(scene, small_disk, layout):
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    small_disk()
    # The database's last block may have room for a few more.
    empty = (f"empty-{number}" for number in range(50))
    refused = next(name for name in empty if bob.outcome(os.mknod, name) != "ok")
    assert_fails_closed(scene, bob, refused, "ENOSPC", "is full", "Free some space")
    assert_fails_closed(scene, bob, "src/util.c", "ENOSPC", "is full", "Free some space")
    bob.assert_cannot_write("src/main.c", alice)
    assert bob.read("src/main.c") == "alice\n"
    assert bob.locks()["src/main.c"] == "alice"

    bob.call(os.unlink, "out/ballast")
    wait_until(lambda: bob.can_write("src/util.c"))
    alice.assert_cannot_write("src/util.c", bob)
    bob.assert_cannot_write("src/main.c", alice)


@pytest.mark.needs_root("a small disk")
@pytest.mark.parametrize("used_before", [False, True])
def test_full_disk_before_a_mount(scene, small_disk, used_before):
    if used_before:
        unmount(scene, scene.mount("first"))
    small_disk()
    assert_mount_is_refused(scene, "is full", "Free some space")
    os.unlink(scene.behind("out/ballast"))
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    bob.assert_cannot_write("README", alice)


@pytest.fixture
def false_date(scene):
    return dates.false_date(scene)


@pytest.mark.parametrize("offset", ["+3y", "-3y"])
def test_date_that_jumps_ends_no_lock(scene, false_date, offset):
    alice, bob = (scene.mount(name, environment=false_date) for name in ("alice", "bob"))
    alice.write("src/main.c")
    dates.set_date(scene, offset)
    line = bob.assert_cannot_write("src/main.c", alice)
    assert "d ago" not in line
    first, *_, last = bob.events()
    assert first["time"][:4] != last["time"][:4], "the daemon's date did not move"
    bob.write("src/util.c")
    dates.set_date(scene, "+0")
    alice.assert_cannot_write("src/util.c", bob)


def test_date_that_jumps_back_prolongs_no_lock(scene, false_date):
    alice, bob = (scene.mount(name, "--ttl", "1s", environment=false_date) for name in ("alice", "bob"))
    alice.write("src/main.c")
    dates.set_date(scene, "-3y")
    wait_until(lambda: bob.can_write("src/main.c"), 30)


FEW_DESCRIPTORS = ["prlimit", "--nofile=1024:1024"]


def test_more_files_than_descriptors(scene):
    for number in range(1500):
        os.makedirs(scene.behind(f"many/{number}"))
        puppet.write(scene.behind(f"many/{number}/file"), "text\n")
    alice, bob = (scene.mount(name, launcher=FEW_DESCRIPTORS) for name in ("alice", "bob"))
    assert alice.sh("cat many/*/file") == "text\n" * 1500
    alice.sh("for file in many/*/file; do echo alice >> $file; done")
    bob.assert_cannot_write("many/1499/file", alice)
    alice.sh("rm -r many")
    assert scene.on_disk("many") is None


def refusal_with_stderr(scene, setup):
    """Has bob refused after `setup`, and checks that he and the mount are unharmed."""
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("src/main.c")
    bob.execute(setup)
    bob.assert_cannot_write("src/main.c", alice)
    bob.write("src/util.c")
    assert scene.on_disk("src/main.c") == "alice\n"
    return bob


FILL = """
os.set_blocking(near, False)
try:
    while True:
        os.write(near, b"x")
except BlockingIOError:
    os.set_blocking(near, True)
os.dup2(near, 2)
"""


@pytest.mark.parametrize("ends", ["far, near = os.pipe()", "far, near = os.openpty()",
                                  "import socket; far, near = (end.detach() for end in socket.socketpair())"],
                         ids=["pipe", "terminal", "socket"])
@pytest.mark.parametrize("state", [FILL, "os.dup2(near, 2); os.close(far)"], ids=["full", "nobody reads"])
def test_stderr_that_takes_nothing(scene, ends, state):
    bob = refusal_with_stderr(scene, f"{ends}\n{state}")
    assert bob.call(os.get_blocking, 2)


def test_closed_stderr(scene):
    refusal_with_stderr(scene, "os.close(2)")


@pytest.mark.parametrize("path", ["errors.txt", "errors.log"])
def test_stderr_inside_the_mount(scene, path):
    refusal_with_stderr(scene, f"os.dup2(os.open('{path}', os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)")
    assert scene.on_disk(path) == ""


def test_unknown_mount_option_is_named(scene):
    done = scene.run(f"axisfs mount -o nonsense {scene.repo}", cwd="/")
    assert done.returncode == 2 and "nonsense" in done.stderr


def test_daemon_started_without_standard_streams(scene):
    scene.daemon(scene.repo, scene.repo, launcher=["bash", "-c", 'exec "$@" <&- >&- 2>&-', "-"],
                 stdout=subprocess.DEVNULL)
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    assert bob.outcome(os.stat, "later") == "ENOENT"
    alice.write("src/main.c")
    bob.assert_cannot_write("src/main.c", alice)
    puppet.write(scene.behind("later"), "")
    wait_until(lambda: bob.outcome(os.stat, "later") == "ok")
