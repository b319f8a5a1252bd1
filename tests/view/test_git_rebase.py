"""A rebase passes over the files that it would rewind and that others have changed since."""
import itertools
import os
import select

import pytest

from support import puppet
from support.preload import preloading
from support.scene import wait_until
from support.viewing import (PEER_FILES, PEER_WORK, Held, add_upstream, as_a_rebase_begins, assert_no_trace,
                             assert_refused, files_of, push_upstream, status, work_in)

# One that was added and whose removal is staged looks like no work at all while the rebase has yet to add it.
THEIRS = [*PEER_FILES, "brief", "odd [name]"]
UNPUSHED = ("echo one | tee README brief 'odd [name]' src/net/socket.c src/util.c && git add -A && "
            "git commit -m one && echo two | tee README notes.txt && git commit -am two && echo three >mine && "
            "git add mine && git commit -m three")
COMMITS = [["mine"], ["README", "notes.txt"], ["README", "brief", "odd [name]", "src/net/socket.c", "src/util.c"]]


class Rebasing:
    """bob has made three commits, and then alice has changed most of their files."""

    def __init__(self, scene, layout):
        self.scene = scene
        add_upstream(scene)
        self.alice, self.bob = scene.viewers(layout, "alice", "bob")
        self.bob.sh(UNPUSHED)
        wait_until(lambda: not self.bob.locks(), 20)
        self.alice.sh(PEER_WORK + " && git rm brief && echo hers >'odd [name]'")
        self.before = self.picture()

    def picture(self):
        return (work_in(self.scene, [f"'{path}'" if " " in path else path for path in THEIRS]), status(self.alice),
                self.scene.sh("stat -c '%i %z' README notes.txt odd* && cat .git/config && ls .git/info"))

    def assert_ended(self, commits=COMMITS):
        assert self.scene.sh("git symbolic-ref HEAD") == "refs/heads/main\n"
        assert [files_of(self.scene, f"HEAD~{i}") for i in range(len(commits))] == commits
        assert (self.picture(), status(self.bob)) == (self.before, [])
        assert_no_trace(self.scene)

    def stop_on_conflict(self):
        push_upstream(self.scene, "src/util.c")
        assert "CONFLICT" in self.bob.run("git pull --rebase").stdout
        assert "UU src/util.c" in status(self.bob)


@pytest.mark.parametrize("setup", [
    "true",
    "rm -rf .git && git init -q --object-format=sha256 && git add . && git commit -qm start",
    "git config core.splitIndex true && git update-index --split-index --index-version 4",
    pytest.param("git refs migrate --ref-format=reftable", marks=pytest.mark.recent_git),
], ids=["ordinary", "sha256", "split", "reftable"])
def test_a_pull_leaves_a_peers_files_alone(scene, setup):
    scene.sh(setup)
    rebasing = Rebasing(scene, "shared")
    rebasing.bob.sh("echo own >>mine && git stash && git stash pop && git pull --rebase --autostash")
    assert scene.on_disk("mine") == "three\nown\n"
    rebasing.bob.sh("git restore mine")
    rebasing.assert_ended([*COMMITS, ["theirs.txt"]])


def test_an_autostash_that_meets_a_peers_first_edit_changes_nothing(scene, layout):
    add_upstream(scene)
    alice, bob = scene.viewers(layout, "alice", "bob")
    bob.sh("git fetch")
    # The hook is asked once git has read the index, and before it looks at any file.
    merging = Held(scene, bob, "git -c core.fsmonitor='test -e {wait}.reached || {wait}; false' "
                               "-c fsmonitor.allowRemote=true merge --ff-only --autostash origin/main")
    alice.sh("echo hers >README")
    assert "Unexpected stash response: ''" in merging.let_go().stderr
    assert (scene.on_disk("README"), scene.on_disk("theirs.txt"), scene.sh("git stash list")) == ("hers\n", None, "")
    bob.sh("git pull --rebase --autostash")
    assert (scene.on_disk("theirs.txt"), status(alice), status(bob)) == ("upstream\n", [" M README"], [])
    assert_no_trace(scene)


@pytest.mark.parametrize("earlier", ["true", "echo hers >src/util.c"], ids=["nothing hidden", "passing over"])
def test_a_rebase_that_meets_a_peers_first_edit_leaves_no_detached_head(scene, layout, earlier):
    add_upstream(scene)
    alice, bob = scene.viewers(layout, "alice", "bob")
    bob.sh("echo one >src/util.c && git commit -am one && axisfs unlock --all && echo own >>src/main.c")
    alice.sh(earlier)
    before = scene.sh("git rev-parse HEAD && cat src/*.c")
    said = as_a_rebase_begins(scene, bob, "git pull --rebase --autostash", alice, "echo hers >README").stderr
    assert "README was changed by alice as this rebase began" in said and "undone: nothing was changed" in said
    assert scene.sh("git symbolic-ref HEAD && git stash list") == "refs/heads/main\n"
    assert scene.sh("git rev-parse HEAD && cat src/*.c") == before
    bob.sh("git pull --rebase --autostash")
    assert (scene.on_disk("README"), files_of(scene, "HEAD~")) == ("hers\n", ["theirs.txt"])
    assert status(bob) == [" M src/main.c"]
    assert_no_trace(scene)


def test_a_rebase_of_a_detached_head_that_meets_a_peers_first_edit_goes_back(scene):
    add_upstream(scene)
    scene.sh("git fetch -q && git switch -q --detach")
    alice, bob = scene.viewers("shared", "alice", "bob")
    own = bob.sh("echo one >src/util.c && git commit -qam one && git rev-parse HEAD")
    said = as_a_rebase_begins(scene, bob, "git rebase origin/main", alice, "echo hers >README").stderr
    assert "README was changed by alice as this rebase began" in said and "undone: nothing was changed" in said
    assert scene.sh("git rev-parse HEAD") == own
    bob.sh("git rebase origin/main")


@pytest.mark.parametrize("touches", ["axisfs lock README", "cp README ~/copy && echo x >README && cp ~/copy README"])
def test_a_peer_that_changes_nothing_does_not_stop_a_rebase(scene, layout, touches):
    add_upstream(scene)
    alice, bob = scene.viewers(layout, "alice", "bob")
    bob.sh("echo one >src/util.c && git commit -am one")
    done = as_a_rebase_begins(scene, bob, "git pull --rebase", alice, touches)
    assert done.returncode == 0, done.stderr
    assert (files_of(scene), files_of(scene, "HEAD~")) == (["src/util.c"], ["theirs.txt"])


# In git: runs a command each time it is about to lock the index.
AT_EACH_LOCK = """
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    if (strstr(path, "/index.lock"))
        system(getenv("AT_LOCK"));
    return syscall(SYS_openat, -100, path, flags, va_arg(rest, int));
}
"""


def with_an_edit_at_lock(scene, nth, agent, command, peer):
    """The peer edits README as the command is about to lock the index for the nth time, or else after it has ended.
    Returns the result, and whether it got that far."""
    library = preloading(scene, AT_EACH_LOCK)["LD_PRELOAD"]
    count, reached, go = (scene.path(f"{name}{nth}") for name in ("count", "reached", "go"))
    hold = f"echo >>{count}; test $(wc -l <{count}) != {nth} || until test -e {go}; do : >{reached}; sleep .01; done"
    agent.send(puppet.run, f"LD_PRELOAD={library} AT_LOCK='{hold}' {command}")
    wait_until(lambda: os.path.exists(reached) or select.select([agent.process.stdout], [], [], 0)[0], 30)
    peer.sh("echo hers >README")
    puppet.write(go, "")
    return agent.receive(), os.path.exists(reached)


def test_a_peers_first_edit_at_any_point_of_a_pull_strands_no_work(scene):
    add_upstream(scene)
    alice, bob = scene.viewers("shared", "alice", "bob")
    bob.sh("echo one >src/util.c && git commit -am one && echo own >src/main.c")
    refused = []
    for nth in itertools.count(1):
        push_upstream(scene, f"theirs{nth}")
        done, reached = with_an_edit_at_lock(scene, nth, bob, "git pull --rebase --autostash", alice)
        if done.returncode:
            assert "undone: nothing was changed" in done.stderr, f"point {nth}"
            refused.append(nth)
        assert scene.sh("git symbolic-ref HEAD && git stash list && cat README src/main.c") == \
            "refs/heads/main\nhers\nown\n" and not os.path.exists(scene.behind(".git/rebase-merge")), f"point {nth}"
        if not reached:
            break
        alice.sh("git restore README && axisfs unlock --all")
    # Before the autostash, at each of git's two looks, and at the checkout before the second.
    assert nth > 10 and len(refused) <= 4, refused


def test_a_stopped_rebase_goes_on_past_a_peers_first_edit(scene):
    alice, bob = scene.viewers("shared", "alice", "bob")
    bob.sh("echo one >src/util.c && git commit -am one && echo own >src/main.c")
    for nth in itertools.count(1):
        bob.sh("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i --autostash --force-rebase HEAD~")
        done, reached = with_an_edit_at_lock(scene, nth, bob, "git rebase --continue", alice)
        assert done.returncode == 0, f"point {nth}: {done.stderr}"
        assert scene.sh("git symbolic-ref HEAD && git stash list && cat README src/main.c src/util.c") == \
            "refs/heads/main\nhers\nown\none\n", f"point {nth}"
        if not reached:
            break
        alice.sh("git restore README && axisfs unlock --all")
    assert nth > 3


@pytest.mark.parametrize("place", ["main", "--detach"])
def test_a_peers_first_edit_while_the_steps_are_chosen_does_not_stop_a_rebase(scene, layout, place):
    add_upstream(scene)
    scene.sh(f"git switch -q {place}")
    alice, bob = scene.viewers(layout, "alice", "bob")
    bob.sh("echo one >src/util.c && git commit -am one && git fetch")
    rebasing = Held(scene, bob, "GIT_SEQUENCE_EDITOR={wait} git rebase -i origin/main")
    alice.sh("echo hers >README")
    done = rebasing.let_go()
    assert done.returncode == 0, done.stderr
    assert (scene.on_disk("README"), files_of(scene, "HEAD~")) == ("hers\n", ["theirs.txt"])


def test_a_rebase_that_stops_goes_on(scene, layout):
    rebasing = Rebasing(scene, layout)
    alice, bob = rebasing.alice, rebasing.bob
    rebasing.stop_on_conflict()
    # Locks and ownership have been looked at again once that of a file without work has ended.
    alice.sh("echo x >scratch && rm scratch")
    wait_until(lambda: "scratch" not in alice.locks(), 20)
    assert alice.locks()["brief"] == "alice"
    bob.sh("echo both >src/util.c && git add -A && GIT_EDITOR=true git rebase --continue")
    rebasing.assert_ended()
    assert scene.sh("git show HEAD~2:README HEAD~:README") == "one\ntwo\n"


def test_a_rebase_that_stops_is_aborted(scene, layout):
    rebasing = Rebasing(scene, layout)
    rebasing.stop_on_conflict()
    rebasing.bob.sh("git rebase --abort")
    rebasing.assert_ended()


def test_commits_are_reworded_squashed_and_edited(scene):
    rebasing = Rebasing(scene, "shared")
    bob = rebasing.bob
    bob.sh("GIT_SEQUENCE_EDITOR='sed -i -e 1s/pick/reword/ -e 2s/pick/squash/ -e 3s/pick/edit/' "
           "GIT_EDITOR='sed -i 1s/one/first/' git rebase -i HEAD~3")
    bob.sh("echo more >more && git add -A && git commit --amend --no-edit && git rebase --continue")
    rebasing.assert_ended([["mine", "more"], sorted({*COMMITS[1], *COMMITS[2]})])


def test_a_rebase_that_would_change_a_peers_file_is_refused(scene, layout):
    rebasing = Rebasing(scene, layout)
    bob = rebasing.bob
    assert_refused(scene, bob, "GIT_SEQUENCE_EDITOR='sed -i 2d' git rebase -i HEAD~3", "README", "work of alice")
    # One that conflicts, one that upstream adds, and one that only upstream changes.
    rebasing.alice.sh("echo hers >src/main.c")
    for path in ["notes.txt", "fresh.txt", "src/main.c"]:
        push_upstream(scene, path)
        bob.sh("git fetch")
        assert_refused(scene, bob, "git rebase", path, "alice")
        scene.sh("git reset -q --hard HEAD~ && git push -qf", scene.path("elsewhere"))
    rebasing.alice.sh("git restore src/main.c")
    rebasing.assert_ended()


@pytest.mark.parametrize("upstream, path", [
    ("git rm -q notes.txt", "notes.txt"),
    ("git mv notes.txt moved.txt", "notes.txt"),
    ("echo other >brief && git add brief", "brief"),
    ("printf '\\0' >notes.txt", "notes.txt"),
], ids=["removed", "renamed", "added", "binary"])
def test_any_conflict_in_a_peers_file_is_refused(scene, upstream, path):
    rebasing = Rebasing(scene, "shared")
    scene.sh(f"{upstream} && git commit -qam upstream && git push -q", scene.path("elsewhere"))
    rebasing.bob.sh("git fetch")
    assert_refused(scene, rebasing.bob, "git rebase", path, "alice")
    rebasing.assert_ended()


def test_a_skipped_commit_reverts_no_peers_file(scene):
    rebasing = Rebasing(scene, "shared")
    rebasing.stop_on_conflict()
    assert_refused(scene, rebasing.bob, "git rebase --skip", "alice")
    rebasing.bob.sh("git rebase --abort")
    rebasing.assert_ended()


def test_a_file_that_a_peer_changes_in_its_rewound_state_is_not_passed_over(scene):
    rebasing = Rebasing(scene, "shared")
    alice, bob = rebasing.alice, rebasing.bob
    bob.sh("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i HEAD~3 && axisfs unlock src/util.c")
    alice.sh("echo hers >>src/util.c")
    assert_refused(scene, bob, "git rebase --continue", "src/util.c", "alice")


@pytest.mark.parametrize("setup", ["git checkout -q --detach", "git update-index --skip-worktree src/main.c",
                                   "git sparse-checkout set src", "git config rebase.backend apply"])
def test_where_nothing_can_be_passed_over_a_merge_gets_through(scene, setup):
    add_upstream(scene)
    scene.sh(setup)
    alice, bob = scene.viewers("shared", "alice", "bob")
    alice.sh("echo one >README && git commit -am unpushed && echo two >README")
    bob.sh("git fetch")
    assert_refused(scene, bob, "git rebase origin/main", "README", "alice")
    bob.sh("git merge --no-edit origin/main")
    assert (scene.on_disk("README"), status(alice)) == ("two\n", [" M README"])


@pytest.mark.parametrize("holding", ["axisfs lock src/util.c", "axisfs lock src/", "echo a >src/util.c && git stash"])
def test_a_file_that_a_peer_only_holds_is_passed_over(scene, holding):
    add_upstream(scene)
    alice, bob = scene.viewers("shared", "alice", "bob")
    bob.sh("echo one >src/util.c && git commit -am one && axisfs unlock --all")
    alice.sh(holding)
    before = scene.sh("stat -c '%i %z' src/util.c")
    bob.sh("git pull --rebase")
    assert (files_of(scene), files_of(scene, "HEAD~"), status(scene)) == (["src/util.c"], ["theirs.txt"], [])
    assert_refused(scene, bob, "git rebase --onto HEAD~ HEAD", "src/util.c is locked by alice")
    assert_refused(scene, bob, "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/drop/' git rebase -i HEAD~", "locked by alice")
    push_upstream(scene, "src/util.c")
    bob.sh("git fetch")
    assert_refused(scene, bob, "git rebase", "src/util.c is locked by alice")
    assert scene.sh("stat -c '%i %z' src/util.c") == before
    assert_no_trace(scene)
