"""In each kind of repository the guards work, or the mount says which are off."""
import time

import pytest

from support import puppet
from support.checkout import SETTLING, assert_undone
from support.scene import wait_until

KINDS = {
    "sha256": ("git init -q --object-format=sha256", "true"),
    "split-index": ("git init -q", "git update-index --split-index"),
    "sparse-index": ("git init -q", "mkdir far; echo far >far/file; git add far; git commit -qm far;"
                                    "git sparse-checkout set --cone --sparse-index src out"),
    "index-v4": ("git init -q", "git update-index --index-version 4"),
    "detached": ("git init -q", "git switch -q --detach"),
    "packed-refs": ("git init -q", "git pack-refs --all"),
    "line-endings": ("git init -q", "echo '* text eol=crlf' >.gitattributes; git add .; git commit -qm crlf;"
                                    "rm README; git restore README"),
}


def mount_and_listen(scene, name, **options):
    with open(scene.path("said"), "w") as said:
        agent = scene.mount(name, stderr=said, **options)
    return agent, puppet.read(scene.path("said"))


@pytest.mark.parametrize("kind", KINDS)
def test_every_guard_works(scene, layout, kind):
    start, then = KINDS[kind]
    scene.use_repository(scene.path("other"), start)
    scene.sh("echo tracked >kept.log; git add -f kept.log; git commit -qm log; " + then)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("echo alice | tee src/main.c kept.log free.log; git add src/main.c")
    assert bob.locks() == {"src/main.c": "alice", "kept.log": "alice"}
    bob.sh("echo bob >notes.txt; touch README; git status")
    for command in ("git stash", "git add -u", "git commit -m theirs"):
        assert_undone(scene, bob, command, alice)
    bob.sh("git commit -m own notes.txt")
    wait_until(lambda: set(bob.locks().values()) == {"alice"}, 20)


def test_an_unborn_branch(scene, layout):
    scene.use_repository(scene.path("other"), None)
    scene.sh("git init -q")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("echo alice >README; git add README")
    assert_undone(scene, bob, "git commit -m first", alice)
    alice.sh("git commit -m first")
    wait_until(lambda: bob.locks() == {}, 20)


@pytest.mark.parametrize("main_mounted", [False, True])
def test_a_linked_worktree_locks_and_says_what_is_off(scene, main_mounted):
    scene.sh("git worktree add -q ../linked")
    if main_mounted:
        scene.mount_in_place()
    scene.adopt(scene.path("linked"))
    alice, said = mount_and_listen(scene, "alice")
    assert "undo of git commands and the commit guard are off" in said
    bob = scene.mount("bob")
    alice.sh("echo alice | tee README free.log")
    bob.assert_cannot_write("README", alice)
    time.sleep(SETTLING)
    assert bob.locks() == {"README": "alice"}
    alice.sh("git commit -am done")
    wait_until(lambda: bob.locks() == {}, 20)


def test_a_submodule(scene, layout):
    scene.sh("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ../library lib &&"
             "git commit -qm library")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("echo alice | tee lib/README lib/free.log")
    time.sleep(SETTLING)
    assert bob.locks() == {"lib/README": "alice"}
    assert_undone(scene, bob, "git -C lib commit -am theirs", alice)
    alice.sh("git -C lib commit -am own")
    wait_until(lambda: bob.locks() == {}, 20)


def test_a_repository_that_git_does_not_accept(scene):
    scene.sh("git config core.repositoryformatversion 99")
    alice, said = mount_and_listen(scene, "alice")
    assert "the commit guard is off" in said
    alice.write("README")
    scene.mount("bob").assert_cannot_write("README", alice)


def test_without_git_only_scratch_files_are_let_go(scene):
    scene.use_repository(scene.path("plain"), None)
    alice = scene.mount("alice")
    alice.sh("rm README; : >>notes.txt; echo x >scratch; rm scratch")
    wait_until(lambda: alice.locks() == {"README": "alice", "notes.txt": "alice"}, 20)
