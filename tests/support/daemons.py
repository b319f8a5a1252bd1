"""Ending a daemon together with the helper process that shares its connection to the kernel."""
import contextlib
import glob
import os
import select
import signal

from support import puppet
from support.scene import wait_until


def helpers_of(daemon):
    """Descriptors that become readable when the daemon's helpers end."""
    found = []
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError):
            head, _, rest = puppet.read(path).rpartition(") ")
            if head.endswith("(axis-notifier") and int(rest.split()[1]) == daemon.pid:
                found.append(os.pidfd_open(int(head.split()[0])))
    return found


def kill(daemon, ending=signal.SIGKILL):
    """Until the helper has gone too, a new call may fail with ECONNABORTED in place of ENOTCONN."""
    helpers = wait_until(lambda: helpers_of(daemon))
    daemon.send_signal(ending)
    daemon.wait(60)
    for helper in helpers:
        assert select.select([helper], [], [], 60)[0], "the daemon's helper outlived it"
        os.close(helper)
