"""When a lock ends: by release, force, time, or the end of its mount. And what an open handle can do afterwards."""
import json
import os
import signal
import time

import pytest

from support import puppet
from support.daemons import kill
from support.scene import mounts_in, wait_until


def open_for_writing(agent, path):
    return agent.call(os.open, path, os.O_RDWR)


def test_a_lock_outlives_close_until_its_holder_releases_it(pair):
    alice, bob = pair
    alice.write("README")
    alice.write("notes.txt")
    refused = bob.run("axisfs unlock README")
    assert refused.returncode == 75 and "README is locked by alice" in refused.stderr
    bob.sh("axisfs unlock --all")
    bob.assert_cannot_write("README", alice)
    alice.unlock("README")
    bob.write("README")
    assert bob.locks() == {"README": "bob", "notes.txt": "alice"}


@pytest.mark.parametrize("which, left", [("README", ["notes.txt", "src/main.c"]), ("--holder alice", ["src/main.c"]),
                                         ("--all", [])])
def test_anyone_may_force(pair, which, left):
    alice, bob = pair
    alice.sh("echo alice | tee README notes.txt")
    bob.write("src/main.c")
    bob.sh(f"axisfs unlock --force {which}")
    assert sorted(bob.locks()) == left
    assert {"event": "forced", "agent": "bob", "holder": "alice", "path": "README"}.items() <= next(
        event for event in bob.events() if event["event"] == "forced").items()


def test_a_lock_expires_after_the_ttl(scene, layout):
    alice, bob = scene.agents(layout, "alice", "bob", flags=["--ttl", "1s"])
    start = time.monotonic()
    alice.write("README")
    wait_until(lambda: bob.can_write("README"))
    assert time.monotonic() - start >= 1
    assert [event["reason"] for event in bob.events() if event["event"] == "released"][0] == "it expired"


def test_a_change_to_any_file_renews_all_and_the_holders_ttl_counts(scene):
    alice, bob = scene.mount("alice", "--ttl", "3s"), scene.mount("bob", "--ttl", "1ms")
    alice.write("README")
    until = time.monotonic() + 4
    while time.monotonic() < until:
        alice.write("notes.txt")
        time.sleep(0.1)
    bob.assert_cannot_write("README", alice)


@pytest.mark.parametrize("keep, drop", [
    ("file = open('README', 'r+')", "file.close()"),
    ("import mmap\nwith open('README', 'r+') as file: mapping = mmap.mmap(file.fileno(), 0)", "mapping.close()"),
], ids=["handle", "mapping"])
def test_a_file_that_is_open_for_writing_does_not_expire(scene, layout, keep, drop):
    alice, bob = scene.agents(layout, "alice", "bob", flags=["--ttl", "200ms"])
    alice.execute(keep)
    alice.write("notes.txt")
    wait_until(lambda: "notes.txt" not in bob.locks())
    bob.assert_cannot_write("README", alice)
    assert [lock["expires"] for lock in json.loads(bob.sh("axisfs locks --json"))] == [None]
    alice.execute(drop)
    wait_until(lambda: bob.can_write("README"))


@pytest.mark.parametrize("end", ["unlock", "force"])
def test_a_handle_cannot_write_over_the_next_holder(scene, pair, end):
    alice, bob = pair
    handle, source = open_for_writing(alice, "README"), alice.call(os.open, "notes.txt", os.O_RDONLY)
    alice.call(os.write, handle, b"alice")
    if end == "unlock":
        alice.unlock("README")
    else:
        assert "warning: alice still has README open for writing" in bob.run("axisfs unlock --force README").stderr
    bob.write("README")
    for call in [(os.write, handle, b"late"), (os.ftruncate, handle, 0), (os.posix_fallocate, handle, 0, 100),
                 (os.copy_file_range, source, handle, 3), (os.fchmod, handle, 0o600)]:
        alice.assert_refused(bob, *call)
    assert scene.on_disk("README") == "bob\n"

    bob.unlock("README")
    alice.call(os.pwrite, handle, b"rob", 0)
    bob.assert_cannot_write("README", alice)
    assert scene.on_disk("README") == "rob\n"


def test_a_handle_is_refused_after_the_next_holder_saved_by_rename(scene, pair):
    alice, bob = pair
    handle = open_for_writing(alice, "README")
    alice.unlock("README")
    bob.call(puppet.save_by_rename, "README", "bob\n")
    alice.assert_refused(bob, os.write, handle, b"late")
    assert scene.on_disk("README") == "bob\n"


def test_a_handle_under_an_exempt_name_is_fenced_too(scene, pair):
    alice, bob = pair
    alice.write("build.log")
    handle = open_for_writing(alice, "build.log")
    bob.sh("axisfs lock build.log")
    alice.assert_refused(bob, os.write, handle, b"late")


def test_force_warns_only_of_an_open_handle(pair):
    alice, bob = pair
    alice.write("README")
    wait_until(lambda: json.loads(bob.sh("axisfs locks --json"))[0]["expires"])
    forced = bob.run("axisfs unlock --force README")
    assert (forced.returncode, forced.stderr) == (0, "")


def test_locks_are_free_when_unmount_returns(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    alice.finish()
    scene.sh(f"axisfs unmount {alice.root}")
    bob.write("README")
    assert not mounts_in(alice.root)
    assert alice.daemon.wait(20) == 0
    assert scene.mount("alice").locks() == {"README": "bob"}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_locks_end_with_the_daemon_of_their_mount(scene, ending):
    alice, bob = scene.agents("separate", "alice", "bob")
    handle = open_for_writing(alice, "README")
    kill(alice.daemon, ending, seconds=20)
    bob.write("README")
    assert alice.outcome(os.write, handle, b"late") == "ENOTCONN"
    assert scene.on_disk("README") == "bob\n"


def test_a_busy_mount_stays_and_names_its_users(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("README")
    refused = scene.run(f"axisfs unmount {alice.root}")
    assert refused.returncode == 1
    assert "is busy" in refused.stderr and str(alice.pid) in refused.stderr
    alice.write("README", "still here\n")
    bob.assert_cannot_write("README", alice)
