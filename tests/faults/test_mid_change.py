"""What others see while a daemon is in the middle of a change."""
import os
import select

from support import actions, puppet
from support.daemons import copy_descriptors, kill
from support.faults import step_is_under_way
from support.scene import wait_until

CHUNK = 16 << 20
COPY = """
result = "ok"
try:
    for _ in range(6):
        os.copy_file_range(source, target, size, 0)
except OSError as error:
    result = error.strerror
"""


def test_the_claim_is_on_disk_before_the_file_changes(scene, holdup):
    puppet.write(scene.behind("draft"), "draft\n")
    daemon = scene.mount_in_place(environment=holdup.environment)
    alice = scene.run_agent("alice")
    with holdup.at("overwrite", lambda: alice.send(puppet.write, "draft", "alice")):
        daemon.kill()
        daemon.wait(60)
    scene.mount_in_place()
    scene.run_agent("bob").assert_cannot_write("draft", alice)


def test_a_daemon_killed_in_the_critical_section_leaves_it_free(scene, holdup):
    alice, bob = holdup.agents("separate", "alice", "bob")
    # A copy of the byte locks' descriptor, such as the helper or a successor has, must not keep the flock.
    kept = copy_descriptors(alice.daemon, lambda target, info: target.endswith("/.git/axis") and "OFDLCK" in info)
    try:
        with holdup.at("overwrite", lambda: alice.send(puppet.write, "README", "alice")):
            assert kept and step_is_under_way(scene)
            kill(alice.daemon)
        bob.write("notes.txt")
    finally:
        for descriptor in kept:
            os.close(descriptor)
    wait_until(lambda: bob.locks() == {"notes.txt": "bob"})


def test_no_release_comes_between_a_claim_and_its_change(scene, holdup):
    puppet.write(scene.behind("draft"), "draft\n")
    alice, bob = holdup.agents("separate", "alice", "bob")
    bob.call(actions.all_locks)
    with holdup.at("overwrite", lambda: alice.send(puppet.write, "draft", "alice")):
        bob.send(actions.ask, "unlock", "draft", force=True)
        assert not select.select([bob.process.stdout], [], [], 0.5)[0], "the lock was forced in the middle of a step"
    alice.receive()
    bob.receive()
    assert [event["event"] for event in bob.events()][:2] == ["locked", "forced"]


def test_a_write_under_way_is_over_before_the_next_holder_begins(scene):
    with open(scene.behind("source"), "wb") as file:
        file.write(b"x" * CHUNK)
    alice, bob = scene.agents("separate", "alice", "bob")
    source = alice.call(os.open, "source", os.O_RDONLY)
    for number in range(8):
        # Exempt, so that alice writes with no lock and bob can take one at any moment.
        name = f"{number}.log"
        target = alice.call(os.open, name, os.O_WRONLY | os.O_CREAT)
        alice.send(puppet.execute, COPY, {"source": source, "target": target, "size": CHUNK})
        wait_until(lambda: os.path.getsize(scene.behind(name)), 30)
        bob.call(actions.ask, "lock", name)
        size = os.path.getsize(scene.behind(name))
        assert alice.receive() in ("ok", "Device or resource busy")
        alice.assert_refused(bob, os.write, target, b"late")
        assert os.path.getsize(scene.behind(name)) == size
        os.truncate(scene.behind(name), 0)
