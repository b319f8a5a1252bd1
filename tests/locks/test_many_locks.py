"""Work on more locks than fit into one critical section, which is done a page at a time."""
import os
import signal
import time

import pytest

from support import actions, puppet
from support.daemons import kill
from support.scene import wait_until

COUNT = 1000
# The first of the first page, the last of it, the first of the next, and the last of all.
SAMPLES = ["0000", "0255", "0256", "0999"]


def names(directory):
    return [f"{directory}/{number:04}" for number in range(COUNT)]


def held(holder, *directories):
    return {name: holder.name for directory in directories for name in names(directory)}


def fill(scene, *directories):
    for directory in directories:
        os.mkdir(scene.behind(directory))
        for name in names(directory):
            puppet.write(scene.behind(name), "work\n")


def take(agent, directory):
    agent.execute("for name in names: os.utime(name)", names=names(directory))


def assert_held(scene, peer, holder, directory):
    for name in reversed(SAMPLES):
        peer.assert_cannot_write(f"{directory}/{name}", holder)
        assert scene.on_disk(f"{directory}/{name}") == "work\n"


@pytest.fixture
def holding(scene, layout):
    """alice holds all of old/."""
    fill(scene, "old")
    alice, bob = scene.agents(layout, "alice", "bob")
    take(alice, "old")
    return alice, bob


def test_a_peer_is_refused_at_the_new_name_of_a_directory(scene, holding):
    alice, bob = holding
    alice.call(os.rename, "old", "new")
    # By name alone: the file that has the lock's inode is gone.
    os.unlink(scene.behind("new/0998"))
    bob.assert_cannot_write("new/0998", alice)
    assert_held(scene, bob, alice, "new")
    assert bob.locks() == held(alice, "new")


def test_a_peer_is_free_at_the_old_name(scene, holding):
    alice, bob = holding
    alice.call(os.rename, "old", "new")
    os.mkdir(scene.behind("old"))
    bob.write("old/0999")
    assert bob.locks() == {**held(alice, "new"), "old/0999": "bob"}


def test_a_listing_straight_after_a_rename_has_only_new_names(holding):
    alice, bob = holding
    alice.call(os.rename, "old", "new")
    assert bob.call(actions.all_locks) == held(alice, "new")


@pytest.mark.parametrize("last", ["newer", "old", "src/deeper"])
def test_a_second_rename_straight_after_the_first(scene, holding, last):
    alice, bob = holding
    alice.execute("os.rename('old', 'new'); os.rename('new', last)", last=last)
    assert bob.call(actions.all_locks) == held(alice, last)


def test_a_failed_rename_moves_no_lock(holding):
    alice, bob = holding
    assert alice.outcome(os.rename, "old", "src") == "ENOTEMPTY"
    assert bob.locks() == held(alice, "old")


def test_a_hard_link_stays_held_while_the_locks_move(scene, holding):
    alice, bob = holding
    os.link(scene.behind("old/0999"), scene.behind("link"))
    alice.call(os.rename, "old", "new")
    bob.assert_cannot_write("link", alice)
    assert bob.locks() == held(alice, "new")
    bob.assert_cannot_write("link", alice)
    assert scene.on_disk("link") == "work\n"


def test_names_that_were_held_in_advance_cover_the_files_that_arrive(scene, pair):
    alice, bob = pair
    fill(scene, "old")
    for name in ("0998", "0999"):
        os.link(scene.behind("old/" + name), scene.behind("link" + name))
    bob.write("link0998")
    alice.sh("axisfs lock " + " ".join(names("new")))
    alice.call(os.rename, "old", "new")
    alice.assert_cannot_write("new/0998", bob)
    bob.assert_cannot_write("link0999", alice)
    bob.write("link0998", "again\n")
    assert bob.locks().keys() == {*names("new"), "link0998"} - {"new/0998"}
    assert "new/0998" in released(bob)


def test_an_exchange_leaves_every_file_held(scene, holding):
    alice, bob = holding
    os.mkdir(scene.behind("other"))
    alice.write("other/own", "work\n")
    alice.call(puppet.exchange, "old", "other")
    locks = bob.call(actions.all_locks)
    assert locks.items() >= {**held(alice, "other"), "old/own": "alice"}.items()
    assert_held(scene, bob, alice, "other")
    # The names that now have no file protect no work.
    wait_until(lambda: bob.locks() == {**held(alice, "other"), "old/own": "alice"}, 30)


def test_a_hard_link_stays_held_while_an_exchange_swaps_keys(scene, holding):
    alice, bob = holding
    fill(scene, "other")
    take(alice, "other")
    os.link(scene.behind("old/0999"), scene.behind("link"))
    alice.call(puppet.exchange, "old", "other")
    # Looking at one side does only as much of the work as that side needs.
    assert bob.outcome(os.utime, "old/0000") == "EBUSY"
    bob.assert_cannot_write("link", alice)
    assert bob.call(actions.all_locks) == held(alice, "old", "other")


def test_an_exchange_is_refused_for_one_file_of_a_peer(scene, holding):
    alice, bob = holding
    bob.write("old/peer")
    alice.assert_refused(bob, puppet.exchange, "old", "src")
    alice.assert_refused(bob, os.rename, "old", "new")
    assert bob.locks() == {**held(alice, "old"), "old/peer": "bob"}


@pytest.mark.parametrize("point, place", [("rename", "old"), ("renamed", "new"), ("second-page", "new")])
def test_a_daemon_killed_while_locks_move_frees_none(scene, holdup, point, place):
    fill(scene, "old")
    alice, = holdup.agents("shared", "alice")
    take(alice, "old")
    with holdup.at(point, lambda: alice.send(puppet.run, "mv old new && axisfs locks")):
        kill(alice.daemon)
    scene.mount_in_place()
    bob = scene.run_agent("bob")
    assert bob.locks().items() >= held(alice, place).items()
    assert_held(scene, bob, alice, place)


def released(agent):
    return sorted(event["path"] for event in agent.events() if event["event"] in ("released", "forced"))


@pytest.mark.parametrize("first", ["true", "echo bob >old/0999", "mv old new && mv new old", "axisfs wait old"])
def test_a_dead_holder_holds_none(scene, first):
    fill(scene, "old")
    alice, bob = scene.agents("separate", "alice", "bob")
    take(alice, "old")
    kill(alice.daemon)
    bob.sh(first + " && axisfs unlock --all")
    assert set(released(bob)) == set(names("old"))
    assert bob.locks() == {}


def test_the_name_of_a_dead_holder_comes_without_its_locks(scene):
    fill(scene, "old")
    alice, bob = scene.agents("shared", "alice", "bob")
    take(alice, "old")
    os.killpg(alice.process.pid, signal.SIGKILL)
    alice.process.wait(60)
    scene.run_agent("alice").write("README")
    assert bob.locks() == {"README": "alice"}


def test_all_are_free_when_a_run_returns(scene):
    fill(scene, "old")
    alice, bob = scene.agents("shared", "alice", "bob")
    take(alice, "old")
    assert alice.finish() == 0
    assert [event["reason"] for event in bob.events()[COUNT:]] == ["its holder has finished"] * COUNT


@pytest.mark.parametrize("first", ["alice", "bob"])
def test_expired_locks_are_gone_whoever_acts_first(scene, layout, first):
    alice, bob = scene.agents(layout, "alice", "bob", flags=["--ttl", "1s"])
    os.mkdir(scene.behind("old"))
    alice.sh("axisfs lock " + " ".join(names("old")))
    # Looking at one lock ends only that one.
    bob.sh("axisfs wait old/0999")
    if first == "alice":
        alice.call(os.open, "README", os.O_WRONLY)
    else:
        bob.call(os.rename, "old", "new")
    assert bob.call(actions.all_locks) == ({"README": "alice"} if first == "alice" else {})
    assert released(bob) == names("old")


@pytest.mark.parametrize("by, command", [("alice", "--all"), ("alice", "old README"), ("alice", "old/* README"),
                                         ("bob", "--force --holder alice"), ("bob", "--force README old")])
def test_unlock_releases_every_page(holding, by, command):
    alice, bob = holding
    alice.write("README")
    bob.write("notes.txt")
    (alice if by == "alice" else bob).sh("axisfs unlock " + command)
    assert bob.locks() == {"notes.txt": "bob"}
    assert released(bob) == ["README", *names("old")]


def test_unlock_straight_after_a_rename_releases_the_new_names(holding):
    alice, bob = holding
    alice.sh("mv old new && axisfs unlock --all")
    assert released(bob) == names("new") + names("old")
    assert bob.locks() == {}


def test_unlock_releases_nothing_if_the_last_is_a_peers(holding):
    alice, bob = holding
    bob.write("old/peer")
    done = alice.run("axisfs unlock old")
    assert done.returncode == actions.HELD and "old/peer is locked by bob" in done.stderr
    assert bob.locks() == {**held(alice, "old"), "old/peer": "bob"}


def test_the_log_has_every_page_once_and_in_order(holding):
    alice, bob = holding
    assert [(event["event"], event["path"]) for event in bob.events()] == [("locked", name) for name in names("old")]


def test_locks_that_a_peers_mount_has_moved_end_with_a_commit(scene):
    # Every daemon watches the outermost repository, but one inside it only for the locks that it tends.
    scene.sh("git init -q inner")
    fill(scene, "inner/old")
    alice, bob = scene.agents("separate", "alice", "bob")
    take(alice, "inner/old")
    bob.call(actions.all_locks)
    # Long enough for bob's daemon to have had its first look, and to have found nothing to watch.
    time.sleep(1)
    alice.call(os.rename, "inner/old", "inner/new")
    assert bob.call(actions.all_locks) == held(alice, "inner/new")
    scene.sh("cd inner && git add new && git commit -qm new")
    wait_until(lambda: bob.call(actions.all_locks) == {})
