"""A tree's only mount keeps the critical section through a burst of changes, and commits many at once."""
import contextlib
import os
import shutil
import signal
import sqlite3
import tempfile

import pytest

from support import puppet
from support.burst_load import hurry, make_files
from support.daemons import kill
from support.faults import assert_mount_is_refused, state_file, step_is_under_way, stop
from support.scene import wait_until


def written(scene):
    return {"many/" + name for name in os.listdir(scene.behind("many")) if scene.on_disk("many/" + name)}


def in_the_table(scene):
    with tempfile.TemporaryDirectory() as copy:
        for name in ("locks.db", "locks.db-wal"):
            shutil.copy(state_file(scene, name), copy)
        with contextlib.closing(sqlite3.connect(copy + "/locks.db")) as database:
            return {path.decode() for path, in database.execute("SELECT path FROM locks")}


def stop_in_a_burst(scene, daemon, agent):
    """Leaves the daemon stopped at a moment when the claim on a written file is in the redo log alone."""
    agent.call(os.mkdir, "many")
    agent.send(make_files, scene.path("end"))

    def caught():
        stop(daemon)
        return written(scene) - in_the_table(scene) or daemon.send_signal(signal.SIGCONT)
    return min(wait_until(caught, 30))


def crash_in_a_burst(scene):
    daemon = scene.mount_in_place()
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    pending = stop_in_a_burst(scene, daemon, alice)
    kill(daemon)
    alice.receive()
    return alice, bob, pending


def mount_again(scene, *agents):
    daemon = scene.mount_in_place()
    for agent in agents:
        agent.call(os.chdir, scene.repo)
    return daemon


def test_claims_outlive_the_daemon(scene):
    alice, bob, pending = crash_in_a_burst(scene)
    mount_again(scene, alice, bob)
    bob.assert_cannot_write(pending, alice)
    locks = bob.locks()
    assert {locks.get(path) for path in written(scene)} == {"alice"}
    assert sorted(event["path"] for event in bob.events() if event["event"] == "locked") == sorted(locks)


def test_claims_outlive_the_server(scene):
    daemon = scene.mount_in_place()
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    pending = stop_in_a_burst(scene, daemon, alice)
    os.kill(daemon.server, signal.SIGKILL)
    bob.assert_cannot_write(pending, alice)
    puppet.write(scene.path("end"), "")
    alice.receive()
    assert bob.locks() == dict.fromkeys(written(scene), "alice")


def test_a_log_is_not_repeated_twice(scene):
    alice, bob, pending = crash_in_a_burst(scene)
    shutil.copy(state_file(scene, "redo"), scene.path("redo"))
    daemon = mount_again(scene, alice, bob)
    alice.unlock(pending)
    kill(daemon)
    shutil.copy(scene.path("redo"), state_file(scene, "redo"))
    mount_again(scene, alice, bob)
    bob.write(pending)
    alice.assert_cannot_write(pending, bob)


def test_a_log_does_not_fit_a_new_database(scene):
    alice, bob, pending = crash_in_a_burst(scene)
    for name in ("locks.db", "locks.db-wal", "locks.db-shm"):
        os.unlink(state_file(scene, name))
    mount_again(scene, alice, bob)
    assert [event for event in bob.events() if event["event"] == "locked"] == []


def test_a_successor_does_not_go_on_without_the_log(scene):
    daemon = scene.mount_in_place()
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    pending = stop_in_a_burst(scene, daemon, alice)
    before = scene.on_disk(pending)
    os.unlink(state_file(scene, "redo"))
    os.kill(daemon.server, signal.SIGKILL)
    assert bob.outcome(puppet.write, pending, "bob\n") in ("ENOTCONN", "ECONNABORTED")
    assert (daemon.wait(30), scene.on_disk(pending)) == (1, before)
    alice.receive()


def test_no_mount_joins_one_whose_log_is_gone(scene):
    alice = scene.mount("alice")
    os.unlink(state_file(scene, "redo"))
    for _ in range(2):
        assert_mount_is_refused(scene, "its redo file was deleted", "Unmount every mount of the tree")
    alice.write("README")


def test_another_mount_gets_in_and_misses_no_claim(scene):
    alice = scene.mount("alice")
    pending = stop_in_a_burst(scene, alice.daemon, alice)
    alice.daemon.send_signal(signal.SIGCONT)
    bob = scene.mount("bob")
    bob.assert_cannot_write(pending, alice)
    bob.assert_cannot_write(max(written(scene), key=lambda path: int(path[len("many/"):])), alice)
    puppet.write(scene.path("end"), "")
    alice.receive()


def test_the_section_is_given_up_after_the_last_change(scene):
    alice = scene.mount("alice")
    stop_in_a_burst(scene, alice.daemon, alice)
    puppet.write(scene.path("end"), "")
    alice.daemon.send_signal(signal.SIGCONT)
    alice.receive()
    wait_until(lambda: not step_is_under_way(scene) and in_the_table(scene) == written(scene))


def test_a_file_opened_in_a_burst_is_known_to_be_open(scene):
    alice = scene.mount("alice")
    alice.execute("hurry(); handle = os.open('README', os.O_WRONLY); os.write(handle, b'ali')", hurry=hurry)
    bob = scene.mount("bob")
    assert '"expires":null' in bob.sh("axisfs locks --json").replace(" ", "")
    bob.sh("axisfs unlock --force README && echo bob >README")
    alice.assert_refused(bob, puppet.execute, "os.write(handle, b'ce')", {})
    assert scene.on_disk("README") == "bob\n"


def test_locks_change_hands_within_a_burst(scene):
    alice, bob, carol = scene.agents("shared", "alice", "bob", "carol")
    carol.send(puppet.execute, "while not os.path.exists(end): hurry()", {"hurry": hurry, "end": scene.path("end")})
    for number in range(10):
        alice.execute("handle = os.open(name, os.O_WRONLY | os.O_CREAT); os.write(handle, b'ali')", name=f"{number}")
        bob.sh(f"axisfs unlock --force {number} && echo bob >{number} && axisfs lock ahead-{number}/")
        alice.assert_refused(bob, puppet.execute, "os.write(handle, b'ce')", {})
        assert alice.outcome(os.mkdir, f"ahead-{number}") == "EBUSY"
        assert scene.on_disk(f"{number}") == "bob\n"
        bob.sh("axisfs unlock --all")
    puppet.write(scene.path("end"), "")
    carol.receive()


@pytest.mark.needs_root("a small disk")
def test_a_log_that_a_full_disk_cannot_take_in_still_counts(scene):
    os.mkdir(scene.path("disk"))
    scene.sh(f"mount -t tmpfs -o size=64m tmpfs {scene.path('disk')}")
    scene.use_repository(scene.path("disk/repo"))
    os.mkdir(scene.behind("out"))
    daemon = scene.mount_in_place()
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    pending = stop_in_a_burst(scene, daemon, alice)
    scene.run(f"cat /dev/zero >> {scene.behind('out/ballast')}", cwd="/")
    daemon.send_signal(signal.SIGCONT)
    alice.receive()
    bob.assert_cannot_write(pending, alice)
    bob.call(os.unlink, "out/ballast")
    wait_until(lambda: bob.can_write("README"))
    assert written(scene) <= wait_until(lambda: "README" in in_the_table(scene) and in_the_table(scene))
