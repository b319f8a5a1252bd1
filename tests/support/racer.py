"""One contestant of the race. This runs in an agent's process, whose directory is its mount."""
import collections
import errno
import os
import random

from support import actions

FILES = 4
# The directory of the files has one of these names at any time.
PLACES = ["left", "right"]


def race(name, seed, top, operations):
    """Returns how often each action met each outcome, and for each file the lines that were acknowledged."""
    dice, counts, written, handles = random.Random(seed), collections.Counter(), collections.defaultdict(list), {}
    places = [f"{top}/{place}" for place in PLACES]  # first the one where the files were last seen
    actions.hush()

    def any_name(number):
        return f"{places[0]}/{dice.choice(['file', 'file', 'hard', 'soft'])}{number}"

    def write(number, handle):
        line = f"{name} {counts.total()}"
        os.write(handle, f"{line}\n".encode())
        written[number].append(line)

    def append(number):
        handle = os.open(any_name(number), os.O_WRONLY | os.O_APPEND)
        try:
            write(number, handle)
        finally:
            os.close(handle)

    def write_kept(number):
        if number not in handles:
            handles[number] = os.open(any_name(number), dice.choice([os.O_WRONLY, os.O_RDWR]) | os.O_APPEND)
        for _ in range(dice.choice([1, 1, 8])):
            write(number, handles[number])

    def rename(number):
        os.rename(*places)

    def force(number):
        actions.ask("unlock", f"{places[0]}/file{number}", force=True)

    def release(number):
        actions.ask("unlock", all=True)

    def clear_and_rename(number):
        actions.ask("unlock", all=True, force=True)
        rename(number)

    for action in dice.choices([append, write_kept, rename, force, release, clear_and_rename], [8, 8, 1, 2, 3, 1],
                               k=operations):
        try:
            action(dice.randrange(FILES))
            counts[action.__name__, "ok"] += 1
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.ENOENT):
                raise
            if error.errno == errno.ENOENT:
                places.reverse()
            counts[action.__name__, errno.errorcode[error.errno]] += 1
    for handle in handles.values():
        os.close(handle)
    return counts, written
