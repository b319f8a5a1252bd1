"""Ways to disturb a scene, and what has to hold afterwards."""
import contextlib
import fcntl
import os
import signal

from support import puppet
from support.scene import wait_until

STATE = ".git/axis"


def state_file(scene, name="locks.db"):
    return scene.behind(f"{STATE}/{name}")


def stop(process):
    """Returns once every thread of the process is stopped."""
    process.send_signal(signal.SIGSTOP)
    tasks = f"/proc/{getattr(process, 'server', process.pid)}/task"

    def is_stopped(task):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return puppet.read(f"{tasks}/{task}/stat").rpartition(") ")[2][0] == "T"
    wait_until(lambda: all(map(is_stopped, os.listdir(tasks))), 30)


@contextlib.contextmanager
def between_steps(scene):
    """Keeps every daemon out of the state, as another daemon's step would."""
    directory = os.open(scene.behind(STATE), os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        yield
    finally:
        os.close(directory)


def step_is_under_way(scene):
    directory = os.open(scene.behind(STATE), os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    except BlockingIOError:
        return True
    finally:
        os.close(directory)


def assert_fails_closed(scene, agent, path, error, *words):
    """The agent's write gets `error`, changes nothing, and is explained with these words."""
    before = scene.on_disk(path)
    assert agent.outcome(puppet.write, path, "unguarded\n") == error
    assert scene.on_disk(path) == before
    line = agent.refusals()[-1]
    for word in words:
        assert word in line


def assert_mount_is_refused(scene, *words):
    point = scene.path("late")
    os.makedirs(point, exist_ok=True)
    done = scene.run(f"axisfs mount --agent late {scene.repo} {point}", cwd="/")
    assert done.returncode == 1
    assert not os.path.ismount(point)
    for word in words:
        assert word in done.stderr


def unmount(scene, *agents):
    """Ends agents that have a mount each."""
    for agent in agents:
        agent.finish()
        scene.sh(f"axisfs unmount {agent.root}", cwd="/")
        agent.daemon.wait(30)
