"""Which names take no lock, as rules and the index change."""
import time

import pytest

from support import puppet
from support.checkout import SETTLING
from support.scene import wait_until


def test_axisignore_overrides_git_both_ways(scene, pair):
    alice, bob = pair
    alice.sh(r"printf '\xef\xbb\xbf*.snap  \r\n!secret.log\r\n!out/\r\nnotes.txt' >.axisignore; mkdir out;"
             "echo x | tee a.snap secret.log other.log out/built notes.txt")
    assert set(bob.locks()) == {".axisignore", "secret.log", "out/built"}


def test_rules_edited_behind_the_mount_apply_within_a_second(scene):
    alice = scene.mount("alice")
    alice.sh("echo x | tee src/one.log src/one.tmp")
    puppet.write(scene.behind("src/.gitignore"), "!*.log\n*.tmp\n")
    time.sleep(1)
    alice.sh("echo x | tee src/two.log src/two.tmp")
    assert set(alice.locks()) == {"src/one.tmp", "src/two.log"}


def test_an_ignored_file_locks_as_soon_as_it_is_tracked(scene, pair):
    alice, bob = pair
    alice.sh("echo x >kept.log; git add -f kept.log; echo y >kept.log")
    bob.assert_cannot_write("kept.log", alice)


def test_rules_past_the_limit_exempt_nothing_and_say_so(scene):
    puppet.append(scene.behind(".gitignore"), "# filler\n" * 120000)
    alice = scene.mount("alice")
    assert ".gitignore is larger than the limit of 1 MiB" in alice.run("echo x >a.log").stderr
    assert alice.locks() == {"a.log": "alice"}


def append_bytes(path, data):
    with open(path, "ab") as file:
        file.write(data)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16", "utf-32-le"])
@pytest.mark.parametrize("file", [".axisignore", ".gitignore", ".git/info/exclude"])
def test_a_line_that_is_not_text_exempts_nothing(scene, file, encoding):
    puppet.write(scene.behind(file), "*.tmp\n")
    append_bytes(scene.behind(file), "*.snap\r\n".encode(encoding))
    alice = scene.mount("alice")
    assert f"line 2 of {file} is not text" in alice.run("echo x | tee README new a.snap a.tmp").stderr
    assert set(alice.locks()) == {"README", "new", "a.snap"}


def test_a_negation_that_is_not_text_still_locks(scene):
    append_bytes(scene.behind(".axisignore"), "!secret.log\r\n".encode("utf-16"))
    alice = scene.mount("alice")
    assert "ignored files take locks too" in alice.run("echo x >secret.log").stderr
    assert alice.locks() == {"secret.log": "alice"}


def test_rules_follow_core_ignorecase(scene):
    scene.sh(r"git config core.ignoreCase true; printf '!keep.log\n' >>.gitignore; echo '*.snap' >.axisignore")
    alice = scene.mount("alice")
    alice.sh("echo x | tee A.LOG KEEP.log A.SNAP")
    assert set(alice.locks()) == {"KEEP.log"}
    alice.sh("git config core.ignoreCase false; sleep 1; echo x >B.LOG")
    wait_until(lambda: set(alice.locks()) == {"B.LOG"})


def test_a_nested_repository_has_its_own_core_ignorecase(scene):
    scene.sh("git clone -q . lib; git -C lib config core.ignoreCase true")
    alice = scene.mount("alice")
    alice.sh("echo x | tee A.LOG lib/A.LOG")
    wait_until(lambda: set(alice.locks()) == {"A.LOG"})


def test_locks_end_when_their_directory_gets_an_ignored_name(scene, pair):
    alice, bob = pair
    alice.sh("mkdir outX7; echo x | tee outX7/TAG outX7/asked; axisfs lock outX7/asked; mv outX7 out")
    wait_until(lambda: bob.locks() == {"out/asked": "alice"}, 5)
    assert bob.events()[-1]["reason"] == "its name has become exempt"
    bob.sh("rm out/TAG")
    bob.assert_cannot_write("out/asked", alice)


@pytest.mark.parametrize("file, behind", [
    (".gitignore", False), (".axisignore", False), ("src/.gitignore", True), (".git/info/exclude", True),
    ("../global", True)])
def test_locks_end_when_a_rule_exempts_them(scene, file, behind):
    scene.sh("touch ../global; git config core.excludesFile '~/global'")
    alice = scene.mount("alice")
    alice.sh("echo x | tee src/a.tmp src/work")
    alice.execute("log = open('src/open.tmp', 'w')")
    time.sleep(SETTLING)
    (scene if behind else alice).sh(f"echo '*.tmp' >>{file}")
    wait_until(lambda: set(alice.locks()) - {file} == {"src/work"}, 5)
    alice.execute("log.write('x'); log.close()")


def test_a_lock_outlasts_a_save_of_the_rule_that_keeps_it(scene):
    puppet.write(scene.behind(".axisignore"), "!secret.log\n")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("secret.log")
    time.sleep(SETTLING)
    bob.sh(": >.axisignore; sleep 0.9; echo '!secret.log' >.axisignore")
    time.sleep(SETTLING)
    bob.assert_cannot_write("secret.log", alice)
