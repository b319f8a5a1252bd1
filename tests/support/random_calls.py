"""Seeded runs of system calls. Each returns its calls with their outcomes, for comparing two directories."""
import ctypes
import errno
import mmap
import os
import random
import stat

from support import puppet

SIZE = 300000


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


def describe(path):
    file = os.lstat(path)
    return oct(file.st_mode), file.st_nlink, None if stat.S_ISDIR(file.st_mode) else file.st_size


def survey(path):
    """Everything beneath a directory, following no symlink."""
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode):
        content = {name: attempt(survey, f"{path}/{name}") for name in os.listdir(path)}
    else:
        content = os.readlink(path) if stat.S_ISLNK(mode) else puppet.read(path)
    return describe(path), content


def stamp(path):
    os.utime(path, ns=(1, 1234567890123456789))
    return os.stat(path).st_mtime_ns


def use_after_unlink(path):
    with open(path, "r+b", buffering=0) as file:
        os.unlink(path)
        os.fchmod(file.fileno(), 0o640)
        return file.read(), os.fstat(file.fileno()).st_nlink


def on_names(directory, seed, count):
    chance, done = random.Random(seed), []

    def path():
        names = chance.choices(["a", "b", "c", "d", "n" * 256], [30, 30, 30, 30, 1], k=chance.choice([1, 1, 2, 2, 3]))
        return "/".join(names)

    def text():
        return "x" * chance.randrange(9)

    calls = [
        (os.mkdir, path), (os.mkdir, path), (os.rmdir, path), (os.unlink, path), (os.mknod, path),
        (os.rename, path, path), (puppet.exchange, path, path), (puppet.rename_with, lambda: 1, path, path),
        (os.link, path, path), (os.symlink, path, path), (os.readlink, path), (describe, path), (stamp, path),
        (puppet.write, path, text), (puppet.append, path, text), (puppet.read, path), (use_after_unlink, path),
        (os.truncate, path, lambda: chance.randrange(9)), (os.chmod, path, lambda: 0o700 | chance.randrange(0o100)),
        (lambda name: sorted(os.listdir(name)), path),
    ]
    before = os.getcwd()
    os.chdir(directory)
    for _ in range(count):
        function, *makers = chance.choice(calls)
        arguments = [make() for make in makers]
        done.append(((function.__name__, *arguments), attempt(function, *arguments)))
    os.chdir(before)
    return done


def on_content(directory, seed, count):
    chance, done = random.Random(seed), []
    path = directory + "/file"
    both = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    # The mount serves a write-only handle without the page cache, which the other one has to notice.
    write_only, appending = os.open(path, os.O_WRONLY), os.open(path, os.O_WRONLY | os.O_APPEND)

    def write(offset, size):
        return os.pwrite(chance.choice([both, write_only]), chance.randbytes(size), offset)

    def append(offset, size):
        return os.write(appending, chance.randbytes(size % 500))

    def read(offset, size):
        return hash(os.pread(both, size, offset)), os.fstat(both).st_size

    def mapped(offset, size):
        fresh = chance.randbytes(size)
        if offset < os.fstat(both).st_size:
            with mmap.mmap(both, 0) as memory:
                old = memory[offset:offset + size]
                memory[offset:offset + len(old)] = fresh[:len(old)]
                return hash(old)

    def truncate(offset, size):
        os.truncate(chance.choice([both, write_only, path]), offset)

    def allocate(offset, size):
        keep_size, punch_hole = 1, 2
        return ctypes.CDLL(None).fallocate64(both, chance.choice([0, keep_size, keep_size | punch_hole]),
                                             ctypes.c_int64(offset), ctypes.c_int64(size))

    def copy(offset, size):
        return os.copy_file_range(both, write_only, size, offset, chance.randrange(SIZE))

    for _ in range(count):
        function = chance.choice([write, write, append, read, read, mapped, truncate, allocate, copy])
        offset, size = chance.randrange(SIZE), chance.randrange(1, 20000)
        done.append(((function.__name__, offset, size), attempt(function, offset, size)))
    for descriptor in (both, write_only, appending):
        os.close(descriptor)
    return done
