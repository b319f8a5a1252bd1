"""Work belongs to whoever last changed the file through a mount, for as long as it differs from HEAD."""
import os
import time

import pytest

from support import daemons, puppet
from support.faults import state_file, unmount
from support.scene import wait_until
from support.work import failure, kept, leave, owners, status


@pytest.fixture
def two(scene):
    return scene.agents("shared", "alice", "bob")


def test_the_last_to_change_a_file_owns_it(scene, pair):
    alice, bob = pair
    leave(alice, "echo a > README; echo a > new; rm notes.txt; chmod +x src/util.c; ln -s README link")
    bob.write("README")
    assert {path: (row["owner"], row["change"], row["holder"]) for path, row in status(bob).items()} == {
        "README": ("bob", "modified", "bob"), "new": ("alice", "added", None), "link": ("alice", "added", None),
        "notes.txt": ("alice", "deleted", None), "src/util.c": ("alice", "modified", None)}


def test_ownership_outlives_the_agent_the_daemon_and_a_restart(scene):
    alice = scene.mount("alice")
    alice.write("README")
    daemons.kill(alice.daemon)
    alice.finish()
    scene.sh(f"axisfs unmount {alice.root}", cwd="/")
    with open(state_file(scene, "counters"), "r+b") as counters:
        counters.seek(-16, os.SEEK_END)
        counters.write(b"earlier!")
    bob = scene.mount("bob")
    row = status(bob)["README"]
    assert (row["owner"], row["live"], row["holder"]) == ("alice", False, None)


def test_ownership_ends_with_the_difference(scene, two):
    alice, bob = two
    leave(alice, "echo a > README; echo a > notes.txt")
    leave(bob, "echo readme > README; git commit -qm both notes.txt")
    assert owners(bob) == {}
    leave(bob, "echo b >> notes.txt && axisfs discard")
    assert (scene.on_disk("notes.txt"), owners(bob)) == ("a\n", {})


def test_work_from_before_or_behind_the_mount_has_no_owner(scene):
    puppet.write(scene.behind("README"), "before\n")
    alice = scene.mount("alice")
    puppet.write(scene.behind("new"), "behind\n")
    alice.write("notes.txt")
    assert owners(alice) == {"README": None, "new": None, "notes.txt": "alice"}


def test_a_later_change_behind_the_mount_ends_ownership_and_a_long_write_does_not(scene, two):
    alice, bob = two
    leave(alice, "echo a > README; echo a > notes.txt")
    handle = alice.call(os.open, "new", os.O_WRONLY | os.O_CREAT)
    alice.call(os.write, handle, b"first\n")
    # Until then, a file's time is taken for that of the change through the mount.
    time.sleep(5.2)
    puppet.write(scene.behind("README"), "behind\n")
    alice.call(os.write, handle, b"second\n")
    alice.call(os.close, handle)
    bob.sh("touch notes.txt")
    assert owners(bob) == {"README": None, "notes.txt": "alice", "new": "alice"}


def test_a_guest_is_an_owner(scene, two):
    scene.sh("echo guest > README")
    assert owners(two[0])["README"] not in (None, "alice", "bob")


@pytest.mark.parametrize("command, paths", [
    ("mv src/main.c moved", ["src/main.c", "moved"]),
    ("git mv src/main.c moved", ["src/main.c", "moved"]),
    ("mv src lib", [top + name for top in ("src/", "lib/") for name in ("main.c", "util.c", "net/socket.c")]),
], ids=["file", "git mv", "directory"])
def test_a_rename_is_the_renamers_work_and_discard_takes_it_back(scene, two, command, paths):
    alice, bob = two
    leave(alice, "echo a > src/main.c")
    bob.sh(command)
    assert owners(bob) == dict.fromkeys(paths, "bob")
    bob.sh("axisfs discard")
    assert (owners(bob), scene.on_disk("src/main.c")) == ({"src/main.c": "alice"}, "a\n")
    assert bob.sh("ls; git status -s") == "README\nnotes.txt\nsrc\n M src/main.c\n"


@pytest.mark.parametrize("rename", ["mkdir new; mv box/* new", "mv box new"])
def test_a_rename_just_after_a_commit_starts_from_that_commit(scene, two, rename):
    alice, bob = two
    leave(alice, "mkdir box; echo a > box/hers")
    bob.sh(f"echo b > box/hers; echo b > box/his; git add .; git commit -qm x; {rename}")
    assert owners(bob) == dict.fromkeys(["box/hers", "box/his", "new/hers", "new/his"], "bob")
    assert bob.sh("axisfs discard > /dev/null; git status -s") == ""


def test_an_exchange_is_work_at_both_ends(scene, two):
    alice, bob = two
    leave(alice, "echo a > README")
    bob.call(puppet.exchange, "README", "notes.txt")
    assert owners(bob) == {"README": "bob", "notes.txt": "bob"}
    bob.sh("axisfs discard")
    assert (owners(bob), scene.on_disk("README"), scene.on_disk("notes.txt")) == ({"README": "alice"}, "a\n", "notes\n")


@pytest.mark.parametrize("pause", ["true", "axisfs status"], ids=["at once", "later"])
def test_lock_takes_the_work_over_as_it_is(scene, two, pause):
    alice, bob = two
    leave(alice, "echo a > README; echo a > notes.txt")
    bob.sh(f"axisfs lock README notes.txt && {pause} && echo b >> README")
    assert owners(bob) == {"README": "bob", "notes.txt": "bob"}
    for _ in range(2):
        bob.sh("axisfs discard README")
        assert scene.on_disk("README") == "a\n"


def test_lock_takes_over_what_the_locker_has_only_rewritten(scene, two):
    alice, bob = two
    leave(alice, "echo a > README")
    bob.sh("echo a > README; axisfs unlock README; axisfs lock README")
    assert owners(bob) == {"README": "bob"}


def test_a_stash_and_its_pop_give_the_work_back(scene, two):
    alice, bob = two
    leave(alice, "echo a > README; echo a > new; rm notes.txt")
    bob.sh("git stash -uq && git stash pop -q")
    wait_until(lambda: bob.locks() == {})
    assert owners(bob) == dict.fromkeys(["README", "new", "notes.txt"], "alice")


@pytest.mark.parametrize("rewrite", ["echo a > README", "sed -i s/x/y/ README"])
def test_the_same_bytes_change_no_owner_and_make_no_read_stale(scene, two, rewrite):
    alice, bob = two
    leave(alice, "echo a > README")
    alice.read("README")
    leave(bob, rewrite)
    assert owners(bob) == {"README": "alice"}
    assert alice.can_write("README")


@pytest.mark.parametrize("pause", ["true", "axisfs status"], ids=["at once", "later"])
def test_without_git_work_is_the_difference_from_the_first_version(scene, pause):
    scene.use_repository(scene.path("plain"), git=None)
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, f"echo a > README; rm notes.txt; axisfs lock new; {pause}; echo a > new; echo a > gone; rm gone")
    leave(bob, "echo b > README; echo b > src/main.c; echo main > src/main.c")
    assert {path: (row["owner"], row["change"]) for path, row in status(bob).items()} == {
        "README": ("bob", "modified"), "notes.txt": ("alice", "deleted"), "new": ("alice", "added")}
    failure(bob, "axisfs diff", "needs git")
    failure(bob, "axisfs commit -m x", "needs git")
    leave(bob, "axisfs discard")
    assert scene.on_disk("README") == "a\n"
    alice.sh("axisfs discard")
    assert [scene.on_disk(path) for path in ("README", "notes.txt", "new")] == ["readme\n", "notes\n", None]
    assert owners(bob) == {}


def test_a_tree_that_is_not_mounted(scene):
    alice = scene.mount("alice")
    alice.sh("echo one > README; rm README; echo two > README")
    unmount(scene, alice)
    assert owners(scene) == {"README": "alice"}
    assert "+two" in scene.sh("axisfs diff --agent alice")
    scene.sh("axisfs restore $(axisfs history README | awk 'NR == 2 {print $1}')")
    assert scene.on_disk("README") == "one\n"
    assert kept(scene, scene, "README") == ["one\n", "two\n"]


def test_a_tree_that_was_never_mounted_gets_no_state(scene):
    puppet.write(scene.behind("README"), "changed\n")
    assert owners(scene) == {"README": None}
    assert "+changed" in scene.sh("axisfs diff --all")
    assert scene.sh("axisfs history") == "No kept versions.\n"
    failure(scene, "axisfs restore 0123456789ab", "no version")
    assert not os.path.exists(state_file(scene, ""))
