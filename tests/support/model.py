"""What each operation should do to the locks, by the documented rules alone.

An operation is a generator. Up to its `yield` it only judges, and may raise Impossible or Refused; the rest is
its effect. What it yields are holders in whose name it may be refused all the same.
"""
import dataclasses
import time

from support.model_tree import Entry, File, Impossible, Tree, Unmodelled, folded


class Refused(Exception):
    def __init__(self, holders):
        self.holders = holders


@dataclasses.dataclass
class Lock:
    path: tuple
    holder: str
    file: File = None  # the second key: the file at `path`, or the last that was
    asked: bool = False
    reserves: bool = False
    changed: float = 0


@dataclasses.dataclass
class Handle:
    agent: str
    path: tuple
    entry: Entry
    number: int = None


def require(condition):
    if not condition:
        raise Impossible


def is_exempt(path):
    return any(name.endswith(".log") for name in path)


class Model(Tree):
    def __init__(self, fold):
        super().__init__()
        self.fold, self.locks, self.now = fold, {}, time.monotonic()

    def key(self, path):
        return tuple(map(folded, path)) if self.fold else path

    def beneath(self, path):
        """The locks at and beneath a name."""
        key = self.key(path)
        return [lock for held, lock in self.locks.items() if held[:len(key)] == key]

    def on_file(self, file):
        return [lock for lock in self.locks.values() if file and lock.file is file]

    def covering(self, path):
        """The lock on a name, and the reservations above it."""
        key = self.key(path)
        return [lock for held, lock in self.locks.items() if held == key or lock.reserves and key[:len(held)] == held]

    def in_the_way(self, *paths):
        return [lock for path in paths
                for lock in self.covering(path) + self.beneath(path) + self.on_file(self.file_at(path))]

    def respect(self, agent, locks):
        holders = {lock.holder for lock in locks} - {agent}
        if holders:
            raise Refused(holders)

    def claim(self, agent, path, asked=False):
        if asked or not is_exempt(path):
            self.locks.setdefault(self.key(path), Lock(path, agent))
        lock = self.locks.get(self.key(path))
        if lock:
            lock.file = self.file_at(path) or lock.file
            # Changes do not put off the end of a lock whose name has become exempt.
            lock.changed = lock.changed if is_exempt(path) else self.now
            lock.asked |= asked
        return lock

    def drop(self, locks):
        for lock in locks:
            self.locks.pop(self.key(lock.path), None)

    def may_end(self):
        """The locks that end by themselves, a second or more after their last change. No file is in HEAD."""
        return [lock for lock in self.locks.values()
                if not lock.asked and (is_exempt(lock.path) or not self.file_at(lock.path))]

    # ---- Files ----

    def change(self, agent, path, text=None, keep=True, creates=False):
        require(self.file_at(path) or creates and not self.at(path))
        self.respect(agent, self.in_the_way(path))
        yield
        if not self.at(path):
            self.put(path, Entry(File()))
        file = self.file_at(path)
        file.text = (file.text if keep else "") + (text or "")
        self.claim(agent, path)

    def overwrite(self, agent, name, text):
        return self.change(agent, self.walk(name, follow=True), text, keep=False, creates=True)

    def append(self, agent, name, text):
        return self.change(agent, self.walk(name, follow=True), text, creates=True)

    def open(self, agent, name):
        return self.append(agent, name, "")

    def truncate(self, agent, name):
        return self.change(agent, self.walk(name, follow=True), keep=False)

    def chmod(self, agent, name):
        path = self.walk(name, follow=True)
        return iter([None]) if self.is_directory(path) else self.change(agent, path)

    utime = chmod

    def create(self, agent, name, target=None):
        path = self.walk(name)
        require(not self.at(path))
        yield from self.change(agent, path, creates=True)
        self.file_at(path).target = target

    symlink = mknod = create

    def unlink(self, agent, name):
        path = self.walk(name)
        yield from self.change(agent, path)
        self.take(path)

    def link(self, agent, name, new_name):
        source, target = self.walk(name), self.walk(new_name)
        require(self.file_at(source) and not self.at(target))
        self.respect(agent, self.in_the_way(source, target))
        yield
        self.put(target, Entry(self.file_at(source)))
        self.claim(agent, source)
        self.claim(agent, target)

    # ---- Handles ----

    def write(self, agent, handle, text, keep=True):
        file = handle.entry.file
        names = [path for path, entry in self.entries() if entry is handle.entry]
        if self.file_at(handle.path) is file or names:
            yield from self.change(agent, handle.path if self.file_at(handle.path) is file else names[0], text, keep)
            return
        # Its name was removed. Whether a lock on that name still stands in its way is left open.
        others = {lock.holder for lock in self.locks.values()} - {agent}
        if {lock.holder for lock in self.on_file(file)} - {agent}:
            raise Refused(others)
        yield others
        file.text = (file.text if keep else "") + text

    def ftruncate(self, agent, handle):
        return self.write(agent, handle, "", keep=False)

    # ---- Directories and renames ----

    def mkdir(self, agent, name):
        path = self.walk(name)
        require(not self.at(path))
        self.respect(agent, self.covering(path))
        yield
        self.put(path, Entry())

    def rmdir(self, agent, name):
        path = self.walk(name)
        require(self.is_directory(path))
        self.respect(agent, self.in_the_way(path))
        require(not self.at(path).children)
        yield
        self.take(path)

    def rename(self, agent, name, new_name, exchange=False):
        source, target = self.walk(name), self.walk(new_name)
        one, other = self.at(source), self.at(target)
        require(one)
        # The kernel may or may not ask the mount about a rename onto itself.
        if source == target:
            raise Unmodelled
        require(source != target[:len(source)] and target != source[:len(target)])
        require(other if exchange else not other or bool(one.file) == bool(other.file))
        self.respect(agent, self.in_the_way(source, target))
        if not exchange:
            # A file that another agent holds through a hard link must not arrive under a name that this one holds.
            for lock in self.beneath(target):
                self.respect(agent, self.on_file(self.file_at(source + lock.path[len(target):])))
            require(not (other and other.children))
        yield
        moves = [(source, target, one.file)] + ([(target, source, other.file)] if exchange else [])
        files = [move for move in moves if move[2]]
        if files:
            self.claim(agent, source)
            self.claim(agent, target)
        # Between two links of one file, nothing moves.
        if not (one.file and other and one.file is other.file):
            self.put(target, self.take(source))
            if exchange:
                self.put(source, other)
        if len(files) < len(moves):
            self.move_locks(moves)
        for old, new, file in files:
            if self.claim(agent, new) and self.key(old) in self.locks:
                self.locks[self.key(old)].file = self.file_at(old)
        for lock in self.beneath(source) + self.beneath(target):
            lock.file = self.file_at(lock.path) or lock.file

    def exchange(self, agent, name, other_name):
        return self.rename(agent, name, other_name, exchange=True)

    def move_locks(self, moves):
        moving = [(lock, new + lock.path[len(old):]) for old, new, _ in moves
                  for lock in self.beneath(old) if lock.reserves or len(lock.path) > len(old)]
        self.drop(lock for lock, _ in moving)
        for lock, path in moving:
            there = self.locks.get(self.key(path), lock)
            self.locks[self.key(path)] = Lock(path, lock.holder, lock.file or there.file, lock.asked or there.asked,
                                              lock.reserves or there.reserves, self.now)

    # ---- Commands ----

    def lock(self, agent, *names):
        paths = [self.walk(name.rstrip("/"), follow=True, missing_parents=True) for name in names]
        above = [self.locks.get(self.key(path[:depth])) for path in paths for depth in range(len(path))]
        self.respect(agent, self.in_the_way(*paths) + list(filter(None, above)))
        yield
        for name, path in zip(names, paths):
            reserves = self.is_directory(path) or name.endswith("/") and not self.at(path)
            self.claim(agent, path, asked=True).reserves |= reserves

    def unlock(self, agent, name, force=False):
        path = self.walk(name, follow=True, missing_parents=True)
        named = [lock for lock in self.beneath(path) if len(lock.path) == len(path)]
        locks = named + self.on_file(self.file_at(path)) or self.beneath(path)
        if not force:
            self.respect(agent, locks)
        yield
        self.drop(locks)

    def force(self, agent, name):
        return self.unlock(agent, name, force=True)

    def unlock_all(self, agent):
        yield
        self.drop([lock for lock in self.locks.values() if lock.holder == agent])

    def remove_lock_file(self, agent, lock):
        self.respect(agent, [lock])
        yield
        self.drop([lock])
