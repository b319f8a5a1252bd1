"""Ending a daemon, or the helper process that shares its connection to the kernel."""
import contextlib
import ctypes
import os
import select
import signal
import subprocess

from support import puppet
from support.scene import wait_until

PIDFD_GETFD = 438


def helper_of(daemon, name="axis-notifier"):
    """Its pid. A new helper takes a moment to name itself."""
    command = ["pgrep", "-x", "-P", str(daemon.server), name]
    return int(wait_until(lambda: subprocess.run(command, capture_output=True).stdout))


def kill(daemon, ending=signal.SIGKILL, seconds=60):
    """Until the helper has gone too, a new call may fail with ECONNABORTED in place of ENOTCONN."""
    helper = os.pidfd_open(helper_of(daemon))
    daemon.send_signal(ending)
    daemon.wait(seconds)
    assert select.select([helper], [], [], seconds)[0], "the daemon's helper outlived it"
    os.close(helper)


def copy_descriptors(daemon, is_wanted):
    """Duplicates of the daemon's descriptors for which `is_wanted(target, fdinfo)` holds."""
    process, top, copies = os.pidfd_open(daemon.pid), f"/proc/{daemon.pid}", []
    for number in os.listdir(top + "/fd"):
        with contextlib.suppress(FileNotFoundError):
            if is_wanted(os.readlink(f"{top}/fd/{number}"), puppet.read(f"{top}/fdinfo/{number}")):
                copies.append(ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(number), 0))
    os.close(process)
    assert -1 not in copies, "this user may not trace its own children"
    return copies
