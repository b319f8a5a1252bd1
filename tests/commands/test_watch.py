"""axisfs watch, in a real terminal."""
import re
import signal

import pytest

from support.terminal import Terminal

COLOR = re.compile(r"\x1b\[(\d+;)*3[0-8][;m]")


def test_the_view_follows_the_tree(scene):
    scene.mount_in_place()
    terminal = Terminal(scene, scene.repo)
    terminal.shows("0 agents, 0 locks", "No agent is at work")
    alice, bob = scene.run_agent("alice", "--intent", "split the login flow"), scene.run_agent("bob")
    alice.write("README")
    alice.sh("axisfs lock --intent sockets src/net")
    for _ in range(3):
        bob.assert_cannot_write("README", alice)
    lines = terminal.shows("2 agents, 2 locks", "held by alice", "Uncommitted work")
    assert [re.sub(r"^ +\d+s", "AGE", line) for line in lines if line] == [
        f"{scene.repo}  2 agents, 2 locks",
        'alice (run)  "split the login flow"', "AGE  README", 'AGE  src/net/  "sockets"',
        "bob (run)", "       holds nothing",
        "Uncommitted work", "    1 file   alice  README",
        "Latest refusals", "AGE  bob  README  held by alice",
        "q quits"]
    alice.finish()
    terminal.shows("1 agent, 0 locks", without="split the login flow")


@pytest.mark.parametrize("setting, colored", [("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_no_color(scene, setting, colored):
    alice = scene.mount("alice")
    terminal = Terminal(scene, alice.root, setting + " axisfs watch")
    terminal.shows("holds nothing")
    assert bool(COLOR.search(terminal.tmux("capture-pane", "-pe"))) == colored


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_odd_names_stay_on_their_lines_at_any_size(scene, locale):
    alice = scene.mount("alice")
    for name in ["日本語" * 10 + ".txt", "a\n\x1b[2J\udcff", "e\u0301.txt"]:
        alice.write(name)
    terminal = Terminal(scene, alice.root, f"LC_ALL={locale} axisfs watch")
    terminal.shows("日本語" * 10 + ".txt", "a\\n\\x1b[2J\\xff", "e\u0301.txt")
    terminal.resize(21, 10)
    lines = terminal.shows("  …語日本語.txt\n", "q quits")
    assert len(lines) == 10 and lines[6:] == ["", "Uncommitted work", "    3 files  alice", "q quits"]
    for size in [(2, 2), (1, 1), (9, 3), (100, 30)]:
        terminal.resize(*size)
        alice.locks()
    assert terminal.shows("日本語" * 10 + ".txt", "q quits")[29] == "q quits"


def test_a_long_list_scrolls(scene):
    alice = scene.mount("alice")
    alice.sh("axisfs lock file{100..159}")
    terminal = Terminal(scene, alice.root)
    terminal.shows("file100", "0 above, 40 below", without="file159")
    terminal.tmux("send-keys", "End")
    terminal.shows("file159", "40 above, 0 below", without="file100")
    terminal.tmux("send-keys", "Up")
    terminal.shows("39 above, 1 below")


@pytest.mark.parametrize("key", ["q", "C-c"])
@pytest.mark.parametrize("stopped", [False, True])
def test_quitting_restores_the_terminal(scene, key, stopped):
    alice = scene.mount("alice")
    terminal = Terminal(scene, alice.root)
    terminal.shows("holds nothing")
    if stopped:
        alice.daemon.send_signal(signal.SIGSTOP)
        terminal.shows("The mount does not answer")
    terminal.tmux("send-keys", key)
    terminal.shows(without="holds nothing")
    alice.daemon.send_signal(signal.SIGCONT)
    terminal.shows("status 0", "restored")


def test_the_view_outlives_its_daemon(scene):
    daemon = scene.mount_in_place()
    terminal = Terminal(scene, scene.repo)
    terminal.shows("0 agents")
    daemon.kill()
    terminal.shows("has lost its daemon")
    scene.sh(f"axisfs mount {scene.repo}", scene.directory)
    scene.run_agent("alice")
    terminal.shows("alice (run)", without="has lost")


def test_an_unknown_terminal_is_explained(scene):
    Terminal(scene, scene.repo, "TERM=nonesuch axisfs watch").shows('"nonesuch" is not known', "status 1", "restored")


def test_without_a_terminal_the_view_is_printed_once(scene):
    assert "No agent is at work" in scene.sh("axisfs watch")
    alice = scene.mount("alice")
    alice.write("README")
    for output in [alice.sh("axisfs watch"), scene.sh("axisfs watch")]:
        assert re.fullmatch(r"\S+  1 agent, 1 lock\n\nalice \(mount\)\n +\d+s  README\n\n"
                            r"Uncommitted work\n +1 file +alice  README\n", output)
