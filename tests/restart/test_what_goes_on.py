"""All that is open, held or awaited is still so after a takeover."""
import fcntl
import os
import select
import signal

import pytest

from support import puppet
from support.checkout import Paused, hook, journals, snapshot
from support.scene import wait_until
from support.takeover import kill_server, replace_server


@pytest.fixture(params=["kill", "restart"])
def take_over(request, scene):
    return lambda agent: replace_server(scene, agent, request.param)


def test_open_files_directories_and_mappings(scene, pair, take_over):
    alice, _ = pair
    alice.sh("mkdir many && cd many && touch $(seq 3000)")
    alice.execute("""
import mmap, os
os.chdir("src")
log = os.open("main.c", os.O_WRONLY | os.O_APPEND)
gone = os.open("gone", os.O_RDWR | os.O_CREAT); os.write(gone, b"kept"); os.unlink("gone")
mapped = mmap.mmap(os.open("util.c", os.O_RDWR), 4); mapped[0] = ord("U")
listing = os.scandir("../many"); names = [next(listing).name]
whoami = os.open("../.axis/whoami", os.O_RDONLY); status = os.open("../.axis/status", os.O_RDONLY)
os.rename("../src", "../lib")
""")
    take_over(alice)
    assert alice.execute("""
os.write(log, b"more\\n"); mapped[1] = ord("T"); mapped.flush(); open("new", "w").close()
names += [entry.name for entry in listing]
result = os.pread(gone, 9, 0), os.fstat(gone).st_nlink, sorted(map(int, names)), os.read(whoami, 9), os.read(status, 4)
""") == (b"kept", 0, list(range(1, 3001)), b"alice\n", b"PATH")
    assert [scene.on_disk("lib/" + name) for name in ("main.c", "util.c", "new")] == ["main\nmore\n", "UTil\n", ""]


def test_locks_and_fencing(scene, pair, take_over):
    alice, bob = pair
    fd = alice.call(os.open, "README", os.O_WRONLY)
    refusal = bob.assert_cannot_write("README", alice)
    take_over(alice)
    assert bob.refusals() == [refusal]
    bob.assert_cannot_write("README", alice)
    assert "open for writing" in bob.run("axisfs unlock --force README").stderr
    bob.write("README")
    alice.assert_refused(bob, os.write, fd, b"late\n")
    assert scene.on_disk("README") == "bob\n"


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf])
def test_file_locks_and_those_who_wait(pair, take_over, lock):
    alice, bob = pair
    held, wanted = (agent.call(os.open, "x.log", os.O_RDWR | os.O_CREAT) for agent in pair)
    alice.call(lock, held, fcntl.LOCK_EX)
    bob.send(lock, wanted, fcntl.LOCK_EX)
    take_over(alice)
    take_over(bob)
    assert not select.select([bob.process.stdout], [], [], 0.2)[0], "both have the lock"
    alice.call(os.close, held)
    bob.receive()
    assert alice.outcome(lock, alice.call(os.open, "x.log", os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB) == "EAGAIN"


def test_a_waiting_command(scene, take_over):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("README")
    bob.send(puppet.run, "axisfs lock --wait 50s README")
    wait_until(lambda: '"bob"' in alice.sh("axisfs status --json"))
    take_over(alice)
    alice.unlock("README")
    assert bob.receive().returncode == 0
    assert alice.locks() == {"README": "bob"}


def test_stale_reads_and_owners(scene, pair, take_over):
    alice, bob = pair
    alice.read("README")
    bob.write("README")
    bob.unlock("README")
    alice.read("notes.txt")
    alice.write("notes.txt")
    take_over(alice)
    assert alice.outcome(puppet.write, "README", "stale\n") == "ESTALE"
    alice.write("notes.txt", "again\n")
    assert "+bob" in alice.sh("axisfs diff --agent bob")


def test_what_the_first_server_learned_from_git(scene, take_over):
    puppet.write(scene.path("ignored"), "*.tmp\n")
    scene.sh(f"git config core.excludesFile {scene.path('ignored')}")
    alice, bob = scene.agents("shared", "alice", "bob")
    take_over(alice)
    alice.sh("echo x > a.tmp && echo x > README && git commit -qam mine")
    bob.write("a.tmp")
    wait_until(lambda: alice.locks() == {})


def test_changes_behind_the_mount_meanwhile(scene):
    alice = scene.mount("alice")
    assert alice.outcome(os.stat, "later") == "ENOENT" and alice.call(os.stat, "README").st_size == 7
    os.kill(alice.daemon.pid, signal.SIGSTOP)
    kill_server(alice.daemon.server)
    puppet.write(scene.behind("later"), "")
    puppet.write(scene.behind("README"), "")
    os.kill(alice.daemon.pid, signal.SIGCONT)
    wait_until(lambda: alice.outcome(os.stat, "later") == "ok" and alice.call(os.stat, "README").st_size == 0)


def test_an_overlapping_mount_is_still_refused(scene, take_over):
    scene.sh("git init -q inner && mkdir ../point")
    take_over(scene.mount("alice"))
    done = scene.run("axisfs mount inner ../point")
    assert done.returncode == 1 and "cannot share their locks" in done.stderr


def test_a_git_command_can_still_be_undone(scene, pair, take_over):
    alice, bob = pair
    alice.write("README")
    bob.write("notes.txt")
    before = snapshot(scene.behind(""))
    command = Paused(scene, bob, "git mv src lib && git restore notes.txt && git commit -qm moved",
                     "git restore README")
    take_over(bob)
    done = command.resume()
    assert done.returncode != 0 and "locked by alice" in done.stderr and "nothing was changed" in done.stderr
    assert snapshot(scene.behind("")) == before
    wait_until(lambda: journals(scene) == [])


def test_a_turn_and_a_view_last_through_a_commit(scene, take_over):
    os.mkfifo(scene.path("go"))
    hook(scene, "pre-commit", f"test -e {scene.path('in')} || {{ touch {scene.path('in')}; cat {scene.path('go')}; }}")
    daemon = scene.mount_in_place()
    alice, bob, carol = scene.viewers("shared", "alice", "bob", "carol")
    carol.daemon = daemon
    carol.sh("echo carol > src/util.c && git add src/util.c && echo carol > new")
    alice.send(puppet.run, "echo alice > README && git commit -qam alice")
    wait_until(lambda: os.path.exists(scene.path("in")))
    bob.send(puppet.run, "echo bob > notes.txt && git commit -qam bob")
    wait_until(lambda: scene.on_disk("notes.txt") == "bob\n")
    take_over(carol)
    assert not select.select([bob.process.stdout], [], [], 0.3)[0], "bob did not wait for his turn"
    puppet.write(scene.path("go"), "")
    assert [agent.receive().returncode for agent in (alice, bob)] == [0, 0]
    assert scene.sh("git log -2 --format=%s --name-only").split() == ["bob", "notes.txt", "alice", "README"]
    assert scene.sh("git status --short") == "M  src/util.c\n?? new\n"
