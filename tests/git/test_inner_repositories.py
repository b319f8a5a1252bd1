"""Linked worktrees, submodules and other repositories inside the tree."""
import pytest

from support.checkout import assert_undone

REFTABLE = pytest.param("--ref-format=reftable", marks=pytest.mark.recent_git, id="reftable")
INNER = {
    "worktree": "git worktree add -q inner",
    "detached": "git worktree add -q --detach inner",
    "second": "git worktree add -q first && git worktree add -q -b topic/one inner",
    "ignored": "echo inner >.git/info/exclude && git worktree add -q inner",
    "of-a-clone": "git clone -q . clone && git -C clone worktree add -q ../inner",
    "submodule": "git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ~/library inner",
}


@pytest.mark.parametrize("refs", [pytest.param("", id="files"), REFTABLE])
@pytest.mark.parametrize("making", INNER.values(), ids=INNER)
def test_the_commit_guard_holds(scene, making, refs):
    scene.use_repository(scene.path("other"), f"git init -q {refs}")
    scene.sh(making)
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("inner/src/main.c")
    bob.write("inner/README")
    assert_undone(scene, bob, "git -C inner add -u", alice)
    alice.sh("git -C inner add src/main.c")
    bob.sh("git -C inner add README && git -C inner write-tree")
    assert_undone(scene, bob, "git -C inner commit -qm both", alice)
    bob.sh("git -C inner commit -qm own README && git commit -q --allow-empty -m outer")
    alice.sh("git -C inner commit -qm hers")


def test_the_commit_guard_holds_beneath_a_reservation(scene):
    scene.sh("git clone -q . vendor/inner")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.sh("axisfs lock vendor")
    scene.sh(f"echo work >{scene.behind('vendor/inner/README')}")
    assert_undone(scene, bob, "git -C vendor/inner add -u", alice)


def test_a_new_repository_exempts_no_file_that_the_outer_one_tracks(scene, layout):
    scene.sh("echo '*.gen' >src/.gitignore && echo 1 >src/kept.gen && git add -f src && git commit -qm kept")
    alice, bob = scene.agents(layout, "alice", "bob")
    scene.sh("git init -q src")
    alice.write("src/kept.gen")
    alice.write("src/built.gen")
    bob.assert_cannot_write("src/kept.gen", alice)
    bob.write("src/built.gen")
