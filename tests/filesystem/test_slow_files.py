"""Opening a leased file and cutting down a large one work as on the disk, and hold up nobody else."""
import fcntl
import os
import re
import select
import time

import pytest

from support import puppet
from support.holdup import lease
from support.scene import wait_until
from support.work import history

LARGE = 16 << 20
# What is run, and the size that it leaves.
CUTS = {
    "O_TRUNC": ("os.close(os.open(path, os.O_WRONLY | os.O_TRUNC))", 0),
    "O_CREAT": ("os.close(os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC))", 0),
    "O_RDONLY": ("os.close(os.open(path, os.O_RDONLY | os.O_TRUNC))", 0),
    "truncate": ("os.truncate(path, 3)", 3),
    "ftruncate": ("with open(path, 'r+b') as file: file.truncate(3)", 3),
}
each_cut = pytest.mark.parametrize("cut, size", CUTS.values(), ids=CUTS)


def assert_bystander_saves(waiting, bystander):
    bystander.call(puppet.save_by_rename, "src/util.c", "saved\n")
    assert not select.select([waiting.process.stdout], [], [], 0)[0], "the slow change was over first"


@pytest.fixture
def draft(scene):
    puppet.write(scene.behind("draft"), "draft\n")
    return "draft"


@pytest.fixture
def large(scene, draft):
    os.truncate(scene.behind(draft), LARGE)
    return draft


@pytest.mark.parametrize("change, text", [("with open(path, 'a') as file: file.write('more')", "draft\nmore"),
                                          (CUTS["O_TRUNC"][0], ""), (CUTS["truncate"][0], "dra")],
                         ids=["open", "O_TRUNC", "truncate"])
def test_a_change_waits_for_a_lease_alone(scene, draft, pair, change, text):
    alice, bob = pair
    with lease(scene, draft) as awaited:
        alice.send(puppet.execute, change, {"path": draft})
        awaited()
        assert_bystander_saves(alice, bob)
        assert scene.on_disk(draft) == "draft\n"
    alice.receive()
    bob.assert_cannot_write(draft, alice)
    assert scene.on_disk(draft) == text


def test_a_read_waits_for_a_lease_alone(scene, draft, pair):
    alice, bob = pair
    with lease(scene, draft, fcntl.F_WRLCK) as awaited:
        alice.send(puppet.read, draft)
        awaited()
        assert_bystander_saves(alice, bob)
    assert alice.receive() == "draft\n"


def request_buffers(pid):
    """In MiB. Of the daemon's memory, they alone are left out of a fork."""
    mappings = re.findall(r"(?ms)^Size: +(\d+) kB.*?^VmFlags:(.*?)$", puppet.read(f"/proc/{pid}/smaps"))
    return sum(int(size) for size, flags in mappings if "dc" in flags.split()) >> 10


def test_requests_that_wait_keep_no_buffer(scene, draft):
    alice, readers = scene.mount("alice"), 60
    server = alice.daemon.server
    with lease(scene, draft, fcntl.F_WRLCK):
        alice.send(puppet.run, f"for n in $(seq {readers}); do cat {draft} & done; wait")
        wait_until(lambda: len(os.listdir(f"/proc/{server}/task")) > readers, 30)
        assert 0 < request_buffers(server) < readers / 3
    assert alice.receive().stdout == "draft\n" * readers


def test_an_open_that_may_not_wait_for_a_lease_leaves_no_lock(scene, draft, pair):
    alice, bob = pair
    with lease(scene, draft):
        assert alice.outcome(os.open, draft, os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK) == "EAGAIN"
    assert (bob.locks(), scene.on_disk(draft)) == ({}, "draft\n")


@each_cut
def test_a_file_taken_during_the_wait_for_its_lease_is_not_cut(scene, large, cut, size):
    alice, bob = scene.agents("separate", "alice", "bob")
    with lease(scene, large) as awaited:
        alice.send(puppet.execute, cut, {"path": large})
        awaited()
        bob.sh("axisfs lock --wait 30s " + large)
    with pytest.raises(OSError, match="busy"):
        alice.receive()
    assert " is locked by bob " in alice.refusals()[-1]
    assert os.path.getsize(scene.behind(large)) == LARGE


@each_cut
def test_cutting_a_large_file_holds_up_nobody(scene, large, holdup, layout, cut, size):
    alice, bob = holdup.agents(layout, "alice", "bob")
    alice.call(puppet.execute, "open(path, 'rb').close()", {"path": large})
    with holdup.at("cut", lambda: alice.send(puppet.execute, cut, {"path": large})):
        assert_bystander_saves(alice, bob)
        assert bob.locks()[large] == "alice"
        assert os.path.getsize(scene.behind(large)) == LARGE
    alice.receive()
    assert alice.read(large) == scene.on_disk(large) == "draft\n"[:size]
    bob.assert_cannot_write(large, alice)


@each_cut
def test_a_large_file_is_cut_in_slices_and_kept_whole(scene, large, holdup, cut, size):
    puppet.write(scene.behind(large), "draft\n".ljust(LARGE))
    alice, = holdup.agents("shared", "alice")
    with holdup.at("cut", lambda: alice.send(puppet.execute, cut, {"path": large}), time=2):
        assert LARGE // 2 < os.path.getsize(scene.behind(large)) < LARGE
        # Long enough for the next slice to pass the gate again.
        time.sleep(0.3)
    alice.receive()
    assert scene.on_disk(large) == "draft\n"[:size]
    sizes = [version["size"] for version in history(alice)]
    assert [kept for kept in sizes if kept > size] == [LARGE]


def test_space_is_allocated_in_slices(scene, holdup):
    alice, = holdup.agents("shared", "alice")
    with holdup.at("allocate", lambda: alice.send(puppet.run, f"fallocate -l {LARGE + 1} room"), time=2):
        assert 0 < os.path.getsize(scene.behind("room")) < LARGE // 2
    assert alice.receive().returncode == 0
    room = os.stat(scene.behind("room"))
    assert room.st_size == LARGE + 1 <= room.st_blocks * 512


@pytest.mark.needs_root("a small disk")
def test_more_space_than_there_is_does_not_fill_the_disk(scene):
    os.mkdir(scene.path("disk"))
    scene.sh(f"mount -t tmpfs -o size=64m tmpfs {scene.path('disk')}")
    scene.use_repository(scene.path("disk/repo"))
    assert "No space left" in scene.mount("alice").run("fallocate -l 100M room").stderr
    assert os.stat(scene.behind("room")).st_blocks == 0


def test_writing_back_a_large_save_holds_up_nobody(scene, holdup, layout):
    scene.sh(f"mkdir data && echo old >data/file && head -c {LARGE} /dev/zero >data/new")
    alice, bob = holdup.agents(layout, "alice", "bob")
    with holdup.at("writeback", lambda: alice.send(os.rename, "data/new", "data/file")):
        assert_bystander_saves(alice, bob)
    alice.receive()
    assert (os.path.getsize(scene.behind("data/file")), scene.on_disk("data/new")) == (LARGE, None)


@each_cut
def test_a_refused_cut_leaves_a_large_file_whole(scene, large, pair, cut, size):
    alice, bob = pair
    bob.call(os.utime, large)
    alice.assert_refused(bob, puppet.execute, cut, {"path": large})
    assert os.path.getsize(scene.behind(large)) == LARGE


@pytest.mark.parametrize("route", ["O_TRUNC", "truncate"])
def test_a_stale_cut_leaves_a_large_file_whole(scene, large, pair, route):
    alice, bob = pair
    alice.execute("open(path, 'rb').close()", path=large)
    bob.call(puppet.append, large, "bob")
    bob.unlock(large)
    assert alice.outcome(puppet.execute, CUTS[route][0], {"path": large}) == "ESTALE"
    assert (bob.locks(), os.path.getsize(scene.behind(large))) == ({}, LARGE + 3)
