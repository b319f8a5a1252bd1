"""The bystander's loop of saves. It runs in a thread of that agent's process."""
import errno
import itertools
import os
import threading
import time

from support import puppet

# So that the loop does not take a core from the work that it watches.
PAUSE = 0.002

stopping = threading.Event()
thread, times, errors = None, [], set()


def loop():
    for save in itertools.cycle([puppet.write, puppet.save_by_rename]):
        began = time.perf_counter()
        try:
            save("bystander/notes.txt", "saved\n" * 100)
        except OSError as error:
            errors.add(errno.errorcode[error.errno])
        times.append(time.perf_counter() - began)
        if stopping.wait(PAUSE):
            return


def start():
    global thread
    thread = threading.Thread(target=loop, daemon=True)
    stopping.clear()
    times.clear()
    os.makedirs("bystander", exist_ok=True)
    # A daemon's first change reads the ignore rules, which is no wait for anyone else.
    puppet.write("bystander/notes.txt", "first\n")
    thread.start()


def stop():
    """The seconds that the longest save took, and the errors that any met."""
    stopping.set()
    thread.join()
    return max(times), sorted(errors)
