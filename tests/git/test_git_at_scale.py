"""git's guards where they have slow work to do: large files, a large index, many locks and a long undo."""
import fcntl
import glob
import os
import select
import signal

import pytest

from support import puppet
from support.checkout import Paused, assert_undone, journals
from support.holdup import MARKED, lease
from support.scene import wait_until

REFUSED = "git restore src/main.c"
# git writes into the file that is there.
IN_PLACE = "git diff --output=large"


def commit_large(scene, size):
    scene.sh(f"seq {size} | head -c {size} >large && git add large && git commit -qm large")


def as_one_command(*commands):
    return f"git -c alias.both='!{' && '.join(commands)}' both"


@pytest.mark.parametrize("size", [300 << 10, 6 << 20])
def test_a_change_in_place_to_a_large_file_is_undone(scene, layout, size):
    commit_large(scene, size)
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    assert_undone(scene, bob, as_one_command(IN_PLACE, REFUSED), alice)
    assert bob.locks() == {"src/main.c": "alice"}
    wait_until(lambda: not journals(scene))


def test_copying_a_large_file_holds_up_nobody(scene, holdup, layout):
    commit_large(scene, 300 << 10)
    alice, bob = holdup.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    with holdup.at("copy", lambda: bob.send(puppet.run, as_one_command(IN_PLACE, REFUSED))):
        alice.call(puppet.save_by_rename, "src/util.c", "saved\n")
        # The copy that is being made is out of date from here on.
        puppet.save_by_rename(scene.behind("large"), "newer\n" * 60000)
    assert "nothing was changed" in bob.receive().stderr
    assert scene.on_disk("large") == "newer\n" * 60000


def test_dropping_an_outdated_copy_holds_up_nobody(scene, holdup, layout):
    commit_large(scene, MARKED)
    alice, bob = holdup.agents(layout, "alice", "bob")

    def outdate():
        with holdup.at("copy", lambda: bob.send(puppet.run, IN_PLACE)):
            os.utime(scene.behind("large"), (1, 1))
    with holdup.at("free", outdate):
        alice.call(puppet.save_by_rename, "src/util.c", "saved\n")
    assert bob.receive().returncode == 0


def test_writing_back_what_the_undo_restores_holds_up_nobody(scene, holdup):
    commit_large(scene, 300 << 10)
    alice, bob = holdup.agents("shared", "alice", "bob")
    alice.write("src/main.c")
    with holdup.at("writeback", lambda: bob.send(puppet.run, as_one_command(IN_PLACE, REFUSED))):
        alice.write("notes.txt")
    assert "nothing was changed" in bob.receive().stderr


@pytest.mark.needs_root("a second disk")
def test_copying_back_to_another_disk_holds_up_nobody(scene, holdup):
    scene.sh("mkdir inner && mount -t tmpfs tmpfs inner && seq 99999 >inner/large && chmod 640 inner/large")
    before = scene.on_disk("inner/large")
    alice, bob = holdup.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    with holdup.at("copy", Paused(scene, bob, "git clean -qf inner/large", REFUSED).go_on):
        alice.write("notes.txt")
    assert "nothing was changed" in bob.receive().stderr
    assert (scene.on_disk("inner/large"), scene.sh("stat -c '%n %a' inner/* && ls -A inner")) == (
        before, "inner/large 640\nlarge\n")


def test_a_large_file_is_copied_once_for_the_undo(scene):
    # Its uncommitted content has to be kept too, so the change is tried more than once.
    scene.sh("seq 99999 >large")
    before = scene.on_disk("large")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("src/main.c")
    command = Paused(scene, bob, IN_PLACE, REFUSED)
    lists = glob.glob(scene.behind(".git/axis/undo/*/paths"))
    assert [path for found in lists for path in puppet.read(found).split("\0")].count("large") == 1
    assert "nothing was changed" in command.resume().stderr
    assert scene.on_disk("large") == before


def test_copying_a_leased_file_holds_up_nobody(scene, layout):
    commit_large(scene, 10)
    before = scene.on_disk("large")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    with lease(scene, "large", fcntl.F_WRLCK) as awaited:
        bob.send(puppet.run, as_one_command("git diff --output=large HEAD HEAD", REFUSED))
        awaited()
        alice.call(puppet.save_by_rename, "src/util.c", "saved\n")
    assert "nothing was changed" in bob.receive().stderr
    assert scene.on_disk("large") == before


@pytest.mark.needs_root("a loop device")
@pytest.mark.parametrize("command", ["git rm -q large", "git mv -f large larger", IN_PLACE])
def test_large_files_come_back_on_a_disk_without_hard_links(scene, exfat, command):
    scene.use_repository(exfat + "/repo")
    scene.sh("seq 99999 >larger && git add larger")
    commit_large(scene, 300 << 10)
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    assert_undone(scene, bob, as_one_command(command, REFUSED), alice)


def test_during_an_undo_only_changes_to_git_wait(scene, holdup, layout):
    alice, bob = holdup.agents(layout, "alice", "bob")
    alice.write("src/main.c")
    # What a script wrote for git is copied before it is taken back, which is where the undo is held up.
    command = Paused(scene, bob, "git tag his && echo typed >.git/note", REFUSED)
    with holdup.at("copy", command.go_on):
        alice.call(puppet.save_by_rename, "notes.txt", "saved\n")
        assert alice.sh("git tag") == "his\n"
        alice.send(puppet.run, "git branch hers && git tag")
        assert not select.select([alice.process.stdout], [], [], 0.5)[0], "a ref was made in the middle of an undo"
    assert "nothing was changed" in bob.receive().stderr
    done = alice.receive()
    assert (done.returncode, done.stdout) == (0, "")
    assert (bob.sh("git branch"), scene.on_disk("notes.txt")) == ("  hers\n* main\n", "saved\n")


def test_a_daemon_killed_in_an_undo_keeps_nobody_waiting(scene, holdup):
    alice, bob = holdup.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    with holdup.at("copy", Paused(scene, bob, "git tag his && echo typed >.git/note", REFUSED).go_on):
        alice.send(puppet.run, "git branch hers")
        bob.daemon.kill()
        assert alice.receive(30).returncode == 0


def test_a_successor_finishes_a_directory_that_the_undo_has_made_again(scene, holdup):
    scene.sh("mkdir -m 775 made && touch made/file")
    alice, bob = holdup.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    with holdup.at("made", lambda: bob.send(puppet.run, as_one_command("git clean -qfd made", REFUSED))):
        os.kill(bob.daemon.server, signal.SIGKILL)
    assert "nothing was changed" in bob.receive().stderr
    assert scene.sh("stat -c %a made && ls made") == "775\nfile\n"


def enlarge_index(scene):
    blob = scene.sh("git rev-parse HEAD:README").strip()
    scene.sh(f"seq -f '100644 {blob}\tfar/%g' 5000 | git update-index --index-info")
    assert os.path.getsize(scene.behind(".git/index")) > 256 << 10


@pytest.mark.parametrize("first", ["tracked.log", "untracked.log"])
def test_a_large_index_tells_which_ignored_files_are_tracked(scene, layout, first):
    enlarge_index(scene)
    scene.sh("echo 1 | tee tracked.log untracked.log")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.sh("git add -f tracked.log")
    for path in (first, "tracked.log", "untracked.log"):
        alice.write(path)
    bob.assert_cannot_write("tracked.log", alice)
    bob.write("untracked.log")
    assert [event["path"] for event in bob.events() if event["event"] == "locked"] == ["tracked.log"]


def test_reading_a_large_index_holds_up_nobody(scene, holdup, layout):
    alice, bob = holdup.agents(layout, "alice", "bob")
    alice.write("src/built.log")
    enlarge_index(scene)
    with holdup.at("index", lambda: alice.send(puppet.write, "src/built.log", "alice\n")):
        bob.call(puppet.save_by_rename, "notes.txt", "saved\n")
    alice.receive()
    assert "src/built.log" not in bob.locks()


@pytest.mark.parametrize("count", [32, 33, 600])
def test_the_commit_guard_finds_the_last_of_many_locks(scene, layout, count):
    scene.sh(f"mkdir his hers && cd his && seq -w 300 | xargs touch && cd ../hers && seq -w {count} | xargs touch")
    alice, bob = scene.agents(layout, "alice", "bob")
    # The one that is staged comes last among the locks, and past the first page of the changes.
    last = "src/main.c"
    alice.sh(f"touch $(ls -d hers/* | tail -n +2) && echo alice >{last}")
    assert len(bob.locks()) == count
    assert_undone(scene, bob, f"git add his {last}", alice)
    alice.sh("git add " + last)
    bob.sh("git add his")
    assert_undone(scene, bob, "git commit -qm both", alice)
    bob.sh("git commit -qm own his")
    assert bob.sh(f"git status --porcelain {last} his") == f"M  {last}\n"
