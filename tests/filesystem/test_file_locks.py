"""Programs' own flock and fcntl locks, within a mount and between mounts."""
import fcntl
import os
import signal
import struct

import pytest

from support import puppet
from support.scene import wait_until

SHARED, EXCLUSIVE, AT_ONCE = fcntl.LOCK_SH, fcntl.LOCK_EX, fcntl.LOCK_NB
both_kinds = pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf], ids=["flock", "fcntl"])


def opened(agent, flags=os.O_RDWR):
    # An ignored name, which both agents may open for writing.
    return agent.call(os.open, "shared.log", flags | os.O_CREAT)


def start_waiting(agent, lock, handle):
    agent.send(lock, handle, EXCLUSIVE)

    def is_in_the_call():
        return puppet.read(f"/proc/{agent.pid}/syscall").split()[1:2] == [hex(handle)]
    wait_until(is_in_the_call)


@both_kinds
def test_shared_and_exclusive_locks(pair, lock):
    alice, bob = pair
    hers, his = opened(alice), opened(bob)
    alice.call(lock, hers, SHARED)
    bob.call(lock, his, SHARED | AT_ONCE)
    bob.call(lock, his, fcntl.LOCK_UN)
    assert bob.outcome(lock, his, EXCLUSIVE | AT_ONCE) == "EAGAIN"
    alice.call(lock, hers, EXCLUSIVE | AT_ONCE)
    assert bob.outcome(lock, his, SHARED | AT_ONCE) == "EAGAIN"
    alice.call(lock, hers, fcntl.LOCK_UN)
    bob.call(lock, his, EXCLUSIVE | AT_ONCE)


@both_kinds
def test_a_lock_holds_against_the_backing_directory(scene, pair, lock):
    alice, _ = pair
    alice.call(lock, opened(alice), EXCLUSIVE)
    with open(scene.behind("shared.log"), "r+") as file, pytest.raises(BlockingIOError):
        lock(file, EXCLUSIVE | AT_ONCE)


@both_kinds
@pytest.mark.parametrize("ending", ["unlock", "close", "exit"])
def test_a_waiter_gets_the_lock_when_it_ends(pair, lock, ending):
    alice, bob = pair
    hers, his = opened(alice), opened(bob)
    alice.call(lock, hers, EXCLUSIVE)
    start_waiting(bob, lock, his)
    alice.call(os.write, hers, b"first")
    {"unlock": lambda: alice.call(lock, hers, fcntl.LOCK_UN), "close": lambda: alice.call(os.close, hers),
     "exit": alice.finish}[ending]()
    bob.receive()
    assert bob.read("shared.log") == "first"


@both_kinds
def test_a_signal_interrupts_a_wait(pair, lock):
    alice, bob = pair
    hers, his = opened(alice), opened(bob)
    alice.call(lock, hers, EXCLUSIVE)
    bob.execute("import signal\n"
                "def give_up(*_): raise TimeoutError\n"
                "signal.signal(signal.SIGUSR1, give_up)")
    start_waiting(bob, lock, his)
    os.kill(bob.pid, signal.SIGUSR1)
    with pytest.raises(TimeoutError):
        bob.receive()
    alice.call(lock, hers, fcntl.LOCK_UN)
    alice.call(lock, hers, EXCLUSIVE | AT_ONCE)


@both_kinds
def test_signals_do_not_fail_a_call_that_does_not_wait(pair, lock):
    alice, bob = pair
    alice.call(lock, opened(alice), EXCLUSIVE)
    # Through ctypes, because Python would hide EINTR by calling again.
    errors = bob.execute("import ctypes, errno, signal\n"
                         "libc, result = ctypes.CDLL(None, use_errno=True), set()\n"
                         "signal.signal(signal.SIGALRM, lambda *_: None)\n"
                         "signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)\n"
                         "for _ in range(5):\n"
                         "    getattr(libc, call)(*arguments)\n"
                         "    result.add(errno.errorcode[ctypes.get_errno()])\n"
                         "signal.setitimer(signal.ITIMER_REAL, 0)",
                         call=lock.__name__,
                         arguments=(opened(bob), EXCLUSIVE | AT_ONCE if lock is fcntl.flock else os.F_TLOCK, 0))
    assert errors == {"EAGAIN"}


def test_many_waiters_do_not_use_up_the_mount(pair):
    alice, bob = pair
    hers = opened(alice)
    alice.call(fcntl.flock, hers, EXCLUSIVE)
    bob.execute("import fcntl, threading\n"
                "files = [open('shared.log') for _ in range(250)]\n"
                "threads = [threading.Thread(target=fcntl.flock, args=[file, fcntl.LOCK_SH]) for file in files]\n"
                "for thread in threads: thread.start()")
    assert bob.read("README") == "readme\n"
    assert bob.execute("result = sum(thread.is_alive() for thread in threads)") == 250
    alice.call(os.close, hers)
    bob.execute("for thread in threads: thread.join()")


def test_ranges_and_their_holder(pair, layout):
    alice, bob = pair
    hers, his = opened(alice), opened(bob)
    alice.call(fcntl.lockf, hers, EXCLUSIVE, 10, 5)
    bob.call(fcntl.lockf, his, EXCLUSIVE | AT_ONCE, 5, 0)
    assert bob.outcome(fcntl.lockf, his, EXCLUSIVE | AT_ONCE, 1, 14) == "EAGAIN"
    question = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
    answer = struct.unpack("hhqqi4x", bob.call(fcntl.fcntl, his, fcntl.F_GETLK, question))
    assert answer == (fcntl.F_WRLCK, 0, 5, 10, alice.pid if layout == "shared" else 0)


def test_fcntl_locks_are_the_processs_and_end_with_any_close(pair):
    alice, bob = pair
    first, second, his = opened(alice), opened(alice), opened(bob)
    alice.call(fcntl.lockf, first, EXCLUSIVE)
    alice.call(fcntl.lockf, second, EXCLUSIVE | AT_ONCE)
    assert bob.outcome(fcntl.lockf, his, SHARED | AT_ONCE) == "EAGAIN"
    alice.call(os.close, first)
    bob.call(fcntl.lockf, his, EXCLUSIVE | AT_ONCE)


@both_kinds
def test_the_next_holder_reads_what_the_last_one_wrote(scene, layout, lock):
    # At its full length from the start, because the size of a file that grows may lag (docs/locks.md).
    puppet.write(scene.behind("shared.log"), "000")
    pair = scene.agents(layout, "alice", "bob")
    count = ("for _ in range(200):\n"
             "    lock(handle, exclusive)\n"
             "    os.pwrite(handle, b'%03d' % (int(os.pread(handle, 3, 0)) + 1), 0)\n"
             "    lock(handle, unlock)")
    handles = [opened(agent) for agent in pair]
    for agent, handle in zip(pair, handles):
        agent.send(puppet.execute, count, dict(lock=lock, handle=handle, exclusive=EXCLUSIVE, unlock=fcntl.LOCK_UN))
    for agent in pair:
        agent.receive()
    assert pair[0].read("shared.log") == "400"


@pytest.mark.parametrize("layout, journal", [("separate", "MEMORY"), ("shared", "MEMORY"), ("shared", "WAL")])
def test_sqlite_counts_right_from_two_agents(scene, layout, journal):
    os.mkdir(scene.behind("out"))
    pair = scene.agents(layout, "alice", "bob")
    setup = ("import sqlite3\n"
             "db = sqlite3.connect('out/count.db', timeout=60, isolation_level=None)\n"
             f"db.executescript('PRAGMA journal_mode={journal}; PRAGMA synchronous=OFF')\n")
    pair[0].execute(setup + "db.executescript('CREATE TABLE t(n); INSERT INTO t VALUES (0)')")
    count = "for _ in range(100): db.executescript('BEGIN IMMEDIATE; UPDATE t SET n = n + 1; COMMIT')"
    for agent in pair:
        agent.send(puppet.execute, setup + count, {})
    for agent in pair:
        agent.receive()
    assert pair[0].execute(setup + "result = db.execute('SELECT n FROM t').fetchone()") == (200,)
