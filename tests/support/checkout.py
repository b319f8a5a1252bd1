"""Looking at a shared checkout: everything that an undone git command has to leave as it was."""
import os
import re
import shlex
import stat
import time

from support import puppet
from support.scene import wait_until

# Objects are only added, a typed message is kept on purpose, and the state is not git's.
NOT_COMPARED = {"objects", "axis", "COMMIT_EDITMSG"}
# Long enough for a lock that is going to end to have ended.
SETTLING = 3


def snapshot(top):
    """Path -> (mode, content) of the work tree and the git directory."""
    found = {}
    for directory, directories, files in os.walk(top):
        inside = os.path.relpath(directory, top)
        in_git = ".git" in inside.split("/")
        directories[:] = [name for name in directories if not (in_git and "HEAD" in files and name in NOT_COMPARED)]
        for name in directories + files:
            path = os.path.join(directory, name)
            mode = os.lstat(path).st_mode
            if in_git and (name in NOT_COMPARED or name.startswith("sharedindex.")):
                continue
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            else:
                content = os.readlink(path) if stat.S_ISLNK(mode) else None
            found[os.path.normpath(os.path.join(inside, name))] = (mode, content)
    return with_tables_by_place(found)


def with_tables_by_place(found):
    """A table of a reftable may come back under a new name, so those that are listed go by their place in the list."""
    for path in [path for path in found if path.endswith("/reftable/tables.list")]:
        mode, names = found[path]
        found[path] = (mode, [found.pop(os.path.join(os.path.dirname(path), name)) for name in names.decode().split()])
    return found


def assert_undone(scene, agent, command, holder):
    """The command fails, names the holder, says that it was undone, and has changed nothing."""
    # What the agent sees is taken with no pause, and from caches that the first look has filled.
    views = [lambda: agent.call(snapshot, "."), lambda: snapshot(scene.behind(""))]
    before = [view() for view in views]
    done = agent.run(command)
    after = [view() for view in views]
    assert f" is locked by {holder.name} " in done.stderr, f"{command}: exit {done.returncode}: {done.stderr}"
    assert "undone: nothing was changed" in done.stderr, f"{command}: {done.stderr}"
    assert done.returncode != 0, command
    for old, new in zip(before, after):
        assert [path for path in {**old, **new} if old.get(path) != new.get(path)] == [], command


def journals(scene):
    directory = scene.behind(".git/axis/undo")
    return os.listdir(directory) if os.path.isdir(directory) else []


def kept_in(scene, message, agent=None):
    """A directory with copies of the versions that the message names."""
    kept = re.search(r"kept in the history\. For a copy, run: axisfs restore --to /tmp/axisfs-(\w+) \1", message)[1]
    place = scene.path(f"kept-{time.monotonic_ns()}")
    (agent or scene).sh(f"axisfs restore --to {place} {kept}")
    return place


def hook(scene, name, script):
    with open(scene.behind(".git/hooks/" + name), "w") as file:
        file.write(f"#!/bin/sh\n{script}\n")
    os.chmod(file.name, 0o755)


class Paused:
    """One git command that runs `first`, and `then` once it is resumed."""

    def __init__(self, scene, agent, first, then):
        self.agent, self.gate = agent, scene.path(f"gate-{time.monotonic_ns()}")
        os.mkfifo(self.gate)
        script = f"!{first} && : >{self.gate}.reached && read go <{self.gate} && {then}"
        agent.send(puppet.run, f"git -c alias.both={shlex.quote(script)} both")
        wait_until(lambda: os.path.exists(self.gate + ".reached"), 30)

    def go_on(self):
        with open(self.gate, "w") as gate:
            gate.write("go\n")

    def resume(self):
        self.go_on()
        return self.agent.receive()
