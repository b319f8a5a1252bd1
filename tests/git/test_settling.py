"""A lock ends once its file has no uncommitted work left, and not before."""
import os
import time

import pytest

from support import puppet
from support.checkout import SETTLING, hook
from support.scene import wait_until

ENDINGS = """
echo x >committed; git add committed; git commit -qm one committed
echo x >README; git restore README
: >>notes.txt
sed -i s/nothing/x/ src/util.c
echo x >scratch; rm scratch
chmod +x src/main.c; chmod -x src/main.c
git mv src/net src/web; git commit -qm two src/net src/web
ln -s README link; git add link; git commit -qm three link
"""
WORK = {
    "README": "echo x >README", "notes.txt": "rm notes.txt", "src/main.c": "chmod +x src/main.c",
    "src/util.c": "echo x >src/util.c; git add src/util.c; git show HEAD:src/util.c >src/util.c",
    "untracked": "echo x >untracked", ".gitignore": "axisfs lock .gitignore",
    "src/net/socket.c": "git update-index --assume-unchanged src/net/socket.c; echo x >src/net/socket.c",
}


def let_the_daemon_look(agent):
    """Returns once the daemon has judged the agent's earlier locks: it has ended a later one."""
    agent.sh("echo x >scratch; rm scratch")
    wait_until(lambda: "scratch" not in agent.locks(), 20)
    assert [event["reason"] for event in agent.events()
            if event["event"] == "released" and event["path"] == "scratch"][-1] == "no uncommitted work is left"


def test_locks_end_with_the_work(scene, pair):
    alice, bob = pair
    alice.sh("set -e" + ENDINGS)
    wait_until(lambda: bob.locks() == {}, 20)
    reasons = {event["reason"] for event in bob.events() if event["event"] == "released" and event["path"] == "README"}
    assert reasons == {"no uncommitted work is left"}


def test_locks_stay_with_the_work(scene, pair):
    alice, bob = pair
    alice.sh("; ".join(WORK.values()) + "; echo x >scratch; rm scratch")
    wait_until(lambda: "scratch" not in bob.locks(), 20)
    time.sleep(1)
    assert bob.locks() == dict.fromkeys(WORK, "alice")


def test_an_open_file_keeps_its_lock_until_it_is_closed(scene, pair):
    alice, bob = pair
    handle = alice.call(os.open, "README", os.O_WRONLY)
    let_the_daemon_look(alice)
    bob.assert_cannot_write("README", alice)
    alice.call(os.close, handle)
    wait_until(lambda: bob.locks() == {}, 20)


@pytest.mark.parametrize("command", ["git commit -qam outside", "git restore README"])
def test_work_that_ends_behind_the_mount(scene, command):
    alice = scene.mount("alice")
    alice.write("README")
    # Or a look that the write itself asked for could end the lock, without the command having been noticed.
    let_the_daemon_look(alice)
    assert alice.locks() == {"README": "alice"}
    scene.sh(command)
    wait_until(lambda: alice.locks() == {}, 20)


def pause_after_looking(scene):
    """The daemon's git makes ~/looked once it has compared the files, and then waits for ~/go."""
    real = scene.sh("command -v git").strip()
    puppet.write(scene.path("bin/git"), f"""#!/bin/sh
case "$*" in *ls-files\\ -v*) touch ~/looked; until test -e ~/go; do sleep 0.05; done;; esac
exec {real} "$@"
""")
    os.chmod(scene.path("bin/git"), 0o755)


def test_a_change_made_while_git_is_looking_keeps_the_lock(scene):
    pause_after_looking(scene)
    alice = scene.mount("alice")
    alice.sh(": >>README; : >>notes.txt")
    wait_until(lambda: os.path.exists(scene.path("looked")), 20)
    alice.write("README")
    puppet.write(scene.path("go"), "")
    wait_until(lambda: "notes.txt" not in alice.locks(), 20)
    assert alice.locks() == {"README": "alice"}


def test_work_that_an_exchange_brings_while_git_is_looking_keeps_the_lock(scene):
    scene.sh("mkdir one two && touch one/file one/same two/file two/same && git add one two && git commit -qm both")
    pause_after_looking(scene)
    alice = scene.mount("alice")
    # More locks than are moved at once.
    alice.sh("axisfs lock two/file $(seq -f two/%g 300) && echo work >two/file && touch one/file one/same")
    wait_until(lambda: os.path.exists(scene.path("looked")), 20)
    alice.call(puppet.exchange, "one", "two")
    puppet.write(scene.path("go"), "")
    wait_until(lambda: "one/same" not in alice.locks(), 20)
    assert scene.on_disk("one/file") == "work\n"
    assert "one/file" in alice.locks()


def test_an_idle_daemon_does_not_wake(scene):
    alice = scene.mount("alice")
    alice.write("README")

    def switches():
        tasks = f"/proc/{alice.daemon.server}/task"
        return [line for task in os.listdir(tasks) for line in puppet.read(f"{tasks}/{task}/status").splitlines()
                if "ctxt_switches" in line]

    def sleeps_through():
        before = switches()
        time.sleep(SETTLING)
        return switches() == before
    wait_until(sleeps_through, 20)
    assert alice.locks() == {"README": "alice"}


@pytest.mark.recent_git
@pytest.mark.parametrize("linked", [False, True])
def test_a_slow_commit_ends_the_lock_with_reftable(scene, linked):
    scene.use_repository(scene.path("other"), "git init -q --ref-format=reftable")
    hook(scene, "pre-commit", f"sleep {SETTLING + 1}")
    if linked:
        scene.sh("git worktree add -q ../linked")
        scene.adopt(scene.path("linked"))
    alice = scene.mount("alice")
    alice.write("README")
    # Behind the mount, where no journal of the command says when it is over.
    scene.sh("git add README && git commit -qm slow")
    wait_until(lambda: alice.locks() == {}, 5)
