"""The work that goes on while a daemon is killed."""
import contextlib
import errno
import itertools
import os
import random
import traceback

from support import puppet

CONTESTED = [f"work/contested-{number}" for number in range(200)]


def change_something(chance, own, line):
    """Returns the path that now holds `line` for good, if there is one."""
    action = chance.randrange(6)
    if action == 0:
        puppet.write(own, line + "\n")
    elif action == 1:
        puppet.save_by_rename(own, line + "\n")
    elif action == 2:
        os.mkdir(own + ".new")
        puppet.write(own + ".new/file", line + "\n")
        os.rename(own + ".new", own)
        return own + "/file"
    elif action == 3:
        # Names that the kernel knows, and so has to be told about when another mount changes them.
        os.listdir("work")
        with contextlib.suppress(FileNotFoundError):
            os.stat(chance.choice(CONTESTED))
        return None
    else:
        own = chance.choice(CONTESTED)
        try:
            puppet.append(own, line + "\n")
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            return None
    return own


def work(root, name, seed, end):
    """Works until a call fails or the file `end` exists. Returns the acknowledged (path, line)s, and the failure."""
    chance, acknowledged = random.Random(seed), []
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.chdir(root)
    with contextlib.suppress(FileExistsError):
        os.mkdir("work")
    for number in itertools.count():
        line = f"{name} {number}"
        try:
            path = change_something(chance, f"work/{name}-{number}", line)
        except OSError as error:
            return acknowledged, (errno.errorcode[error.errno], traceback.format_exc())
        if path:
            acknowledged.append((path, line))
        if path and len(acknowledged) == 1:
            puppet.write(f"{end}-started-{name}", "")
        if os.path.exists(end):
            return acknowledged, None
