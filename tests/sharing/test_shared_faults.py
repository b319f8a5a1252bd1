"""Servers that are slow, silent or restarted, and trees that stop, die or have the wrong date."""
import os
import select
import signal
import time

import pytest

from support import daemons, dates, puppet
from support.proxy import CLAIM
from support.takeover import Killer, replace_server
from support.team import soon

MAIN, UTIL = "src/main.c", "src/util.c"
SHORT = ("--ttl", "3s")


def attempt(agent, path):
    return agent.outcome(puppet.write, path, "attempt\n")


def test_a_silent_server_grants_nothing_and_holds_up_nothing_else(clones):
    alice, bob = clones.join("alice", proxied=True), clones.join("bob")
    carol = clones.scene.run_agent("carol")
    alice.write(MAIN)
    # Not all at once: the claim may need a new connection first.
    alice.proxy.hold(b"util.c")
    carol.send(puppet.run, f"echo carol > {UTIL}")
    soon(lambda: any(b"util.c" in query for query in alice.proxy.queries))
    alice.proxy.hold()
    alice.sh(f"echo more >> {MAIN}; echo x > src/own.log; cat README {UTIL}; git status")
    assert not select.select([carol.process.stdout], [], [], 0)[0], "these waited for another's round trip"
    said = carol.receive().stderr
    assert f"{clones.uri(alice.proxy.port)} does not answer" in said and "axisfs share off" in said
    assert attempt(alice, "README") == "ENOLINK" and alice.read(UTIL) == "util\n"
    done = alice.run("axisfs locks")
    assert done.returncode == 0 and MAIN in done.stdout and "other trees' locks are missing" in done.stderr

    # The claim arrives now, long after it was given up.
    alice.proxy.resume()
    soon(lambda: alice.can_write("README"))
    soon(lambda: bob.locks() == {MAIN: "alice", "README": "alice"})


def test_a_claim_whose_answer_was_lost_leaves_no_lock(clones):
    alice, bob = clones.join("alice", proxied=True), clones.join("bob")
    alice.proxy.loses = CLAIM
    alice.send(puppet.run, f"echo alice > {MAIN}")
    soon(lambda: bob.locks() == {MAIN: "alice"})
    alice.proxy.cut()
    assert alice.receive().returncode and alice.read(MAIN) == "main\n"
    assert attempt(alice, UTIL) == "ENOLINK"
    alice.proxy.resume()
    soon(lambda: bob.can_write(MAIN))
    alice.assert_cannot_write(MAIN, bob)


def test_a_release_that_arrives_late_does_not_end_a_later_claim(clones):
    alice, bob = clones.join("alice", proxied=True), clones.join("bob")
    alice.proxy.hold(b"'released'")
    alice.sh(f"axisfs lock {MAIN} && axisfs unlock {MAIN}")
    soon(lambda: any(b"'released'" in query for query in alice.proxy.queries))
    alice.write(MAIN)
    alice.proxy.resume()
    time.sleep(0.5)
    bob.assert_cannot_write(MAIN, alice)


def test_a_forced_claim_holds_until_its_tree_has_stopped_writing(clones):
    alice, bob = clones.join("alice", proxied=True), clones.join("bob")
    alice.write(MAIN)
    alice.proxy.hold()
    bob.execute("import subprocess; job = subprocess.Popen(['axisfs', 'unlock', '--force', path])", path=MAIN)
    soon(lambda: clones.sql("SELECT asker FROM axisfs.claims") == ["bob"])
    bob.assert_cannot_write(MAIN, alice)
    alice.proxy.resume()
    assert bob.execute("result = job.wait(20)") == 0
    bob.write(MAIN)
    soon(lambda: attempt(alice, MAIN) == "EBUSY")


def test_locks_outlast_a_crash_of_the_server_and_come_back_if_it_has_lost_them(clones):
    alice, bob = clones.join("alice"), clones.join("bob")
    alice.write(MAIN)
    clones.server.stop(signal.SIGQUIT)
    try:
        alice.write(MAIN, "further\n")
        assert attempt(bob, MAIN) == attempt(bob, UTIL) == "ENOLINK"
    finally:
        clones.server.start()
    bob.assert_cannot_write(MAIN, alice)
    bob.write(UTIL)

    clones.sql("DELETE FROM axisfs.claims")
    clones.server.stop()
    clones.server.start()
    soon(lambda: bob.locks() == alice.locks() == {MAIN: "alice", UTIL: "bob"})


def test_a_tree_that_cannot_renew_stops_writing_before_its_files_are_given_away(clones):
    alice, bob = clones.join("alice", *SHORT, proxied=True), clones.join("bob")
    alice.execute("handle = os.open(path, os.O_WRONLY); os.write(handle, b'1')", path=MAIN)
    alice.proxy.cut()
    while not bob.can_write(MAIN):
        alice.outcome(puppet.execute, "os.write(handle, b'2')", {})
        time.sleep(0.02)
    assert alice.outcome(puppet.execute, "os.write(handle, b'3')", {}) == "ENOLINK"
    alice.proxy.resume()
    soon(lambda: alice.outcome(puppet.execute, "os.write(handle, b'3')", {}) == "EBUSY")
    assert "3" not in alice.read(MAIN)


def test_a_tree_that_was_stopped_past_its_lease_has_to_ask_again(team):
    bob, alice = team.join("bob"), team.join("alice", *SHORT)
    alice.write(UTIL)
    alice.execute("handle = os.open(path, os.O_WRONLY); os.write(handle, b'1')", path=MAIN)
    time.sleep(3.5)
    bob.assert_cannot_write(MAIN, alice)
    stop_outside_the_store(alice, bob)
    assert bob.run(f"axisfs wait --timeout 20s {MAIN}").returncode == 0
    bob.write(MAIN)
    alice.daemon.send_signal(signal.SIGCONT)
    assert alice.outcome(puppet.execute, "os.write(handle, b'2')", {}) == "EBUSY"
    # What nobody took meanwhile is hers again.
    soon(lambda: bob.locks().get(UTIL) == "alice")
    alice.assert_cannot_write(MAIN, bob)


def stop_outside_the_store(stopped, other):
    """One that is stopped while it writes to the worktrees' store holds up the others."""
    stopped.daemon.send_signal(signal.SIGSTOP)
    while other.run("axisfs lock probe").returncode:
        stopped.daemon.send_signal(signal.SIGCONT)
        time.sleep(0.1)
        stopped.daemon.send_signal(signal.SIGSTOP)


def test_a_wrong_date_ends_no_lease_and_stretches_none(team):
    alice = team.join("alice")
    bob = team.join("bob", *SHORT, environment=dates.false_date(team.scene, "+3y"))
    alice.write(MAIN)
    bob.write(UTIL)
    assert "s ago)" in bob.assert_cannot_write(MAIN, alice)
    dates.set_date(team.scene, "-3y")
    time.sleep(1)
    bob.assert_cannot_write(MAIN, alice)
    alice.assert_cannot_write(UTIL, bob)
    daemons.kill(bob.daemon)
    soon(lambda: alice.can_write(UTIL))


def test_a_new_daemon_carries_on_where_a_killed_one_was(team):
    bob, alice = team.join("bob"), team.join("alice")
    alice.sh(f"echo alice | tee {MAIN} {UTIL} README && git commit -qm hers README && git restore {UTIL}")
    daemons.kill(alice.daemon)
    bob.assert_cannot_write(MAIN, alice)
    team.scene.sh(f"axisfs mount {alice.root}", "/")
    bob.assert_cannot_write(MAIN, alice)
    soon(lambda: bob.can_write(UTIL))
    soon(lambda: "Merge commit" in bob.assert_cannot_write("README", alice))
    bob.assert_cannot_write(MAIN, alice)


@pytest.mark.parametrize("how", ["kill", "restart"])
def test_a_successor_goes_on_sharing(team, how):
    bob, alice = team.join("bob"), team.join("alice", *SHORT)
    alice.execute("handle = os.open(path, os.O_WRONLY); os.write(handle, b'1')", path=MAIN)
    bob.write(UTIL)
    replace_server(team.scene, alice, how)
    # Longer than the lease, which the successor has to renew.
    time.sleep(3.5)
    bob.assert_cannot_write(MAIN, alice)
    alice.assert_cannot_write(UTIL, bob)
    alice.execute("os.write(handle, b'2'); os.close(handle)")
    alice.sh(f"git restore {MAIN}")
    soon(lambda: bob.can_write(MAIN))


def test_a_server_that_is_killed_in_the_middle_of_claims_loses_none(team):
    killer = Killer(team.scene)
    bob, alice = team.join("bob"), team.join("alice", environment=killer.environment)
    names = [f"new{number}" for number in range(12)]
    killer.plan(every=7)
    for name in names:
        alice.write(name)
    killer.plan(every=0)
    assert killer.kills > 10
    for name in names:
        bob.assert_cannot_write(name, alice)
    alice.sh("rm new*")
    soon(lambda: bob.locks() == {})


def test_the_worktrees_store_can_be_removed_when_it_is_damaged(scene):
    scene.sh("git worktree add -q ../linked && axisfs share worktrees")
    store = scene.behind(".git/axis/shared.db")
    for name in (store, store + "-wal"):
        puppet.write(name, "no database\n" * 1000)
    alice, bob = scene.mount("alice"), scene.mount("bob", repo=scene.path("linked"))
    assert attempt(alice, MAIN) == "ENOLINK" and "Remove that file" in alice.refusals()[-1]
    os.unlink(store)
    alice.write(MAIN)
    bob.assert_cannot_write(MAIN, alice)
    os.unlink(store)
    soon(lambda: bob.locks() == {MAIN: "alice"})
