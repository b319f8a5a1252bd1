"""Guards whose absence shows only in one particular case. `make mutate` relies on these."""
import contextlib
import os
import sqlite3

import pytest

from support.faults import assert_mount_is_refused, state_file, unmount


@pytest.mark.parametrize("locked", ["out/build.log", "out"])
def test_a_new_lock_stops_a_handle_that_needed_none(scene, pair, locked):
    alice, bob = pair
    bob.call(os.mkdir, "out")
    handle = bob.call(os.open, "out/build.log", os.O_WRONLY | os.O_CREAT)
    bob.call(os.write, handle, b"before")
    alice.sh(f"axisfs lock {locked}")
    assert bob.outcome(os.write, handle, b"after") == "EBUSY"
    assert " is locked by alice " in bob.refusals()[-1]
    assert scene.on_disk("out/build.log") == "before"


def test_a_tracked_file_is_locked_even_if_a_rule_ignores_it(scene, layout):
    scene.sh("touch kept.log && git add -f kept.log && git commit -qm keep")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("kept.log")
    bob.assert_cannot_write("kept.log", alice)


def test_a_mount_refuses_damage_to_a_page_that_it_would_read_only_later(scene):
    alice = scene.mount("alice")
    unmount(scene, alice)
    with contextlib.closing(sqlite3.connect(state_file(scene))) as database:
        (size,), = database.execute("PRAGMA page_size")
        (page,), = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'locks_by_inode'")
    with open(state_file(scene), "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xa5" * size)
    assert_mount_is_refused(scene, "is damaged")
