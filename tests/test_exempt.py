"""Which names take no lock, as rules and the index change."""
import time

from support import puppet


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
