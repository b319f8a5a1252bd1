"""Ending a daemon, or the helper process that shares its connection to the kernel."""
import os
import select
import signal
import subprocess

from support.scene import wait_until


def helper_of(daemon):
    """Its pid. A new helper takes a moment to name itself."""
    command = ["pgrep", "-x", "-P", str(daemon.pid), "axis-notifier"]
    return int(wait_until(lambda: subprocess.run(command, capture_output=True).stdout))


def kill(daemon, ending=signal.SIGKILL, seconds=60):
    """Until the helper has gone too, a new call may fail with ECONNABORTED in place of ENOTCONN."""
    helper = os.pidfd_open(helper_of(daemon))
    daemon.send_signal(ending)
    daemon.wait(seconds)
    assert select.select([helper], [], [], seconds)[0], "the daemon's helper outlived it"
    os.close(helper)
