"""wait and lock --wait: waking, giving up, and the order of waiters."""
import contextlib
import os
import pty
import select
import signal
import sqlite3
import subprocess
import time

import pytest

from support.scene import wait_until

# Seconds for which a waiter that does not ask again keeps its place.
PLACE_KEPT = 2


def queued(scene):
    """The names in the queue. No command lists them."""
    with contextlib.closing(sqlite3.connect(f"file:{scene.repo}/.git/axis/locks.db?mode=ro", uri=True)) as db:
        return {name for name, in db.execute("SELECT name FROM waiters")}


def line_up(scene, agent, *paths):
    waiter = scene.start(["axisfs", "lock", "--wait", "50s", *paths], agent.root)
    wait_until(lambda: agent.name in queued(scene))
    return waiter


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([terminal], [], [], 20)[0], seen
        seen += os.read(terminal, 4096)
    return seen


@pytest.mark.parametrize("command", ["wait --timeout", "lock --wait"])
def test_giving_up_names_the_holder_once(pair, command):
    alice, bob = pair
    alice.write("README")
    done = bob.run(f"axisfs {command} 700ms notes.txt README")
    assert done.returncode == 75
    assert done.stderr.count("\n") == 1 and "README is locked by alice" in done.stderr
    assert bob.locks() == {"README": "alice"}
    assert [event["event"] for event in bob.events()].count("refused") == (command != "wait --timeout")


@pytest.mark.parametrize("command, after", [("wait", {}), ("lock --wait 50s", {"README": "bob"})])
@pytest.mark.parametrize("ending", ["unlock", "commit", "kill"])
def test_a_waiter_returns_however_the_lock_ends(scene, command, after, ending):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    ours, theirs = pty.openpty()
    waiter = scene.start(["axisfs", *command.split(), "README"], bob.root, stderr=theirs)
    read_until(ours, b"waiting for alice to release README")
    if ending == "kill":
        alice.daemon.kill()
    else:
        alice.sh("axisfs unlock README" if ending == "unlock" else "git commit -qam done")
    assert waiter.wait(30) == 0
    assert bob.locks() == after
    os.close(ours), os.close(theirs)


def test_own_locks_are_not_waited_for(pair):
    alice, _ = pair
    alice.write("README")
    alice.sh("axisfs wait --timeout 0s README . && axisfs lock --wait 0s README")
    assert alice.locks() == {"README": "alice"}


def test_a_release_in_another_mount_rings_the_bell(scene):
    """A waiter also asks now and then, which would hide a bell that never rings. So poll as it does."""
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    bob.execute("""
import fcntl, select, struct
control = os.open(".axis/control", os.O_RDONLY)
request = b'{"do": "check", "paths": [{"path": "README"}]}'
fcntl.ioctl(control, 0x60006178, bytearray(struct.pack("II8184s", len(request), 1, request)))
bell = select.poll()
bell.register(control, select.POLLIN)""")
    assert bob.execute("result = bell.poll(200)") == []
    later = scene.start(["sh", "-c", "sleep 0.3; axisfs unlock README"], alice.root)
    # No timeout: a poll that times out looks once more, and would pass without a bell.
    assert bob.execute("result = bell.poll()")
    assert later.wait(30) == 0


def test_a_waiter_sleeps(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    waiter = line_up(scene, bob, "README")

    def reads():
        with open(f"/proc/{waiter.pid}/io") as counts:
            return int(dict(line.split(": ") for line in counts)["syscr"])
    start, before = time.monotonic(), reads()
    time.sleep(1)
    assert reads() - before < 20 * (time.monotonic() - start)


def test_a_terminal_is_told_of_each_holder_and_ctrl_c_ends_the_wait(scene):
    alice, bob, carol = scene.agents("separate", "alice", "bob", "carol")
    alice.sh("axisfs lock --intent $'tidy \\e[2J' README")
    carol.write("notes.txt")
    ours, theirs = pty.openpty()
    waiter = scene.start("env --default-signal=INT setsid -wc axisfs lock --wait 50s README notes.txt".split(),
                         bob.root, stdin=theirs, stderr=theirs)
    assert read_until(ours, b"\n") == b'axisfs: waiting for alice to release README, held for "tidy \\x1b[2J"\r\n'
    alice.unlock("README")
    assert read_until(ours, b"\n") == b"axisfs: waiting for carol to release notes.txt\r\n"
    os.write(ours, b"\x03")
    assert waiter.wait(30) != 0
    wait_until(lambda: not queued(scene))
    assert bob.locks() == {"notes.txt": "carol"}
    os.close(ours), os.close(theirs)


def test_waiters_are_served_in_order_across_mounts(scene):
    holder, *others = scene.agents("separate", "alice", "erin", "bob", "dave", "carol")
    holder.sh("axisfs lock README")
    for agent, waiter in [(agent, line_up(scene, agent, "README")) for agent in others]:
        holder.unlock("README")
        assert waiter.wait(30) == 0
        assert agent.locks() == {"README": agent.name}
        holder = agent


def test_the_last_holder_goes_to_the_back(scene):
    alice, bob = scene.agents("separate", "alice", "bob")

    def ask_again():
        """What alice is told; or None if the machine was so slow that bob's place may rightly have lapsed."""
        alice.sh("axisfs lock README")
        start = time.monotonic()
        waiter = line_up(scene, bob, "README")
        # Stopped, so that alice is sure to ask first.
        waiter.send_signal(signal.SIGSTOP)
        done = alice.run("axisfs unlock README; axisfs lock --wait 200ms README")
        in_time = time.monotonic() - start < PLACE_KEPT
        alice.sh("axisfs unlock --all")
        waiter.send_signal(signal.SIGCONT)
        assert waiter.wait(30) == 0
        bob.unlock("README")
        return (done.returncode, done.stderr) if in_time else None
    assert wait_until(ask_again, 60) == (75, "axisfs: bob is next for README, having waited longer\n")


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_killed_or_stopped_waiter_holds_up_nobody(scene, fate):
    alice, bob, carol = scene.agents("separate", "alice", "bob", "carol")
    alice.write("README")
    first, second = line_up(scene, bob, "README"), line_up(scene, carol, "README")
    first.send_signal(fate)
    alice.unlock("README")
    assert second.wait(30) == 0
    assert alice.locks() == {"README": "carol"}
    if fate == signal.SIGSTOP:
        first.send_signal(signal.SIGCONT)
        carol.unlock("README")
        assert first.wait(30) == 0
        assert alice.locks() == {"README": "bob"}


def test_the_queue_makes_no_deadlock_of_its_own(scene):
    """bob waits for alice, carol stands behind bob, and alice would stand behind carol."""
    alice, bob, carol, dave = scene.agents("separate", "alice", "bob", "carol", "dave")
    alice.sh("axisfs lock README")
    dave.sh("axisfs lock notes.txt")
    both = line_up(scene, bob, "README", "notes.txt")
    one = line_up(scene, carol, "notes.txt")
    dave.unlock("notes.txt")
    assert one.wait(15) == 0
    carol.unlock("notes.txt")
    alice.sh("axisfs lock --wait 15s notes.txt && axisfs unlock --all")
    assert both.wait(30) == 0
    assert alice.locks() == {"README": "bob", "notes.txt": "bob"}


@pytest.mark.parametrize("name", ["README", "linked"])
def test_a_holder_never_yields_its_own_file(scene, name):
    scene.sh("ln README linked")
    alice, bob, carol = scene.agents("separate", "alice", "bob", "carol")
    alice.sh("axisfs lock README")
    carol.sh("axisfs lock notes.txt")
    line_up(scene, bob, "notes.txt", name)
    alice.sh(f"axisfs lock --wait 5s {name}")
    assert alice.locks()[name] == "alice"


def test_a_waiter_says_so_when_its_mount_dies(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    waiter = scene.start(["axisfs", "lock", "--wait", "50s", "README"], bob.root, stderr=subprocess.PIPE)
    wait_until(lambda: queued(scene))
    bob.daemon.kill()
    assert waiter.wait(30) == 1
    assert b"has lost its daemon" in waiter.stderr.read()
