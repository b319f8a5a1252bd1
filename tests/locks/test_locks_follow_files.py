"""A held name covers whichever file is under it, by all its links. The model found most of these cases."""
import os
import time

import pytest

from support import puppet
from support.scene import wait_until


def test_an_exchange_with_an_exempt_name_holds_the_file_that_arrives(scene, pair):
    alice, bob = pair
    puppet.write(scene.behind("build.log"), "log\n")
    os.link(scene.behind("build.log"), scene.behind("alias"))
    alice.call(puppet.exchange, "notes.txt", "build.log")
    wait_until(lambda: bob.outcome(os.stat, "alias") == "ok")
    bob.assert_cannot_write("alias", alice)
    assert scene.on_disk("notes.txt") == "log\n"


def test_a_lock_on_an_exempt_name_covers_the_file_made_there(scene, pair):
    alice, bob = pair
    alice.sh("axisfs lock secret.log")
    alice.write("secret.log")
    os.link(scene.behind("secret.log"), scene.behind("alias"))
    bob.assert_cannot_write("alias", alice)


def test_changing_an_exempt_file_that_was_locked_by_name_renews_the_lock(scene):
    alice = scene.mount("alice")
    alice.sh("axisfs lock secret.log")

    def expiry():
        return [line for line in alice.read(".axis/locks/secret.log").splitlines() if line.startswith("expires")]
    seen = set()
    # Rounding alone could show two.
    wait_until(lambda: alice.write("secret.log") or time.sleep(0.1) or seen.update(expiry()) or len(seen) > 2, 30)


def test_changing_an_exempt_file_does_not_bring_back_a_lock_that_ran_out(scene):
    alice = scene.mount("alice", "--ttl", "500ms")
    alice.sh("axisfs lock secret.log")
    # Not wait_until: looking at the lock would end it.
    time.sleep(1.5)
    alice.write("secret.log")
    assert [event["event"] for event in alice.events()] == ["locked", "released"]


def test_renaming_a_directory_does_not_bring_back_a_guests_lock_that_ran_out(scene):
    scene.mount_in_place()
    guest = scene.agent(None)
    guest.write("src/main.c")
    guest.write("src/util.c")
    time.sleep(11)
    guest.call(os.rename, "src", "lib")
    assert guest.locks() == {}


def test_a_held_name_covers_the_file_that_a_renamed_directory_brings(scene, pair):
    alice, bob = pair
    os.link(scene.behind("src/main.c"), scene.behind("alias"))
    alice.sh("axisfs lock lib/main.c")
    alice.call(os.rename, "src", "lib")
    bob.assert_cannot_write("alias", alice)


def test_a_directory_cannot_bring_anothers_file_under_a_held_name(scene, pair):
    alice, bob = pair
    os.link(scene.behind("src/main.c"), scene.behind("alias"))
    alice.sh("axisfs lock lib/main.c")
    bob.write("alias")
    alice.assert_refused(bob, os.rename, "src", "lib")
    assert scene.on_disk("src/main.c") == "bob\n"


def test_a_reservation_survives_a_lock_that_moves_onto_its_name(pair):
    alice, _ = pair
    alice.write("src/main.c")
    alice.sh("axisfs lock lib/main.c/")
    alice.call(os.rename, "src", "lib")
    assert alice.locks() == {"lib/main.c/": "alice"}


def test_a_file_exchanged_with_a_reserved_directory_stays_locked(pair):
    alice, bob = pair
    alice.sh("axisfs lock src")
    alice.call(puppet.exchange, "notes.txt", "src")
    assert alice.locks() == {"notes.txt/": "alice", "src": "alice"}
    wait_until(lambda: bob.call(os.path.isfile, "src"))
    bob.assert_cannot_write("src", alice)


@pytest.mark.parametrize("moved, file", [("out/build.log", "src/moved.log"), ("out", "src/moved.log/build.log")])
def test_an_open_exempt_file_that_moves_into_a_reservation_is_fenced(scene, pair, moved, file):
    alice, bob = pair
    alice.sh("axisfs lock src")
    bob.call(os.mkdir, "out")
    handle = bob.call(os.open, "out/build.log", os.O_WRONLY | os.O_CREAT)
    wait_until(lambda: alice.call(os.path.exists, "out/build.log"))
    bob.call(os.write, handle, b"before")
    alice.call(os.rename, moved, "src/moved.log")
    bob.assert_refused(alice, os.write, handle, b"after")
    assert scene.on_disk(file) == "before"


def test_locking_a_removed_name_again_keeps_its_file_held(scene, pair):
    alice, bob = pair
    os.link(scene.behind("notes.txt"), scene.behind("alias"))
    alice.sh("echo work > notes.txt && rm notes.txt && axisfs lock notes.txt")
    bob.assert_cannot_write("alias", alice)


def test_a_rename_that_changes_only_case_keeps_the_file_held(scene):
    os.link(scene.behind("notes.txt"), scene.behind("alias"))
    alice, bob = scene.agents("shared", "alice", "bob", flags=["--fold-names"])
    alice.sh("axisfs lock notes.txt")
    alice.call(os.rename, "notes.txt", "NOTES.txt")
    bob.assert_cannot_write("alias", alice)


def test_a_file_exchanged_with_a_reserved_directory_stays_held_under_an_ignored_name(scene, pair):
    alice, bob = pair
    alice.sh("mkdir x.log; axisfs lock x.log; echo alice >notes.txt")
    alice.call(puppet.exchange, "notes.txt", "x.log")
    wait_until(lambda: bob.call(os.path.isfile, "x.log"))
    bob.assert_refused(alice, puppet.write, "x.log", "bob\n")
    assert scene.on_disk("x.log") == "alice\n"
