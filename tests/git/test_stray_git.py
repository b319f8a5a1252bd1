"""A .git that git would not accept makes no repository, and no other repository's word ends a lock."""
import os
import time

import pytest

from support.checkout import SETTLING, assert_undone
from support.scene import wait_until

STRAYS = {
    "empty": "mkdir .git",
    "only-head": "mkdir .git; echo 'ref: refs/heads/main' >.git/HEAD",
    "bad-head": "mkdir -p .git/objects .git/refs; echo nonsense >.git/HEAD",
    "points-nowhere": "echo 'gitdir: ../gone' >.git",
    "points-outside": "echo gitdir: ~/gone/.git >.git",
    "points-at-no-repository": "echo 'gitdir: net' >.git",
    "garbage": r"printf '\0\377 garbage' >.git",
    "dangling": "ln -s gone .git",
}


def assert_work_stays_held(scene, alice, bob):
    alice.sh("echo alice >src/main.c; rm src/util.c; : >>README")
    wait_until(lambda: "README" not in bob.locks(), 20)
    time.sleep(1)
    bob.assert_cannot_write("src/main.c", alice)
    bob.assert_cannot_write("src/util.c", alice)
    assert (scene.on_disk("src/main.c"), scene.on_disk("src/util.c")) == ("alice\n", None)


@pytest.mark.parametrize("stray", STRAYS)
def test_a_stray_in_a_subdirectory_changes_nothing(scene, stray):
    scene.sh(STRAYS[stray], scene.repo + "/src")
    alice, bob = scene.agents("shared", "alice", "bob")
    assert_work_stays_held(scene, alice, bob)
    alice.write("src/build.log")
    assert "src/build.log" not in bob.locks()
    assert_undone(scene, bob, "git commit -am theirs", alice)
    alice.sh("git commit -qam own")
    wait_until(lambda: bob.locks() == {}, 20)


@pytest.mark.parametrize("stray", STRAYS)
def test_a_mount_of_the_strays_directory_shares_the_trees_locks(scene, stray):
    scene.sh(STRAYS[stray], scene.repo + "/src")
    bob, alice = scene.mount("bob", repo=scene.repo + "/src"), scene.mount("alice")
    alice.write("src/main.c")
    bob.assert_cannot_write("main.c", alice)


@pytest.mark.parametrize("stray", ["empty", "only-head", "points-nowhere", "garbage"])
def test_a_stray_at_the_root_leaves_a_plain_directory(scene, stray):
    scene.use_repository(scene.path("plain"), None)
    scene.sh(STRAYS[stray])
    alice = scene.mount("alice")
    alice.sh("rm README; echo x >a.log; echo x >scratch; rm scratch")
    wait_until(lambda: alice.locks() == {"README": "alice", "a.log": "alice"}, 20)
    assert os.path.exists(scene.behind(".axis/state/locks.db"))


def test_a_repository_made_around_tracked_files_does_not_speak_for_them(scene):
    scene.sh("git init -q src")
    alice, bob = scene.agents("shared", "alice", "bob")
    assert_work_stays_held(scene, alice, bob)


def test_a_repository_whose_work_tree_is_elsewhere_ends_no_lock(scene):
    scene.sh("git clone -q . ../elsewhere; git clone -q . lib; git -C lib config core.worktree ~/elsewhere")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("lib/README")
    time.sleep(SETTLING + 1)
    bob.assert_cannot_write("lib/README", alice)


def test_a_worktree_of_a_repository_outside_is_a_repository(scene):
    scene.sh("git clone -q . ../library; git -C ../library worktree add -q ../repo/out/lib")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("out/lib/README")
    time.sleep(SETTLING)
    bob.assert_cannot_write("out/lib/README", alice)
    alice.sh("git -C out/lib commit -qam own")
    wait_until(lambda: bob.locks() == {}, 20)
