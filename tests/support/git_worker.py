"""One agent of the git stress. It knows what it wrote, and so can tell when someone else has destroyed that."""
import collections
import errno
import itertools
import os
import random
import time

from support import puppet

FILES = [f"work{number}" for number in range(24)]
STEPS = 60
Report = collections.namedtuple("Report", "counts commits losses")


class Worker:
    def __init__(self, name, seed):
        self.name, self.chance, self.serial = name, random.Random(f"{seed} {name}"), itertools.count()
        self.uncommitted, self.report = {}, Report(collections.Counter(), [], [])

    def git(self, command):
        # git gives up at once when another git has the index, on any disk.
        while "index.lock': File exists" in (done := puppet.run("git " + command)).stderr:
            self.report.counts["retried"] += 1
            self.rest()
        undone = "undone: nothing was changed" in done.stderr
        self.report.counts["undone" if undone else "partly undone" if "partly applied" in done.stderr else
                           "git failed" if done.returncode else "git worked"] += 1
        return done, undone

    def check(self, after):
        for path, text in list(self.uncommitted.items()):
            if not os.path.exists(path) or puppet.read(path) != text:
                self.report.losses.append(f"{self.name} lost {path} ({text.strip()}), noticed after {after}")
                del self.uncommitted[path]

    def forget_what_it_discarded(self):
        self.uncommitted = {path: text for path, text in self.uncommitted.items() if puppet.read(path) == text}

    def edit(self):
        path, text = self.chance.choice(FILES), f"{self.name} {next(self.serial)}\n"
        try:
            puppet.read(path)
            self.chance.choice([puppet.write, puppet.write, self.replace])(path, text)
        except OSError as error:
            # git replaces a file by removing it first.
            assert error.errno in (errno.EBUSY, errno.ESTALE, errno.ENOENT), error
            self.report.counts["refused"] += 1
        else:
            self.uncommitted[path] = text
            self.report.counts["edited"] += 1

    def replace(self, path, text):
        puppet.write(self.name + ".log", text)
        os.rename(self.name + ".log", path)

    def commit(self):
        subject = f"{self.name}-{next(self.serial)}"
        paths = self.chance.choice(["-a", " ".join(self.uncommitted), " ".join(self.uncommitted)])
        if self.uncommitted and self.git(f"commit -qm {subject} {paths}")[0].returncode == 0:
            self.report.commits.append(subject)
            self.report.counts["committed"] += 1
            self.uncommitted.clear()

    def discard(self):
        own = " ".join(self.uncommitted)
        command = self.chance.choice(["stash", "stash", "reset --hard", "reset --hard", "restore .", "reset", "add -u"]
                                     + ([f"stash push {own}", f"restore {own}"] if own else []))
        _, undone = self.git(command)
        if not undone:
            self.forget_what_it_discarded()
        return command

    def rest(self):
        time.sleep(self.chance.random() / 10)


def work(name, seed, seconds):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    worker = Worker(name, seed)
    actions = [worker.edit] * 4 + [worker.commit] * 2 + [worker.discard] * 2 + [worker.rest] * 2
    deadline = time.monotonic() + seconds
    for step in itertools.count():
        if time.monotonic() > deadline if seconds else step == STEPS:
            return worker.report
        action = worker.chance.choice(actions)
        worker.check(action() or action.__name__)
