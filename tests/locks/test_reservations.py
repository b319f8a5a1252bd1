"""axisfs lock DIRECTORY, and the other ways of locking and unlocking by name."""
import os

import pytest

from support import puppet


def test_a_reservation_covers_all_beneath_it_and_nothing_beside(scene, pair):
    alice, bob = pair
    alice.sh("axisfs lock --intent sockets src/net")
    assert bob.locks() == {"src/net/": "alice"}
    line = bob.assert_cannot_write("src/net/socket.c", alice)
    assert '"sockets"' in line and "who reserved src/net/" in line
    bob.assert_cannot_write("src/net/new.c", alice)
    bob.assert_refused(alice, os.mkdir, "src/net/tls")
    bob.assert_refused(alice, os.unlink, "src/net/socket.c")
    bob.assert_refused(alice, os.rename, "notes.txt", "src/net/notes.txt")
    bob.assert_refused(alice, os.rename, "src", "lib")
    assert os.listdir(scene.behind("src/net")) == ["socket.c"] and bob.read("src/net/socket.c") == "socket\n"
    bob.write("src/network.c")
    alice.write("src/net/socket.c")


@pytest.mark.parametrize("first, second", [("src", "src/net"), ("src/net", "src"), ("src/main.c", "src"),
                                           (".", "README"), ("README", "."), ("new/", "new/a/b"), ("new", "new/a")])
def test_overlapping_locks_are_refused_whole(scene, first, second):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.sh(f"axisfs lock {first}")
    before = alice.locks()
    done = bob.run(f"axisfs lock {second} notes.txt")
    assert done.returncode == 75 and "is locked by alice" in done.stderr
    assert alice.locks() == before
    # The suggested command must not return at once, or its user would try again in a loop.
    suggested = done.stderr.split("run: ")[1].strip()
    assert bob.run(suggested + " --timeout 0s").returncode == 75


def test_a_directory_that_does_not_exist_yet(pair):
    alice, bob = pair
    alice.sh("axisfs lock docs/")
    bob.assert_refused(alice, os.mkdir, "docs")
    bob.assert_refused(alice, puppet.write, "docs", "a file\n")
    alice.sh("mkdir docs && echo text > docs/page")
    assert bob.locks() == {"docs/": "alice", "docs/page": "alice"}


def test_unlocking_a_directory_takes_its_reservation_first(pair):
    alice, bob = pair
    alice.sh("axisfs lock src")
    alice.write("src/main.c")
    assert bob.run("axisfs unlock src").returncode == 75
    alice.unlock("src")
    assert bob.locks() == {"src/main.c": "alice"}
    bob.write("src/util.c")
    assert alice.run("axisfs unlock src").returncode == 75
    bob.sh("axisfs unlock --all")
    alice.unlock("src")
    assert bob.locks() == {}


def test_forcing_a_file_says_that_its_reservation_stays(pair):
    alice, bob = pair
    alice.sh("axisfs lock src")
    done = bob.run("axisfs unlock --force src/main.c")
    assert done.stderr == "axisfs: src/main.c stays locked while alice has reserved src/\n"
    bob.assert_cannot_write("src/main.c", alice)


def test_paths_that_name_nothing_lockable(scene):
    alice = scene.mount("alice")
    for path in ["''", "..", "/etc/passwd", "x" * 300]:
        done = alice.run(f"axisfs lock README {path}")
        assert done.returncode == 1 and done.stderr.count("\n") == 1, path
    assert alice.locks() == {}
