"""axisfs run: mounting when needed, and standing in for its command."""
import os
import re
import signal
import subprocess

import pytest

from support import puppet
from support.daemons import kill
from support.programs import state_of
from support.scene import mounts_in, wait_until
from support.terminal import Terminal

FILE = "src/main.c"


def test_the_first_run_mounts_the_tree_and_leaves_it_mounted(scene):
    done = scene.run("axisfs run --intent demo -- sh -c 'pwd; echo x >main.c; axisfs locks; cat ../.axis/whoami'",
                     scene.repo + "/src")
    assert done.returncode == 0
    assert re.fullmatch(rf"{scene.repo}/src\nPATH.*\n{FILE} +(sh-\d+) +\d+s +demo\n\1\n", done.stdout)
    assert mounts_in(scene.directory) == [scene.repo]
    assert scene.sh("axisfs locks --json").strip() == "[]"


def test_first_runs_at_once_share_one_mount(scene):
    script = "if echo line >>contested; then echo won; else echo lost; fi; read never"
    runs = [scene.start(["axisfs", "run", "--", "bash", "-c", script], scene.repo, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(8)]
    assert sorted(run.stdout.readline() for run in runs) == [b"lost\n"] * 7 + [b"won\n"]
    assert mounts_in(scene.directory) == [scene.repo]
    assert scene.on_disk("contested") == "line\n"


def test_those_left_beneath_are_named_with_the_cure(scene):
    beneath = scene.agent("beneath", scene.repo + "/src")
    outside = scene.agent("outside", scene.directory)
    said = scene.run("exec axisfs run -- true").stderr
    assert re.findall(r"\((\d+)\)", said) == [str(beneath.pid)] and 'cd "$PWD"' in said
    assert outside.read("repo/.axis/whoami").endswith(f"-{outside.pid}\n")


@pytest.mark.parametrize("command, status, message", [
    ("sh -c 'exit 42'", 42, ""), ("sh -c 'kill -TERM $$'", -signal.SIGTERM, ""),
    ("no-such-program", 127, "axisfs: cannot run no-such-program: no such program\n"),
    ("./README", 126, "axisfs: cannot run ./README: Permission denied\n"),
])
def test_the_exit_status_is_the_commands(scene, command, status, message):
    scene.mount_in_place()
    done = scene.run("exec axisfs run -- " + command)
    assert (done.returncode, done.stderr) == (status, message)


def test_streams_descriptors_and_signal_settings_are_the_callers(scene):
    look = "sh -c 'cat; cat <&7; ls /proc/$$/fd; grep -E \"^Sig(Blk|Ign)\" /proc/self/status; env | sort' 7<README"
    direct, wrapped = (scene.run(f"trap '' HUP; echo in | env -u _ {prefix} {look}")
                       for prefix in ("", "axisfs run --"))
    assert wrapped.stdout == direct.stdout and direct.stdout.startswith("in\nreadme\n")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["process", "group"])
def test_a_signal_reaches_the_command_once(scene, send):
    alice = scene.run_agent("alice")
    # Real-time signals queue, so a second delivery would show. They also arrive in order.
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH, signal.SIGRTMIN, signal.SIGRTMIN + 1]
    alice.call(signal.pthread_sigmask, signal.SIG_BLOCK, numbers)
    for number in numbers[:-1]:
        send(alice.process.pid, number)
    os.kill(alice.process.pid, numbers[-1])
    alice.call(signal.sigwait, numbers[-1:])
    pending = alice.execute("import signal\nresult = [got.si_signo for got in "
                            "iter(lambda: signal.sigtimedwait(numbers, 0), None)]", numbers=numbers)
    assert sorted(pending) == sorted(numbers[:-1])


def test_the_command_does_not_outlive_a_killed_run(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write(FILE)
    alice.process.kill()
    wait_until(lambda: state_of(alice.pid) in (None, "Z"))
    wait_until(lambda: bob.can_write(FILE))


def test_files_are_free_when_run_returns(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.sh(f"echo alice >{FILE}; axisfs lock src/net")
    assert alice.finish() == 0
    assert bob.locks() == {}
    assert {event["reason"] for event in bob.events() if event["event"] == "released"} == {"its holder has finished"}


def test_run_is_an_error_in_an_agents_own_mount(scene):
    done = scene.mount("alice").run("axisfs run -- touch made")
    assert done.returncode == 1 and "alice" in done.stderr
    assert scene.on_disk("made") is None


def test_the_next_run_repairs_a_dead_mount_and_live_agents_keep_their_locks(scene):
    alice, gone = scene.agents("shared", "alice", "gone")
    alice.write(FILE)
    gone.write("README")
    kill(alice.daemon)
    assert alice.outcome(puppet.write, "notes.txt", "unguarded\n") == "ENOTCONN"
    gone.finish()
    # Only a process that is in a dead mount already can start something there.
    assert alice.run("axisfs run -- cat .axis/whoami").stdout.startswith("cat-")
    bob = scene.run_agent("bob")
    assert mounts_in(scene.directory) == [scene.repo]
    bob.assert_cannot_write(FILE, alice)
    bob.write("README")
    alice.write(f"{scene.repo}/{FILE}", "again\n")
    assert scene.on_disk("notes.txt") == "notes\n"


@pytest.fixture
def terminal(scene):
    """An interactive shell in the repository."""
    scene.mount_in_place()
    terminal = Terminal(scene, scene.repo, "PS1='outer> ' bash --norc")
    terminal.shows("outer>")
    return terminal


def test_vim_is_stopped_resumed_and_resized(scene, terminal):
    terminal.type(f"axisfs run --agent alice -- vim -u NONE -N -n {FILE}")
    terminal.shows(f'"{FILE}"')
    terminal.tmux("send-keys", "C-c")
    terminal.shows(":qa")
    terminal.tmux("send-keys", "C-z")
    terminal.shows("Stopped")
    terminal.type("fg")
    terminal.shows("~\n~", without="Stopped")
    terminal.resize(100, 30)
    terminal.shows("~\n" * 26)
    terminal.type(":call setline(1, &columns . 'x' . &lines) | write")
    terminal.shows("written")
    assert scene.on_disk(FILE) == "100x30\n" and "alice" in scene.sh("axisfs locks")
    terminal.type(":cquit 3")
    terminal.shows("outer>")
    terminal.type("echo vim gave $?")
    terminal.shows("vim gave 3")


def test_a_shell_keeps_its_job_control(terminal):
    terminal.type("PS1='inner> ' axisfs run --agent alice -- bash --norc")
    terminal.shows("\ninner>")
    for key, sign in ("C-c", "^C"), ("C-z", "Stopped"):
        terminal.type("clear; sh -c 'echo now $((6 * 7)); exec sleep 60'")
        terminal.shows("now 42", without="^C")
        terminal.tmux("send-keys", key)
        terminal.shows(sign, "\ninner>")
    terminal.type("clear; suspend")
    terminal.shows("outer>")
    terminal.type("fg")
    terminal.shows("inner>")
    terminal.type("echo I am $(cat .axis/whoami)")
    terminal.shows("I am alice")
