"""Asking a tree about its owners and its kept versions. `who` is an agent, or the scene for a guest."""
import contextlib
import glob
import itertools
import json
import os
import shlex
import time

from support import puppet
from support.faults import state_file

# Too large for the history's log, so it is kept in a file of its own.
LARGE = 200_000


def status(who, arguments=""):
    return {row["path"]: row for row in json.loads(who.sh("axisfs status --json " + arguments))}


def owners(who, arguments=""):
    return {path: row["owner"] for path, row in status(who, arguments).items()}


def history(who, *paths):
    return [json.loads(line) for line in who.sh("axisfs history --json -- " + shlex.join(paths)).splitlines()]


def content_of(scene, who, version):
    place = scene.path(f"copy-{time.monotonic_ns()}")
    who.sh(f"axisfs restore --to {place} {version['version']}")
    return puppet.read(os.path.join(place, version["path"]))


def kept(scene, who, path):
    """The contents of the path's versions, oldest first."""
    return [content_of(scene, who, version) for version in history(who, path)]


def leave(agent, command):
    """Leaves the command's work behind, with no lock on it."""
    agent.sh(f"{command} && axisfs unlock --all")


def failure(who, command, *words, status=1):
    """The command fails with one line that has these words."""
    done = who.run(command)
    assert done.returncode == status, f"{command}: exit {done.returncode}: {done.stderr}"
    assert len(done.stderr.splitlines()) == 1 and all(word in done.stderr for word in words), done.stderr
    return done.stderr


def content_files(scene):
    return glob.glob(state_file(scene, "history/contents/*"))


def is_stored(scene, text):
    """Whether any file of the state has the text."""
    return scene.run(f"grep -rqaF {shlex.quote(text)} {state_file(scene, '')}").returncode == 0


def churn(path):
    """Writes and removes a file until the mount dies. Returns the texts that were written."""
    texts = []
    with contextlib.suppress(OSError):
        for number in itertools.count():
            text = f"{number}\n".ljust(LARGE if number % 3 == 1 else 0)
            with open(path, "x") as file:
                file.write(text)
            texts.append(text)
            os.unlink(path)
    return texts
