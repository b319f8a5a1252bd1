"""A file has one lock under all its names, and the lock follows it."""
import os

import pytest

from support import puppet
from support.scene import wait_until


def test_every_spelling_meets_the_lock(scene, layout):
    scene.sh("ln -s src/main.c symlink && ln -s src directory && ln -s symlink chain && ln src/main.c hard")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("chain")
    assert alice.locks() == {"src/main.c": "alice"}
    reader = bob.call(os.open, "src/main.c", os.O_RDONLY)
    for path in ("src/main.c", "./src//net/../main.c", bob.root + "/src/main.c", "symlink", "directory/main.c",
                 "chain", "hard", f"/proc/self/fd/{reader}"):
        bob.assert_cannot_write(path, alice)
    assert scene.on_disk("src/main.c") == "alice\n"


def test_a_symlink_is_a_file_of_its_own(scene, layout):
    scene.sh("ln -s README symlink && ln -s missing dangling && git add . && git commit -qm links")
    alice, bob = scene.agents(layout, "alice", "bob")
    alice.write("README")
    bob.call(os.unlink, "symlink")
    alice.write("dangling")
    assert bob.locks() == {"README": "alice", "missing": "alice", "symlink": "bob"}
    bob.assert_cannot_write("missing", alice)


def test_a_hard_link_under_an_exempt_name_meets_the_lock(scene, pair):
    alice, bob = pair
    alice.write("README")
    alice.call(os.link, "README", "copy.log")
    bob.assert_cannot_write("copy.log", alice)
    bob.assert_refused(alice, os.link, "README", "other.log")
    assert scene.on_disk("README") == "alice\n"


def test_a_file_created_by_its_holder_is_held_under_a_later_hard_link(scene, pair):
    alice, bob = pair
    alice.write("new")
    os.link(scene.behind("new"), scene.behind("hard"))
    bob.assert_cannot_write("hard", alice)


def test_the_name_stays_held_through_delete_and_save_by_rename(scene, pair):
    alice, bob = pair
    alice.call(os.unlink, "README")
    bob.assert_cannot_write("README", alice)
    alice.write("README")
    alice.call(puppet.save_by_rename, "README", "saved\n")
    bob.assert_cannot_write("README", alice)
    os.link(scene.behind("README"), scene.behind("hard"))
    bob.assert_cannot_write("hard", alice)
    assert scene.on_disk("README") == "saved\n"


def test_a_reused_inode_number_is_another_file(scene, pair):
    alice, bob = pair
    # ext4 gives the lowest free number to the next file. On a disk that never does, this passes easily.
    alice.sh("for i in $(seq 30); do echo old > old$i; done; axisfs lock old*")
    for i in range(1, 31):
        os.unlink(scene.behind(f"old{i}"))
        puppet.write(scene.behind(f"new{i}"), "new\n")
    for i in range(1, 31):
        bob.write(f"new{i}")
    bob.assert_cannot_write("old1", alice)


def test_names_that_only_look_alike_are_different_files(scene, pair):
    alice, bob = pair
    for mine, theirs in [("Auth.ts", "auth.ts"), ("caf\u00e9", "cafe\u0301"), ("a\udcff", "a\udcfe"), ("a%", "ab"),
                         ("src/ne", "src/net/socket.c"), ("src\uff0fmain.c", "src/main.c")]:
        alice.write(mine)
        bob.write(theirs)
        bob.assert_cannot_write(mine, alice)
        assert (scene.on_disk(mine), scene.on_disk(theirs)) == ("alice\n", "bob\n")


def test_a_renamed_file_is_held_at_both_names_with_its_intent(pair):
    alice, bob = pair
    alice.sh("axisfs lock --intent 'tidy up' README && mv README src/README")
    bob.assert_cannot_write("README", alice)
    assert ' for "tidy up" ' in bob.assert_cannot_write("src/README", alice)


def test_locks_follow_a_renamed_directory(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    alice.write("src/net/socket.c")
    alice.call(os.rename, "src", "lib")
    assert bob.locks() == {"lib/main.c": "alice", "lib/net/socket.c": "alice"}
    wait_until(lambda: bob.call(os.path.isdir, "lib"))
    bob.assert_cannot_write("lib/net/socket.c", alice)
    bob.write("lib/util.c")
    assert scene.on_disk("lib/net/socket.c") == "alice\n"


def test_a_process_inside_a_renamed_directory_meets_the_new_name(scene, pair):
    alice, bob = pair
    bob.call(os.chdir, "src")
    alice.sh("rm src/main.c && axisfs lock src/main.c && mv src lib")
    assert "lib/main.c is locked" in bob.assert_cannot_write("main.c", alice)
    assert scene.on_disk("lib/main.c") is None


def test_a_failed_rename_of_a_directory_moves_no_lock(pair):
    alice, bob = pair
    alice.sh("mkdir full && echo > full/file.log && echo alice > src/main.c")
    assert alice.outcome(os.rename, "src", "full") == "ENOTEMPTY"
    assert bob.locks() == {"src/main.c": "alice"}


@pytest.mark.parametrize("other, locks", [
    ("lib", {"lib/main.c": "alice", "src/new.c": "alice"}),
    ("README", {"README/main.c": "alice", "lib/new.c": "alice", "src": "alice"}),
])
def test_locks_follow_an_exchange(pair, other, locks):
    alice, bob = pair
    alice.sh("mkdir lib && echo alice | tee src/main.c lib/new.c")
    alice.call(puppet.exchange, "src", other)
    assert locks.items() <= bob.locks().items()
    assert "src/main.c" not in bob.locks()
    wait_until(lambda: bob.call(os.path.exists, other + "/main.c"))
    bob.assert_cannot_write(other + "/main.c", alice)
