"""One name per agent: ancestry, the environment, guests and pid namespaces."""
import json
import os
import pwd
import shlex
import signal

import pytest

from support import puppet
from support.programs import Remote, install, whoami
from support.scene import wait_until

USER = pwd.getpwuid(os.getuid()).pw_name
FILE = "src/main.c"
OWN_PIDS = ["unshare", "--pid", "--fork", "--kill-child"]


def named(name):
    return {"environment": {"AXIS_AGENT_ID": name}}


@pytest.mark.parametrize("launcher", [
    "env -i", "setsid --wait", "AXIS_AGENT_ID=other", "AXIS_AGENT_ID=$'bad\\n'", "env -i setsid --fork",
    pytest.param("unshare --pid --fork --mount-proc", marks=pytest.mark.needs_root("a pid namespace")),
])
def test_descendants_of_a_run_are_its_agent(scene, launcher):
    alice = scene.run_agent("alice")
    alice.write(FILE)
    assert alice.sh(f"{launcher} /bin/sh -c 'cat .axis/whoami; echo more >> {FILE}' | cat") == "alice\n"
    assert scene.on_disk(FILE) == "alice\nmore\n"


def test_an_orphan_stays_its_agent_until_the_run_ends(scene):
    alice, remote = scene.run_agent("alice"), Remote(scene, "orphan")
    alice.sh("env -i setsid --fork " + remote.command)
    orphan = remote.connect()
    assert orphan.call(os.getppid) == alice.process.pid
    assert orphan.name == "alice"
    alice.finish()
    assert whoami(orphan) == f"{USER}-{orphan.pid}"
    successor = scene.run_agent("alice")
    successor.write(FILE)
    orphan.assert_cannot_write(FILE, successor)


def test_ancestors_that_end_meanwhile_do_not_hide_the_run(scene):
    names = scene.run_agent("alice").execute("""
import time
reader, writer = os.pipe()
for turn in range(150):
    if os.fork() == 0:
        for depth in range(8):
            if os.fork():
                time.sleep(0.0002 * (turn % 16))
                os._exit(0)
        os.write(writer, open(".axis/whoami", "rb").read())
        os._exit(0)
    os.wait()
os.close(writer)
result = open(reader).read().split()
""")
    assert names == ["alice"] * 150


def test_threads_are_their_process(scene):
    scene.mount_in_place()
    install(scene, "claude")
    for agent in scene.run_agent("alice"), scene.agent(None, launcher=["claude"]), scene.agent(None):
        assert agent.execute("""
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(80) as pool:
    result = set(pool.map(lambda _: open(".axis/whoami").read(), range(400)))
""") == {agent.name + "\n"}


def test_a_process_name_cannot_confuse_the_ancestry(scene):
    alice = scene.run_agent("alice")
    alice.call(puppet.write, "/proc/self/comm", ") Z 1 1 1\n(")
    assert alice.sh("cat .axis/whoami; true") == "alice\n"


def test_the_mounts_name_comes_before_every_other(scene):
    alice = scene.mount("alice")
    install(scene, "claude")
    assert alice.sh("AXIS_AGENT_ID=other claude cat .axis/whoami") == "alice\n"
    assert scene.run_agent("bob").read(alice.root + "/.axis/whoami") == "alice\n"


def test_a_run_has_its_name_in_every_shared_mount_of_the_tree(scene):
    second = scene.path("second")
    os.mkdir(second)
    scene.daemon(second, scene.repo, second)
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    alice.write(FILE)
    alice.write(f"{second}/{FILE}", "again\n")
    assert bob.outcome(puppet.write, f"{second}/{FILE}", "bob\n") == "EBUSY"
    assert scene.on_disk(FILE) == "again\n"


def test_the_nearest_variable_names_the_caller(scene):
    scene.mount_in_place()
    carol = scene.agent(None, **named("carol"))
    assert carol.name == "carol"
    for prefix, name in [("env -i", "carol"), ("AXIS_AGENT_ID=", "carol"), ("AXIS_AGENT_ID=dave", "dave"),
                         ("AXIS_AGENT_ID='é \"x\"; --'", 'é "x"; --'), ("AXIS_AGENT_ID=" + "n" * 64, "n" * 64)]:
        assert carol.sh(prefix + " /bin/cat .axis/whoami") == name + "\n"


def test_exec_with_another_variable_is_another_agent_at_once(scene):
    scene.mount_in_place()
    done = scene.run(f"AXIS_AGENT_ID=carol sh -c 'echo carol > {FILE}; "
                     f"AXIS_AGENT_ID=dave exec sh -c \"echo dave > {FILE}\"'")
    assert f"{FILE} is locked by carol" in done.stderr
    assert scene.on_disk(FILE) == "carol\n"


@pytest.mark.parametrize("name", ["n" * 65, "n" * 5000, "two\nlines", "\x1b[31m", "\udcff"], ids=range(5))
def test_an_invalid_variable_may_read_but_not_write(scene, name):
    scene.mount_in_place()
    nobody = scene.agent("nobody", **named(name))
    assert nobody.read(FILE) == "main\n"
    assert nobody.outcome(puppet.write, FILE, "x") == "EPERM"
    for command in f"echo x > {FILE}", "axisfs lock " + FILE:
        done = nobody.run(command)
        assert done.returncode == 1 and "AXIS_AGENT_ID is not usable" in done.stderr
    assert scene.on_disk(FILE) == "main\n"
    assert nobody.sh("axisfs run --agent alice -- cat .axis/whoami") == "alice\n"


def test_a_variable_cannot_borrow_a_live_name(scene):
    install(scene, "claude")
    holders = [scene.mount("alice"), scene.run_agent("bob"), scene.agent(None, launcher=["claude"])]
    for holder, path in zip(holders, ["README", "notes.txt", FILE]):
        holder.write(path)
        for launcher, kind in ([], USER), (["claude"], "claude"):
            borrower = scene.agent(None, launcher=launcher, **named(holder.name))
            assert borrower.name == f"{kind}-{borrower.process.pid}"
            borrower.assert_cannot_write(path, holder)


def test_a_run_cannot_take_a_variables_name_while_that_holds_a_file(scene):
    scene.mount_in_place()
    carol = scene.agent(None, **named("carol"))
    carol.write(FILE)
    done = scene.run("axisfs run --agent carol -- true")
    assert done.returncode == 1 and "carol is already at work" in done.stderr
    carol.unlock(FILE)
    scene.sh("axisfs run --agent carol -- true")


def test_a_variables_locks_outlast_each_command(scene):
    bob = scene.run_agent("bob")
    for _ in range(2):
        scene.sh(f"AXIS_AGENT_ID=carol sh -c 'echo carol >> {FILE}'")
    assert bob.locks() == {FILE: "carol"}


def test_each_session_is_one_guest(scene):
    scene.mount_in_place()
    one, two = scene.agent(None), scene.agent(None)
    assert (one.name, two.name) == (f"{USER}-{one.pid}", f"{USER}-{two.pid}")
    one.sh("axisfs lock " + FILE)
    one.sh("echo child > " + FILE)
    assert "unlock --force" in two.assert_cannot_write(FILE, one)


def test_a_handle_belongs_to_its_opener(scene):
    alice = scene.run_agent("alice")
    alice.sh(f"exec 3>> {FILE}; axisfs run --agent bob -- sh -c 'echo bob >&3'")
    assert scene.on_disk(FILE) == "main\nbob\n"
    assert alice.locks() == {FILE: "alice"}


def test_a_handle_that_outlives_its_agent_cannot_write_over_the_next_holder(scene):
    alice, bob, remote = scene.run_agent("alice"), scene.run_agent("bob"), Remote(scene, "orphan")
    alice.sh(f"setsid --fork {remote.command} 9>> {FILE}")
    orphan = remote.connect()
    alice.finish()
    bob.write(FILE)
    assert orphan.outcome(os.write, 9, b"late") == "EBUSY"
    assert scene.on_disk(FILE) == "bob\n"


@pytest.mark.needs_root("a pid namespace")
def test_runs_with_one_pid_in_two_namespaces_get_two_names(scene):
    scene.mount_in_place()
    one, two = (scene.agent(None, launcher=[*OWN_PIDS, "--mount-proc", "axisfs", "run", "--"]) for _ in range(2))
    assert two.name == one.name + ".2"
    one.write(FILE)
    two.assert_cannot_write(FILE, one)


@pytest.mark.needs_root("a pid namespace")
def test_a_caller_that_the_mount_cannot_see_may_only_read(scene):
    launcher = [*OWN_PIDS, "axisfs", "mount", "--foreground", scene.repo]
    scene.start(["unshare", "--mount", "--propagation", "unchanged", *launcher[:4], "--mount-proc", *launcher[4:]])
    pid = scene.processes[-1].pid
    wait_until(lambda: f" {scene.repo} " in puppet.read(f"/proc/{pid}/mountinfo"))
    root = f"/proc/{pid}/root{scene.repo}"
    outsider = scene.agent("outsider")
    assert outsider.read(f"{root}/{FILE}") == "main\n"
    assert outsider.outcome(puppet.write, f"{root}/{FILE}", "x") == "EPERM"
    assert "cannot see this process" in outsider.read(root + "/.axis/whoami")
    assert scene.on_disk(FILE) == "main\n"


@pytest.mark.needs_root("a pid namespace")
def test_another_namespaces_proc_names_nobody(scene):
    inside = scene.agent("inside", launcher=["unshare", "--mount", *OWN_PIDS[1:]])
    done = inside.run(f'axisfs mount . && cd "$PWD" && AXIS_AGENT_ID=carol sh -c "cat .axis/whoami; echo x > {FILE}"')
    assert "with that namespace's /proc" in done.stdout
    assert scene.on_disk(FILE) == "main\n"


@pytest.mark.needs_root("choosing the next pid")
@pytest.mark.parametrize("launcher", ["axisfs run --", "claude", "setsid"])
def test_a_reused_pid_inherits_nothing(scene, launcher):
    install(scene, "claude")
    init = scene.agent("init", launcher=[*OWN_PIDS, "--mount-proc"])
    init.sh("axisfs mount .")
    init.call(os.chdir, scene.repo)

    def as_pid_500(script):
        # Start times are in hundredths of a second. The daemon's threads and children take pids too.
        return init.run(f"sleep 0.03; echo 499 > /proc/sys/kernel/ns_last_pid; "
                        f"{launcher} sh -c {shlex.quote(script)} & wait; echo $!").stdout.split()

    def attempt():
        first = as_pid_500("cat .axis/whoami; axisfs lock README; kill -9 500")
        second = as_pid_500("cat .axis/whoami; axisfs lock notes.txt; axisfs locks --json | tr -d ' '")
        return first[-1] == second[-1] == "500" and first[0] == second[0] and json.loads("".join(second[1:-1]))

    assert [lock["path"] for lock in wait_until(attempt, 30)] == ["notes.txt"]
    init.process.send_signal(signal.SIGKILL)
