"""The server is killed at each point between a request and its answer. No call fails, and none is done twice."""
import contextlib
import itertools
import json
import os
import select
import shlex
import shutil

import pytest

from support import puppet
from support.checkout import Paused, assert_undone, hook, snapshot
from support.disks import either_disk
from support.preload import slow_to_remove
from support.scene import wait_until
from support.takeover import Killer, kill_server
from support.takeover_load import left_in
from support.unprivileged import drop_privileges

PRELUDE = """
import ctypes, os
def read(path):
    with open(path) as file:
        return file.read()
def exchange(one, other):
    assert ctypes.CDLL(None).renameat2(-100, one.encode(), -100, other.encode(), 2) == 0
"""
# What is there before, the calls, and what they leave. Each runs in a new directory.
CALLS = {
    "mkdir": ("true", "os.mkdir('d'); os.rmdir('d'); os.mkdir('e')", {"e": None}),
    "create": ("true", "fd = os.open('a', os.O_WRONLY | os.O_CREAT | os.O_EXCL); os.close(fd)", {"a": ""}),
    "links": ("echo a > a", "os.symlink('a', 'b'); os.link('a', 'c')", {"a": "a\n", "b": "a\n", "c": "a\n"}),
    "unlink": ("echo a > a", "os.unlink('a')", {}),
    "rename": ("echo a > a; echo b > b", "fd = os.open('a', os.O_RDONLY); os.rename('a', 'b'); "
               "assert os.fstat(fd).st_nlink == 1 and read('b') == 'a\\n'; os.close(fd)", {"b": "a\n"}),
    "exchange": ("echo a > a; echo b > b", "exchange('a', 'b')", {"a": "b\n", "b": "a\n"}),
    "append": ("echo a > a", "fd = os.open('a', os.O_WRONLY | os.O_APPEND); os.write(fd, b'x'); os.write(fd, b'x'); "
               "os.close(fd)", {"a": "a\nxx"}),
    "overwrite": ("echo a > a; cat a", "fd = os.open('a', os.O_WRONLY | os.O_TRUNC); os.write(fd, b'new'); "
                  "os.close(fd); os.truncate('a', 2)", {"a": "ne"}),
    "xattr": ("touch a", "os.setxattr('a', 'user.a', b'1', os.XATTR_CREATE); os.removexattr('a', 'user.a')", {"a": ""}),
}


@pytest.fixture
def killer(scene):
    return Killer(scene)


def at_each_point(killer):
    """Yields a number and a context in which each request dies at that point, until none has so many."""
    @contextlib.contextmanager
    def armed(nth):
        killer.plan(nth=nth)
        try:
            yield
        finally:
            killer.plan(nth=0)
    for nth in itertools.count(1):
        before = killer.kills
        yield nth, armed(nth)
        if killer.kills == before:
            assert nth > 3, "hardly any point was reached"
            return


def writers(agent):
    return [lock["path"] for lock in json.loads(agent.sh("axisfs locks --json")) if lock["expires"] is None]


@pytest.mark.parametrize("name", CALLS)
def test_a_call(scene, killer, name):
    before, calls, after = CALLS[name]
    alice, bob = scene.mount("alice", environment=killer.environment), scene.mount("bob")
    alice.execute(PRELUDE)
    for nth, armed in at_each_point(killer):
        alice.sh(f"mkdir {alice.root}/{nth} && cd {alice.root}/{nth} && {before}")
        alice.call(os.chdir, f"{alice.root}/{nth}")
        with armed:
            alice.execute(calls)
        assert left_in(scene.behind(str(nth))) == alice.call(left_in, ".") == after, f"point {nth}"
        for path in filter(lambda path: after[path] is not None, after):
            bob.assert_refused(alice, os.unlink, f"{nth}/{path}")
    wait_until(lambda: writers(bob) == [])
    assert {work["owner"] for work in json.loads(bob.sh("axisfs status --json"))} <= {"alice"}


def test_locks_and_processes_follow_a_renamed_directory(scene, killer):
    alice, bob = scene.mount("alice", environment=killer.environment), scene.mount("bob")
    for nth, armed in at_each_point(killer):
        alice.sh(f"cd {alice.root} && mkdir old{nth} && echo x > old{nth}/file && axisfs lock old{nth}/file")
        alice.call(os.chdir, f"{alice.root}/old{nth}")
        with armed:
            alice.call(os.rename, f"../old{nth}", f"../new{nth}")
        assert alice.read("file") == "x\n"
        assert [path for path in bob.locks() if path.endswith(f"{nth}/file") and len(path) == len(f"new{nth}/file")] \
            == [f"new{nth}/file"]


def test_a_process_follows_a_renamed_directory_that_nothing_watches(scene, killer):
    """Elsewhere the successor also hears of the rename from inotify."""
    alice = scene.mount("alice", environment=killer.environment)
    for nth, armed in at_each_point(killer):
        alice.sh(f"cd {alice.root}/.git && mkdir old{nth} && echo x > old{nth}/file")
        alice.call(os.chdir, f"{alice.root}/.git/old{nth}")
        with armed:
            alice.call(os.rename, f"../old{nth}", f"../new{nth}")
        assert alice.read("file") == "x\n", f"point {nth}"


def test_a_file_that_is_created_read_only(scene, killer):
    """Only root could open it for writing a second time."""
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene))
    mount = shlex.join(["env", *map("=".join, killer.environment.items()), "axisfs", "mount", "--foreground", "repo"])
    user.sh(f"{mount} > /dev/null 2>&1 & until test -e repo/.axis/whoami; do sleep 0.05; done")
    user.call(os.chdir, "repo")
    for nth, armed in at_each_point(killer):
        with armed:
            fd = user.call(os.open, f"object{nth}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444)
        user.call(os.write, fd, b"content")
        user.call(os.close, fd)
        assert scene.on_disk(f"object{nth}") == "content"
    user.call(os.chdir, "..")
    user.sh("axisfs unmount repo")


def test_no_other_mount_slips_in_at_an_exclusive_create(scene, killer):
    alice, bob = scene.mount("alice", environment=killer.environment), scene.mount("bob")
    for nth, armed in at_each_point(killer):
        name, kills = f"{nth}.log", killer.kills
        with armed:
            alice.send(os.open, name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            bob.execute("import time\nend = time.monotonic() + 0.3\nwhile time.monotonic() < end and "
                        "open(plan, 'rb').read()[24:32] == kills: pass", plan=scene.path("plan"),
                        kills=kills.to_bytes(8, "little"))
            second = bob.outcome(os.open, name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            try:
                first = alice.receive() and "ok"
            except FileExistsError:
                first = "EEXIST"
        assert sorted([first, second]) == ["EEXIST", "ok"], f"point {nth}"


def test_an_append_that_was_half_written(scene, killer):
    alice = scene.mount("alice", environment=killer.environment)
    killer.plan(tears=1)
    alice.sh("echo 12345678 >> README; echo abcdefgh >> README")
    assert (killer.kills, scene.on_disk("README")) == (2, "readme\n12345678\nabcdefgh\n")


def test_a_command_of_many_chunks(scene, killer):
    alice = scene.mount("alice", environment=killer.environment)
    names = [f"{number}{'x' * 200}" for number in range(50)]
    killer.plan(nth=1)
    alice.sh("axisfs lock " + " ".join(names))
    killer.plan(nth=0)
    assert killer.kills > 3 and alice.locks() == dict.fromkeys(names, "alice")


@pytest.mark.parametrize("every", [23, 31, 47])
def test_a_refused_git_command_is_undone_whole(scene, killer, every):
    scene.sh("mkdir a && for n in $(seq 12); do echo $n > a/$n; done && git add a && git commit -qm more")
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=killer.environment)
    alice.write("src/util.c")
    bob.sh("for n in $(seq 12); do echo bob >> a/$n; done")
    killer.plan(every=every)
    assert_undone(scene, bob, "git reset -q --hard HEAD~", alice)
    killer.plan(every=0)
    assert killer.kills > 5


@either_disk
def test_a_successor_knows_what_an_undo_has_put_back(scene, killer, disk):
    """Reflogs come back as copies, twice over, and a directory goes back in between."""
    commit = "commit -q --allow-empty -m new"
    scene.sh(f"mkdir in && {disk} && git init -q --template= in/lib && git -C in/lib {commit} && git add in/lib 2>&1")
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=killer.environment)
    alice.write("src/util.c")
    before = snapshot(scene.behind(""))
    steps = f"git -C in/lib {commit} && git mv in/lib in/last && git -C in/last {commit}"
    for nth, armed in at_each_point(killer):
        command = Paused(scene, bob, steps, "git restore src")
        with armed:
            done = command.resume()
        assert "undone: nothing was changed" in done.stderr, f"point {nth}"
        assert snapshot(scene.behind("")) == before, f"point {nth}"


def test_a_lock_file_that_the_undo_removed_is_the_commands_no_longer(scene, killer):
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=killer.environment)
    alice.write("src/util.c")
    waits = ": >$GO.hook; until test -e $GO.armed; do sleep .01; done"
    hook(scene, "reference-transaction", f"test $1 = prepared || exit 0; {waits}; git restore src")
    for nth, armed in at_each_point(killer):
        reached, go = scene.path(f"reached{nth}"), scene.path(f"go{nth}")
        bob.send(puppet.run, slow_to_remove(scene, "new/branch.lock", reached, go) + " git branch new/branch")
        wait_until(lambda: os.path.exists(go + ".hook"), 30)
        with armed:
            puppet.write(go + ".armed", "")
            wait_until(lambda: os.path.exists(reached), 30)
        bob_sees = os.path.join(bob.root, ".git/refs/heads/new")
        scene.sh(f"mkdir {bob_sees} && echo theirs >{bob_sees}/branch.lock")
        puppet.write(go, "")
        assert "undone: nothing was changed" in bob.receive().stderr, f"point {nth}"
        assert scene.on_disk(".git/refs/heads/new/branch.lock") == "theirs\n", f"point {nth}"
        scene.sh(f"rm -r {bob_sees}")


def test_a_successor_knows_who_pruned(scene, killer):
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=killer.environment)
    alice.write("src/util.c")
    loose = scene.sh("echo loose | git hash-object -w --stdin").strip()
    for nth, armed in at_each_point(killer):
        with armed:
            command = Paused(scene, bob, "git tag his && git prune --expire=now", "git restore src")
        assert "undone: nothing was changed" in command.resume().stderr, f"point {nth}"
        assert scene.sh(f"git tag && git cat-file blob {loose}") == "loose\n", f"point {nth}"


@pytest.mark.recent_git
def test_a_reftable_is_whole_after_a_git_command_is_undone(scene, killer):
    scene.use_repository(scene.path("other"), "git init -q --ref-format=reftable")
    alice, bob = scene.mount("alice"), scene.mount("bob", environment=killer.environment)
    alice.write("src/util.c")
    before = snapshot(scene.behind(""))
    for nth, armed in at_each_point(killer):
        command = Paused(scene, bob, "git tag his && git pack-refs --all", "git restore src")
        with armed:
            done = command.resume()
        assert "undone: nothing was changed" in done.stderr, f"point {nth}"
        assert snapshot(scene.behind("")) == before, f"point {nth}"


@pytest.mark.parametrize("every", [19, 29, 43])
def test_git_keeps_to_its_own_view(scene, killer, every):
    scene.mount_in_place(environment=killer.environment)
    alice, bob = scene.viewers("shared", "alice", "bob")
    bob.sh("echo bob > notes.txt && git add notes.txt && echo bob > src/util.c && echo bob > new")
    killer.plan(every=every)
    alice.sh("echo alice > README && git stash -q && git stash pop -q && git add -A && git commit -qm alice")
    killer.plan(every=0)
    assert killer.kills > 5
    assert scene.sh("git show --format= --name-only && git status --short && git fsck --no-dangling") == \
        "README\nM  notes.txt\n M src/util.c\n?? new\n"


def test_a_git_that_the_server_left_running_goes_first(scene):
    """It drops a stash entry by its place, which a pop would shift."""
    reached, go, wrapper = scene.path("reached"), scene.path("go"), scene.path("slow/git")
    os.mkdir(scene.path("slow"))
    puppet.write(wrapper, f"""#!/bin/sh
        case "$*" in *"stash drop"*) touch {reached}; until test -e {go}; do sleep 0.01; done; exec > /dev/null;; esac
        exec {shutil.which("git")} "$@"
    """)
    os.chmod(wrapper, 0o755)
    daemon = scene.mount_in_place(environment={"PATH": scene.path("slow:") + scene.environment["PATH"]})
    alice, bob = scene.viewers("shared", "alice", "bob")
    for agent, path in (bob, "notes.txt"), (alice, "README"), (bob, "src/main.c"):
        agent.sh(f"echo edit > {path} && git stash push -qm {path}")
    alice.send(puppet.run, "git stash pop -q")
    wait_until(lambda: os.path.exists(reached))
    kill_server(daemon.server)
    popped_early = select.select([alice.process.stdout], [], [], 1)[0]
    puppet.write(go, "")
    assert alice.receive().returncode == 0 and not popped_early and scene.on_disk("README") == "edit\n"
    assert scene.sh("git stash list --format=%s").splitlines() == ["On main: src/main.c", "On main: notes.txt"]


def test_without_resending_a_call_fails_but_never_hangs(scene, killer):
    alice, bob = scene.mount("alice", environment=killer.environment), scene.mount("bob")
    fd = alice.call(os.open, "README", os.O_WRONLY | os.O_APPEND)
    killer.plan(never_resends=1, nth=1)
    assert alice.outcome(os.mkdir, "directory") == "ECONNABORTED"
    killer.plan(nth=0)
    alice.call(os.write, fd, b"more\n")
    assert (killer.kills, scene.on_disk("README")) == (1, "readme\nmore\n")
    bob.assert_cannot_write("README", alice)


def test_without_resending_a_restart_fails_no_call(scene, killer):
    alice = scene.mount("alice", environment=killer.environment)
    killer.plan(never_resends=1)
    alice.send(puppet.execute, "import os\nwhile not os.path.exists(end): os.mkdir('d'); os.rmdir('d')",
               {"end": scene.path("end")})
    for _ in range(5):
        scene.sh(f"axisfs restart {alice.root}")
    puppet.write(scene.path("end"), "")
    alice.receive()
