"""A git command that meets another agent's file changes nothing. One that does not is never hindered."""
import pytest

from support import puppet
from support.checkout import assert_undone, hook, journals
from support.scene import wait_until

# "other" changes files on both sides of src/main.c, and changes kinds and modes. Its first commit is harmless.
HISTORY = """
git switch -qc other
echo other >README; mkdir -p added/deep; echo new >added/deep/file; ln -s README link; chmod +x src/util.c
rm -r src/net; echo file >src/net; git add -A; git commit -qm harmless
echo other >src/main.c; echo last >zebra; git add -A; git commit -qm harmful
git switch -qc without main; git rm -q README src/main.c; git commit -qm without
git switch -q main
git format-patch -q --stdout main..other >../series; git diff main other >../patch
git clone -q --bare . ../origin; git remote add origin "$PWD/../origin"
"""

ON_A_CLEAN_TREE = [
    "git switch other", "git checkout other", "git checkout --detach other", "git switch without",
    "git checkout -b new other", "git reset --hard other", "git reset --keep other", "git reset --merge other",
    "git reset other", "git reset --soft other", "git restore --source other .", "git checkout other -- .",
    "git restore --source without .", "git merge other", "git merge --no-ff -m merge other",
    "git merge --squash other", "git rebase other", "git rebase --apply other", "git rebase main other",
    "git pull --ff-only origin other", "git pull --rebase origin other", "git cherry-pick main..other",
    "git cherry-pick -n main..other", "git revert --no-edit HEAD", "git am {outside}/series",
    "git am -3 {outside}/series", "git apply {outside}/patch", "git apply --index {outside}/patch",
    "git diff main without | git apply", "git apply --cached {outside}/patch",
    "git rm -r .", "git rm -r --cached .", "git mv src lib",
    "git mv README src/util.c src/main.c src/net", "git mv -f README src/main.c", "git read-tree -u -m other",
    "git update-ref HEAD other", "git update-ref refs/heads/main other", "git sparse-checkout set docs",
    "git -c alias.go='switch other' go", "git -c alias.go='!git mv src/net net && git tag t && git rm -r src' go",
]

ON_A_DIRTY_TREE = [
    "git stash", "git stash -u", "git stash -a", "git stash --keep-index", "git stash push src",
    "git reset --hard", "git restore .", "git checkout .", "git checkout -f other", "git clean -fdx",
    "git switch --discard-changes other", "git rebase --autostash other",
    "git merge --autostash other", "git pull --rebase --autostash origin other", "git rm -rf .",
    "git checkout-index -af", "git read-tree -u --reset HEAD", "git add -A", "git add -u", "git add -N .",
    "git commit -am all", "git commit -m one src/main.c", "git commit --amend -am all",
    "git update-index src/main.c", "git mv src/main.c moved.c",
]

OWN_WORK = [
    "git status", "git diff", "git log", "git add README", "git restore --staged README", "git restore README",
    "echo 1 >>README && git commit -m own README", "git commit --amend -m again README",
    "echo 2 >own && git add own && git commit -m new own", "git mv own moved && git commit -m move own moved",
    "git rm moved && git commit -m gone moved", "mkdir junk && echo 3 >junk/a && git clean -fd junk",
    "git reset --soft HEAD~1 && git commit -m gone moved", "git switch -c topic", "git switch main",
    "git switch --detach", "git switch main", "git branch -m topic renamed", "git branch -D renamed",
    "git branch -m trunk", "git branch -m main", "git branch -M main", "git tag -a -m tag v1", "git fetch origin",
    "git push origin main:pushed", "git pack-refs --all", "git branch -M main", "git gc --prune=now",
    "git notes add -m note", "git stash create", "git update-index -q --refresh", "git config some.key value",
    "git worktree add {outside}/linked other", "git worktree remove {outside}/linked", "git fsck",
]


def test_commands_over_a_reserved_file_are_undone(scene, layout):
    scene.sh(HISTORY)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("axisfs lock src/main.c")
    for command in ON_A_CLEAN_TREE:
        # An undone file has a new change time, which `git apply --index` alone does not look past.
        bob.sh("git status")
        assert_undone(scene, bob, command.format(outside=scene.directory), alice)
        assert bob.locks() == {"src/main.c": "alice"}, command
    wait_until(lambda: not journals(scene))


def test_commands_over_uncommitted_work_are_undone(scene, layout):
    scene.sh(HISTORY)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("echo alice >src/main.c; echo alice >src/new.c")
    bob.sh("echo bob >notes.txt; git add notes.txt; echo more >>notes.txt; mkdir mine out; echo bob >mine/a;"
           "echo built >out/a")
    locks = bob.locks()
    for command in ON_A_DIRTY_TREE:
        assert_undone(scene, bob, command, alice)
        assert bob.locks() == locks, command
    wait_until(lambda: not journals(scene))


def test_own_work_is_not_hindered(scene, layout):
    scene.sh(HISTORY)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("echo alice >src/main.c; git add src/main.c; rm src/util.c; echo alice >new.c;"
             "axisfs lock src/net docs/planned")
    theirs = alice.sh("git status --porcelain")
    bob.write("README")
    for command in OWN_WORK:
        done = bob.run(command.format(outside=scene.directory))
        assert done.returncode == 0 and "axisfs:" not in done.stderr, f"{command}: {done.stderr}"
    assert alice.sh("git status --porcelain") == theirs
    wait_until(lambda: not journals(scene))


def test_own_files_can_be_stashed_and_merged_beside_a_peers_edit(scene, layout):
    scene.sh(HISTORY)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("notes.txt")
    bob.write("README")
    bob.sh("git stash push README && git stash pop && git restore README && git switch other && git switch main &&"
           "git cherry-pick other~1 && git revert --no-edit HEAD && git merge -m merge other")
    assert bob.refusals() == []
    assert bob.sh("git status --porcelain") == " M notes.txt\n"


def test_a_stash_that_cannot_be_popped_is_kept(scene, pair):
    alice, bob = pair
    bob.sh("echo bob | tee README src/main.c untracked; git stash -u; axisfs unlock --all")
    alice.sh("axisfs lock src/main.c")
    assert_undone(scene, bob, "git stash pop", alice)


def test_what_the_holder_staged_cannot_be_committed_or_unstaged(scene, pair):
    alice, bob = pair
    alice.sh("echo alice >src/main.c; git add src/main.c")
    bob.sh("echo bob >README; git add README; git write-tree")
    for command in ("git commit -m both", "git commit --amend -m both", "git reset", "git restore --staged src",
                    "git update-ref HEAD $(git commit-tree -p HEAD -m plumbing $(git write-tree))"):
        assert_undone(scene, bob, command, alice)
    bob.sh("git commit -m own README")
    assert bob.sh("git status --porcelain") == "M  src/main.c\n"


def test_the_guard_holds_among_many_locks(scene, pair):
    alice, bob = pair
    alice.sh("for n in $(seq 50); do echo $n >\"file [$n]\"; done")
    assert_undone(scene, bob, "git add ':(literal)file [50]'", alice)
    bob.sh("echo bob >README; git commit -m own README")


def test_a_guest_commits_everything_but_overwrites_nothing(scene):
    alice, = scene.agents("shared", "alice")
    guest = scene.agent(None)
    alice.sh("echo alice | tee src/main.c new.c")
    assert_undone(scene, guest, "git stash -u", alice)
    guest.sh("git add -A && git commit -m everything")
    assert guest.sh("git show HEAD:new.c HEAD:src/main.c") == "alice\nalice\n"
    wait_until(lambda: alice.locks() == {})


def test_a_hook_that_stages_a_held_file_undoes_the_commit(scene, pair):
    alice, bob = pair
    hook(scene, "pre-commit", "git add -u")
    alice.write("src/main.c")
    bob.sh("echo bob >README; git add README")
    assert_undone(scene, bob, "git commit -m own", alice)


@pytest.mark.parametrize("name, script, command", [
    ("post-commit", "git add -u; git commit --amend -m wrong", "git commit -m own README"),
    ("post-merge", "git restore src/main.c; git tag wrong", "git pull --ff-only . other"),
])
def test_a_command_undone_by_a_late_hook_does_not_exit_0(scene, layout, name, script, command):
    scene.sh("git switch -qc other; echo 1 >new; git add new; git commit -qm new; git switch -q main")
    alice, bob = scene.agents(layout, "alice", "bob")
    hook(scene, name, script)
    alice.write("src/main.c")
    bob.write("README")
    # `cat` ends with the last process of the command.
    assert_undone(scene, bob, f"bash -o pipefail -c '{command} 2>&1 | cat >&2'", alice)


def test_a_script_named_like_git_is_no_git_command(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    script = scene.path("git-report")
    puppet.write(script, "#!/bin/sh\necho results >report; git add -A || git add report\n")
    bob.sh(f"chmod +x {script}; {script}")
    assert bob.sh("git status --porcelain") == "A  report\n M src/main.c\n"


def test_agents_that_one_git_command_starts_are_undone_apart(scene):
    scene.mount_in_place()
    alice, person = scene.run_agent("alice"), scene.agent("person")
    alice.write("src/main.c")
    team = 'AXIS_AGENT_ID=one sh -c "echo 1 >README; git commit -m one README"; AXIS_AGENT_ID=two git add -A'
    done = person.run(f"git -c alias.team='!{team}' team")
    assert "src/main.c is locked by alice" in done.stderr
    assert alice.sh("git log --format=%s").split() == ["one", "start"]


def test_reserving_the_whole_tree_leaves_git_its_directory(scene, pair):
    alice, bob = pair
    alice.sh("axisfs lock .; echo alice >README")
    bob.sh("git status && git branch topic && git tag v1")
    assert bob.refusals() == []
    for command in ("git add -u", "git restore README"):
        assert_undone(scene, bob, command, alice)


def test_a_submodule_may_have_any_name(scene, layout):
    scene.sh("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ../library objects/lib &&"
             "git -c protocol.file.allow=always submodule -q add ../library refs/lib && git commit -qm libraries")
    alice, bob = scene.agents(layout, "alice", "bob")
    for module in ("objects/lib", "refs/lib"):
        alice.write(module + "/src/main.c")
        bob.write(module + "/README")
        blob = bob.sh(f"git hash-object {module}/README").strip()
        assert_undone(scene, bob, f"git -C {module} stash", alice)
        assert bob.sh(f"git -C {module} stash list") == ""
        # Others may have come to rely on an object, so it stays.
        bob.sh(f"git -C {module} cat-file -e {blob}")
