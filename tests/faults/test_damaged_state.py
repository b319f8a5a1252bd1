"""A state that is damaged, deleted or from another version grants nothing, and the message gives the cure."""
import contextlib
import json
import os
import shutil
import sqlite3
import time

import pytest

from support import puppet
from support.faults import STATE, assert_fails_closed, assert_mount_is_refused, between_steps, state_file, unmount
from support.scene import wait_until

FILES = ["locks.db", "locks.db-wal", "locks.db-shm", "counters"]
CURE = "Unmount every mount of the tree"


def overwrite(path, start=0):
    size = os.path.getsize(path)
    with open(path, "r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * (size - start))


def empty(path):
    os.truncate(path, 0)


def replace_by_copy(path):
    shutil.copy(path, path + ".copy")
    os.rename(path + ".copy", path)


def sql(scene, script):
    with contextlib.closing(sqlite3.connect(f"{scene.repo}/{STATE}/locks.db")) as database:
        database.executescript(script)


@pytest.fixture
def working(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    bob.write("src/util.c")
    return alice, bob


def assert_the_cure_works(scene, *agents):
    unmount(scene, *agents)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(state_file(scene))
    carol, dave = scene.agents("separate", "carol", "dave")
    carol.write("README")
    dave.assert_cannot_write("README", carol)


def assert_all_closed(scene, alice, bob, *words):
    assert_fails_closed(scene, bob, "notes.txt", "EIO", *words)
    assert_fails_closed(scene, alice, "new.txt", "EIO", *words)
    assert bob.outcome(puppet.write, "src/main.c", "bob\n") in ("EBUSY", "EIO")
    assert bob.read("src/main.c") == "alice\n"
    assert "util.c" in alice.call(os.listdir, "src")
    done = bob.run("axisfs lock README")
    assert done.returncode == 1 and all(word in done.stderr for word in words)


@pytest.mark.parametrize("harm", [os.unlink, replace_by_copy])
@pytest.mark.parametrize("name", FILES)
def test_file_deleted_under_a_mount(scene, working, name, harm):
    harm(state_file(scene, name))
    assert_all_closed(scene, *working, "was deleted or replaced", CURE)
    assert_mount_is_refused(scene, "was deleted or replaced", CURE)
    assert_the_cure_works(scene, *working)


@pytest.mark.parametrize("harm", [os.unlink, overwrite])
def test_shared_mount_explains_the_loss_to_old_and_new_agents(scene, harm):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("src/main.c")
    with between_steps(scene):
        harm(state_file(scene))
    for done in (bob.run("echo bob > notes.txt"), scene.run("echo guest > notes.txt"),
                 scene.run("axisfs run -- touch notes.txt")):
        assert done.returncode == 1 and CURE in done.stderr
    assert scene.on_disk("notes.txt") == "notes\n"
    assert scene.sh("cat src/main.c") == bob.read("src/main.c") == "alice\n"
    for agent in (alice, bob):
        agent.finish()
    scene.sh(f"axisfs unmount {scene.repo}", cwd="/")
    assert_the_cure_works(scene)


def test_directory_deleted_under_a_mount(scene, working):
    shutil.rmtree(scene.behind(STATE))
    assert_all_closed(scene, *working, "was deleted or replaced", CURE)
    assert_mount_is_refused(scene, "was deleted or replaced", "Unmount")
    assert_the_cure_works(scene, *working)


@pytest.mark.parametrize("name, harm", [("locks.db", overwrite), ("locks.db", empty), ("locks.db-wal", overwrite),
                                        ("locks.db-wal", empty), ("locks.db-shm", empty)])
def test_file_damaged_under_a_mount(scene, working, name, harm):
    with between_steps(scene):
        harm(state_file(scene, name))
    assert_all_closed(scene, *working, "is damaged", CURE)
    assert_mount_is_refused(scene, "is damaged", CURE)
    assert_the_cure_works(scene, *working)


@pytest.mark.parametrize("name, harm", [("locks.db-shm", overwrite), ("counters", overwrite), ("counters", empty)])
def test_damage_to_a_file_that_holds_no_locks_loses_none(scene, working, name, harm):
    alice, bob = working
    with between_steps(scene):
        harm(state_file(scene, name))
    bob.assert_cannot_write("src/main.c", alice)
    bob.write("notes.txt")
    alice.assert_cannot_write("notes.txt", bob)


def test_open_handle_stops_writing_when_the_state_is_deleted(scene, working):
    alice, _ = working
    handle = alice.call(os.open, "src/main.c", os.O_WRONLY | os.O_APPEND)
    shutil.rmtree(scene.behind(STATE))
    wait_until(lambda: alice.outcome(os.write, handle, b"more\n") == "EIO")
    assert CURE in alice.refusals()[-1]


@pytest.mark.parametrize("harm", [overwrite, lambda path: overwrite(path, 1024), lambda path: os.truncate(path, 3000)],
                         ids=["whole", "after the first page", "cut short"])
def test_damage_before_a_mount(scene, working, harm):
    unmount(scene, *working)
    harm(state_file(scene))
    assert_mount_is_refused(scene, "is damaged", CURE)
    done = scene.run("axisfs locks")
    assert done.returncode == 1 and "is damaged" in done.stderr
    assert_the_cure_works(scene)


def pretend_a_restart(scene):
    """The counters end with the ids of the boot and of the files."""
    with open(state_file(scene, "counters"), "r+b") as counters:
        counters.seek(-16, os.SEEK_END)
        counters.write(b"earlier!")


@pytest.mark.parametrize("start", [0, 1024])
def test_damage_from_a_power_failure_is_a_fresh_start(scene, working, start):
    unmount(scene, *working)
    overwrite(state_file(scene), start)
    pretend_a_restart(scene)
    carol, dave = scene.agents("separate", "carol", "dave")
    carol.write("src/main.c")
    dave.assert_cannot_write("src/main.c", carol)


def test_restart_ends_the_locks_and_keeps_the_history(scene):
    daemon = scene.mount_in_place()
    scene.sh("AXIS_AGENT_ID=olga axisfs lock README")
    scene.sh(f"axisfs unmount {scene.repo}", cwd="/")
    daemon.wait(30)
    assert "olga" in scene.sh("axisfs locks")
    pretend_a_restart(scene)
    bob = scene.mount("bob")
    assert bob.locks() == {}
    assert [event["agent"] for event in bob.events()] == ["olga"]


@pytest.mark.parametrize("script", ["DROP TABLE locks", "DROP TABLE events", "PRAGMA user_version = 0"])
def test_altered_schema_before_a_mount(scene, working, script):
    unmount(scene, *working)
    sql(scene, script)
    assert_mount_is_refused(scene, "is damaged", CURE)


@pytest.mark.parametrize("name", ["locks.db", "counters", ""])
def test_deletion_between_mounts_is_a_fresh_start(scene, working, name):
    unmount(scene, *working)
    (os.unlink if name else shutil.rmtree)(state_file(scene, name))
    carol, dave = scene.agents("separate", "carol", "dave")
    carol.write("src/main.c")
    dave.assert_cannot_write("src/main.c", carol)


def test_newer_version_before_a_mount_is_left_as_it_is(scene, working):
    unmount(scene, *working)
    sql(scene, "PRAGMA user_version = 99")
    pretend_a_restart(scene)
    before = scene.on_disk(STATE + "/locks.db")
    assert_mount_is_refused(scene, "format version 99", "Upgrade axisfs")
    assert scene.on_disk(STATE + "/locks.db") == before


def test_newer_version_under_a_mount(scene, working):
    alice, bob = working
    with between_steps(scene):
        sql(scene, "PRAGMA user_version = 99")
    assert_fails_closed(scene, bob, "notes.txt", "EPROTO", "format version 99", "Upgrade axisfs")
    assert bob.read("src/main.c") == "alice\n"


def test_another_programs_transaction_delays_changes_and_loses_nothing(scene, working):
    alice, bob = working
    with contextlib.closing(sqlite3.connect(f"{scene.repo}/{STATE}/locks.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert_fails_closed(scene, bob, "notes.txt", "ETIMEDOUT", "another program keeps", "Close it")
    bob.write("notes.txt")
    bob.assert_cannot_write("src/main.c", alice)


# As version 1 shipped. Never edit this to follow the code: add a migration.
VERSION_1 = """
PRAGMA journal_mode = WAL;
CREATE TABLE agents(id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, kind INTEGER NOT NULL,
  pid INTEGER NOT NULL, start INTEGER NOT NULL, space INTEGER NOT NULL,
  program_pid INTEGER NOT NULL DEFAULT 0, program_start INTEGER NOT NULL DEFAULT 0,
  program_space INTEGER NOT NULL DEFAULT 0, denied INTEGER NOT NULL DEFAULT 0, intent TEXT,
  mount INTEGER NOT NULL, since INTEGER NOT NULL, active INTEGER NOT NULL, ttl INTEGER NOT NULL);
CREATE TABLE locks(key BLOB NOT NULL, path BLOB NOT NULL, inode INTEGER NOT NULL,
  holder INTEGER NOT NULL, flags INTEGER NOT NULL, mount INTEGER NOT NULL, since INTEGER NOT NULL,
  taken INTEGER NOT NULL, changed INTEGER NOT NULL, intent TEXT, PRIMARY KEY(key, path)) WITHOUT ROWID;
CREATE INDEX locks_by_inode ON locks(inode) WHERE inode != 0;
CREATE INDEX reservations ON locks(holder) WHERE flags & 2;
CREATE TABLE events(id INTEGER PRIMARY KEY, time INTEGER NOT NULL, event TEXT NOT NULL,
  agent TEXT NOT NULL, path BLOB NOT NULL, holder TEXT, detail TEXT);
CREATE TABLE waiters(ticket INTEGER NOT NULL, key BLOB NOT NULL, path BLOB NOT NULL,
  agent INTEGER NOT NULL, name TEXT NOT NULL, seen INTEGER NOT NULL);

INSERT INTO agents VALUES (7, 'olga', 2, 0, 0, 0, 0, 0, 0, 0, NULL, 5, 1700000000000, {now}, 1800000);
INSERT INTO locks VALUES (x'00' || 'readme' || x'00', 'README', 0, 7, 1, 5, 1700000000000, {now}, {now}, 'reword');
INSERT INTO locks VALUES (x'00' || 'src' || x'00', 'src', 0, 7, 3, 5, 1700000001000, {now}, {now}, NULL);
UPDATE locks SET key = CAST(key AS BLOB), path = CAST(path AS BLOB);
INSERT INTO events VALUES (1, 1700000000000, 'locked', 'olga', CAST('README' AS BLOB), NULL, 'reword');
INSERT INTO events VALUES (2, 1700000002000, 'refused', 'pete', CAST('README' AS BLOB), 'olga', NULL);
PRAGMA user_version = 1;
"""


def test_version_1_opens_whole(scene):
    # The counters say that the state belongs to this directory and this boot, so its locks still count.
    unmount(scene, scene.mount("first"))
    os.unlink(state_file(scene))
    sql(scene, VERSION_1.format(now=int(time.monotonic() * 1000)))
    bob = scene.mount("bob")
    assert [(lock["path"], lock["holder"], lock["intent"], lock["since"][:19])
            for lock in json.loads(bob.sh("axisfs locks --json"))] == [
        ("README", "olga", "reword", "2023-11-14T22:13:20"), ("src/", "olga", None, "2023-11-14T22:13:21")]
    assert [(event["event"], event["agent"], event["path"]) for event in bob.events()] == [
        ("locked", "olga", "README"), ("refused", "pete", "README")]
    assert_fails_closed(scene, bob, "README", "EBUSY", 'is locked by olga for "reword"')
    assert_fails_closed(scene, bob, "src/main.c", "EBUSY", "is locked by olga", "reserved src/")
    bob.write("notes.txt")


# Format 1 kept ignorable code points, here a soft hyphen, in its keys.
HYPHENATED = "Co\u00adop.txt"
FOLDED_LOCK = f"""
INSERT INTO locks VALUES (CAST(x'00' || '{HYPHENATED.lower()}' || x'00' AS BLOB), CAST('{HYPHENATED}' AS BLOB),
  0, 7, 9, 5, 1700000000000, 0, 0, NULL);
"""


def format_of(scene):
    with contextlib.closing(sqlite3.connect(f"{scene.repo}/{STATE}/locks.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def drop_what_version_1_lacks(scene):
    with contextlib.closing(sqlite3.connect(f"{scene.repo}/{STATE}/locks.db")) as database:
        for kind, name in database.execute("SELECT type, name FROM sqlite_master WHERE sql NOT NULL").fetchall():
            if f"CREATE {kind.upper()} {name}" not in VERSION_1:
                database.execute(f"DROP {kind} IF EXISTS {name}")
        for table in ("locks", "waiters"):
            database.execute(f"ALTER TABLE {table} DROP COLUMN subagent")


def test_version_1_gets_new_keys(scene):
    unmount(scene, scene.mount("first"))
    os.unlink(state_file(scene))
    sql(scene, VERSION_1.format(now=int(time.monotonic() * 1000)) + FOLDED_LOCK)
    bob = scene.mount("bob")
    assert bob.locks() == dict.fromkeys(["README", "src/", HYPHENATED], "olga")
    for name in (HYPHENATED, "coop.txt"):
        assert bob.outcome(puppet.write, name, "bob\n") == "EBUSY"
        assert "is locked by olga" in bob.refusals()[-1] and scene.on_disk(name) is None
    assert format_of(scene) == 3


def test_version_1_is_not_migrated_under_its_mount(scene):
    # A mount that is left idle stands in for the earlier release's: others see only its marks and its database.
    old = scene.mount("old")
    with between_steps(scene):
        rows = VERSION_1[VERSION_1.index("INSERT"):].format(now=int(time.monotonic() * 1000))
        columns = "locks(key, path, inode, holder, flags, mount, since, taken, changed, intent) VALUES"
        sql(scene, "DELETE FROM events;" + (rows + FOLDED_LOCK).replace("locks VALUES", columns))
    assert_mount_is_refused(scene, "in use by an earlier release", f"at {old.root}.")
    assert "olga" in scene.sh(f"axisfs locks {HYPHENATED}")
    scene.sh(f"axisfs unlock --force {HYPHENATED}")
    assert [lock["path"] for lock in json.loads(scene.sh("axisfs locks --json"))] == ["README", "src/"]
    assert format_of(scene) == 1
    unmount(scene, old)
    drop_what_version_1_lacks(scene)
    assert scene.mount("new").locks() == {"README": "olga", "src/": "olga"}
    assert format_of(scene) == 3
