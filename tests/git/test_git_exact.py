"""An undo is exact or does not happen, says only what is true, and its command never exits 0."""
import glob
import os
import re

import pytest

from support import puppet
from support.checkout import Paused, assert_undone, hook, kept_in, snapshot
from support.disks import either_disk
from support.faults import state_file
from support.scene import wait_until

REFUSED = "git restore src/main.c"
ADD_LIBRARY = "git -c protocol.file.allow=always submodule -q add ~/library lib"
REFTABLE = pytest.param("--ref-format=reftable", marks=pytest.mark.recent_git, id="reftable")
both_formats = pytest.mark.parametrize("refs", [pytest.param("", id="files"), REFTABLE])


def script(scene, name, text):
    puppet.write(scene.path(name), f"#!/bin/sh\n{text}\n")
    os.chmod(scene.path(name), 0o755)
    return scene.path(name)


@pytest.mark.parametrize("packing", ["true", "git gc -q", "git update-index --split-index"])
def test_a_refused_clean_leaves_a_nested_repository_whole(scene, layout, packing):
    scene.sh(f"git init -q nested && cd nested && echo v >v && git add v && git commit -qm only-here && {packing}")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/new.c")
    files = "find nested -type f | sort | xargs cksum"
    before = bob.sh(files)
    assert_undone(scene, bob, "git clean -ffd", alice)
    assert bob.sh(files) == before
    assert bob.sh("git -C nested fsck && git -C nested log --format=%s") == "only-here\n"


@both_formats
def test_objects_that_the_command_pruned_come_back_with_their_ref(scene, refs):
    scene.use_repository(scene.path("other"), f"git init -q {refs}")
    scene.sh("git switch -qc doomed && echo 1 >new && git add new && git commit -qm doomed && git switch -q main")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    prune = "git branch -D doomed && git reflog expire --expire=now --all && git gc -q --prune=now"
    done = Paused(scene, bob, prune, REFUSED).resume()
    assert done.returncode != 0 and "nothing was changed" in done.stderr
    assert bob.sh("git fsck --no-dangling && git show doomed:new") == "1\n"


def test_no_ref_comes_back_to_what_another_command_pruned(scene, layout):
    scene.sh("git branch doomed $(git commit-tree -m doomed HEAD^{tree}) && rm -r .git/logs")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    command = Paused(scene, bob, "git branch -D doomed", REFUSED)
    alice.sh("git prune --expire=now")
    done = command.resume()
    assert done.returncode != 0 and "stays partly applied: another process removed objects" in done.stderr
    assert bob.sh("git fsck --no-dangling && git branch") == "* main\n"


@both_formats
@pytest.mark.parametrize("meanwhile", ["git tag hers", "git tag hers && git pack-refs --all"])
def test_refs_stay_readable_when_a_peer_has_changed_them(scene, refs, meanwhile):
    scene.use_repository(scene.path("other"), f"git init -q {refs}")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    bob.write("README")
    command = Paused(scene, bob, "git branch his && git pack-refs --all && git commit -m own README", REFUSED)
    alice.sh(meanwhile)
    done = command.resume()
    assert done.returncode != 0
    assert bob.sh("git fsck --no-dangling && git tag") == "hers\n"
    undone = "nothing was changed" in done.stderr
    assert undone or "stays partly applied" in done.stderr
    assert bob.sh("git branch; git status --porcelain") == (
        "* main\n M README\n M src/main.c\n" if undone else "  his\n* main\n M src/main.c\n")


@both_formats
def test_a_stash_that_stays_dropped_loses_no_work(scene, refs):
    scene.use_repository(scene.path("other"), f"git init -q {refs}")
    alice, bob = scene.agents("separate", "alice", "bob")
    bob.sh("echo bob >README && git stash -q")
    alice.sh("echo alice | tee src/main.c notes.txt")
    command = Paused(scene, bob, "git stash pop", REFUSED)
    alice.sh("git stash store $(git stash create)")
    done = command.resume()
    assert "stays partly applied" in done.stderr
    versions = [scene.behind("README"), *glob.glob(kept_in(scene, done.stderr) + "/README*")]
    assert "bob\n" in map(puppet.read, versions)


def test_an_index_that_a_running_git_has_read_is_not_taken_back(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.write("README")
    command = Paused(scene, bob, "git add README", "git clean -f src/new.c")
    alice.sh("echo alice >src/new.c; : >.git/index.lock")
    assert "stays partly applied where another process wrote meanwhile: .git/index" in command.resume().stderr


@pytest.mark.parametrize("command", [ADD_LIBRARY, "git clone -q ~/library lib"])
def test_a_refused_clone_leaves_no_remains(scene, layout, command):
    scene.sh("git clone -q . ../library")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("axisfs lock lib/src/main.c")
    assert_undone(scene, bob, command, alice)
    assert bob.sh("ls -d lib .git/modules 2>/dev/null; true") == ""
    alice.unlock("lib/src/main.c")
    bob.sh(command + " && git -C lib fsck")


@pytest.mark.parametrize("moves", ["git mv lib last", "git mv lib src && git mv src/lib last"])
def test_a_new_repository_that_the_command_moved_leaves_no_remains(scene, pair, moves):
    alice, bob = pair
    alice.write("src/main.c")
    steps = f"git clone -q . lib && git add lib && {moves} && git -C last commit -q --allow-empty -m new"
    assert_undone(scene, bob, f"git -c alias.all='!{steps} && {REFUSED}' all", alice)


@either_disk
def test_commits_before_and_after_a_repository_moves_go_back(scene, disk):
    scene.sh(f"mkdir in && {disk} && git clone -q . in/lib && git add in/lib 2>&1 && git commit -qm lib")
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    commit = "commit --allow-empty -m new"
    steps = f"git -C in/lib {commit} && git mv in/lib in/last && git -C in/last {commit}"
    assert_undone(scene, bob, f"git -c alias.all='!{steps} && {REFUSED}' all", alice)


@pytest.mark.parametrize("steps", [
    "mkdir -p .git/new/inner && : >.git/new/inner/file && mv .git/new/inner .git/inner && rmdir .git/new",
    "mkdir .git/new && mv .git/hooks .git/new && rm -r .git/new",
], ids=["out of it", "into it"])
def test_a_move_goes_back_through_a_directory_that_the_command_removed(scene, pair, steps):
    alice, bob = pair
    alice.write("src/main.c")
    assert_undone(scene, bob, f"git -c alias.all='!{steps} && {REFUSED}' all", alice)


def test_a_repository_that_the_command_replaced_comes_back_alone(scene, layout):
    scene.sh("git init -q nested && git -C nested commit -q --allow-empty -m old")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    files = "find nested | sort && find nested -type f | sort | xargs cksum"
    before = bob.sh(files)
    steps = "git clean -ffdq && git init -q nested && git -C nested commit -q --allow-empty -m another"
    assert_undone(scene, bob, f"git -c alias.all='!{steps} && {REFUSED}' all", alice)
    assert bob.sh(files) == before


@pytest.mark.parametrize("makes", ["git clone -q . lib", "git clone -q . first && git add first && git mv first lib"],
                         ids=["in place", "moved"])
def test_a_new_repository_that_a_peer_has_used_stays(scene, pair, makes):
    alice, bob = pair
    alice.write("src/main.c")
    command = Paused(scene, bob, makes, REFUSED)
    alice.sh("git -C lib tag hers")
    assert "stays partly applied: another process wrote lib/.git/refs/tags/hers" in command.resume().stderr
    assert alice.sh("git -C lib fsck && git -C lib tag") == "hers\n"


@pytest.mark.parametrize("then", ["true", "git -C last commit --allow-empty -m more"])
def test_a_peers_commit_in_a_repository_that_has_moved_keeps_all_beneath_it(scene, layout, then):
    scene.sh("git clone -q . lib && git add lib 2>&1 && git commit -qm lib")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    first = "git -C lib rm README && git -C lib commit -m his && git mv lib last"
    command = Paused(scene, bob, first, f"{then} && {REFUSED}")
    alice.sh("git -C last commit --allow-empty -m hers")
    assert "but stays partly applied: another process wrote last/.git/" in command.resume().stderr
    assert alice.sh("git -C last log --format=%s").endswith("hers\nhis\nstart\n")
    assert alice.sh("git -C last status --porcelain") == ""


def test_a_command_that_is_not_taken_back_leaves_no_lock_file(scene, pair):
    alice, bob = pair
    command = Paused(scene, bob, "git clone -q . lib", "git -C lib reset --hard")
    alice.sh("git -C lib tag hers && axisfs unlock --force --all && echo hers >lib/README")
    assert "but stays partly applied: another process wrote" in command.resume().stderr
    alice.sh("git -C lib commit -am hers")


def test_a_command_that_only_warns_does_not_exit_0(scene, layout):
    scene.sh(f"git clone -q . ../library && {ADD_LIBRARY} && git commit -qm lib")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("lib/src/main.c")
    assert_undone(scene, bob, "git submodule deinit -f lib", alice)


@pytest.mark.recent_git
def test_a_hook_from_the_configuration_cannot_hide_an_undo(scene, pair):
    alice, bob = pair
    bob.sh(f"git config hook.stamp.event post-commit && git config hook.stamp.command '{REFUSED}; :'")
    alice.write("src/main.c")
    bob.write("README")
    assert_undone(scene, bob, "git commit -m own README", alice)


def test_an_undone_command_leaves_no_lock_file_for_the_next(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.sh("for round in $(seq 20); do ! git stash && ! test -e .git/index.lock || exit; done")


def test_what_was_typed_into_a_diff_tool_is_not_lost(scene, pair):
    alice, bob = pair
    tool = script(scene, "tool", 'for file in README notes.txt src/main.c; do echo typed >>"$2/$file"; done')
    alice.write("src/main.c")
    bob.sh("echo bob | tee README notes.txt")
    done = bob.run(f"TMPDIR={scene.directory} git difftool -d --no-symlinks -x {tool}")
    assert done.returncode != 0 and "src/main.c is locked by alice" in done.stderr
    assert "nothing was undone" in done.stderr and scene.on_disk("src/main.c") == "alice\n"
    assert "bob\ntyped\n" in (scene.on_disk("README"), scene.on_disk("notes.txt"))
    right, = glob.glob(scene.path("git-difftool.*/right"))
    assert [puppet.read(f"{right}/{file}") for file in ("README", "src/main.c")] == ["bob\ntyped\n", "alice\ntyped\n"]


def test_a_typed_todo_list_is_kept(scene, layout):
    scene.sh("for file in README src/main.c; do echo 1 >$file; git commit -qam $file; done; git branch topic;"
             "git reset -q --hard HEAD~2")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("axisfs lock src/main.c")
    editor = script(scene, "editor", "git log --reverse --format='pick %h typed' ..topic >\"$1\"")
    done = bob.run(f"GIT_SEQUENCE_EDITOR={editor} git rebase -i HEAD")
    assert done.returncode != 0 and "nothing was changed" in done.stderr
    assert puppet.read(kept_in(scene, done.stderr) + "/.git/rebase-merge/git-rebase-todo").count(" typed\n") == 2
    assert bob.sh("git status --porcelain; git log --format=%s; ls -d .git/rebase-merge 2>/dev/null; true") == "start\n"


@pytest.mark.parametrize("way", ["editor", "shell"])
def test_a_refusal_inside_an_editor_or_a_shell_ends_neither(scene, pair, way):
    alice, bob = pair
    alice.write("src/main.c")
    if way == "editor":
        command = "GIT_EDITOR=" + script(scene, "editor", f'git tag kept; {REFUSED}; echo typed >"$1"')
        command += " git commit --allow-empty"
    else:
        shell = script(scene, "shell", f"bash -c 'set -m; git tag kept; {REFUSED}; git commit --allow-empty -m typed'")
        command = f"git -c alias.visit='!{shell}' visit"
    done = bob.run(command)
    assert done.returncode == 0 and "src/main.c is locked by alice" in done.stderr
    assert bob.sh("git tag; git log --format=%s").split() == ["kept", "typed", "start"]


def test_an_editor_is_no_hook_beneath_a_directory_of_that_name(scene):
    scene.use_repository(scene.path("hooks/app"))
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("src/main.c")
    bob.sh("GIT_EDITOR=" + script(scene, "editor", f'{REFUSED}; echo typed >"$1"') + " git commit --allow-empty")
    assert bob.sh("git log --format=%s").split() == ["typed", "start"]


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
@pytest.mark.parametrize("where", [".", "inner"])
def test_a_hook_managers_hook_is_no_editor(scene, where, name):
    scene.sh("git worktree add -q inner && mkdir ../manager && git config core.hooksPath ~/manager")
    script(scene, "manager/" + name, f"git tag his; {REFUSED}; :")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write(where + "/src/main.c")
    assert_undone(scene, bob, f"git -C {where} commit --allow-empty -m own", alice)


def test_what_a_hook_wrote_is_named(scene, pair):
    alice, bob = pair
    hook(scene, "pre-commit", "echo formatted >notes.txt; : >scratch; rm scratch; git add -u")
    alice.write("src/main.c")
    done = bob.run("git commit --allow-empty -m own")
    assert re.search("undone, except for what its hooks or tools wrote: notes.txt$", done.stderr, re.MULTILINE)
    assert scene.on_disk("notes.txt") == "formatted\n"


def test_nothing_is_undone_without_the_store(scene):
    bob = scene.mount("bob")
    bob.sh("echo bob >README; axisfs unlock --all; mkdir out; echo built >out/a; echo built >out/b")
    alice = scene.mount("alice")
    alice.sh("axisfs lock out/b")
    command = Paused(scene, bob, "git restore README", "git clean -fx out/b")
    alice.sh("axisfs unlock --force README && axisfs lock README")
    # The locks can still be read, so the command is refused.
    os.unlink(state_file(scene))
    before = snapshot(scene.behind(""))["README"]
    done = command.resume()
    assert done.returncode != 0 and re.search("stays partly applied: .*locks.db was deleted", done.stderr)
    assert snapshot(scene.behind(""))["README"] == before
    assert puppet.read(kept_in(scene, done.stderr, bob) + "/README") == "bob\n"


def test_a_shared_repository_stashes_own_files(scene, layout):
    scene.sh("git config core.sharedRepository group")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    bob.sh("echo bob >README && git stash push README && git stash pop")
    assert bob.refusals() == []
    assert_undone(scene, bob, "git add -u", alice)


@pytest.mark.recent_git
@pytest.mark.parametrize("start", ["true", "git switch -q --detach",
                                   "seq -f 'create refs/heads/b%g HEAD' 900 | git update-ref --stdin"])
@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_the_commit_guard_holds_in_a_reftable(scene, start, hashes):
    scene.use_repository(scene.path("other"), f"git init -q --ref-format=reftable --object-format={hashes}")
    scene.sh(start)
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.sh("echo alice >src/main.c; git add src/main.c")
    bob.sh("echo bob >README; git add README; git write-tree")
    many = "(seq -f 'create refs/heads/a%g HEAD' 900; echo update HEAD $new) | git update-ref --stdin"
    for command in ("git commit -m both", "new=$(git commit-tree -p HEAD -m both $(git write-tree)); " + many):
        assert_undone(scene, bob, command, alice)
    bob.sh("git commit -m own README && git tag v1 && git branch -M main trunk && git pack-refs --all")
    alice.sh("git commit -m hers")
    wait_until(lambda: bob.locks() == {})
