"""Ending a daemon, or a helper process that shares its connection to the kernel."""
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
    """Until its helpers have gone too, a new call may fail with ECONNABORTED in place of ENOTCONN."""
    helpers = [os.pidfd_open(helper_of(daemon, name)) for name in ("axis-notifier", "axis-relay")]
    daemon.send_signal(ending)
    daemon.wait(seconds)
    for helper in helpers:
        assert select.select([helper], [], [], seconds)[0], "a helper of the daemon outlived it"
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
