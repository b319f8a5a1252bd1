"""Plays a list of random steps on real mounts and on the model, and compares the two after each."""
import collections
import os
import shutil
import time

from support import actions, puppet
from support.model import Handle, Model, Refused
from support.model_tree import Entry, File, Impossible, Unmodelled, folded

NAMES = ["a", "b", "A", "x.log", "d", "e", "\u00e9", "E\u0301"]
TARGETS = ["a", "b", "d", "d/a", "../a", "../e", "x.log", "e/b"]
WEIGHTS = {
    "overwrite": 4, "append": 3, "open": 4, "create": 1, "mknod": 1, "truncate": 1, "chmod": 1, "utime": 1,
    "symlink": 2, "unlink": 4, "link": 4, "write": 7, "ftruncate": 1, "mkdir": 3, "rmdir": 2, "rename": 10,
    "exchange": 4, "lock": 4, "unlock": 2, "force": 3, "unlock_all": 3, "remove_lock_file": 3,
}
OPERATIONS = [name for name, weight in WEIGHTS.items() for _ in range(weight)]
STEP_SIZE = 16
ORDINARY_ERRORS = {"ENOENT", "EEXIST", "ENOTDIR", "EISDIR", "ENOTEMPTY", "EINVAL", "ELOOP", "EPERM"}
HANDLES = 4
QUIET = 1  # seconds for which even a lock with nothing to protect lasts


class Dice:
    """Choices made from a step's bytes, so that a step means something in any state, and can be shrunk."""

    def __init__(self, step):
        self.number = int.from_bytes(step, "little")

    def pick(self, choices):
        if not choices:
            raise Unmodelled
        self.number, index = divmod(self.number, len(choices))
        return choices[index]

    def one_in(self, count):
        return self.pick(range(count)) == count - 1


class Stalled(Exception):
    """One step took so long that a lock may rightly have ended during it."""


class Run:
    """One example, in a directory of its own."""

    def __init__(self, scene, agents, fold, top, counts):
        self.scene, self.agents, self.top, self.counts = scene, {agent.name: agent for agent in agents}, top, counts
        self.model, self.handles, self.history = Model(fold), [], collections.deque(maxlen=400)
        self.lags = len({agent.root for agent in agents}) > 1
        self.agent = agents[0]
        os.mkdir(self.behind(()))
        os.symlink(top, scene.behind(top + "-alias"))
        for path in ("d",), ("e",), ("d", "e"):
            os.mkdir(self.behind(path))
            self.model.put(path, Entry())
        for first, *links in [("a",)], [("d", "a"), ("b",)], [("d", "b")], [("x.log",), ("d", "e", "a")]:
            puppet.write(self.behind(first), "")
            self.model.put(first, Entry(File()))
            for path in links:
                os.link(self.behind(first), self.behind(path))
                self.model.put(path, Entry(self.model.file_at(first)))

    def real(self, path):
        return "/".join((self.top, *path))

    def behind(self, path):
        return self.scene.behind(self.real(path))

    def play(self, steps):
        try:
            for number, step in enumerate(filter(any, steps)):
                self.release_before_they_end()
                try:
                    self.step(Dice(step), f"{number};")
                except Unmodelled:
                    pass
                if number % 16 == 0:
                    self.compare_files()
            self.compare_files()
        except Stalled:
            self.counts["examples cut short"] += 1
        except AssertionError as error:
            raise AssertionError("\n".join([*self.history, str(error).splitlines()[0]])) from None
        finally:
            self.clear()

    def clear(self):
        for handle in self.handles:
            self.agents[handle.agent].call(os.close, handle.number)
        self.agent.call(actions.ask, "unlock", all=True, force=True)
        shutil.rmtree(self.behind(()))
        os.unlink(self.scene.behind(self.top + "-alias"))

    def release_before_they_end(self):
        for lock in self.model.may_end():
            if time.monotonic() > lock.changed + QUIET / 2:
                # If it has just ended, this releases the locks beneath its name instead.
                self.history.append(f"(released {'/'.join(lock.path)})")
                self.agent.call(actions.ask, "unlock", self.real(lock.path), force=True)
                ended = set(self.expected_locks()) - set(self.listed(self.agent.call(actions.all_locks)))
                self.model.drop([lock for lock in self.model.beneath(lock.path) if self.shown(lock) in ended])

    # ---- Choosing ----

    def name(self, dice, new=False):
        """Mostly a name that exists or is held, or with `new` mostly any name; sometimes by a detour."""
        entries = list(self.model.entries())
        directories = [()] + [path for path, entry in entries if not entry.file or entry.file.target]
        if dice.one_in(4) != new:
            path = dice.pick(directories) + (dice.pick(NAMES),)
        else:
            path = dice.pick([path for path, _ in entries] + [lock.path for lock in self.model.locks.values()])
        if not path:
            raise Unmodelled
        detour = dice.pick(directories) if dice.one_in(6) else ()
        return dice.pick(["/", "/", "//", "/./"]).join(detour + ("..",) * len(detour) + path)

    def arguments(self, operation, dice, text):
        if operation in ("write", "ftruncate"):
            handle = dice.pick(self.handles)
            self.agent = self.agents[handle.agent]
            return [handle, text] if operation == "write" else [handle]
        if operation == "remove_lock_file":
            return [dice.pick([lock for lock in self.model.locks.values()
                               if lock.reserves or len(self.model.beneath(lock.path)) == 1])]
        if operation == "unlock_all":
            return []
        if operation == "lock":
            return [self.name(dice, dice.one_in(2)) + dice.pick(["", "", "", "/" + dice.pick(NAMES), "/"])
                    for _ in range(1 + dice.one_in(4))]
        first = self.name(dice, operation in ("create", "mknod", "symlink", "mkdir"))
        if operation in ("link", "rename", "exchange"):
            return [first, self.name(dice, operation == "link" or operation == "rename" and dice.one_in(2))]
        if operation == "symlink":
            return [first, dice.pick(TARGETS)]
        return [first, text] if operation in ("overwrite", "append") else [first]

    def translate(self, operation, arguments, dice):
        """The action, and its arguments as the agent gives them."""
        top = dice.pick([self.top, self.top + "-alias", f"{self.agent.root}/{self.top}"])
        if operation in ("write", "ftruncate"):
            return operation, [arguments[0].number, *arguments[1:]]
        if operation == "remove_lock_file":
            lock = arguments[0]
            return operation, [".axis/locks/" + self.real(lock.path) + "/.reserved" * lock.reserves]
        if operation in ("lock", "unlock", "force"):
            paths = [self.model.walk(name.rstrip("/"), True, True) for name in arguments]
            slashes = ["/" * (name.endswith("/") and not self.model.at(path)) for name, path in zip(arguments, paths)]
            # Given a symlink, the command also releases the link's own lock.
            plain = operation == "lock" or paths == [self.model.walk(arguments[0], False, True)]
            if plain and dice.one_in(24):
                self.counts["as commands"] += 1
                words = ["unlock", "--force"] if operation == "force" else [operation]
                return "command", words + [f"{top}/{name.rstrip('/')}{end}" for name, end in zip(arguments, slashes)]
            return operation, [self.real(path) + end for path, end in zip(paths, slashes)]
        count = 2 if operation in ("link", "rename", "exchange") else 1
        return operation, [f"{top}/{name}" for name in arguments[:count]] + arguments[count:]

    # ---- Doing and comparing ----

    def step(self, dice, text):
        model = self.model
        operation = dice.pick(OPERATIONS)
        if dice.one_in(2):
            self.agent = dice.pick(list(self.agents.values()))
        arguments = self.arguments(operation, dice, text)
        model.trail, model.respelled, model.now = [], False, time.monotonic()
        try:
            action, given = self.translate(operation, arguments, dice)
        except Impossible:
            raise Unmodelled
        effect, allowed = self.predict(operation, arguments)
        # A disk that folds cannot hold two spellings of a name, though the one under this test can.
        if model.fold and model.respelled and (effect or ("ENOTEMPTY", None) in allowed or operation == "unlock"):
            raise Unmodelled
        lagging = [self.real(path) for path in dict.fromkeys(model.trail)] if self.lags else []
        fragile = [lock.changed for lock in model.may_end()] + [model.now]
        outcome, detail, locks = self.agent.call(actions.perform, action, given, lagging, self.scene.behind(""))
        holder = detail if outcome == "EBUSY" else None
        self.history.append(f"{self.agent.name} {action} {given}: {outcome} {holder or ''}")
        if operation == "open" and outcome == "ok":
            handle = Handle(self.agent.name, None, None, detail)
            self.handles.append(handle)
        if time.monotonic() > min(fragile) + QUIET:
            raise Stalled
        assert (outcome, holder) in allowed, f"the model expected one of {sorted(allowed)}"
        if outcome == "ok":
            next(effect, None)
        assert self.listed(locks) == self.expected_locks(), f"locks {locks}, expected {self.expected_locks()}"
        self.counts.update(["operations", outcome if outcome in ("ok", "EBUSY") else "other errors"])
        if operation == "open" and outcome == "ok":
            handle.path = model.walk(arguments[0], follow=True)
            handle.entry = model.at(handle.path)
            if len(self.handles) > HANDLES:
                oldest = self.handles.pop(0)
                self.agents[oldest.agent].call(os.close, oldest.number)

    def predict(self, operation, arguments):
        """The effect if the operation may succeed, and each (outcome, holder) that would be right."""
        try:
            effect = getattr(self.model, operation)(self.agent.name, *arguments)
            holders = next(effect) or ()
            return effect, {("ok", None), *(("EBUSY", holder) for holder in holders)}
        except Refused as refusal:
            return None, {("EBUSY", holder) for holder in refusal.holders}
        except Impossible:
            return None, {(error, None) for error in ORDINARY_ERRORS}

    def shown(self, lock):
        return self.real(self.model.key(lock.path)) + "/" * lock.reserves

    def expected_locks(self):
        return {self.shown(lock): lock.holder for lock in self.model.locks.values()}

    def listed(self, locks):
        return {folded(path): holder for path, holder in locks.items()} if self.model.fold else locks

    def compare_files(self, path=()):
        children = self.model.at(path).children
        found = list(os.scandir(self.behind(path)))
        assert {item.name for item in found} == set(children), f"the entries of {self.real(path)} differ"
        for item in found:
            file = children[item.name].file
            if not file:
                self.compare_files(path + (item.name,))
            elif file.target:
                assert os.readlink(item) == file.target
            else:
                assert puppet.read(item) == file.text, f"{item.path} should hold {file.text!r}"
