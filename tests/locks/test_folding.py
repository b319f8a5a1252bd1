"""Disks on which several spellings are one file, and --fold-names."""
import os

import pytest

from support import puppet

needs_exfat = pytest.mark.needs_root("a loop device")


@needs_exfat
@pytest.mark.parametrize("git", ["git init -q", None])
def test_a_disk_that_ignores_case_has_one_lock_for_all_spellings(scene, exfat, layout, git):
    scene.use_repository(exfat + "/repo", git)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    alice.write("\u00c9t\u00e9.txt")
    alice.call(os.unlink, "README")
    for path in ("src/MAIN.C", "SRC/main.c", "\u00e9T\u00c9.TXT", "readme"):
        bob.assert_cannot_write(path, alice)
    bob.assert_refused(alice, os.rename, "SRC", "lib")
    alice.write("Src/Main.c", "again\n")
    assert bob.locks() == dict.fromkeys(["src/main.c", "\u00c9t\u00e9.txt", "README"], "alice")
    alice.unlock("SRC/MAIN.C")
    assert bob.read("src/main.c") == "again\n"
    bob.write("src/main.c")


@needs_exfat
def test_a_read_counts_under_every_spelling(scene, exfat):
    scene.use_repository(exfat + "/repo")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.read("readme")
    alice.write("README")
    alice.write("ReadMe", "again\n")
    alice.unlock("README")
    bob.write("README")
    bob.unlock("README")
    assert alice.outcome(puppet.write, "README", "late\n") == "ESTALE"


@needs_exfat
@pytest.mark.parametrize("git, state", [("git init -q", ".GIT/AXIS"), (None, ".AXIS/STATE")])
def test_the_state_is_hidden_under_every_spelling(scene, exfat, git, state):
    scene.use_repository(exfat + "/repo", git)
    alice = scene.mount("alice")
    assert os.path.exists(scene.behind(state + "/locks.db"))
    assert alice.outcome(puppet.read, state + "/locks.db") == "ENOENT"
    assert alice.outcome(os.rename, os.path.dirname(state), "moved") == "EPERM"


@needs_exfat
def test_two_spellings_of_the_repository_share_their_locks(scene, exfat):
    scene.use_repository(exfat + "/repo")
    alice, bob = scene.mount("alice"), scene.mount("bob", repo=exfat + "/REPO/Src")
    alice.write("src/main.c")
    bob.assert_cannot_write("main.c", alice)


@needs_exfat
def test_a_file_left_by_an_earlier_probe_does_not_hide_the_folding(scene, exfat):
    scene.use_repository(exfat + "/repo", None)
    state = scene.repo + "/.axis/state"
    os.makedirs(state)
    # As in a container, where each start has the same pid.
    leave_probe = ["bash", "-c", f'touch {state}/.axis-probe-$$-\u00e9; exec "$@"', "-"]
    alice, bob = scene.mount("alice", launcher=leave_probe), scene.mount("bob", launcher=leave_probe)
    alice.call(os.unlink, "README")
    bob.assert_cannot_write("readme", alice)


@pytest.mark.parametrize("held, other", [
    ("Auth.ts", "auth.TS"),
    ("caf\u00e9", "CAFE\u0301"),
    ("stra\u00dfe", "STRASSE"),
    ("\u1fb7", "\u03b1\u0342\u0345"),
    ("auth.ts", "au\u200cth\u00ad.ts\ufeff"),
    ("a\u0323\u0301", "a\u0301\u034f\u0323"),
    ("\u200d", "\ufe0f\u200b"),
])
def test_fold_names_joins_spellings_on_any_disk(scene, layout, held, other):
    alice, bob = scene.agents(layout, "alice", "bob", flags=["--fold-names"])
    alice.write(held)
    bob.assert_cannot_write(other, alice)
    assert scene.on_disk(other) is None


def test_fold_names_keeps_different_names_apart(scene):
    alice, bob = scene.agents("separate", "alice", "bob", flags=["--fold-names"])
    for mine, theirs in [("a\udcff", "a\udcfe"), ("src\uff0fmain.c", "src/main.c"), ("caf\u00e9", "cafe"),
                         ("\u200b", "README"), ("src/\u200b", "src/util.c")]:
        alice.write(mine)
        bob.write(theirs)
        bob.assert_cannot_write(mine, alice)


def test_one_mount_that_folds_is_enough(scene):
    alice, bob = scene.mount("alice", "--fold-names"), scene.mount("bob")
    alice.write("One")
    bob.write("Two")
    bob.assert_cannot_write("one", alice)
    alice.assert_cannot_write("two", bob)
    alice.unlock("ONE")
    bob.write("one")
