"""Real tools commit while a peer has unstaged, staged and new files."""
import json
import os
import shutil

from support import puppet
from support.checkout import hook
from support.scene import PROJECT
from support.viewing import assert_no_trace, files_of, peers, status, work_in

LINT_STAGED = PROJECT + "/build/lint-staged/node_modules/.bin/lint-staged"
LINES = "".join(f"line {number}\n" for number in range(12))
PRE_COMMIT = {"repos": [{"repo": "local", "hooks": [
    {"id": "check", "name": "check", "language": "system", "entry": "sh -c '! grep -e bad -e unstaged \"$@\"' -"}]}]}


def require(program, cure="scripts/install-packages test"):
    assert shutil.which(program), f"{program} is missing; run: {cure}"


def stage_one_hunk(agent, line):
    agent.write("src/main.c", line + LINES)
    agent.sh("git add -A && echo unstaged >>src/main.c")


def prepare(scene, name, settings):
    puppet.write(scene.behind(name), json.dumps(settings))
    puppet.write(scene.behind("src/main.c"), LINES)
    scene.sh("git add . && git commit -qm settings")


def assert_only_the_hunk_was_committed(scene, agent, line):
    assert (files_of(scene), scene.sh("git show HEAD:src/main.c")) == (["src/main.c"], line + LINES)
    assert (status(agent), scene.on_disk("src/main.c")) == ([" M src/main.c"], line + LINES + "unstaged\n")
    assert scene.sh("git stash list") == ""
    assert_no_trace(scene)


def test_pre_commit(scene, layout):
    require("pre-commit")
    prepare(scene, ".pre-commit-config.yaml", PRE_COMMIT)
    scene.sh("pre-commit install")
    _, bob, theirs = peers(scene, layout)
    stage_one_hunk(bob, "bad\n")
    assert "Failed" in bob.run("git commit -m x").stderr
    assert scene.on_disk("src/main.c") == "bad\n" + LINES + "unstaged\n"
    stage_one_hunk(bob, "good\n")
    bob.sh("git commit -m x")
    assert_only_the_hunk_was_committed(scene, bob, "good\n")
    bob.sh("sed -i /unstaged/cmore src/main.c && git commit -am y")
    assert (files_of(scene), work_in(scene)) == (["src/main.c"], theirs)


def test_lint_staged(scene, layout):
    require(LINT_STAGED, "make " + os.path.relpath(LINT_STAGED, PROJECT))
    prepare(scene, ".lintstagedrc.json", {"*": "sed -i -e s/ugly/pretty/ -e /bad/q1"})
    hook(scene, "pre-commit", LINT_STAGED)
    _, bob, theirs = peers(scene, layout)
    stage_one_hunk(bob, "bad\n")
    assert "FAILED" in bob.run("git commit -m x").stderr
    assert (scene.on_disk("src/main.c"), work_in(scene)) == ("bad\n" + LINES + "unstaged\n", theirs)
    stage_one_hunk(bob, "ugly\n")
    bob.sh("git commit -m x")
    assert_only_the_hunk_was_committed(scene, bob, "pretty\n")
    bob.sh("echo ugly >src/main.c && git commit -am y")
    assert (files_of(scene), scene.sh("git show HEAD:src/main.c"), work_in(scene)) == \
        (["src/main.c"], "pretty\n", theirs)


def test_git_lfs(scene, layout):
    require("git-lfs")
    scene.sh("git lfs install --local && git lfs track '*.bin' && echo old | tee his.bin >hers.bin && "
             "git add . && git commit -qm large")
    alice, bob, theirs = peers(scene, layout)
    alice.sh("echo hers | tee hers.bin staged.bin >new.bin && git add staged.bin")
    bob.sh("echo his | tee his.bin >more.bin && git stash -u && git stash pop && git add -A && git commit -m x")
    bob.sh("echo spoilt >his.bin && git reset --hard && git clean -fd && git lfs fsck")
    assert (files_of(scene), status(bob), work_in(scene)) == (["his.bin", "more.bin"], [], theirs)
    assert "oid sha256:" in scene.sh("git show HEAD:more.bin")
    assert scene.sh("cat his.bin hers.bin new.bin; git cat-file --filters :staged.bin") == "his\n" + "hers\n" * 3
    assert_no_trace(scene)
