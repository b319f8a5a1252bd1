"""A submodule is the work of whoever last moved it."""
import pytest

from support.scene import wait_until
from support.viewing import add_upstream, as_a_rebase_begins, assert_no_trace, assert_refused, files_of, status

HERS = "cd sub && echo a >README && git commit -am hers"


@pytest.fixture
def viewers(scene):
    """The library is one commit ahead of the submodule."""
    scene.sh("git config --global protocol.file.allow always && git clone -q . ../library && "
             "git submodule -q add $HOME/library sub && git commit -qm sub")
    scene.sh("echo newer >notes.txt && git commit -qam newer", scene.path("library"))
    add_upstream(scene)
    return scene.viewers("shared", "alice", "bob")


def checked_out(scene):
    return scene.sh("git -C sub rev-parse HEAD"), scene.on_disk("sub/README")


def push_bump(scene):
    scene.sh("date +%N >>notes.txt && git commit -qam newer", scene.path("library"))
    scene.sh("git submodule -q update --init --remote && git commit -qam bump && git push -q", scene.path("elsewhere"))


@pytest.mark.parametrize("place", ["--detach", "main"])
def test_an_update_leaves_a_peers_commit_checked_out(scene, viewers, place):
    alice, bob = viewers
    alice.sh(f"git -C sub checkout {place} && {HERS}")
    wait_until(lambda: not alice.locks())
    hers = checked_out(scene)
    bob.sh("git submodule update --init --recursive && git -c submodule.recurse=true pull --ff-only")
    for command in ["git submodule update --remote", "git -C sub checkout HEAD~", "git -C sub switch -c old HEAD~"]:
        bob.sh("git -C sub fetch")
        assert_refused(scene, bob, command, "sub has a commit checked out", "alice")
    assert_refused(scene, bob, "git reset --hard --recurse-submodules", "sub has a commit checked out", "alice")
    assert (checked_out(scene), scene.on_disk("theirs.txt"), status(alice)) == (hers, "upstream\n", [" M sub"])
    assert_no_trace(scene)
    alice.sh("git commit -am bump")
    bob.sh("git submodule update --remote")


def test_a_peers_commit_as_a_rebase_begins_does_not_stop_it(scene, viewers):
    alice, bob = viewers
    bob.sh("echo one >src/util.c && git commit -am one")
    done = as_a_rebase_begins(scene, bob, "git pull --rebase", alice, HERS)
    assert done.returncode == 0, done.stderr
    assert (files_of(scene), files_of(scene, "HEAD~"), status(alice)) == (["src/util.c"], ["theirs.txt"], [" M sub"])


def test_a_peers_commit_stays_beneath_ones_own(scene, viewers):
    alice, bob = viewers
    alice.sh("git -C sub checkout --detach && " + HERS)
    bob.sh("cd sub && echo b >mine && git add mine && git commit -m his")
    wait_until(lambda: not alice.locks())
    assert_refused(scene, bob, "git submodule update", "sub", "alice")


@pytest.mark.parametrize("move", ["git submodule update --remote", HERS + " && git pull --rebase",
                                  "cd sub && git fetch && git switch -c next origin/main"],
                         ids=["update", "rebase", "switch"])
def test_any_move_is_for_the_mover_to_record(scene, viewers, move):
    alice, bob = viewers
    alice.sh(move)
    bob.sh("echo b >README && git commit -am x")
    assert (files_of(scene), status(bob), status(alice)) == (["README"], [], [" M sub"])


def test_a_bump_that_a_peer_has_pulled_is_not_reverted(scene, viewers):
    alice, bob = viewers
    for puller, other in [(bob, alice), (alice, bob)]:
        push_bump(scene)
        puller.sh("git pull --rebase")
        other.sh(f"echo x >{other.name} && git add -A && git commit -m x")
        assert (files_of(scene), status(other), status(puller)) == ([other.name], [], [" M sub"])
    assert_refused(scene, bob, "git add sub", "alice", "git submodule update")
    bob.sh("git submodule update")
    assert (status(scene), checked_out(scene)[0]) == ([], scene.sh("git rev-parse HEAD:sub"))


def test_a_bump_that_comes_with_a_resolved_merge_is_checked_out(scene, viewers):
    alice, bob = viewers
    alice.sh("git submodule update --remote && git commit -am bump && git pull --rebase && git push")
    scene.sh("git pull -q", scene.path("elsewhere"))
    push_bump(scene)
    wait_until(lambda: not alice.locks())
    bob.sh("git pull --no-rebase --no-ff --no-commit && git commit -m merge && git submodule update")
    assert (status(scene), checked_out(scene)[0]) == ([], scene.sh("git rev-parse origin/main:sub"))


def test_a_rebase_passes_over_a_peers_submodule(scene, viewers):
    alice, bob = viewers
    alice.sh(f"({HERS}) && git commit -am bump && git -C sub commit --allow-empty -m more")
    hers = checked_out(scene), scene.sh("git rev-parse HEAD:sub :sub")
    bob.sh("git pull --rebase")
    assert (checked_out(scene), scene.sh("git rev-parse HEAD:sub :sub")) == hers
    assert (files_of(scene, "HEAD~"), status(alice), status(bob)) == (["theirs.txt"], [" M sub"], [])


def test_a_merge_does_not_lose_a_bump_of_a_peers_submodule(scene, viewers):
    alice, bob = viewers
    push_bump(scene)
    alice.sh(HERS)
    bob.sh("echo b >theirs.txt && git add -A && git commit -m conflicting && git fetch")
    assert_refused(scene, bob, "git merge origin/main", "sub", "alice")


def test_an_ended_peers_submodule_is_taken_over(scene, viewers):
    alice, bob = viewers
    alice.sh(HERS + " && cd .. && git add sub")
    alice.finish()
    bob.sh("echo b >README && git commit -am x")
    assert files_of(scene) == ["README"]
    assert_refused(scene, bob, "git add sub", "alice, who has ended", "axisfs lock")
    bob.sh("axisfs lock sub && git commit -am bump")
    assert files_of(scene) == ["sub"]


@pytest.mark.parametrize("mode", ["--mixed", "--soft"])
def test_a_bump_that_is_uncommitted_stays_its_makers(scene, viewers, mode):
    alice, bob = viewers
    alice.sh(f"({HERS}) && git commit -am bump && git reset {mode} HEAD~")
    wait_until(lambda: not alice.locks())
    hers = checked_out(scene)
    bob.sh("git submodule update && echo b >README && git commit -am x")
    assert (files_of(scene), checked_out(scene)) == (["README"], hers)


def test_a_rebase_passes_over_a_submodule_that_a_peer_has_added(scene, viewers):
    alice, bob = viewers
    alice.sh("git submodule add $HOME/library second && git commit -m second")
    wait_until(lambda: not alice.locks())
    bob.sh("git pull --rebase")
    assert (files_of(scene), files_of(scene, "HEAD~"), status(scene)) == ([".gitmodules", "second"], ["theirs.txt"], [])


def test_a_stopped_rebase_does_not_take_a_peers_bump(scene, viewers):
    alice, bob = viewers
    bob.sh("echo b >theirs.txt && git add -A && git commit -m conflicting")
    alice.sh("git submodule update --remote && git commit -am bump")
    assert "CONFLICT" in bob.run("git pull --rebase").stdout
    bob.sh("git rebase --abort")
    assert "CONFLICT" in bob.run("git pull --rebase").stdout
    bob.sh("echo both >theirs.txt && git add -A && GIT_EDITOR=true git rebase --continue")
    assert (files_of(scene), files_of(scene, "HEAD~")) == (["sub"], ["theirs.txt"])


def test_nobody_commits_in_a_submodule_that_a_peer_has_left_behind(scene, viewers):
    alice, bob = viewers
    push_bump(scene)
    alice.write("sub/README")
    bob.sh("git pull --rebase")
    assert_refused(scene, alice, "git -C sub commit -am hers", "behind the commit that bob", "git submodule update")
    alice.sh("git submodule update && git -C sub commit -am hers && git commit -am bump")
    assert scene.sh("git -C sub rev-parse HEAD~") == scene.sh("git rev-parse origin/main:sub")


@pytest.mark.parametrize("flags", ["--remote --rebase", "--force"])
def test_an_update_neither_rebases_nor_detaches_a_peers_commit(scene, viewers, flags):
    alice, bob = viewers
    alice.sh("git -C sub fetch && git -C sub switch -c hers && " + HERS)
    wait_until(lambda: not alice.locks())
    hers = checked_out(scene)
    done = bob.run("git submodule update " + flags)
    assert "sub has a commit checked out that is work of alice" in done.stderr and done.returncode
    assert (checked_out(scene), scene.sh("git -C sub branch --show-current")) == (hers, "hers\n")


def test_a_submodule_that_a_peers_pull_removes_is_not_added_again(scene, viewers):
    alice, bob = viewers
    scene.sh("git rm -q sub .gitmodules && git commit -qm gone && git push -q", scene.path("elsewhere"))
    bob.sh("git pull --rebase")
    alice.sh("echo a >README && git add -A && git commit -m x")
    assert (files_of(scene), status(bob)) == (["README"], ["?? sub/"])


def test_a_submodule_that_a_peers_switch_has_left_can_be_checked_out_again(scene, viewers):
    alice, bob = viewers
    alice.sh("git switch -c before HEAD~")
    wait_until(lambda: not alice.locks())
    bob.sh("git switch main")
    assert status(scene) == []


def test_a_submodule_that_a_reset_leaves_behind_is_anybodys_to_update(scene, viewers):
    alice, bob = viewers
    push_bump(scene)
    alice.sh("git fetch && git reset --keep origin/main")
    bob.sh("git submodule update")
    assert checked_out(scene)[0] == scene.sh("git rev-parse HEAD:sub")


def test_a_bump_stays_its_makers_when_a_peer_returns_to_it(scene, viewers):
    alice, bob = viewers
    bob.sh("git submodule update --remote && git commit -am bump")
    alice.sh("git -C sub checkout HEAD~ && git submodule update")
    wait_until(lambda: not alice.locks())
    bob.sh("git rebase --onto HEAD~ HEAD main")
    assert (scene.sh("git log -1 --format=%s"), status(bob)) == ("sub\n", [" M sub"])
