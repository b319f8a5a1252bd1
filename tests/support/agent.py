"""An agent as a test sees it. Its process touches the mount, so that a hung mount cannot hang the test."""
import errno
import json
import os
import pickle
import select
import shlex
import sys

from support import puppet

COMMAND = [sys.executable, "-B", "-I", "-S", os.path.abspath(puppet.__file__)]
PATIENCE = 60


class Agent:
    def __init__(self, name, root, process):
        self.name, self.root, self.process = name, root, process
        self.daemon = None
        self.pid = self.call(os.getpid)

    def send(self, function, *arguments, **options):
        """Starts a call without waiting; `receive` gives its result."""
        pickle.dump((function, arguments, options), self.process.stdin)
        self.process.stdin.flush()

    def receive(self, patience=PATIENCE):
        assert select.select([self.process.stdout], [], [], patience)[0], f"{self.name} hung for {patience} s"
        result, error = pickle.load(self.process.stdout)
        if error:
            raise error
        return result

    def call(self, function, *arguments, **options):
        """Calls any importable function as this agent. Its exception is raised here."""
        self.send(function, *arguments, **options)
        return self.receive()

    def execute(self, code, **values):
        """Runs Python code whose variables last between calls, and returns its `result`."""
        return self.call(puppet.execute, code, values)

    def outcome(self, function, *arguments, **options):
        """'ok', or the name of the errno."""
        try:
            self.call(function, *arguments, **options)
        except OSError as error:
            return errno.errorcode[error.errno]
        return "ok"

    def run(self, command, **options):
        return self.call(puppet.run, command, **options)

    def sh(self, command):
        """The output of a command that has to succeed."""
        done = self.run(command)
        assert done.returncode == 0, f"{self.name}: {command}: exit {done.returncode}: {done.stderr}"
        return done.stdout

    def write(self, path, text=None):
        self.call(puppet.write, path, f"{self.name}\n" if text is None else text)

    def can_write(self, path):
        return self.outcome(puppet.write, path, f"{self.name}\n") == "ok"

    def read(self, path):
        return self.call(puppet.read, path)

    def locks(self):
        """Path -> holder."""
        return {lock["path"]: lock["holder"] for lock in json.loads(self.sh("axisfs locks --json"))}

    def events(self):
        return [json.loads(line) for line in self.sh("axisfs log --json").splitlines()]

    def unlock(self, *paths):
        self.sh("axisfs unlock -- " + shlex.join(paths))

    def refusals(self):
        return self.read(self.root + "/.axis/refused").splitlines()

    def assert_refused(self, holder, function, *arguments, **options):
        """The call fails with EBUSY, and a new refusal names the holder. Returns that line."""
        before = self.refusals()
        assert self.outcome(function, *arguments, **options) == "EBUSY"
        after = self.refusals()
        assert after != before, "no refusal was recorded"
        assert f" is locked by {holder.name} " in after[-1]
        return after[-1]

    def assert_cannot_write(self, path, holder):
        return self.assert_refused(holder, puppet.write, path, "intruder\n")

    def finish(self):
        """Lets the agent's process end, and returns the exit status of whatever launched it."""
        self.process.stdin.close()
        return self.process.wait(PATIENCE)
