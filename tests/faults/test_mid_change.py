"""What others see while a daemon is in the middle of a change."""
import contextlib
import fcntl
import os
import select
import signal

from support import actions, puppet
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


@contextlib.contextmanager
def held_up_in_open(scene, agent, path):
    """The agent writes `path`, and a lease keeps its daemon inside the open of the backing file."""
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(scene.behind(path)) as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        agent.send(puppet.write, path, agent.name)
        wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_UNLCK, 30)
        yield
    signal.signal(signal.SIGIO, before)


def test_the_claim_is_on_disk_before_the_file_changes(scene):
    puppet.write(scene.behind("draft"), "draft\n")
    daemon = scene.mount_in_place()
    alice = scene.run_agent("alice")
    with held_up_in_open(scene, alice, "draft"):
        daemon.kill()
        daemon.wait(60)
    scene.mount_in_place()
    scene.run_agent("bob").assert_cannot_write("draft", alice)


def test_no_release_comes_between_a_claim_and_its_change(scene):
    puppet.write(scene.behind("draft"), "draft\n")
    alice, bob = scene.agents("separate", "alice", "bob")
    bob.call(actions.all_locks)
    with held_up_in_open(scene, alice, "draft"):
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
