"""Random git commands in random kinds of repository, with a random file held. AXISFS_GIT_SEEDS=N runs more."""
import os
import random

import pytest

from support.checkout import snapshot

SEEDS = range(int(os.environ.get("AXISFS_GIT_SEEDS", 4)))
COMMANDS_EACH = 14
ALLOW = "git -c protocol.file.allow=always"
KINDS = ["true", "git gc -q", "git config core.sharedRepository group", "git update-index --split-index",
         "git switch -q --detach", "git config core.autocrlf input", "git config gc.auto 1"]
HISTORY = f"""
git clone -q . ../library; {ALLOW} submodule -q add ../library lib; git commit -qm lib
git switch -qc other; echo other | tee README src/util.c added; git add -A; git commit -qm first
git rm -qr src/net; echo other >src/main.c; git commit -qam second; git switch -q main
git format-patch -q --stdout main..other >../series; git diff main other >../patch
git clone -q ../library nested; git -C nested commit -q --allow-empty -m only-here
"""
HELD = ["README", "src/main.c", "src/util.c", "src/net/socket.c", "added", "src/new.c", "lib/notes.txt",
        "nested/src/util.c", "copy/src/main.c"]
OWN = ["notes.txt", "README", "mine", "lib/README", "nested/README"]
COMMANDS = [
    "git clean -ffd", "git clean -ffdx", "git stash", "git stash -u", "git stash pop", "git reset --hard",
    "git reset --hard other", "git checkout -f other", "git checkout -f main", "git merge -m merge other",
    "git rebase --autostash other", "git cherry-pick main..other", "git am ~/series", "git apply ~/patch",
    "git restore --source other .", "git commit -am all", "git add -u", "git rm -rf .", "git mv src moved",
    "git gc --prune=now", "git pack-refs --all", "git repack -ad", "git tag -f mark", "git branch -D other",
    "git reflog expire --expire=now --all", "git submodule deinit -f lib", f"{ALLOW} submodule update --init -f",
    f"{ALLOW} submodule add ~/library copy", "git clone ~/library copy", "git -C lib stash",
    "git -C nested reset --hard", "git sparse-checkout set docs", "git sparse-checkout disable",
]
# In every git directory, those of submodules too.
FSCK = "find . -name HEAD -not -path '*/logs/*' -not -path '*/refs/*' -printf '%h\\n' |" \
       "while read place; do git --git-dir $place --work-tree . fsck --no-dangling || exit; done"


def choose_command(choose, *last):
    parts = [*choose.choices(COMMANDS, k=choose.choice([1, 1, 2, 4])), *last]
    return parts[0] if len(parts) == 1 else f"git -c alias.all='!{'; '.join(parts)}' all"


def objects(scene):
    return {(place, name) for place, _, names in os.walk(scene.behind("")) for name in names if "/objects/" in place}


@pytest.mark.parametrize("refs", ["", pytest.param("--ref-format=reftable", marks=pytest.mark.recent_git)])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_undo_is_exact(scene, seed, refs):
    choose = random.Random(f"{seed}{refs}")
    hashes = choose.choice(["sha1", "sha256"])
    scene.use_repository(scene.path("random"), f"git init -q {refs} --object-format={hashes}")
    scene.sh(f"set -e; git config --global gc.autoDetach false; git config --global maintenance.autoDetach false"
             f"{HISTORY}{choose.choice(KINDS)}")
    alice, bob = scene.agents(choose.choice(["separate", "shared"]), "alice", "bob")
    undone = 0
    for turn in range(COMMANDS_EACH):
        held = choose.choice(HELD)
        # Every other command ends at the held file for certain, however much it did before.
        command = choose_command(choose, *[f"git diff --output={held} HEAD HEAD"][:turn % 2])
        alice.sh(f"axisfs unlock --force --all; axisfs lock {held}; cat {held}; echo {turn} >>{held}; true")
        bob.run(f"echo {turn} >>{choose.choice(OWN)}")
        before, stored, content = snapshot(scene.behind("")), objects(scene), scene.on_disk(held)
        done = bob.run(command)
        story = f"turn {turn}, {held} held: {command}: exit {done.returncode}: {done.stderr}"
        assert scene.on_disk(held) == content, story
        checked = bob.run(FSCK)
        assert checked.returncode == 0, story + checked.stdout + checked.stderr
        if "axisfs: the git command" in done.stderr:
            undone += 1
            after = snapshot(scene.behind(""))
            assert done.returncode != 0 and "nothing was changed" in done.stderr, story
            assert [path for path in {**before, **after} if before.get(path) != after.get(path)] == [], story
            assert stored <= objects(scene), story
    assert undone
