"""Changes that follow each other closely."""
import contextlib
import itertools
import os

from support import puppet


def make_files(end):
    """Until the file `end` exists, or a call fails."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with contextlib.suppress(OSError):
        for number in itertools.takewhile(lambda _: not os.path.exists(end), itertools.count()):
            puppet.write(f"many/{number}", "mine\n")


def hurry(count=100):
    """Begins a burst, and leaves no lock."""
    for _ in range(count):
        puppet.write("scratch.log", "")
