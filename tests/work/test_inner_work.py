"""Work in a linked worktree or a submodule inside the tree."""
import re

import pytest

from support.work import history, leave, owners

WORKTREE = "echo .agents >>.git/info/exclude && git worktree add -q .agents/inner"
SUBMODULE = ("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ~/library .agents/inner"
             " && git commit -qm library")


@pytest.mark.parametrize("making", [WORKTREE, SUBMODULE], ids=["worktree", "submodule"])
def test_the_commands_act_on_the_repository_that_the_caller_is_in(scene, layout, making):
    scene.sh(making)
    alice, bob = scene.agents(layout, "alice", "bob")
    inside = "cd .agents/inner/src && "
    alice.sh("echo outer >README && " + inside + "echo alice | tee main.c new.c && git add new.c")
    bob.sh(inside + "echo bob >util.c")
    assert re.search(r"modified +\.agents/inner/src/main\.c +\+1 -1", alice.sh(inside + "axisfs status"))
    assert re.findall(r"^\+\+\+ b/(.*)", alice.sh(inside + "axisfs diff"), re.M) == ["src/main.c", "src/new.c"]

    alice.sh(inside + "axisfs commit --branch hers -m hers && axisfs discard")
    bob.sh(inside + "axisfs commit -m his util.c")
    assert alice.sh(inside + "git status --short && git show --format= --name-only hers HEAD").split() == \
        ["src/main.c", "src/new.c", "src/util.c"]
    assert owners(alice)["README"] == "alice"


@pytest.mark.parametrize("removal", ["rm .agents/inner/.git && rm -r .agents",
                                     "git worktree remove --force .agents/inner"])
def test_the_work_in_an_ignored_worktree_is_kept_when_that_is_removed(scene, removal):
    scene.sh(WORKTREE + " && echo early >.agents/inner/notes.txt")
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, "cd .agents/inner && echo alice | tee src/main.c new.c built.log")
    said = bob.run(removal).stderr
    assert "destroying uncommitted work of alice" in said
    versions = {version["path"]: version for version in history(bob)}
    assert {path.removeprefix(".agents/inner/"): version["owner"] for path, version in versions.items()} == \
        {"src/main.c": "alice", "new.c": "alice", "notes.txt": None}
    bob.sh(re.search(r"axisfs restore \w+", said)[0])
    assert [bob.read(path) for path in sorted(versions)] == ["alice\n", "early\n", "alice\n"]
