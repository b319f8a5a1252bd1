"""The empty, read-only files that a sandbox makes to mount over take no lock while they stay so."""
import os

import pytest

SANDBOX = "bwrap --dev-bind / / --ro-bind /dev/null $PWD/.bashrc --ro-bind /dev/null $PWD/.mcp.json true"
TIDY = "rm -f .bashrc .mcp.json"


def test_whoever_finishes_last_removes_them(scene, pair):
    alice, bob = pair
    for first, second in (pair, reversed(pair)):
        first.sh(SANDBOX)
        second.sh(f"{SANDBOX} && {TIDY}")
    assert (alice.events(), bob.sh("git status --porcelain")) == ([], "")


@pytest.mark.parametrize("change", ["chmod u+w new", "truncate -s 1 new", "mv new other && mv other new"])
def test_one_that_is_changed_is_locked(pair, change):
    alice, bob = pair
    alice.call(os.mknod, "new", 0o444)
    if alice.run(change).returncode != 0:
        # Only root writes to a read-only file.
        alice.sh("chmod u+w new")
    bob.assert_refused(alice, os.unlink, "new")


def test_a_read_only_file_is_locked_by_its_first_write(scene, pair):
    alice, bob = pair
    handle = alice.call(os.open, "new", os.O_WRONLY | os.O_CREAT, 0o444)
    alice.call(os.write, handle, b"alice")
    bob.assert_refused(alice, os.unlink, "new")
    assert scene.on_disk("new") == "alice"


def test_its_handle_cannot_write_once_another_holds_the_name(scene, pair):
    alice, bob = pair
    handle = alice.call(os.open, "new", os.O_WRONLY | os.O_CREAT, 0o444)
    bob.sh("chmod u+w new && echo bob >new")
    alice.assert_refused(bob, os.write, handle, b"alice")
    assert scene.on_disk("new") == "bob\n"


def test_an_empty_file_that_can_be_written_is_locked(pair):
    alice, bob = pair
    alice.sh(": >new")
    bob.assert_cannot_write("new", alice)


def test_the_removal_of_a_tracked_one_is_work(scene, layout):
    scene.sh(": >empty && git add empty && git commit -qm empty && chmod a-w empty")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.call(os.unlink, "empty")
    bob.assert_cannot_write("empty", alice)
