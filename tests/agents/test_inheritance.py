"""No caller leaves a mark on the daemon, not even the one that started it."""
import contextlib
import glob
import os
import resource
import signal
import stat

import pytest

from support import puppet
from support.daemons import helper_of
from support.faults import STATE
from support.scene import mounts_in, wait_until
from support.unprivileged import drop_privileges


def items(pid, file):
    return puppet.read(f"/proc/{pid}/{file}").split("\0")[:-1]


def status(pid):
    return dict(line.split(":\t", 1) for line in puppet.read(f"/proc/{pid}/status").splitlines())


def start(scene, launcher):
    """Mounts by running an agent that ends at once. Returns the pids of the server and its notifier."""
    scene.sh(f"{launcher} axisfs run --agent first -- true marker")

    def remaining():
        found = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if f"HOME={scene.directory}" in items(pid, "environ"):
                    found[int(pid)] = status(pid)
        names = sorted(each["Name"] for each in found.values())
        return found if names == ["axis-notifier", "axis-relay", "axisfs", "axisfs"] else None
    found = wait_until(remaining)
    notifier, = [pid for pid in found if found[pid]["Name"] == "axis-notifier"]
    return int(found[notifier]["PPid"]), notifier


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_a_callers_umask_applies_to_its_own_files_only(scene, pair):
    alice, bob = pair
    alice.sh("umask 0177; touch private; git rm -q --cached notes.txt")
    bob.sh("umask 0; touch open")
    assert [mode(scene.behind(path)) for path in ("private", "open", STATE + "/undo")] == [0o600, 0o666, 0o700]
    alice.sh("umask 0777; mkdir shut")
    tasks = glob.glob(f"/proc/{alice.daemon.server}/task/*")
    assert {status(task[len("/proc/"):])["Umask"] for task in tasks} == {"0022"}


def test_no_other_thread_ever_has_a_callers_umask(scene):
    alice = scene.mount("alice")
    alice.send(puppet.execute, "import os; os.umask(0o77)\nfor name in range(3000): os.mkdir(str(name))", {})
    masks, server = set(), alice.daemon.server
    wait_until(lambda: masks.update(status(server)["Umask"] for _ in range(200)) or
               os.path.exists(scene.behind("2999")), 60)
    alice.receive()
    assert masks == {"0022"}


def test_the_starters_umask_does_not_shape_the_state(scene):
    start(scene, "umask 0277;")
    assert [mode(scene.behind(STATE + name)) for name in ("", "/locks.db", "/counters")] == [0o700, 0o600, 0o600]


def test_the_command_line_is_the_daemons_own(scene):
    daemon, notifier = start(scene, "")
    assert items(daemon, "cmdline") == ["axisfs-daemon", scene.repo]
    assert items(notifier, "cmdline") == ["axis-notifier"]


def test_the_environment_is_only_what_git_needs(scene):
    for pid in start(scene, "AXIS_AGENT_ID=secret API_KEY=secret PATH_TOKEN=secret GIT_DIR=secret XDG_CONFIG_HOME=/x "
                            "GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0=secret "
                            "GIT_CONFIG_KEY_1=safe.directory GIT_CONFIG_VALUE_1=/y"):
        assert dict(item.split("=", 1) for item in items(pid, "environ")) == {
            **scene.environment, "XDG_CONFIG_HOME": "/x",
            "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "/y"}


def test_soft_limits_are_lifted(scene):
    daemon, _ = start(scene, "ulimit -S -f 500 -t 1000 -s 1024 -n 100 -u 5000;")
    for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_CPU, resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC):
        assert resource.prlimit(daemon, limit)[0] == resource.getrlimit(limit)[1]
    assert resource.prlimit(daemon, resource.RLIMIT_STACK)[0] == 8 << 20
    scene.run_agent("alice").sh("head -c 2M /dev/zero > large")


def test_a_hard_limit_that_stays_is_named(scene):
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene))
    done = user.run("ulimit -t 1000; axisfs mount repo && axisfs unmount repo")
    assert done.returncode == 0 and "hard limit on CPU time (ulimit -t)" in done.stderr


@pytest.mark.needs_root("lowering niceness")
def test_scheduling_is_reset(scene):
    daemon, _ = start(scene, f"nice -n 7 chrt --idle 0 ionice -c 3 taskset -c {min(os.sched_getaffinity(0))}")
    assert (os.getpriority(os.PRIO_PROCESS, daemon), os.sched_getscheduler(daemon)) == (0, os.SCHED_OTHER)
    assert os.sched_getaffinity(daemon) >= os.sched_getaffinity(0)
    assert "idle" not in scene.sh(f"ionice -p {daemon}")


def test_signals_are_neither_blocked_nor_ignored(scene):
    daemon, _ = start(scene, "env --block-signal=TERM,USR1 --ignore-signal=QUIT,ALRM")
    ignored = int(status(daemon)["SigIgn"], 16)
    assert {number for number in range(1, 32) if ignored >> number - 1 & 1} == {signal.SIGPIPE, signal.SIGXFSZ}
    os.kill(daemon, signal.SIGTERM)
    wait_until(lambda: not mounts_in(scene.repo))


def test_no_descriptor_or_directory_is_kept(scene):
    kept = scene.path("kept")
    for pid in start(scene, f"cd src; exec 3>{kept} 4>{kept} 50>{kept} <{kept} >{kept} 2>{kept};"):
        listing = scene.run(f"ls -l /proc/{pid}/fd").stdout
        assert " -> " in listing and kept not in listing
        assert os.readlink(f"/proc/{pid}/cwd") == "/"


def test_every_option_reaches_a_background_daemon(scene):
    point = scene.path("point")
    scene.sh(f"mkdir {point} && axisfs mount --agent 'é b' --ttl 2s --fold-names -o noexec -o noatime . {point}")
    agent, bob = scene.agent(None, point), scene.mount("bob", "--fold-names")
    assert agent.name == "é b"
    assert {"noexec", "noatime"} <= set(scene.sh(f"findmnt -no OPTIONS {point}").strip().split(","))
    agent.write("README")
    bob.assert_cannot_write("readme", agent)
    wait_until(lambda: bob.can_write("README"))


def test_a_new_notifier_is_a_new_program_and_no_copy_of_the_daemon(scene):
    alice = scene.mount("alice")
    assert alice.outcome(os.stat, "later") == "ENOENT"
    os.kill(helper_of(alice.daemon), signal.SIGKILL)
    puppet.write(scene.behind("later"), "")
    wait_until(lambda: alice.outcome(os.stat, "later") == "ok")
    assert items(helper_of(alice.daemon), "cmdline") == ["axis-notifier"]
