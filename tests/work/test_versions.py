"""Whatever tool destroys content that git does not have, that version is kept and comes back."""
import os
import re

import pytest

from support import puppet
from support.scene import wait_until
from support.work import LARGE, content_files, failure, history, is_stored, kept, leave, owners

PYTHON = "/usr/bin/python3 -ISc"
TOOLS = {
    "redirection": "echo x > $f",
    "append": "echo x >> $f",
    "in place": "echo x | dd of=$f conv=notrunc status=none",
    "truncate": "truncate -s 1 $f",
    "hole": "fallocate --punch-hole -l 4096 $f",
    "cp": "cp README $f",
    "sed": "sed -i 1d $f",
    "mv": "echo x > $f.new; mv $f.new $f",
    "rm": "rm $f",
    "vim": "mv $f $f~; echo x > $f; rm $f~",
    "backup": "mv $f $f.bak; echo x > $f; rm $f.bak",
    "symlink": "ln -sf README $f",
    "to an exempt name": "mv $f $f.log; rm $f.log",
    "mmap": f"{PYTHON} \"import mmap; f = open('$f', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:1] = b'x'; m.close()\"",
    "removed while open": "exec 3<> $f; rm $f; echo x >&3",
    "removed beside a link": "ln $f $f.log; rm $f; echo x 1<> $f.log",
    "git": "git clean -fq $f",
}


@pytest.fixture
def two(scene):
    return scene.agents("shared", "alice", "bob")


@pytest.mark.parametrize("last", ["git reset -q --hard", "mv README README.log"])
def test_what_a_shell_wrote_is_not_the_scratch_of_the_program_that_it_becomes(scene, two, last):
    two[0].sh(f"echo alice > README; exec {last}")
    assert kept(scene, two[0], "README") == ["alice\n"]


@pytest.mark.parametrize("size", [100, LARGE])
def test_every_way_of_saving_keeps_the_version(scene, two, size):
    alice, bob = two
    texts = {f"file{number}": f"{tool}\n".ljust(size, ".") for number, tool in enumerate(TOOLS)}
    for path, text in texts.items():
        alice.write(path, text)
    leave(alice, "chmod 750 file*")
    for path, command in zip(texts, TOOLS.values()):
        bob.sh(f"set -e; f={path}; {command}")
    versions = history(bob)
    for (path, text), tool in zip(texts.items(), TOOLS):
        version = next((version for version in versions if version["path"] == path), None)
        assert version and (version["owner"], version["agent"]) == ("alice", "bob"), tool
        bob.sh(f"axisfs restore {version['id']} {path}")
        assert scene.on_disk(path) == text and os.lstat(scene.behind(path)).st_mode == 0o100750, tool
    assert {owners(bob)[path] for path in texts} == {"alice"}


def test_a_write_through_another_hard_link_is_kept(scene, two):
    alice, bob = two
    leave(alice, "echo a > one; ln one other")
    bob.sh("echo b > other")
    assert kept(scene, bob, "other") == ["a\n"]


def test_symlinks_empty_files_and_directories_come_back(scene, two):
    alice, bob = two
    leave(alice, "mkdir -p a/b; ln -s ../nowhere a/link; : > a/b/empty")
    bob.sh("rm -r a")
    [command] = {version["id"] for version in history(bob)}
    bob.sh("axisfs restore " + command)
    assert bob.sh("readlink a/link; wc -c < a/b/empty") == "../nowhere\n0\n"


def test_a_directory_that_moves_to_an_ignored_place_is_kept(scene, two):
    alice, bob = two
    leave(alice, "echo a > src/main.c")
    bob.sh("mv src out; rm -r out")
    assert kept(scene, bob, "src/main.c") == ["a\n"]


def test_a_guests_change_to_unowned_content_is_kept(scene):
    scene.sh("echo before > README")
    scene.mount_in_place()
    scene.sh("echo guest > README")
    assert [version["owner"] for version in history(scene)] == [None]
    assert kept(scene, scene, "README") == ["before\n"]


def test_nothing_is_copied_for_reads_exempt_names_or_committed_files(scene):
    scene.sh(f"head -c {LARGE} /dev/urandom > large; git add .; git commit -qm large; echo dirty > dirty")
    alice = scene.mount("alice")
    alice.sh("cat dirty; mkdir out; for n in 1 2; do echo secret$n | tee a.log > out/a; done; rm -r out a.log; "
             "echo a > README; rm notes.txt; sed -i 1d src/main.c; echo a > large; mv src/util.c src/net")
    assert history(alice) == [] and content_files(scene) == [] and not is_stored(scene, "secret")


def test_an_ignored_file_that_git_removes_is_kept_unless_its_directory_is_ignored(scene, two):
    alice, bob = two
    alice.sh("echo key > env.log; mkdir out; echo object > out/a")
    bob.sh("git clean -fdxq")
    [version] = history(bob)
    bob.sh("axisfs restore " + version["id"])
    assert scene.on_disk("env.log") == "key\n"


def test_only_an_owners_own_saves_are_thinned(scene, two):
    alice, bob = two
    alice.execute("for n in range(50): save('new', f'{n}\\n')", save=puppet.write)
    first = kept(scene, alice, "new")
    assert first[0] == "0\n" and len(first) < 10
    leave(alice, "rm new; echo 50 > new; echo 51 > new; git add new; echo 52 > new; git checkout -q new; echo 53 > new")
    leave(bob, "echo 54 > new")
    leave(alice, "echo 55 > new")
    assert {"49\n", "52\n", "53\n", "54\n"} <= set(kept(scene, alice, "new"))


def test_a_change_of_owner_is_kept_though_the_bytes_were_once_the_new_owners(scene, two):
    alice, bob = two
    leave(bob, "echo b > one")
    leave(alice, "mv one other")
    bob.sh("echo more >> other; axisfs discard")
    assert (scene.on_disk("other"), owners(bob)["other"]) == ("b\n", "alice")


def test_one_command_has_one_id_and_shows_no_argument(scene, two):
    alice, bob = two
    leave(alice, "echo a > README; echo a > notes.txt; echo a > one; echo a > two")
    bob.sh("git -c secret.key=hush reset -q --hard; rm one; rm two")
    versions = history(bob)
    assert [(version["path"], version["command"]) for version in versions] == [
        ("README", "git reset"), ("notes.txt", "git reset"), ("one", "rm"), ("two", "rm")]
    assert [version["id"] == versions[0]["id"] for version in versions] == [True, True, False, False]
    assert len({version["id"] for version in versions}) == 3 and not is_stored(scene, "hush")
    assert bob.sh("git for-each-ref --format='%(refname)'; git stash list") == "refs/heads/main\n"


@pytest.mark.parametrize("command", ["git reset -q --hard", "rm README notes.txt"])
def test_whoever_destroys_anothers_work_is_told_once(scene, pair, command):
    alice, bob = pair
    leave(alice, "echo a > README; echo a > notes.txt")
    cure = re.search("axisfs restore \\w+", failure(bob, command, "work of alice", status=0))[0]
    bob.sh(cure)
    assert bob.sh("cat README notes.txt") == "a\na\n"
    wait_until(lambda: bob.locks() == {})
    assert owners(bob) == {"README": "alice", "notes.txt": "alice"}
    assert alice.run(command).stderr == ""


def test_restore_is_all_or_none_and_can_be_restored(scene, two):
    alice, bob = two
    leave(alice, "echo a > one; echo a > two")
    leave(bob, "rm one two")
    restore = "axisfs restore " + history(bob)[0]["id"]
    alice.write("two", "later\n")
    failure(bob, restore, "locked by alice", status=75)
    assert bob.sh("ls -A") == ".git\n.gitignore\nREADME\nnotes.txt\nsrc\ntwo\n"
    alice.unlock("two")
    undo = bob.sh(restore).splitlines()[-1].partition("run: ")[2]
    assert bob.sh("cat one two") == "a\na\n"
    bob.sh(undo)
    assert scene.on_disk("two") == "later\n"


def test_a_number_after_the_id_names_one_of_a_commands_versions(scene, two):
    alice, _ = two
    for text in "123":
        alice.write("new", text)
        alice.call(os.unlink, "new")
    ids = [line.split()[0] for line in alice.sh("axisfs history").splitlines()[1:]]
    assert [alice.sh(f"axisfs restore {name} > /dev/null; cat new") for name in ids] == ["1", "2", "3"]


def test_equal_content_is_stored_once(scene, two):
    alice, _ = two
    alice.sh(f"head -c {LARGE} /dev/urandom | tee one two > three; rm one two; echo > three")
    assert len(history(alice)) == 3 and len(content_files(scene)) == 1


@pytest.mark.parametrize("size", [20, LARGE])
def test_forget_erases_the_bytes(scene, two, size):
    alice, _ = two
    for path, text in (("a/secret", "hunter2"), ("a/twin", "common"), ("a-other", "common")):
        alice.sh("mkdir -p a")
        alice.write(path, text.ljust(size))
    alice.sh("rm -r a a-other")
    assert is_stored(scene, "hunter2")
    assert "erased 2 versions" in alice.run("axisfs history --forget a").stderr
    assert not is_stored(scene, "hunter2") and history(alice, "a") == []
    assert kept(scene, alice, "a-other") == ["common".ljust(size)]
    assert alice.run("axisfs history --forget").returncode == 2
