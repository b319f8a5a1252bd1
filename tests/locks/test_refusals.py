"""A refusal explains itself: in .axis/refused, and on the stderr of the process that was refused."""
import contextlib
import os
import re
import select
import socket
import subprocess
import tty

import pytest

from support import puppet


@pytest.fixture
def alice(scene, layout):
    alice, = scene.agents(layout, "alice")
    alice.sh("axisfs lock --intent 'split the login flow' README notes.txt")
    return alice


@pytest.fixture
def start_bob(scene, layout, alice):
    """Starts the other agent with the given stderr."""
    def start(stderr):
        if layout == "shared":
            return scene.run_agent("bob", stderr=stderr)
        return scene.agent("bob", scene.mount("bob").root, stderr=stderr)
    return start


def waiting_in(descriptor, patience=0):
    return os.read(descriptor, 1 << 20).decode() if select.select([descriptor], [], [], patience)[0] else ""


@contextlib.contextmanager
def stream(kind):
    reader, writer = {"pipe": os.pipe, "terminal": os.openpty,
                      "socket": lambda: [end.detach() for end in socket.socketpair()]}[kind]()
    yield reader, writer
    os.close(reader)
    os.close(writer)


def test_the_line_names_file_holder_intent_age_and_the_way_out(alice, start_bob):
    bob = start_bob(None)
    assert re.fullmatch(r'axisfs: README is locked by alice for "split the login flow" \(\d+s ago\)\. '
                        rf"Work on another file, or run: axisfs wait {bob.root}/README",
                        bob.assert_cannot_write("README", alice))


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal"])
def test_the_line_reaches_stderr_once_for_each_file(alice, start_bob, kind):
    with stream(kind) as (reader, writer):
        bob = start_bob(writer)
        # A terminal passes its output on a moment later. The others have it before the call returns.
        patience = 10 if kind == "terminal" else 0
        line = bob.assert_cannot_write("README", alice)
        assert waiting_in(reader, patience).rstrip() == line
        assert [bob.can_write("README") for _ in range(5)] == [False] * 5
        line = bob.assert_cannot_write("notes.txt", alice)
        assert waiting_in(reader, patience).rstrip() == line
        assert len(bob.refusals()) == 7


def test_each_refused_process_is_told(alice, start_bob):
    told = start_bob(None).run("touch README; touch README").stderr
    assert told.count("axisfs: README is locked by alice") == 2


@pytest.mark.parametrize("mode", ["w", "a"])
def test_the_line_joins_a_log_file_in_order(scene, alice, start_bob, mode):
    with open(scene.path("log"), mode) as log:
        bob = start_bob(log)
    bob.call(os.write, 2, b"before\n")
    line = bob.assert_cannot_write("README", alice)
    bob.call(os.write, 2, b"after\n")
    assert puppet.read(scene.path("log")) == f"before\n{line}\nafter\n"


def test_a_full_screen_program_is_not_written_over(alice, start_bob):
    with stream("terminal") as (reader, writer):
        tty.setraw(writer)
        bob = start_bob(writer)
        bob.assert_cannot_write("README", alice)
        bob.call(os.write, 2, b"screen")
        assert waiting_in(reader, 10) == "screen"


def test_a_file_inside_the_mount_is_not_written_to(scene, alice, start_bob):
    bob = start_bob(None)
    assert bob.run("touch README 2> errors.txt").returncode == 1
    assert scene.on_disk("errors.txt") == "touch: cannot touch 'README': Device or resource busy\n"
    assert "README is locked by alice" in bob.refusals()[-1]


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_a_full_stderr_does_not_block_the_refusal(alice, start_bob, kind):
    with stream(kind) as (_, writer):
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while os.write(writer, bytes(4096)):
                pass
        os.set_blocking(writer, True)
        start_bob(writer).assert_cannot_write("README", alice)
        assert os.get_blocking(writer)


def test_a_closed_or_unread_stderr_does_no_harm(alice, start_bob):
    bob = start_bob(subprocess.PIPE)
    bob.process.stderr.close()
    bob.assert_cannot_write("README", alice)
    assert bob.run("touch notes.txt 2>&-").returncode == 1
    bob.write("src/main.c")


def test_the_suggested_command_means_the_same_file_from_anywhere(scene, pair):
    alice, bob = pair
    for name in ["two words", "it's", "$(touch made) `touch made`", "-n", "new\nline", "\x1b[2J", "\udcff", "back\\'\t",
                 "caf\u00e9", "*", "\u202eright to left"]:
        alice.write("src/" + name)
        line = bob.assert_cannot_write("src/" + name, alice)
        assert line.isprintable()
        word = line.split("or run: axisfs wait ")[1]
        assert bob.sh(f"cd / && printf %s {word}") == f"{bob.root}/src/{name}"
        assert bob.run(f"cd / && axisfs wait --timeout 1ms {word}").returncode == 75


def test_an_intent_stays_on_the_line(pair):
    alice, bob = pair
    alice.sh(r"axisfs lock --intent $'one\ntwo \e[31m %s' README")
    assert r'for "one\ntwo \x1b[31m %s"' in bob.assert_cannot_write("README", alice)


def test_a_reservation_is_named(pair):
    alice, bob = pair
    alice.sh("axisfs lock src")
    line = bob.assert_cannot_write("src/net/new.c", alice)
    assert line.startswith("axisfs: src/net/new.c is locked by alice") and "who reserved src/." in line


def test_only_a_guest_is_told_of_force(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("README")
    assert "--force" not in bob.assert_cannot_write("README", alice)
    assert "axisfs unlock --force" in scene.agent(None).assert_cannot_write("README", alice)


def test_refusals_are_the_readers_own_newest_last_and_bounded(pair):
    alice, bob = pair
    alice.sh("axisfs lock src")
    bob.run("for i in $(seq 1200); do : > src/$i; done 2> /dev/null")
    numbers = [int(re.match(r"axisfs: src/(\d+) ", line)[1]) for line in bob.refusals()]
    assert 500 <= len(numbers) <= 1000
    assert numbers == list(range(1201 - len(numbers), 1201))
    assert alice.refusals() == []
