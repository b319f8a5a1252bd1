"""An agent cannot write back what it read before someone else's change."""
import os

import pytest

from support import puppet

FILE = "src/main.c"
DISCARDING = [(puppet.write, FILE, "late\n"), (os.truncate, FILE, 0), (os.unlink, FILE), (os.rename, "README", FILE),
              (os.open, FILE, os.O_RDWR | os.O_TRUNC)]


def change(agent, path=FILE, save=puppet.write):
    agent.call(save, path, f"{agent.name}'s change\n")
    agent.sh("axisfs unlock --all")


@pytest.mark.parametrize("save", [puppet.write, puppet.append, puppet.save_by_rename])
def test_each_way_of_discarding_is_refused_until_the_file_is_read_again(scene, pair, save):
    alice, bob = pair
    alice.read(FILE)
    change(bob, save=save)
    for count, call in enumerate(DISCARDING, 1):
        assert alice.outcome(*call) == "ESTALE", call
        assert alice.refusals() == count * [
            f"axisfs: {FILE} was changed by bob since you read it. Read it again, then redo your change"]
    assert scene.on_disk(FILE).endswith("bob's change\n") and alice.locks() == {}
    alice.sh("cat " + FILE)
    alice.write(FILE)


def test_a_change_behind_the_mount_counts(scene, pair):
    alice, _ = pair
    alice.read(FILE)
    puppet.write(scene.behind(FILE), "by hand\n")
    done = alice.run("echo late >" + FILE)
    assert f"{FILE} was changed since you read it" in done.stderr and "Stale file handle" in done.stderr
    assert scene.on_disk(FILE) == "by hand\n"


def test_a_held_file_is_busy_first(pair):
    alice, bob = pair
    alice.read(FILE)
    bob.write(FILE)
    alice.assert_cannot_write(FILE, bob)


def test_an_append_passes_but_does_not_count_as_a_read(scene, pair):
    alice, bob = pair
    alice.read(FILE)
    change(bob)
    alice.call(puppet.append, FILE, "more\n")
    assert alice.outcome(puppet.write, FILE, "late\n") == "ESTALE"
    assert scene.on_disk(FILE) == "bob's change\nmore\n"


def test_unread_files_exempt_names_and_open_handles_pass(scene, pair):
    alice, bob = pair
    alice.sh("echo one >a.log; cat a.log")
    handle = alice.call(os.open, FILE, os.O_RDWR)
    bob.sh("axisfs unlock --force --all")
    for path in "README", "a.log", FILE:
        change(bob, path)
    alice.write("README")
    alice.write("a.log")
    alice.call(os.ftruncate, handle, 3)
    assert [scene.on_disk(path) for path in ("README", "a.log", FILE)] == ["alice\n", "alice\n", "bob"]


def test_a_guest_is_not_checked(scene):
    alice, = scene.agents("shared", "alice")
    guest = scene.agent(None)
    guest.read(FILE)
    change(alice)
    guest.write(FILE, "guest\n")
    assert scene.on_disk(FILE) == "guest\n"


def test_git_neither_counts_as_reading_nor_is_checked(scene, pair):
    alice, bob = pair
    alice.read(FILE)
    change(bob)
    assert "bob's change" in alice.sh("git diff")
    assert alice.outcome(puppet.write, FILE, "late\n") == "ESTALE"
    alice.sh("git restore " + FILE)
    assert scene.on_disk(FILE) == "main\n"


@pytest.mark.parametrize("own", [
    "echo 1 >>{}", "sed -i s/main/x/ {}", "touch {}", "chmod +x {}", "ln {} link; echo 1 >link", "mv README {}",
    "rm {0}; echo 1 >{0}", "echo 1 >{0}; git restore {0}", "mkdir new; echo 1 >new/main.c; mv src old; mv new src",
])
def test_an_agents_own_changes_never_make_it_stale(scene, own):
    alice, = scene.agents("shared", "alice")
    alice.sh(f"set -e; cat {FILE}; " + own.format(FILE))
    alice.write(FILE)
    assert alice.refusals() == []


def test_an_own_move_of_a_directory_that_others_filled(scene, pair):
    alice, bob = pair
    bob.sh("mkdir new; echo bob > new/main.c; axisfs unlock --all")
    alice.sh(f"cat {FILE}; mv src old; mv new src")
    alice.write(FILE)
    assert alice.refusals() == []


def test_a_read_after_an_own_move_is_followed_again(pair):
    alice, bob = pair
    alice.sh(f"mv src old; mv old src; cat {FILE}")
    change(bob)
    assert alice.outcome(puppet.write, FILE, "late\n") == "ESTALE"


def test_a_new_agent_of_the_same_name_has_read_nothing(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.read(FILE)
    alice.finish()
    change(bob)
    scene.run_agent("alice").write(FILE)
    assert scene.on_disk(FILE) == "alice\n"
