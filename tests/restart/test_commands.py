"""axisfs mounts and axisfs restart, and when a mount stays closed."""
import os
import shutil
import signal
import struct

from support import puppet
from support.daemons import kill
from support.faults import state_file, stop
from support.preload import preloading
from support.scene import AXISFS, mounts_in, wait_until
from support.takeover import kill_server, mounts, replace_server
from support.unprivileged import drop_privileges

# In a daemon that has become the copy, SQLite opens nothing.
COPY_FAILS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

int sqlite3_open_v2(const char *name, sqlite3 **database, int flags, const char *vfs)
{
    char program[4096] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0 && strstr(program, "/copy"))
        return SQLITE_CANTOPEN;
    return ((__typeof__(&sqlite3_open_v2))dlsym(RTLD_NEXT, __func__))(name, database, flags, vfs);
}
"""


def runs(agent, program):
    return all(os.path.samefile(f"/proc/{pid}/exe", program) for pid in (agent.daemon.pid, agent.daemon.server))


def assert_restart_fails(scene, agent, program, *words):
    fd = agent.call(os.open, "README", os.O_WRONLY | os.O_APPEND)
    done = scene.run(f"{program} restart {agent.root}", "/")
    assert done.returncode == 1 and all(word in done.stderr for word in words), done.stderr
    agent.call(os.write, fd, b"more\n")
    assert scene.on_disk("README") == "readme\nmore\n" and runs(agent, AXISFS)


def test_mounts_are_listed_from_anywhere(scene):
    alice = scene.mount("al\"ice é")
    point = scene.path("point")
    os.mkdir(point)
    shared = scene.daemon(point, scene.repo + "/src", point)
    both = {"tree": scene.repo, "version": scene.sh("axisfs --version").split()[1], "state": "live"}
    assert mounts(scene) == {
        alice.root: {"mountpoint": alice.root, "agent": alice.name, "pid": alice.daemon.server, **both},
        point: {"mountpoint": point, "agent": None, "pid": shared.server, **both}}
    row, = [line.split() for line in scene.sh("axisfs mounts").splitlines() if line.startswith(point)]
    assert row == [point, scene.repo, both["version"], str(shared.server)]


def test_mounts_that_do_not_answer_are_listed_too(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    kill(alice.daemon)
    stop(bob.daemon)
    assert [(mount["state"], mount["pid"]) for mount in mounts(scene).values()] == [("dead", None), ("silent", None)]


def test_restart_picks_up_another_program(scene):
    alice, = scene.agents("shared", "alice")
    copy = shutil.copy(AXISFS, scene.path("copy"))
    alice.sh(f"cd src && {copy} restart")
    assert runs(alice, copy) and alice.events()[-1]["event"] == "restarted"
    os.unlink(copy)
    replace_server(scene, alice, "kill")
    alice.write("README")
    assert alice.locks() == {"README": "alice"}


def test_a_background_mount_is_restarted_and_unmounted(scene):
    scene.sh(f"axisfs mount {scene.repo}", "/")
    old = mounts(scene)[scene.repo]["pid"]
    scene.sh(f"axisfs restart {scene.repo} & axisfs restart {scene.repo} && wait $!", "/")
    new = mounts(scene)[scene.repo]["pid"]
    kill_server(new)
    assert mounts(scene)[scene.repo]["pid"] not in (old, new, None)
    scene.sh(f"axisfs unmount {scene.repo}", "/")
    assert mounts(scene) == {}


def test_a_user_needs_no_root(scene):
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene))
    assert user.sh("""axisfs mount repo && cd repo && exec 3>> README && axisfs restart &&
                      kill -9 $(axisfs mounts | awk -v point="$PWD" '$1 == point { print $NF }') &&
                      echo more >&3 && exec 3>&- && cat README && cd .. && axisfs unmount repo""") == "readme\nmore\n"


def test_a_successor_that_reads_another_format(scene):
    alice = scene.mount("alice")
    top, server = f"/proc/{alice.daemon.pid}/fd/", alice.daemon.server
    memory, = [top + name for name in os.listdir(top) if "memfd:handover" in os.path.realpath(top + name)]
    with open(memory, "r+b") as file:
        file.write(struct.pack("I", 99))
    assert_restart_fails(scene, alice, "axisfs", "format 99", "goes on")
    assert alice.daemon.server == server


def test_a_successor_that_fails_to_start(scene):
    alice = scene.mount("alice", environment=preloading(scene, COPY_FAILS))
    assert_restart_fails(scene, alice, shutil.copy(AXISFS, scene.path("copy")), "locks.db", "goes on")
    assert "crashed" not in [event["event"] for event in alice.events()]


def test_a_successor_that_lies_inside_the_mount(scene):
    shutil.copy(AXISFS, scene.behind("program"))
    alice = scene.mount("alice")
    assert_restart_fails(scene, alice, alice.root + "/program", "inside that mount")


def test_a_sandbox_cannot_choose_the_program(scene):
    sandbox = "bwrap --dev-bind / / --unshare-pid --proc /proc axisfs"
    assert_restart_fails(scene, scene.mount("alice"), sandbox, "outside any sandbox")


def test_a_damaged_state_is_not_handed_over(scene):
    alice = scene.mount("alice")
    os.unlink(state_file(scene))
    done = scene.run(f"axisfs restart {alice.root}")
    assert done.returncode == 1 and "was deleted" in done.stderr
    assert alice.read("README") == "readme\n"


def test_restart_outside_a_mount(scene):
    done = scene.run("axisfs restart")
    assert done.returncode == 1 and "axisfs mounts" in done.stderr


def test_a_crash_is_logged_and_reported(scene):
    alice = scene.mount("alice")
    server = alice.daemon.server
    kill_server(server)
    event, = [event for event in alice.events() if event["event"] == "crashed"]
    assert f"process {server}" in event["reason"] and "signal 9" in event["reason"]
    assert f"1 crash, the last at {event['time']}" in alice.run("axisfs doctor").stdout


def test_three_crashes_close_the_mount(scene):
    alice, = scene.agents("shared", "alice")
    alice.write("README")
    for _ in range(3):
        alice.call(os.statvfs, ".")
        kill_server(alice.daemon.server)
    assert alice.daemon.wait(30) == 1
    wait_until(lambda: alice.outcome(puppet.write, "notes.txt", "unguarded\n") == "ENOTCONN")
    scene.mount_in_place()
    bob = scene.run_agent("bob")
    bob.assert_cannot_write("README", alice)
    assert "stays closed" in [event for event in bob.events() if event["event"] == "crashed"][2]["reason"]


def test_a_server_ends_with_its_supervisor(scene):
    alice = scene.mount("alice")
    replace_server(scene, alice, "kill")
    alice.daemon.kill()
    wait_until(lambda: alice.outcome(os.statvfs, ".") == "ENOTCONN")


def test_a_successor_ends_at_a_signal(scene):
    alice = scene.mount("alice")
    replace_server(scene, alice, "restart")
    alice.write("README")
    alice.daemon.send_signal(signal.SIGTERM)
    assert alice.daemon.wait(30) == 0 and not mounts_in(alice.root)
    assert scene.sh("axisfs locks --json") == "[]\n"
