"""Backing disks that cache sizes and times, as FUSE and network disks do.

exfat-fuse keeps them for a second, and apart for each spelling of a name. So a change under another spelling stands
for one made on another machine.
"""
import fcntl
import os
import time

import pytest

from support import puppet
from support.checkout import Paused

pytestmark = pytest.mark.needs_root("a loop device")
LONGER = "longer than it was before\n"


@pytest.fixture
def pair(scene, exfat, layout):
    scene.use_repository(exfat + "/repo")
    return scene.agents(layout, "alice", "bob")


def change_elsewhere(scene, path, text=LONGER):
    """Leaves the disk with fresh attributes for `path`, and then makes them wrong."""
    scene.sh(f"stat --cached=never {scene.behind(path)}")
    puppet.write(scene.behind(path.swapcase()), text)


def test_an_open_reads_the_whole_new_file_and_may_write_it_back(scene, pair):
    alice, _ = pair
    alice.read("notes.txt")
    change_elsewhere(scene, "notes.txt")
    assert alice.read("notes.txt") == LONGER
    alice.write("notes.txt")
    assert scene.on_disk("notes.txt") == "alice\n"


@pytest.mark.parametrize("path", ["notes.txt", "ignored.log"])
def test_an_append_goes_after_the_new_end(scene, pair, path):
    alice, _ = pair
    alice.write(path)
    change_elsewhere(scene, path)
    alice.call(puppet.append, path, "alice\n")
    assert scene.on_disk(path) == LONGER + "alice\n"


def test_a_stale_write_is_refused(scene, pair):
    alice, _ = pair
    alice.read("notes.txt")
    change_elsewhere(scene, "notes.txt")
    assert alice.outcome(puppet.write, "notes.txt", "late\n") == "ESTALE"
    assert scene.on_disk("notes.txt") == LONGER


def test_whoever_gets_a_file_lock_reads_the_new_file(scene, pair):
    alice, _ = pair
    descriptor = alice.call(os.open, "notes.txt", os.O_RDONLY)
    change_elsewhere(scene, "notes.txt")
    alice.call(fcntl.flock, descriptor, fcntl.LOCK_SH)
    assert alice.call(os.pread, descriptor, 100, 0) == LONGER.encode()


def test_the_undo_leaves_a_file_written_meanwhile(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.write("notes.txt")
    command = Paused(scene, bob, "git restore notes.txt", "git restore src/main.c")
    change_elsewhere(scene, "notes.txt")
    assert "another process wrote meanwhile: notes.txt." in command.resume().stderr
    assert scene.on_disk("notes.txt") == LONGER


def test_a_name_that_is_no_longer_ignored_takes_a_lock(scene, pair):
    alice, bob = pair
    alice.write("first.log")
    change_elsewhere(scene, ".gitignore", "out/\n*.log\n!kept.log\n")
    time.sleep(0.5)  # for as long as ignore rules are trusted
    alice.write("kept.log")
    bob.assert_cannot_write("kept.log", alice)


def test_an_ignored_file_that_became_tracked_takes_a_lock(scene, pair):
    alice, bob = pair
    alice.write("kept.log")
    alice.sh("cp .git/index .git/next && GIT_INDEX_FILE=.git/next git add -f kept.log")
    change_elsewhere(scene, ".git/index", scene.on_disk(".git/next"))
    alice.write("kept.log", "again\n")
    bob.assert_cannot_write("kept.log", alice)
