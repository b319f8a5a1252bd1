"""HEAD, the branch and the stash are shared, and guarded."""
import time

import pytest

from support.checkout import SETTLING
from support.scene import wait_until
from support.viewing import add_upstream, assert_refused, files_of, status


@pytest.fixture(params=["files", pytest.param("reftable", marks=pytest.mark.recent_git)])
def viewers(scene, layout, request):
    if request.param == "reftable":
        scene.use_repository(scene.path("tables"), "git init -q --ref-format=reftable")
    add_upstream(scene)
    scene.sh("git switch -qc side && echo side >notes.txt && git commit -qam side && git switch -q main && "
             "git branch twin")
    return scene.viewers(layout, "alice", "bob")


def commit(agent, path):
    agent.sh(f"echo {agent.name} >>{path} && git add -A && git commit -m {agent.name}-{path}")


def test_the_branch_stays_while_another_has_work(scene, viewers):
    alice, bob = viewers
    alice.write("README")
    for command in ["git switch side", "git checkout twin", "git switch -c new", "git checkout --detach",
                    "git checkout --orphan none", "git symbolic-ref HEAD refs/heads/twin", "git rebase main side",
                    "git branch -m other"]:
        assert_refused(scene, bob, command, "alice", "axisfs commit --branch")
    bob.sh("git switch main && echo b >mine && axisfs commit --branch aside -m x")
    assert files_of(scene, "aside") == ["mine"]
    alice.sh("git commit -am x")
    bob.sh("git switch twin")


def test_anothers_commit_stays_on_the_branch(scene, viewers):
    alice, bob = viewers
    commit(bob, "first")
    commit(alice, "hers")
    dropping = ["git commit --amend -m x", "git reset --soft HEAD~", "git reset --hard HEAD~2",
                "git checkout -B main HEAD~", "git update-ref refs/heads/main HEAD~", "git rebase --onto HEAD~ HEAD",
                "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -i HEAD~2"]
    for command in dropping:
        assert_refused(scene, bob, command, "of alice", "new commit")
    bob.sh("git pull --rebase")
    assert files_of(scene, "HEAD~2") == ["theirs.txt"]
    for command in dropping[:3]:
        assert_refused(scene, bob, command, "of alice", "new commit")
    alice.sh("git commit --amend -m again && git reset --hard HEAD~")
    assert_refused(scene, alice, "git reset HEAD~", "of bob")
    bob.sh("git reset --hard HEAD~")


def test_a_rebase_carries_anothers_commit_but_does_not_amend_it(scene, viewers):
    alice, bob = viewers
    commit(alice, "notes.txt")
    commit(bob, "first")
    commit(bob, "second")
    alice.sh("axisfs unlock --all")
    edit = "GIT_EDITOR=true GIT_SEQUENCE_EDITOR='sed -i {}' git rebase -i origin/main"
    for script in ["2s/pick/fixup/", "2,3s/pick/fixup/"]:
        assert_refused(scene, bob, edit.format(script), "of alice", "new commit")
    bob.sh(edit.format("1s/pick/edit/") + " && echo b >>notes.txt && git add -A")
    for command in ["git commit --amend --no-edit", "GIT_EDITOR=true git rebase --continue", "git reset --soft HEAD~"]:
        assert_refused(scene, bob, command, "of alice", "new commit")
    bob.sh("git rebase --abort && " + edit.format("3s/pick/fixup/"))
    assert "CONFLICT" in bob.run("git rebase side").stdout
    bob.sh("echo both >notes.txt && git add -A && GIT_EDITOR=true git rebase --continue")
    assert (files_of(scene), files_of(scene, "HEAD~")) == (["first", "second"], ["notes.txt"])


def test_a_commit_by_axisfs_is_its_agents(scene, viewers):
    alice, bob = viewers
    alice.sh("echo a >README && axisfs commit -m hers")
    assert_refused(scene, bob, "git commit --amend -m his", "of alice")


def test_anothers_stash_entry_stays(scene, viewers):
    alice, bob = viewers
    alice.sh("echo a >README && git stash")
    for command in ["pop", "drop", "apply", "clear", "pop --index stash@{0}", "drop 0", "branch new", "pop refs/stash",
                    "drop stash@{now}"]:
        assert_refused(scene, bob, "git stash " + command, "entry of alice", "You have no entry")
    assert_refused(scene, bob, "git update-ref -d refs/stash", "entry of alice")
    bob.sh("echo b >notes.txt && git stash && git stash pop")
    alice.sh("git stash pop")
    assert (status(alice), status(bob)) == ([" M README"], [" M notes.txt"])


def test_a_pop_that_names_no_entry_takes_the_agents_own(scene, viewers):
    alice, bob = viewers
    bob.sh("echo b >notes.txt && git stash -m older && echo b >src/main.c && git stash -m newer")
    alice.sh("echo a >README && git stash -m hers")
    assert_refused(scene, bob, "git stash pop 0", "entry of alice", "stash@{1}")
    bob.sh("git stash pop")
    assert status(bob) == [" M src/main.c"]
    assert scene.sh("git stash list --format=%gs").splitlines() == ["On main: hers", "On main: older"]
    bob.sh("git stash drop")
    alice.sh("git stash pop")
    assert (status(scene), scene.sh("git stash list")) == ([" M README", " M src/main.c"], "")


def test_a_stashed_file_stays_locked(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.sh("echo a >README && echo a >new && git stash -u")
    time.sleep(SETTLING)
    bob.assert_cannot_write("README", alice)
    bob.assert_cannot_write("new", alice)
    alice.sh("git stash drop")
    wait_until(lambda: not bob.locks())


@pytest.mark.parametrize("operation", ["merge", "merge --squash", "cherry-pick"])
def test_a_conflict_that_writes_no_file_is_not_resolved_by_another(scene, viewers, operation):
    alice, bob = viewers
    alice.sh("git switch -c gone && git rm README && git commit -m gone && git switch main")
    commit(alice, "README")
    wait_until(lambda: not alice.locks())
    assert "CONFLICT (modify/delete)" in alice.run(f"git {operation} gone").stdout
    bob.sh("echo b >mine && git add -A && git restore --staged .")
    assert (status(bob), status(alice)) == (["?? mine"], ["UD README"])


def test_ones_own_file_is_reset_beside_anothers_unfinished_merge(scene, viewers):
    alice, bob = viewers
    alice.sh("git merge --no-ff --no-commit side")
    bob.sh("echo b >README && git add README && git reset README && git checkout README")
    bob.sh("rm README && git checkout README && git reset . && git checkout .")
    assert (status(bob), status(alice)) == ([], ["M  notes.txt"])


def test_a_commit_aside_builds_on_the_branch_that_a_rebase_has_left(scene, viewers):
    alice, bob = viewers
    commit(alice, "notes.txt")
    commit(bob, "README")
    bob.sh("echo more >>README")
    tip = scene.sh("git rev-parse HEAD")
    assert "CONFLICT" in alice.run("git rebase side").stdout
    bob.sh("axisfs commit --branch aside -m more")
    assert (scene.sh("git rev-parse aside~"), files_of(scene, "aside")) == (tip, ["README"])


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_nobody_commits_into_anothers_unfinished_operation(scene, viewers, operation):
    alice, bob = viewers
    commit(alice, "notes.txt")
    assert "CONFLICT" in alice.run(f"git {operation} side").stdout
    bob.sh("echo b >mine && git add -A")
    assert status(bob) == ["A  mine"]
    for command in ["git commit -m x", f"git {operation} --abort", "git reset --hard", "git stash"]:
        assert_refused(scene, bob, command, f"git {operation} of alice is unfinished", "axisfs commit --branch")
    alice.sh(f"echo both >notes.txt && git add -A && GIT_EDITOR=true git {operation} --continue")
    assert "mine" not in scene.sh("git ls-tree --name-only HEAD")
    bob.sh("git commit -m x")
    assert files_of(scene) == ["mine"]
