"""The model's operations, done for real. This runs in an agent's process, whose directory is its mount."""
import contextlib
import errno
import fcntl
import functools
import json
import os
import re
import stat
import struct
import subprocess
import time

from support import puppet

CONTROL_SEND = 0x60006178
CHUNK = 1 << 14
HELD = 75
APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
last_refusals = b""


@functools.cache
def control():
    return os.open(".axis/control", os.O_RDONLY)


def converse(verb, *paths, **fields):
    """What a command would send to the mount, without the cost of a process."""
    paths = [{"path": path.rstrip("/"), "directory": path.endswith("/")} for path in paths]
    request = json.dumps({"do": verb, "paths": paths, **fields}).encode()
    fcntl.ioctl(control(), CONTROL_SEND, bytearray(struct.pack("II8184s", len(request), 1, request)))
    text = b""
    while len(text) % CHUNK == 0 and (more := os.pread(control(), CHUNK, len(text))):
        text += more
    reply = json.loads(text)
    check_status(reply["status"], reply["messages"])
    return reply


def ask(verb, *paths, **fields):
    return converse(verb, *paths, **fields).get("result")


def events_after(last):
    reply = converse("log", after=last)
    return reply["result"], reply["last"]


def hush():
    """Keeps thousands of refusals out of the test's output."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def check_status(status, messages):
    if status == HELD:
        raise OSError(errno.EBUSY, "held")
    assert status == 0, messages


def command(*arguments):
    done = subprocess.run(["axisfs", *arguments], capture_output=True)
    check_status(done.returncode, done.stderr)


ACTIONS = {
    "overwrite": puppet.write,
    "append": puppet.append,
    "open": lambda path: os.open(path, APPEND),
    "create": lambda path: os.close(os.open(path, APPEND | os.O_EXCL)),
    "mknod": os.mknod,
    "truncate": lambda path: os.truncate(path, 0),
    "chmod": lambda path: os.chmod(path, 0o755),
    "utime": os.utime,
    "symlink": lambda path, target: os.symlink(target, path),
    "unlink": os.unlink,
    "link": lambda source, target: os.link(source, target, follow_symlinks=False),
    "write": lambda handle, text: os.write(handle, text.encode()),
    "ftruncate": lambda handle: os.ftruncate(handle, 0),
    "mkdir": os.mkdir,
    "rmdir": os.rmdir,
    "rename": os.rename,
    "exchange": puppet.exchange,
    "lock": lambda *paths: ask("lock", *paths),
    "unlock": lambda path: ask("unlock", path),
    "force": lambda path: ask("unlock", path, force=True),
    "unlock_all": lambda: ask("unlock", all=True),
    "remove_lock_file": os.unlink,
    "command": command,
}


def sight(path, exact):
    try:
        file = os.lstat(path)
        return (stat.S_IFMT(file.st_mode), file.st_ino if exact or not stat.S_ISREG(file.st_mode) else None,
                stat.S_ISLNK(file.st_mode) and os.readlink(path))
    except OSError:
        return None


def look_afresh(path, behind):
    """A link from another filesystem cannot succeed, but first makes the kernel look the name up again."""
    with contextlib.suppress(OSError):
        os.link(behind + "README", path)


def catch_up(paths, behind, exact):
    """Waits until this mount shows the names as they are, since another mount's changes may take 100 ms."""
    deadline = time.monotonic() + 30
    for path in paths:
        wanted, attempts = sight(behind + path, exact), 0
        # lstat already misses a symlink that the kernel would still try to follow.
        if not wanted:
            look_afresh(path, behind)
        while sight(path, exact) != wanted:
            assert time.monotonic() < deadline, f"the mount never showed {path} as it is"
            time.sleep(0.001 * min(attempts, 10))
            attempts += 1
            look_afresh(path, behind)


def refuser():
    """The holder that a new line in .axis/refused names."""
    global last_refusals
    before = last_refusals
    with open(".axis/refused", "rb", buffering=0) as file:
        last_refusals = file.read(1 << 20)
    found = re.search(rb" is locked by (\S+) ", last_refusals[last_refusals.rfind(b"\n", 0, -1) + 1:])
    return found[1].decode() if found and last_refusals != before else None


def all_locks():
    return {lock["path"]: lock["holder"] for lock in ask("locks")}


def perform(action, arguments, lagging, behind):
    """Returns the outcome ('ok' or an errno's name), the result or the holder, and then all locks."""
    # An open has to find the newest file by itself.
    catch_up(lagging, behind, exact=action not in ("overwrite", "append", "open"))
    try:
        outcome, detail = "ok", ACTIONS[action](*arguments)
    except OSError as error:
        outcome, detail = errno.errorcode[error.errno], refuser() if error.errno == errno.EBUSY else None
    return outcome, detail, all_locks()
