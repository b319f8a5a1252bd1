"""Agents' git commands take turns, and git's lock files are looked after."""
import os
import select
import signal

import pytest

from support import puppet
from support.checkout import hook
from support.daemons import helper_of
from support.scene import wait_until
from support.viewing import Held, add_upstream, assert_refused, files_of, status

IN_EDITOR = "echo a >README && GIT_EDITOR={wait} git commit -aem hers"


def start_waiting(scene, agent, command):
    """Returns the pid of the git, once that is held up."""
    note = scene.path("waiting")
    agent.send(puppet.run, f"echo $$ >{note}.new && mv {note}.new {note} && exec {command}")
    wait_until(lambda: os.path.exists(note))
    pid = int(puppet.read(note))
    wait_until(lambda: puppet.read(f"/proc/{pid}/comm") == "git\n")
    assert not select.select([agent.process.stdout], [], [], 0.5)[0], agent.receive()
    return pid


def test_agents_that_commit_at_once_all_succeed(scene, layout):
    agents = scene.viewers(layout, "a", "b", "c", "d")
    for agent in agents:
        agent.send(puppet.run, f"set -e; for i in 1 2 3; do echo $i >{agent.name}; git add -A; "
                               f"git commit -m {agent.name}; done")
    for done in [agent.receive() for agent in agents]:
        assert done.returncode == 0, done.stderr
    words = scene.sh("git log -12 --format=%s --name-only").split()
    assert words[::2] == words[1::2] and sorted(words[::2]) == sorted("abcd" * 3)


def test_writers_wait_and_readers_and_guests_do_not(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    bob.sh("echo b >mine && git add mine")
    editing = Held(scene, alice, IN_EDITOR)
    bob.sh("git status && git diff HEAD && git log && git show && git stash list && git branch && git grep main && "
           "git blame notes.txt && git clean -n && git diff --cached | git apply --stat")
    assert "index.lock" in scene.run("git add -A").stderr
    start_waiting(scene, bob, "git commit -m his")
    assert editing.let_go().returncode == 0
    assert bob.receive().returncode == 0
    assert (files_of(scene, "HEAD~"), files_of(scene)) == (["README"], ["mine"])


def test_a_turn_begins_with_the_files_as_the_last_one_left_them(scene):
    alice, bob = scene.viewers("separate", "alice", "bob")
    alice.sh("echo hers | tee src/scratch src/first")
    bob.sh("echo his >mine")
    wait_until(lambda: bob.run("ls -l src/first src/scratch").returncode == 0)
    helper = helper_of(bob.daemon)
    os.kill(helper, signal.SIGSTOP)
    try:
        # bob's mount gets stuck in telling the kernel of this removal, and so is late for the next.
        alice.sh("rm src/first")
        wait_until(lambda: bob.run("test -e src/first").returncode == 1)
        # It takes the kernel a few listings to answer from its cache alone.
        assert "scratch" in bob.sh("ls src; ls src; ls src")
        alice.sh("git clean -f")
        bob.send(puppet.run, "git add -A")
        select.select([bob.process.stdout], [], [], 0.5)
    finally:
        os.kill(helper, signal.SIGCONT)
    added = bob.receive()
    assert (added.returncode, scene.sh("git diff --cached --name-only")) == (0, "mine\n"), added.stderr


def test_a_push_waits_for_a_peers_rebase(scene, layout):
    add_upstream(scene)
    alice, bob = scene.viewers(layout, "alice", "bob")
    bob.sh("echo b >mine && git add -A && git commit -m his && git fetch")
    rebasing = Held(scene, alice, "git rebase --exec {wait}")
    start_waiting(scene, bob, "git push")
    assert (rebasing.let_go().returncode, bob.receive().returncode) == (0, 0)
    assert files_of(scene, "origin/main") == ["mine"]


def test_a_wait_can_be_interrupted(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    bob.write("mine")
    editing = Held(scene, alice, IN_EDITOR)
    os.kill(start_waiting(scene, bob, "env --default-signal=INT git add -A"), signal.SIGINT)
    assert bob.receive(20).returncode == -signal.SIGINT
    editing.let_go()
    assert status(bob) == ["?? mine"]
    alice.sh("git commit --amend -m again")


def test_a_hook_and_an_editor_may_run_git(scene, layout):
    hook(scene, "post-commit", "echo x >hooked && git add hooked")
    editor = scene.path("editor")
    puppet.write(editor, "git status && echo x >typed && git add typed && echo message >$1\n")
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.write("README")
    bob.sh(f"echo b >mine && git add mine && GIT_EDITOR='sh {editor}' timeout 30 git commit")
    assert "A  hooked" in status(bob)


@pytest.mark.parametrize("rewritten", [False, True], ids=["as made", "rewritten by a hook"])
def test_a_lock_file_is_protected_until_its_git_dies(scene, layout, rewritten):
    if rewritten:
        hook(scene, "pre-commit", "git add -u && git update-index --force-write-index")
    alice, bob = scene.viewers(layout, "alice", "bob")
    editing = Held(scene, alice, f"echo a >README; echo $$ >{scene.path('git')}; "
                                 "GIT_EDITOR={wait} exec git commit -a >/dev/null 2>&1")
    for command in ["rm -f .git/index.lock", "mv .git/index.lock gone"]:
        assert_refused(scene, bob, command, "git commit of alice", "still running")
    os.kill(int(puppet.read(scene.path("git"))), signal.SIGKILL)
    editing.let_go()
    assert os.path.exists(scene.behind(".git/index.lock"))
    bob.sh("echo b >mine && git add -A && git commit -m x")
    assert files_of(scene) == ["mine"]


def test_a_wait_ends_by_saying_who_is_in_the_way(scene):
    alice, bob = scene.viewers("shared", "alice", "bob")
    editing = Held(scene, alice, IN_EDITOR)
    bob.send(puppet.run, "echo b >mine && git add -A")
    done = bob.receive(100)
    assert done.returncode != 0 and "waited 60 seconds for git commit of alice" in done.stderr
    assert editing.let_go().returncode == 0
    assert status(bob) == ["?? mine"]
