"""Agent programs need no launcher, and no name covers two of them."""
import os
import signal

import pytest

from support import puppet
from support.programs import Remote, install, whoami
from support.scene import wait_until

FILE = "src/main.c"


@pytest.fixture(autouse=True)
def programs(scene):
    scene.mount_in_place()
    for name in "claude", "codex":
        install(scene, name)


@pytest.fixture(params=["run", "variable"])
def shell(request, scene):
    """A shell named alice, from which programs are started."""
    if request.param == "run":
        return scene.run_agent("alice")
    return scene.agent("alice", environment={"AXIS_AGENT_ID": "alice"})


def start_beneath(scene, parent, label, *launcher):
    remote = Remote(scene, label, launcher)
    pid = int(parent.sh(remote.command + " & echo $!"))
    agent = remote.connect()
    agent.program = pid
    return agent


def test_each_program_is_an_agent_until_it_ends(scene):
    one, two = (scene.agent(None, launcher=["claude"]) for _ in range(2))
    assert (one.name, two.name) == (f"claude-{one.process.pid}", f"claude-{two.process.pid}")
    one.sh(f"env -i setsid --wait /bin/sh -c 'echo one > {FILE}'")
    two.assert_cannot_write(FILE, one)
    one.process.send_signal(signal.SIGKILL)
    wait_until(lambda: two.can_write(FILE))


def test_the_nearest_program_counts(scene):
    outer = scene.agent(None, launcher=["claude"])
    outer.write(FILE)
    for program in "codex", "claude":
        done = outer.run(f"{program} sh -c 'cat .axis/whoami; echo $PPID; echo inner > {FILE}'")
        name, pid = done.stdout.split()
        assert name == f"{program}-{pid}" and f"locked by {outer.name}" in done.stderr
    assert scene.on_disk(FILE) == outer.name + "\n"


def test_a_helper_is_the_agent_that_started_it(scene):
    install(scene, "codex", 'shift\n"$@"\nexit')
    agent = scene.agent(None, launcher=["codex", "exec"])
    assert agent.sh("setsid --wait codex --codex-run-as-fs-helper cat .axis/whoami") == agent.name + "\n"


@pytest.mark.parametrize("launcher", [[], ["axisfs", "run", "--agent", "alice", "--"]], ids=["alone", "run"])
def test_a_wrapper_and_its_copies_in_turn_are_one_agent(scene, launcher):
    install(scene, "gemini",
            f'case $1 in wrapper) echo a > {FILE}; (echo b >> {FILE}); gemini middle; gemini middle;;\n'
            f'middle) (gemini copy; true);; copy) echo c >> {FILE}; cat .axis/whoami;; esac; exit')
    one, two = scene.sh(" ".join([*launcher, "gemini wrapper"])).split()
    assert one == two and one.startswith("alice" if launcher else "gemini-")
    assert scene.on_disk(FILE) == "a\nb\nc\nc\n"


@pytest.mark.parametrize("launcher", [[], ["axisfs", "run", "--"]], ids=["alone", "run"])
@pytest.mark.parametrize("line", ["{} &", "({}; true) &"], ids=["children", "subshells"])
def test_copies_side_by_side_are_different_agents(scene, launcher, line):
    remotes = [Remote(scene, label, ["claude"]) for label in ("one", "two")]
    script = install(scene, "claude.sh", "\n".join(line.format(remote.command) for remote in remotes) + "\nwait")
    scene.start([*launcher, script], scene.repo)
    one, two = (remote.connect() for remote in remotes)
    one.write(FILE)
    two.assert_cannot_write(FILE, one)
    two.write("README")
    one.process.end(one.call(os.getppid))
    assert whoami(two) == two.name
    two.write("README", "again\n")


def test_a_copy_in_a_new_session_is_another_agent(scene):
    install(scene, "opencode", f'[ $1 = outer ] && echo outer > {FILE} && setsid --wait opencode inner && exit\n'
                               f'echo inner > {FILE}; true')
    assert f"{FILE} is locked by opencode-" in scene.run("opencode outer").stderr
    assert scene.on_disk(FILE) == "outer\n"


def test_the_first_program_to_act_takes_the_name(scene, shell):
    first, second, third = (start_beneath(scene, shell, label, program)
                            for label, program in [("a", "claude"), ("b", "claude"), ("c", "codex")])
    assert [first.name, second.name, third.name] == ["alice", f"claude-{second.program}", f"codex-{third.program}"]
    first.write(FILE)
    second.assert_cannot_write(FILE, first)
    second.write("README")
    for other in first, third, shell:
        other.assert_cannot_write("README", second)


def test_a_freed_name_goes_to_a_new_program_not_to_one_at_work(scene, shell):
    first, second = (start_beneath(scene, shell, label, "claude") for label in "ab")
    second.write("README")
    first.process.end(first.program)
    assert whoami(second) == second.name
    second.write("README", "again\n")
    third = start_beneath(scene, shell, "c", "claude")
    assert third.name == "alice"
    third.assert_cannot_write("README", second)


def test_programs_that_start_at_once_get_different_names(scene, shell):
    remotes = [Remote(scene, str(number), ["claude"]) for number in range(6)]
    shell.sh(" & ".join(remote.command.replace("claude", "claude sh -c 'cat .axis/whoami >&2; exec \"$@\"' -", 1)
                        for remote in remotes) + " &")
    names = [remote.connect().name for remote in remotes]
    assert len(set(names)) == 6 and "alice" in names


def test_a_variables_locks_end_with_its_program(scene):
    carol, bob = scene.agent(None, launcher=["claude"], environment={"AXIS_AGENT_ID": "carol"}), scene.run_agent("bob")
    carol.write(FILE)
    bob.assert_cannot_write(FILE, carol)
    carol.finish()
    wait_until(lambda: bob.can_write(FILE))


def test_codexs_shared_server_is_refused_with_the_cure(scene):
    install(scene, "codex", 'shift 2\n"$@"\nexit')
    server = scene.agent("server", launcher=["codex", "app-server", "--managed-daemon"],
                         environment={"AXIS_AGENT_ID": "first-terminal"})
    assert server.outcome(puppet.write, FILE, "x") == "EPERM"
    assert "codex --no-daemon" in server.run("echo x > " + FILE).stderr
    assert server.read(FILE) == "main\n"
