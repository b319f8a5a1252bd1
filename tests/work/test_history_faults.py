"""Bad input, a full disk and damage each give one clear line, and lose nothing more."""
import glob
import os
import shlex
import subprocess
from unittest.mock import ANY

import pytest

from support import daemons, puppet
from support.faults import assert_fails_closed, state_file, unmount
from support.preload import preloading
from support.snapshot import snapshot
from support.work import LARGE, content_files, failure, history, kept, leave, owners

ODD_NAMES = ["*", "[a]", "-n", "--", ":(top)x", ":!a", "new\nline", "not\udcffutf8", "back\\slash", ' "quoted" ']


@pytest.fixture
def alice(scene):
    return scene.mount("alice")


def destroy(agent, path, text):
    agent.write(path, text)
    agent.sh("rm " + path)


def test_an_unknown_id_or_path(scene, alice):
    destroy(alice, "new", "a")
    [version] = history(alice)
    before = snapshot(scene)
    for name in ("0123456789ab", "HEAD", "''", version["id"] + ".99", version["id"] + ".", "9" * 300, "$'a\\nb\\xff'"):
        failure(alice, "axisfs restore " + name, "no version with the id")
    failure(alice, f"axisfs restore {version['id']} new README", "nothing was restored", "README")
    failure(alice, f"axisfs restore --to src {version['id']}", "does not exist yet")
    assert snapshot(scene) == before


@pytest.mark.parametrize("since, words", [("mkdir -p a/file; echo x > a/file/x", "a/file is a directory now"),
                                          ("rmdir a; echo x > a", "a is no longer a directory"),
                                          ("rmdir a; ln -s src a", "a is no longer a directory")])
def test_a_file_and_a_directory_that_changed_places(scene, alice, since, words):
    alice.sh("mkdir a; echo a > a/file; echo a > other; rm other a/file; " + since)
    before = snapshot(scene)
    failure(alice, "axisfs restore " + history(alice)[0]["id"], "nothing was changed", words)
    assert snapshot(scene) == before


def test_odd_names_stay_names(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    bob.sh("echo b > a; git add a")
    for name in ODD_NAMES:
        path = shlex.quote(name)
        alice.sh(f"echo one > ./{path}; rm ./{path}")
        [version] = history(alice, name)
        alice.sh(f"axisfs restore -- {version['id']} {path}")
        assert alice.sh(f"axisfs diff -- {path} | grep -c ^diff; axisfs status -- {path} | wc -l") == "1\n2\n", name
        alice.sh(f"axisfs commit -m x -- {path} && echo two > ./{path} && git --literal-pathspecs add -- {path} && "
                 f"axisfs discard -- {path}")
        assert alice.sh("git show -z --name-only --format=") == name + "\0"
        assert scene.on_disk(name) == "one\n"
    assert alice.sh("git status -s") == "A  a\n"


@pytest.mark.needs_root("a small disk")
def test_a_full_disk_changes_nothing(scene):
    os.mkdir(scene.path("disk"))
    scene.sh(f"mount -t tmpfs -o size=8m tmpfs {scene.path('disk')}")
    scene.use_repository(scene.path("disk/repo"))
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, "yes a | head -c 1000000 | tee large > gone; echo a > small; rm small gone")
    command = history(bob)[0]["id"]
    ballast = scene.path("disk/ballast")
    scene.sh(f"cat /dev/zero > {ballast}; truncate -s -400k {ballast}")
    assert_fails_closed(scene, bob, "large", "ENOSPC", "large was left as it is", "cannot be kept", "No space")
    done = bob.run("axisfs restore " + command)
    assert done.returncode == 1 and done.stderr.startswith("axisfs: cannot write gone: No space")
    assert len(done.stderr.splitlines()) == 1
    assert owners(bob) == {"large": "alice"}
    os.unlink(ballast)
    bob.sh(f"echo b > large; axisfs restore {command}")
    assert kept(scene, bob, "large") == [scene.on_disk("gone")]


# The program, and not the mount, believes that the disk is nearly full.
LITTLE_ROOM = """#include <sys/statvfs.h>
int fstatvfs64(int fd, struct statvfs *disk)
{ *disk = (struct statvfs){.f_frsize = 4096, .f_blocks = 1000, .f_bfree = 10, .f_bavail = 10}; return 0; }"""


def test_a_version_that_would_fill_the_disk_is_not_written(scene, alice):
    destroy(alice, "fits", "a" * 40960)
    destroy(alice, "large", "a" * 40961)
    fits, large = (f"{preloaded(scene, LITTLE_ROOM)} axisfs restore {version['id']}" for version in history(alice))
    before = snapshot(scene)
    failure(alice, large, "cannot write large: No space")
    assert snapshot(scene) == before
    alice.sh(fits)
    assert scene.on_disk("fits") == "a" * 40960


def preloaded(scene, source):
    return shlex.join(["env", *map("=".join, preloading(scene, source).items())])


def failing_renames(condition):
    """`count` is of the renames so far, with this one."""
    return f"""#include <errno.h>
        #include <fcntl.h>
        int renameat2(int, const char *, int, const char *, unsigned), count;
        int renameat(int one, const char *from, int other, const char *to)
        {{ count++; return {condition} ? errno = EIO, -1 : renameat2(one, from, other, to, 0); }}
        int rename(const char *from, const char *to) {{ return renameat(AT_FDCWD, from, AT_FDCWD, to); }}"""


def files_of(scene):
    """All but the inode and its times of change."""
    return scene.sh("find . -name .git -prune -o -name .axis -prune -o -type d -printf '%p %m\\n' -o "
                    "-printf '%p %m %T@ %l\\n' -type f -exec cksum {} + | sort", scene.behind("."))


@pytest.mark.parametrize("mounted", [True, False])
def test_a_discard_that_fails_at_its_last_file_takes_the_others_back(scene, mounted):
    scene.sh("mkdir -p dir/sub gone; for f in edited large link file dir/sub/x gone/x zzz; do echo $f > $f; done; "
             "git add . && git commit -qm more")
    alice = scene.mount("alice")
    leave(alice, f"echo a | tee zzz new > edited; chmod 751 edited; yes | head -c {2 * LARGE} > large; "
                 "ln -sf edited link; rm -r file dir gone; echo a > dir; mkdir -p file/empty; echo a > file/x")
    if not mounted:
        unmount(scene, alice)
    who = alice if mounted else scene
    before, work = files_of(scene), owners(who)
    discard = "axisfs discard --agent alice"
    failure(who, f"{preloaded(scene, failing_renames('count == 7'))} {discard}",
            "nothing was changed: cannot put back zzz: Input/output error")
    # A file that was put back and removed again is the caller's removal.
    again = {} if mounted else dict.fromkeys(["dir/sub/x", "file", "gone/x"], ANY)
    assert (files_of(scene), owners(who)) == (before, {**work, **again})
    assert not mounted or who.sh(f"{discard} > /dev/null; git status -s") == ""


@pytest.mark.parametrize("failing, words, left", [("count == 2", "nothing was changed", "bob\n"),
                                                  ("count >= 2", "one stays changed: Input/output", "alice\n")])
def test_a_restore_that_fails_says_what_stays(scene, failing, words, left):
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, "echo alice | tee one > two; rm one two")
    leave(bob, "echo bob | tee one > two")
    done = alice.run(f"{preloaded(scene, failing_renames(failing))} axisfs restore {history(alice)[0]['id']}")
    assert done.returncode == 1 and "cannot put back two" in done.stderr and words in done.stderr
    assert (scene.on_disk("one"), scene.on_disk("two")) == (left, "bob\n")
    assert owners(alice) == {"one": left.strip(), "two": "bob"}
    assert ("axisfs restore" in done.stdout) == (left == "alice\n") and "bob\n" in kept(scene, alice, "one")


def spoil(path, text):
    """Flips a bit where the file has the text."""
    with open(path, "r+b") as file:
        file.seek(file.read().index(text.encode()))
        file.write(bytes([ord(text[0]) ^ 1]))


@pytest.mark.parametrize("size", [20, LARGE])
def test_damaged_content_is_found_and_never_restored(scene, alice, size):
    destroy(alice, "hurt", "precious".ljust(size))
    destroy(alice, "whole", "other")
    hurt, whole = history(alice)
    # This also brings all into history.db itself.
    alice.sh("axisfs history --forget nothing")
    unmount(scene, alice)
    spoil((content_files(scene) or [state_file(scene, "history/history.db")])[0], "precious")
    failure(scene, "axisfs restore " + hurt["id"], "hurt is damaged")
    assert scene.sh("git status -s") == ""
    done = scene.run("axisfs doctor")
    assert done.returncode == 1 and "axisfs history --forget hurt" in done.stdout
    scene.sh(f"axisfs history --forget hurt && axisfs doctor && axisfs restore {whole['id']}")


def test_a_damaged_database_is_reported_and_its_cure_deletes_no_content(scene, alice):
    destroy(alice, "large", "precious".ljust(LARGE))
    alice.sh("axisfs history --forget nothing")
    unmount(scene, alice)
    database = state_file(scene, "history/history.db")
    puppet.write(database, "x" * 8192)
    bob = scene.mount("bob")
    destroy(bob, "later", "b")
    for command in ("history", "status", "restore 0123456789ab"):
        failure(bob, "axisfs " + command, "history.db is damaged", "move that file")
    assert "history.db is damaged" in bob.run("axisfs doctor").stdout
    os.rename(database, scene.path("damaged.db"))
    assert kept(scene, bob, "later") == ["b"]
    [large] = glob.glob(state_file(scene, "history/contents*/*"))
    assert puppet.read(large) == "precious".ljust(LARGE)


@pytest.fixture
def log(scene, alice):
    """The log of a killed daemon, which has three versions that history.db has not."""
    alice.sh("echo a > README; axisfs history --forget nothing")
    holder = scene.start(["flock", "-F", state_file(scene, "history"), "sh", "-c", "echo; exec sleep 100"],
                         stdout=subprocess.PIPE)
    holder.stdout.readline()
    scene.sh("echo first-text > one; echo second-text > second-name; echo third-text > three")
    for path in ("one", "second-name", "three"):
        alice.write(path)
    daemons.kill(alice.daemon)
    scene.end_processes([holder])
    return state_file(scene, "history/log")


@pytest.mark.parametrize("text", ["second-text", "second-name"])
def test_damage_to_the_log_is_reported_and_spares_the_rest(scene, log, text):
    spoil(log, text)
    assert [version["path"] for version in history(scene) if version["kept"]] == ["one", "three"]
    done = scene.run("axisfs doctor")
    assert done.returncode == 1 and "log was found damaged" in done.stdout
    assert "history is sound" in scene.run("axisfs doctor").stdout


def test_half_a_record_is_no_damage(scene, log):
    os.truncate(log, puppet.read(log).encode(errors="surrogateescape").index(b"third-text"))
    destroy(scene.mount("bob"), "four", "b")
    assert [version["path"] for version in history(scene)] == ["one", "second-name", "four"]
    assert "history is sound" in scene.run("axisfs doctor").stdout


def test_the_cure_for_damaged_locks_leaves_the_history_whole(scene, alice):
    alice.sh("echo one > README; rm README; echo two > README")
    unmount(scene, alice)
    puppet.write(state_file(scene), "x" * 8192)
    failure(scene, "axisfs locks", "locks.db is damaged", "remove that file")
    os.unlink(state_file(scene))
    assert (kept(scene, scene, "README"), owners(scene)) == (["one\n"], {"README": "alice"})
