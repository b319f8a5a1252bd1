"""Subagents as a test sees them, and the requests that hooks make for them."""
import errno
import os
import random
import time

from support import control, puppet
from support.programs import Remote

HELD = 75


def subagent(scene, parent, id):
    """A process beneath `parent` with AXIS_SUBAGENT in its environment."""
    remote = Remote(scene, f"{parent.name}-{id}", ["env", f"AXIS_SUBAGENT={id}"])
    remote.root = parent.root
    parent.execute("import subprocess; subprocess.Popen(command, shell=True)", command=remote.command)
    return remote.connect()


def ask(agent, verb, subagent=None, *paths, **members):
    return agent.call(control.ask, {"do": verb, "subagent": subagent, "paths": [{"path": path} for path in paths],
                                    **members})


def claim(agent, subagent, *paths, **members):
    return ask(agent, "claim", subagent, *paths, **members)["status"]


def retire(agent, subagent):
    assert ask(agent, "retire", subagent)["status"] == 0


def notices(agent, subagent=None):
    return ask(agent, "notices", subagent)["result"]


def take_turns(seed, paths, rounds):
    """Marks a file twice whenever it is granted, then lets it go. Returns how often that was."""
    chance, name, granted = random.Random(seed), puppet.read(".axis/whoami").strip(), 0
    for _ in range(rounds):
        path = chance.choice(paths)
        try:
            puppet.append(path, f"{name} begins\n")
        except OSError as error:
            assert error.errno == errno.EBUSY
            continue
        time.sleep(chance.random() / 500)
        puppet.append(path, f"{name} ends\n")
        granted += 1
        if chance.random() < 0.7:
            assert control.ask({"do": "retire"})["status"] == 0
        else:
            os.unlink(".axis/locks/" + path)
    return granted
