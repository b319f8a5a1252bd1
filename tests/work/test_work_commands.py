"""status, diff, commit and discard, and what watch and doctor say of the work."""
import os

import pytest

from support import actions
from support.checkout import hook, snapshot
from support.scene import wait_until
from support.terminal import Terminal
from support.work import failure, history, leave, owners, status

EVERY_KIND = (r"echo a >> README; rm notes.txt; chmod +x src/util.c; ln -s README link; printf '\0\377' > binary; "
              "mkdir deep; : > deep/empty")
CHANGES = "M\tREADME\nA\tbinary\nA\tdeep/empty\nA\tlink\nD\tnotes.txt\nM\tsrc/util.c\n"


@pytest.fixture
def two(scene):
    """alice has work of every kind, and bob has staged some."""
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.sh(EVERY_KIND)
    bob.sh("echo b > src/main.c; echo b > his; git add his")
    return alice, bob


def test_status_groups_by_owner(scene):
    scene.sh("echo before > old")
    scene.mount_in_place()
    alice, bob = scene.run_agent("alice", "--intent", "the parser"), scene.run_agent("bob")
    carol = scene.run_agent("carol")
    alice.sh("echo more >> README")
    carol.sh("rm notes.txt")
    carol.finish()
    scene.start(["axisfs", "run", "--agent", "dave", "--", "axisfs", "lock", "--wait", "60s", "README"],
                scene.repo)
    wait_until(lambda: status(bob)["README"]["waiting"] == ["dave"])
    assert [" ".join(line.split()) for line in bob.sh("axisfs status").splitlines()] == [
        'alice (running) "the parser"', "modified README +1 -0 locked by alice; waiting: dave", "",
        "carol (ended)", "deleted notes.txt +0 -1", "", "No owner", "added old +1 -0"]
    assert list(status(bob, "README src")) == ["README"]
    assert bob.sh("cd src && axisfs status .") == "No uncommitted work.\n"


def test_diff_is_a_patch_that_git_applies(scene, two):
    alice, bob = two
    bob.sh("git config diff.noprefix true; git config diff.external false")
    before = snapshot(scene.behind(""))
    patch = alice.sh("axisfs diff")
    assert patch == bob.sh("axisfs diff --agent alice")
    assert snapshot(scene.behind("")) == before
    scene.sh("git clone -q repo clone && cd clone && git apply --index", scene.directory, input=patch)
    assert scene.sh("git diff --cached --name-status", scene.path("clone")) == CHANGES
    scene.sh("cmp binary ../repo/binary && test -x src/util.c -a -L link", scene.path("clone"))
    assert alice.sh("axisfs diff src | grep -c ^diff; axisfs diff --all src | grep -c ^diff") == "1\n2\n"


def test_commit_takes_the_owners_files_and_leaves_what_others_staged(scene, two):
    alice, bob = two
    hook(scene, "commit-msg", 'echo hooked >> "$1"')
    alice.sh("axisfs commit -m first README && axisfs commit -m second")
    assert alice.sh("git diff --name-status HEAD~2 HEAD") == CHANGES
    assert alice.sh("git show --name-only --format=%an:%B HEAD~").split() == ["test:first", "hooked", "README"]
    assert alice.sh("git status -s") == "A  his\n M src/main.c\n"
    failure(alice, "axisfs commit -m third", "alice has nothing to commit")
    failure(alice, "axisfs discard", "alice has nothing to discard")


def test_commit_of_files_and_directories_that_changed_places(scene, two):
    alice, bob = two
    leave(alice, "mkdir notes.txt; echo a > notes.txt/hers; rm -r src/net; echo a > src/net")
    leave(bob, "echo b > notes.txt/his; git add notes.txt/his")
    alice.sh("axisfs commit -m mine")
    assert alice.sh("git ls-tree -r --name-only HEAD notes.txt src/net") == "notes.txt/hers\nsrc/net\n"
    assert alice.sh("git status -s") == "A  his\nA  notes.txt/his\n M src/main.c\n"


def test_a_held_file_stops_commit_and_discard_but_not_a_guests_commit(scene, two):
    alice, bob = two
    before = snapshot(scene.behind(""))
    for command in ("commit -m x", "commit --branch side -m x", "discard"):
        done = bob.run(f"axisfs {command} --agent alice")
        assert done.returncode == 75 and "locked by alice" in done.stderr
    for command in ("diff", "commit -m x", "discard"):
        failure(bob, f"axisfs {command} --agent nobody", "no agent named nobody")
    assert scene.run("axisfs discard --agent alice").returncode == 75
    assert snapshot(scene.behind("")) == before
    scene.sh("axisfs commit --agent alice -m hers")
    assert alice.sh("git diff --name-status HEAD~ HEAD") == CHANGES


def test_commit_to_a_branch_leaves_the_checkout_alone(scene, two):
    alice, bob = two
    hook(scene, "pre-commit", f"git diff --cached --name-status > {scene.path('seen')}; git diff --quiet")
    look = "git rev-parse HEAD; git ls-files -s; git status -sb; git worktree list"
    before = alice.sh(look)
    alice.sh("axisfs commit --branch hers -m first")
    assert alice.sh(f"cat {scene.path('seen')}") == alice.sh("git diff --name-status main hers") == CHANGES
    alice.sh("echo again >> README; axisfs commit --branch hers -m second")
    assert alice.sh("git log --format=%s hers; git show hers:README") == "second\nfirst\nstart\nreadme\na\nagain\n"
    assert alice.sh(look) == before
    failure(alice, "axisfs commit --branch main -m x", "leave out --branch")
    failure(alice, "axisfs commit --branch a..b -m x", "not a name")


@pytest.mark.parametrize("option, ending", [("", "exit 1"), ("--branch new", "exit 1"), ("--branch old", "exit 1"),
                                            ("", "kill $COMMAND; exit 1"), ("--branch new", "kill $COMMAND; exit 1")])
def test_a_commit_that_fails_or_is_ended_leaves_nothing(scene, two, option, ending):
    alice, _ = two
    alice.sh("git branch old")
    hook(scene, "pre-commit", "echo not today >&2; " + ending)
    look = "git for-each-ref; git ls-files -s; git status -sb; git worktree list; ls .git"
    before = alice.sh(look)
    done = alice.run(f"COMMAND=$$ exec axisfs commit {option} -m x")
    assert done.returncode == 1 and "not today" in done.stderr
    assert alice.sh(look) == before


def test_discard_puts_back_what_the_owner_found_and_can_be_restored(scene, two):
    alice, bob = two
    leave(alice, "git add link")
    leave(bob, "echo b >> README; echo b > binary; git add README")
    before = bob.sh("cat README his src/main.c")
    undo = bob.sh("axisfs discard").splitlines()[-1].partition("run: ")[2]
    assert bob.sh("cat README src/main.c; git diff --cached --name-only") == "readme\na\nmain\nlink\n"
    assert set(owners(bob).values()) == {"alice"} and "binary" in owners(bob)
    leave(bob, undo)
    assert bob.sh("cat README his src/main.c") == before
    leave(bob, "axisfs discard && axisfs discard --agent alice")
    assert bob.sh("git status -s") == "" and not os.path.exists(scene.behind("deep"))


def test_discard_leaves_what_had_no_owner(scene):
    scene.sh("echo mine > README; chmod 600 README")
    alice = scene.mount("alice")
    alice.sh("sed -i s/mine/hers/ README; chmod 644 README; axisfs discard")
    assert alice.sh("cat README; stat -c %a README") == "mine\n600\n"
    assert owners(alice) == {"README": None}


def test_an_unborn_branch(scene):
    scene.use_repository(scene.path("unborn"), git=None)
    scene.sh("git init -q")
    alice = scene.mount("alice")
    alice.sh("echo a > one; echo a > two; git add two")
    assert alice.sh("axisfs diff | grep -c '^new file'") == "2\n"
    failure(alice, "axisfs commit --branch side -m x", "no commit yet")
    alice.sh("axisfs discard two && axisfs commit -m first")
    assert alice.sh("git ls-tree -r --name-only HEAD; git ls-files") == "one\none\n"
    assert scene.on_disk("two") is None


def test_a_sha256_repository(scene):
    scene.use_repository(scene.path("long"), git="git init -q --object-format=sha256")
    alice = scene.mount("alice")
    alice.sh("echo a > README; echo a > notes.txt; axisfs diff | git apply -R --check")
    alice.sh("axisfs commit --branch side -m x README && axisfs commit -m y README && axisfs discard")
    assert alice.sh("git status -s; git show side:README; cat notes.txt") == "a\nnotes\n"


def test_line_endings_are_gits(scene):
    scene.sh("echo '*.txt text eol=crlf' > .gitattributes; git add .; git commit -qm eol; rm notes.txt; "
             "git checkout -q .")
    alice = scene.mount("alice")
    alice.sh(r"printf 'more\r\n' >> notes.txt")
    assert alice.sh("axisfs diff | tail -2 | cat -A") == " notes$\n+more$\n"
    alice.sh("axisfs discard")
    assert (scene.on_disk("notes.txt"), owners(alice)) == ("notes\r\n", {})


@pytest.mark.parametrize("then", ["true", "echo b >> lib/hers; mv lib/hers lib/his"], ids=["renamed", "and changed"])
def test_discard_of_a_rename_brings_back_a_file_that_git_never_knew(scene, then):
    scene.sh("echo mine > src/mine")
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, "echo a > src/hers")
    bob.sh(f"mv src lib; {then}; axisfs discard")
    assert bob.sh("cat src/mine src/hers; ls") == "mine\na\nREADME\nnotes.txt\nsrc\n"
    assert owners(bob) == {"src/mine": None, "src/hers": "alice"}


def test_discard_leaves_a_committed_rename_alone(scene):
    scene.sh("echo mine > old")
    scene.mount("alice").sh("mv old new; axisfs commit -m x; echo a >> new; axisfs discard")
    assert (scene.on_disk("old"), scene.on_disk("new")) == (None, "mine\n")


def test_work_in_a_submodule_is_kept(scene):
    scene.sh("git clone -q repo inner && cd repo && git -c protocol.file.allow=always submodule -q add ../inner sub "
             "&& git commit -qm sub", scene.directory)
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, "echo a > sub/README; echo a > README")
    assert owners(bob) == {"README": "alice", "sub": None}
    assert "work of alice" in bob.run("git -C sub reset --hard").stderr
    [version] = history(bob)
    leave(bob, "axisfs restore " + version["id"])
    alice.sh("axisfs status && axisfs diff --all && axisfs commit -m outer")
    assert (version["owner"], scene.on_disk("sub/README"), bob.sh("git status -s")) == ("alice", "a\n", " m sub\n")


def test_watch_and_doctor_show_the_work(scene, two):
    alice, bob = two
    leave(alice, "rm README")
    leave(scene.run_agent("carol"), "axisfs lock .gitignore")
    wait_until(lambda: [owner["name"] for owner in bob.call(actions.ask, "owners")] == ["alice", "bob"])
    Terminal(scene, scene.repo).shows("Uncommitted work", "alice", "README")
    assert "the history is sound, and has 1 version in 9 bytes" in bob.run("axisfs doctor").stdout
