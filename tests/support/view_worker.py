"""One agent of the random run in view/test_git_crowd.py. It knows what its own files have to hold."""
import collections
import os
import random
import re
import time

from support import puppet

UNDONE = "undone: nothing was changed"
# git's own ways of stopping before it has changed anything, when a peer's first edit comes in mid-command or the
# upstream has moved.
GIT_STOPS = "You have unstaged changes|would be overwritten by|Unexpected stash response: ''|failed to push"


def first_files(name):
    return {f"{name}/file{number}": "start\n" for number in range(3)}


class Worker:
    def __init__(self, name, seed):
        self.name, self.random = name, random.Random(f"{seed} {name}")
        self.head, self.work = first_files(name), first_files(name)
        self.tracked, self.stashed, self.stashed_tracked = set(self.head), {}, set()
        self.commits, self.counts, self.step = {}, collections.Counter(), 0

    def changes(self):
        """Path -> text, or None for a removal."""
        return {path: self.work.get(path) for path in {**self.head, **self.work}
                if self.work.get(path) != self.head.get(path)}

    def git(self, command):
        done = puppet.run("git " + command)
        kind = " ".join(command.split(" -m")[0].split()[:2])
        said = [line for line in done.stderr.splitlines() if line.startswith("axisfs: ") and "leaves out" not in line]
        assert not re.search(r"(?m)^(error|fatal).*(\.lock': File exists|cannot lock ref)", done.stderr), done
        if done.returncode == 0:
            outcome = "succeeded"
        elif said:
            assert UNDONE in done.stderr, done
            outcome = re.sub(r"agent\d(/\w+)?", lambda found: "FILE" if found[1] else "PEER", said[0][8:])
            outcome = re.split(r"[,.(]", outcome)[0].strip()
        else:
            assert re.search(GIT_STOPS, done.stderr), done
            outcome = "git: " + re.search(GIT_STOPS, done.stderr)[0]
        self.counts[kind, outcome] += 1
        return done.returncode == 0

    def edit(self):
        path = self.random.choice([*sorted(self.work), f"{self.name}/new{self.step}"])
        if path in self.stashed:
            return
        text = None if "/new" in path and path in self.head else f"{self.name} {self.step}\n"
        try:
            puppet.write(path, text) if text else os.unlink(path)
        except OSError as error:
            self.counts["edit", error.strerror] += 1
        else:
            self.counts["edit", "succeeded"] += 1
            self.work = applied(self.work, {path: text})

    def add(self):
        if self.git("add -A"):
            self.tracked = set(self.work)

    def commit(self):
        changes = {path: text for path, text in self.changes().items() if path in self.tracked or not text}
        message = f"{self.name}-{self.step}"
        if changes and self.git("commit -a -m " + message):
            self.commits[message] = sorted(changes)
            self.head = applied(self.head, changes)

    def stash(self):
        if self.changes() and not self.stashed and self.git("stash -u"):
            self.stashed, self.stashed_tracked = self.changes(), self.tracked & set(self.changes())
            self.work, self.tracked = dict(self.head), set(self.head)

    def pop(self):
        if self.stashed and self.git("stash pop"):
            self.work, self.stashed = applied(self.work, self.stashed), {}
            self.tracked |= self.stashed_tracked

    def reset(self):
        if self.git("reset --hard"):
            self.work = {**{path: text for path, text in self.work.items() if path not in self.tracked}, **self.head}
            self.tracked = set(self.head)

    def clean(self):
        if self.git("clean -fd"):
            self.work = {path: text for path, text in self.work.items() if path in self.tracked}

    def pull(self):
        if self.git("pull --rebase --autostash"):
            self.git("push")

    def act(self):
        self.step += 1
        self.random.choice([self.edit] * 5 + [self.commit] * 3 + [self.add, self.pop] * 2 +
                           [self.stash, self.reset, self.clean, self.pull])()
        # The others are as in HEAD, which a peer's rebase may be moving.
        for path, text in self.changes().items():
            assert (puppet.read(path) if os.path.exists(path) else None) == text, f"{path} at step {self.step}"
        time.sleep(self.random.uniform(0, 0.2))


def applied(files, changes):
    return {path: text for path, text in {**files, **changes}.items() if text}


def work(name, seed, steps, seconds):
    worker, deadline = Worker(name, seed), time.monotonic() + seconds
    while worker.step < steps and time.monotonic() < deadline:
        worker.act()
    return worker
