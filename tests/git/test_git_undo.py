"""The undo loses nothing: not what others wrote meanwhile, not a lock, and not when the daemon is killed."""
import glob
import os
import time

from support import puppet
from support.checkout import SETTLING, Paused, journals, kept_in
from support.scene import wait_until

REFUSED = "git restore src/main.c"


def test_a_file_written_meanwhile_stays_and_the_earlier_version_is_kept(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.sh("echo bob | tee README notes.txt")
    command = Paused(scene, bob, "git restore README notes.txt", REFUSED)
    puppet.write(scene.behind("README"), "meanwhile\n")
    done = command.resume()
    assert done.returncode != 0
    assert "stays partly applied where another process wrote meanwhile: README." in done.stderr
    assert (scene.on_disk("README"), scene.on_disk("notes.txt")) == ("meanwhile\n", "bob\n")
    assert puppet.read(kept_in(scene, done.stderr) + "/README") == "bob\n"


def test_a_write_between_two_of_the_commands_own_is_restored(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.write("README")
    command = Paused(scene, bob, "git restore README", "git restore README && " + REFUSED)
    puppet.write(scene.behind("README"), "meanwhile\n")
    done = command.resume()
    assert scene.on_disk("README") == "meanwhile\n"
    assert puppet.read(kept_in(scene, done.stderr) + "/README") == "bob\n"


def undo_a_late_write(scene, pair, meanwhile):
    """git opens the file `made`, writes it once `meanwhile` has run, and is then refused."""
    alice, bob = pair
    alice.write("src/main.c")
    late_write = f"({meanwhile}; echo HEAD) | git log --output=made --stdin"
    done = Paused(scene, bob, "true", f"{late_write} && {REFUSED}").resume()
    assert done.returncode != 0 and "locked by alice" in done.stderr


def test_a_write_into_a_file_that_the_command_has_open_is_restored(scene, pair):
    made = scene.behind("made")
    undo_a_late_write(scene, pair, f"until test -e {made}; do :; done; sleep 0.02; echo meanwhile >>{made}")
    assert scene.on_disk("made") == "meanwhile\n"


def test_a_write_of_the_command_does_not_reach_a_file_that_it_has_saved(scene, pair):
    undo_a_late_write(scene, pair, "until test -e made; do :; done; ln made link.log; git clean -qfx link.log")
    assert scene.on_disk("link.log") == ""


def test_a_commit_made_meanwhile_is_never_undone(scene, pair):
    alice, bob = pair
    alice.sh("echo alice | tee src/main.c notes.txt")
    bob.write("README")
    command = Paused(scene, bob, "git commit -m first README", REFUSED)
    alice.sh("git commit -m second notes.txt")
    done = command.resume()
    assert done.returncode != 0 and "stays partly applied" in done.stderr
    assert alice.sh("git log --format=%s").split() == ["second", "first", "start"]
    assert alice.sh("git status --porcelain") == " M src/main.c\n"


def test_a_branch_that_got_a_commit_meanwhile_stays_checked_out(scene, pair):
    alice, bob = pair
    bob.sh("git switch -qc topic && echo topic >README && git commit -qm first README && git switch -q main")
    alice.sh("echo alice | tee src/main.c notes.txt")
    command = Paused(scene, bob, "git switch topic", REFUSED)
    alice.sh("git commit -m second notes.txt")
    done = command.resume()
    assert done.returncode != 0 and "stays partly applied" in done.stderr
    assert alice.sh("git branch --show-current; git log --format=%s").split() == ["topic", "second", "first", "start"]
    assert alice.sh("git status --porcelain") == " M src/main.c\n"


def test_a_file_made_meanwhile_keeps_its_directory(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.sh("mkdir new; echo bob >new/a; git add new; rm -r new")
    command = Paused(scene, bob, "git restore new", REFUSED)
    alice.write("new/b")
    assert command.resume().returncode != 0
    assert (scene.on_disk("new/a"), scene.on_disk("new/b")) == (None, "alice\n")


def test_a_moved_file_that_was_edited_meanwhile_is_not_linked_to_its_old_name(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    command = Paused(scene, bob, "git mv README moved", REFUSED)
    puppet.append(scene.behind("moved"), "meanwhile\n")
    assert "stays partly applied" in command.resume().stderr
    bob.write("README")
    assert scene.on_disk("moved") == "readme\nmeanwhile\n"


def test_work_that_may_come_back_stays_locked(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.sh("echo bob | tee README notes.txt")
    command = Paused(scene, bob, "git commit -m slow notes.txt && git stash push README", REFUSED)
    time.sleep(SETTLING)
    assert "nothing was changed" in command.resume().stderr
    assert (scene.on_disk("README"), scene.on_disk("notes.txt")) == ("bob\n", "bob\n")
    alice.assert_cannot_write("README", bob)
    alice.assert_cannot_write("notes.txt", bob)


def test_storage_is_freed_when_the_command_ends(scene, pair):
    _, bob = pair
    bob.write("README")
    command = Paused(scene, bob, "git restore README", "true")
    assert len(journals(scene)) == 1
    assert command.resume().returncode == 0
    wait_until(lambda: not journals(scene))


def kill_and_mount_again(scene, agent):
    agent.daemon.kill()
    agent.daemon.wait()
    with open(scene.path("said"), "w") as said:
        scene.mount("successor", stderr=said)
    return wait_until(lambda: puppet.read(scene.path("said")))


def test_a_killed_daemon_leaves_every_saved_file(scene):
    bob = scene.mount("bob")
    bob.sh("echo bob | tee README 'un tracked' src/net/socket.c; ln -s README link; rm notes.txt;"
           "mkdir notes.txt; echo inner >notes.txt/inner")
    Paused(scene, bob, "git restore . && git clean -fd", "true")
    place = kept_in(scene, kill_and_mount_again(scene, bob))
    for path in ("README", "un tracked", "src/net/socket.c"):
        assert puppet.read(f"{place}/{path}") == "bob\n"
    assert os.readlink(place + "/link") == "README"
    assert puppet.read(place + "/notes.txt/inner") == "inner\n"
    assert not journals(scene)


def test_a_file_saved_where_a_directory_is_saved_later(scene):
    bob = scene.mount("bob")
    bob.write("README")
    Paused(scene, bob, "git rm -f README && mkdir README && echo inner >README/inner && git clean -fd", "true")
    place = kept_in(scene, kill_and_mount_again(scene, bob))
    assert puppet.read(place + "/README") == "bob\n"
    assert [puppet.read(path) for path in glob.glob(place + "/README.*/inner")] == ["inner\n"]
    assert not journals(scene)


def test_saved_files_of_a_repository_inside_a_plain_directory(scene):
    scene.use_repository(scene.path("plain/app"))
    scene.adopt(scene.path("plain"))
    bob = scene.mount("bob")
    bob.write("app/README")
    Paused(scene, bob, "git -C app restore README", "true")
    place = kept_in(scene, kill_and_mount_again(scene, bob))
    assert puppet.read(place + "/app/README") == "bob\n"


def test_a_new_mount_leaves_a_live_journal_alone(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    bob.write("README")
    command = Paused(scene, bob, "git restore README", REFUSED)
    scene.mount("carol")
    assert "nothing was changed" in command.resume().stderr
    assert scene.on_disk("README") == "bob\n"
