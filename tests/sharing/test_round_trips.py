"""What is sent to the server, counted by a proxy."""
import os
import time

from support import puppet
from support.proxy import CLAIM
from support.team import soon

MAIN, UTIL = "src/main.c", "src/util.c"


def make_files(directory, count):
    os.mkdir(directory)
    for number in range(count):
        puppet.write(f"{directory}/{number}", "new\n")


def test_a_first_change_is_one_round_trip_and_nothing_else_is_any(clones):
    alice, bob = clones.join("alice", proxied=True), clones.join("bob")
    bob.sh(f"echo bob > {UTIL}; echo 1 > README; git commit -qm first README")
    soon(lambda: "Merge commit" in alice.assert_cannot_write("README", bob))
    alice.sh(f"git pull -q --ff-only {bob.root} bob && git checkout -q HEAD~ -- README && git commit -qm back")
    alice.proxy.await_quiet(2.5)
    for count, path in enumerate([MAIN, "README"], 1):
        alice.write(path)
        assert [CLAIM in query for query in alice.proxy.queries] == [True] * count
    alice.sh(f"echo more >> {MAIN}; chmod +x {MAIN}; cat src/*.c; mkdir out; echo x | tee out/file own.log")
    time.sleep(1.5)
    assert len(alice.proxy.queries) == 2

    alice.execute("import subprocess; job = subprocess.Popen(['axisfs', 'wait', path])", path=UTIL)
    alice.proxy.await_quiet()
    assert alice.execute("result = job.poll()") is None
    bob.sh(f"git restore {UTIL}")
    assert alice.execute("result = job.wait(20)") == 0


def test_a_thousand_new_files_in_a_new_directory_are_claimed_together(clones):
    alice, bob = clones.join("alice", proxied=True), clones.join("bob")
    bob.sh("mkdir new")
    alice.call(make_files, "new", 1000)
    bob.assert_cannot_write("new/999", alice)
    soon(lambda: bob.can_write("new/another"))
    bob.assert_cannot_write("new/999", alice)
    assert len(bob.locks()) == 1001 and len(alice.proxy.queries) < 100


def test_with_sharing_off_a_mount_loads_no_libpq_and_makes_no_store(scene):
    alice = scene.mount("alice")
    alice.sh(f"echo alice > {MAIN} && git commit -qam hers")
    assert "libpq" not in puppet.read(f"/proc/{alice.daemon.pid}/maps")
    assert [name for name in os.listdir(scene.behind(".git/axis")) if name.startswith("share")] == []
