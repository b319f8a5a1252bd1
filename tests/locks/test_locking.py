"""The first change locks a file, and every route to a change is then refused to others."""
import os

import pytest

from support import puppet
from support.scene import wait_until
from support.snapshot import snapshot

# Python code, and the names that it locks. README and notes.txt exist; "new" does not.
CHANGES = {
    "open to write": ("os.close(os.open('README', os.O_WRONLY))", ["README"]),
    "open to read and write": ("os.close(os.open('README', os.O_RDWR))", ["README"]),
    "open to append": ("os.close(os.open('README', os.O_WRONLY | os.O_APPEND))", ["README"]),
    "open read-only with O_TRUNC": ("os.close(os.open('README', os.O_RDONLY | os.O_TRUNC))", ["README"]),
    "create": ("os.close(os.open('new', os.O_WRONLY | os.O_CREAT | os.O_EXCL))", ["new"]),
    "create read-only": ("os.close(os.open('new', os.O_RDONLY | os.O_CREAT))", ["new"]),
    "symlink": ("os.symlink('nowhere', 'new')", ["new"]),
    "mknod": ("os.mknod('new')", ["new"]),
    "truncate": ("os.truncate('README', 1)", ["README"]),
    "unlink": ("os.unlink('README')", ["README"]),
    "chmod": ("os.chmod('README', 0o600)", ["README"]),
    "fchmod": ("with open('README') as file: os.fchmod(file.fileno(), 0o600)", ["README"]),
    "chown": ("os.chown('README', os.getuid(), os.getgid())", ["README"]),
    "utimes": ("os.utime('README', (1, 1))", ["README"]),
    "setxattr": ("os.setxattr('README', 'user.new', b'1')", ["README"]),
    "removexattr": ("os.removexattr('README', 'user.old')", ["README"]),
    "rename": ("os.rename('README', 'new')", ["README", "new"]),
    "rename over": ("os.rename('README', 'notes.txt')", ["README", "notes.txt"]),
    "exchange": ("puppet.exchange('README', 'notes.txt')", ["README", "notes.txt"]),
    "link": ("os.link('README', 'new')", ["README", "new"]),
}


def test_first_writer_holds_the_file(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.assert_cannot_write("src/main.c", alice)
    bob.write("src/util.c")
    assert scene.on_disk("src/main.c") == "alice\n"
    assert bob.locks() == {"src/main.c": "alice", "src/util.c": "bob"}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_refused_at_each_end_and_else_locks_each(scene, layout, change):
    # Uncommitted work, so that the lock lasts even if the change is one that git does not see.
    scene.sh("echo draft | tee README notes.txt && setfattr -n user.old -v 1 README")
    alice, bob = scene.agents(layout, "alice", "bob")
    code, names = CHANGES[change]
    code = "from support import puppet\n" + code
    before = snapshot(scene)
    for name in names:
        alice.sh(f"axisfs lock {name}")
        assert bob.assert_refused(alice, puppet.execute, code, {}).startswith(f"axisfs: {name} is locked")
        assert bob.locks() == {name: "alice"}
        alice.unlock(name)
    assert snapshot(scene) == before
    bob.execute(code)
    assert alice.locks() == dict.fromkeys(names, "bob")
    alice.assert_refused(bob, os.rename, "src/main.c", names[-1])


def test_a_fifo_is_locked_like_a_file(scene, pair):
    alice, bob = pair
    alice.sh("axisfs lock pipe")
    bob.assert_refused(alice, os.mkfifo, "pipe")
    bob.call(os.mkfifo, "other")
    assert ("locked", "bob", "other") in [(event["event"], event["agent"], event["path"]) for event in bob.events()]


def test_looking_takes_no_lock_and_is_never_refused(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    assert bob.read("src/main.c") == "alice\n"
    bob.sh("ls -lR && getfattr -d src/main.c && test -w src/main.c && cat README && chmod 700 src && touch src")
    assert os.stat(scene.behind("src")).st_mode & 0o777 == 0o700
    assert bob.locks() == {"src/main.c": "alice"}
    assert bob.refusals() == []


def test_a_failed_change_leaves_no_lock_and_no_history(scene, pair):
    alice, bob = pair
    before = snapshot(scene)
    failures = [
        ("ENOENT", os.unlink, "missing"),
        ("ENOENT", puppet.write, "missing/file", ""),
        ("ENOENT", os.rename, "README", "missing/README"),
        ("ENOENT", puppet.exchange, "README", "missing"),
        ("EEXIST", puppet.write, "README", "", os.O_WRONLY | os.O_CREAT | os.O_EXCL),
        ("EEXIST", puppet.rename_with, 1, "README", "notes.txt"),
        ("EEXIST", os.link, "README", "notes.txt"),
        ("EISDIR", os.rename, "README", "src"),
        ("ENAMETOOLONG", puppet.write, "n" * 300, ""),
        ("ENODATA", os.removexattr, "README", "user.missing"),
        ("ENODATA", os.setxattr, "README", "user.missing", b"1", os.XATTR_REPLACE),
        ("ENOTEMPTY", os.rmdir, "src"),
    ]
    for error, *call in failures:
        assert alice.outcome(*call) == error, call
    assert snapshot(scene) == before
    assert bob.locks() == {}
    assert bob.events() == []


def test_a_failed_change_keeps_the_lock_that_was_there(pair):
    alice, bob = pair
    alice.write("README")
    assert alice.outcome(os.removexattr, "README", "user.missing") == "ENODATA"
    bob.assert_cannot_write("README", alice)


def test_a_directory_with_a_lock_beneath_stays_where_it_is(scene, pair):
    alice, bob = pair
    alice.call(os.unlink, "src/net/socket.c")
    bob.sh("mkdir empty")
    before = snapshot(scene)
    for call in [(os.rename, "src", "moved"), (os.rename, "src/net", "net"), (os.rename, "empty", "src/net"),
                 (puppet.exchange, "empty", "src"), (puppet.exchange, "README", "src"), (os.rmdir, "src/net")]:
        assert "src/net/socket.c is locked" in bob.assert_refused(alice, *call)
    assert snapshot(scene) == before
    assert bob.locks() == {"src/net/socket.c": "alice"}


def test_only_a_directory_may_take_the_name_of_one_with_a_lock_beneath(scene, pair):
    alice, bob = pair
    alice.sh("rm -r src/net")
    wait_until(lambda: not bob.call(os.path.exists, "src/net"))
    for call in [(puppet.write, "src/net", ""), (os.symlink, "..", "src/net"), (os.link, "README", "src/net"),
                 (os.rename, "README", "src/net")]:
        bob.assert_refused(alice, *call)
    bob.call(os.mkdir, "src/net")
    bob.assert_cannot_write("src/net/socket.c", alice)


def test_mkdir_takes_no_lock_and_is_refused_at_a_held_or_reserved_name(pair):
    alice, bob = pair
    alice.sh("rm README && axisfs lock plans/")
    bob.assert_refused(alice, os.mkdir, "README")
    bob.assert_refused(alice, os.mkdir, "plans")
    bob.sh("mkdir mine && mv mine ours && rmdir ours")
    assert bob.locks() == {"README": "alice", "plans/": "alice"}


def test_exempt_names_take_no_lock_but_respect_one(scene, pair):
    alice, bob = pair
    alice.sh("mkdir out")
    for path in ("build.log", "out/main.o", ".git/description"):
        alice.write(path)
        bob.write(path)
    assert bob.locks() == {}
    alice.sh("axisfs lock build.log")
    bob.assert_cannot_write("build.log", alice)


def test_axisignore_overrides_git(scene, pair):
    alice, bob = pair
    puppet.write(scene.behind(".axisignore"), "*.snap\n!kept.log\n")
    wait_until(lambda: alice.can_write("kept.log") and "kept.log" in alice.locks())
    alice.write("view.snap")
    bob.write("view.snap")
    bob.assert_cannot_write("kept.log", alice)
    assert bob.locks() == {"kept.log": "alice"}


RACE = """
import errno, threading
result = []
def attempt(barrier):
    barrier.wait()
    for _ in range(25):
        try:
            with open(path, "a") as file:
                file.write(name + "\\n")
            result.append("ok")
        except OSError as error:
            result.append(errno.errorcode[error.errno])
barrier = threading.Barrier(10)
threads = [threading.Thread(target=attempt, args=[barrier]) for _ in range(10)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""


@pytest.mark.parametrize("path", ["README", "new"])
def test_of_a_thousand_concurrent_attempts_one_agent_wins(scene, layout, path):
    agents = scene.agents(layout, "alice", "bob", "carol", "dave")
    before = scene.on_disk(path) or ""
    for agent in agents:
        agent.send(puppet.execute, RACE, {"path": path, "name": agent.name})
    outcomes = {agent.name: agent.receive() for agent in agents}
    winner = agents[0].locks()[path]
    assert outcomes == {name: ["ok" if name == winner else "EBUSY"] * 250 for name in outcomes}
    assert scene.on_disk(path) == before + f"{winner}\n" * 250
