"""The process behind a test's agent: calls the functions it is sent, and keeps what they leave open."""
import ctypes
import os
import pickle
import subprocess
import sys

VARIABLES = {"os": os}


def write(path, text, flags=os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
    descriptor = os.open(path, flags, 0o666)
    try:
        os.write(descriptor, os.fsencode(text))
    finally:
        os.close(descriptor)


def append(path, text):
    write(path, text, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def save_by_rename(path, text):
    write(path + ".new", text)
    os.rename(path + ".new", path)


def read(path):
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def rename_with(flags, source, target):
    here = -100
    if ctypes.CDLL(None, use_errno=True).renameat2(here, os.fsencode(source), here, os.fsencode(target), flags):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def exchange(one, other):
    rename_with(2, one, other)


def run(command, **options):
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    return subprocess.run(["bash", "-c", command], capture_output=True, encoding="utf-8", errors="surrogateescape",
                          **options)


def execute(code, values):
    VARIABLES.update(values, result=None)
    exec(code, VARIABLES)
    return VARIABLES["result"]


def serve():
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while True:
        try:
            function, arguments, options = pickle.load(requests)
        except EOFError:
            return
        try:
            reply = pickle.dumps((function(*arguments, **options), None))
        except Exception as error:
            reply = pickle.dumps((None, error))
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    # Under its importable name, which is the one that pickle asks for.
    tests = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # And the tests' own functions, which pytest imports from the folder of each subject.
    sys.path[:0] = [tests, *(entry.path for entry in os.scandir(tests) if entry.is_dir() and entry.name != "support")]
    from support import puppet
    puppet.serve()
