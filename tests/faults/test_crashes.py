"""kill -9 of a daemon at random moments. AXISFS_KILLS sets how many in each test, AXISFS_SEED which."""
import os
import random
import signal
import time

import pytest

from support import crash_load, puppet
from support.daemons import helper_of, kill
from support.scene import wait_until

KILLS = int(os.environ.get("AXISFS_KILLS", 8))
SEED = int(os.environ.get("AXISFS_SEED", 1))
pytestmark = pytest.mark.timeout(120 + 10 * KILLS)


def start_load(scene, agents, chance):
    for agent in agents:
        agent.send(crash_load.work, agent.root, agent.name, chance.random(), scene.path("end"))
    for agent in agents:
        wait_until(lambda: os.path.exists(scene.path("end-started-" + agent.name)), 60)
        os.unlink(scene.path("end-started-" + agent.name))
    time.sleep(chance.uniform(0, 0.1))


def assert_cut_off(error):
    # EIO is the kernel's answer when the daemon dies while it copies the request or the reply.
    assert error[0] in ("ENOTCONN", "ECONNABORTED", "EIO"), error[1]


def assert_on_disk(scene, acknowledged):
    for path, line in acknowledged:
        assert line in (scene.on_disk(path) or "").splitlines(), f"{path} lost {line}"


def test_shared_daemon_killed_under_load(scene):
    """The agents outlive their daemon, so each lock has to, and no file may ever have two writers."""
    chance = random.Random(SEED)
    daemon = scene.mount_in_place()
    agents = [scene.run_agent(name) for name in ("alice", "bob", "carol")]
    for _ in range(KILLS):
        start_load(scene, agents, chance)
        kill(daemon)
        results = [agent.receive() for agent in agents]
        with pytest.raises(OSError, match="not connected"):
            puppet.write(scene.repo + "/README", "unguarded\n")
        daemon = scene.mount_in_place()
        for agent in agents:
            agent.call(os.chdir, scene.repo)
        locks = agents[0].locks()
        for agent, other, (acknowledged, error) in zip(agents, agents[1:] + agents, results):
            assert_cut_off(error)
            assert_on_disk(scene, acknowledged)
            assert {locks.get(path) for path, _ in acknowledged} == {agent.name}
            other.assert_cannot_write(acknowledged[-1][0], agent)
        for path in crash_load.CONTESTED:
            writers = {line.split()[0] for line in (scene.on_disk(path) or "").splitlines()}
            assert writers <= {locks.get(path)}, f"{path} was written by {writers}"
        agents[0].sh("axisfs unlock --force --all && rm -r work && axisfs unlock --all")
    assert scene.on_disk("README") == "readme\n"


def test_daemon_killed_while_another_mount_changes_its_directories(scene):
    """The survivor loses nothing and meets no error, and the dead agent's files become free."""
    chance = random.Random(SEED)
    bob = scene.mount("bob")
    point = scene.path("mount-alice")
    os.mkdir(point)
    for _ in range(KILLS):
        daemon = scene.daemon(point, "--agent", "alice", scene.repo, point)
        alice, twin = scene.agent("alice", point), scene.agent("twin", point)
        start_load(scene, [alice, twin, bob], chance)
        kill(daemon)
        for agent in (alice, twin):
            acknowledged, error = agent.receive()
            assert_cut_off(error)
            assert_on_disk(scene, acknowledged)
            agent.finish()
        puppet.write(scene.path("end"), "")
        acknowledged, error = bob.receive()
        os.unlink(scene.path("end"))
        assert error is None, error[1] + "".join(bob.refusals()[-1:])
        assert_on_disk(scene, acknowledged)
        locks = bob.locks()
        assert {locks.get(path) for path, _ in acknowledged} == set(locks.values()) == {"bob"}
        for path in crash_load.CONTESTED:
            by_bob = [line.startswith("bob ") for line in (scene.on_disk(path) or "").splitlines()]
            assert by_bob == sorted(by_bob), f"alice wrote {path} while bob held it"
        bob.sh("rm -r work && axisfs unlock --all")


def test_dead_mount_says_how_to_repair_it(scene):
    alice = scene.mount("alice")
    kill(alice.daemon)
    done = scene.run(f"axisfs locks {alice.root}")
    assert done.returncode == 1
    assert "has lost its daemon" in done.stderr and "axisfs mount" in done.stderr


def test_mount_outlives_its_helper(scene):
    alice = scene.mount("alice")
    assert alice.outcome(os.stat, "later") == "ENOENT"
    os.kill(helper_of(alice.daemon), signal.SIGKILL)
    puppet.write(scene.behind("later"), "")
    wait_until(lambda: alice.outcome(os.stat, "later") == "ok")
    kill(alice.daemon)
