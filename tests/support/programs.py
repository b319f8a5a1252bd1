"""Stand-ins for agent programs, and agents started by other agents."""
import os
import shlex

from support import puppet
from support.agent import COMMAND, Agent
from support.scene import wait_until


def install(scene, name, body='"$@"\nexit'):
    """A script with a program's name. By default it runs its arguments, and stays their parent."""
    path = scene.path("bin/" + name)
    puppet.write(path, f"#!/bin/bash\n{body}\n")
    os.chmod(path, 0o755)
    return path


class Remote:
    """An agent's process that something else starts, with the shell command `command`. It speaks through FIFOs."""

    def __init__(self, scene, label, launcher=()):
        self.root, self.fifos = scene.repo, [scene.path(f"{label}.{end}") for end in ("in", "out")]
        for fifo in self.fifos:
            os.mkfifo(fifo)
        # Opened both ways, so that neither side waits for the other.
        self.stdin, self.stdout = (open(os.open(fifo, os.O_RDWR), mode) for fifo, mode in zip(self.fifos, ("wb", "rb")))
        self.command = f"{shlex.join([*launcher, *COMMAND])} <{self.fifos[0]} >{self.fifos[1]} 2>/dev/null"

    def connect(self):
        agent = Agent(None, self.root, self)
        agent.name = whoami(agent)
        return agent

    def end(self, pid):
        """Lets the process end, and waits until process `pid` has."""
        self.stdin.close()
        wait_until(lambda: state_of(pid) in (None, "Z"))


def whoami(agent):
    return agent.read(agent.root + "/.axis/whoami").strip()


def state_of(pid):
    """The letter that ps shows, or None."""
    try:
        return puppet.read(f"/proc/{pid}/stat").rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None
