"""The shortest case for each guard around names, stale writes and git, so that `make mutate` stays quick."""
import os
import signal

import pytest

from support import puppet
from support.scene import wait_until


@pytest.fixture
def claude(scene):
    """A launcher that passes for an agent program, and stays the parent of what it starts."""
    os.symlink("/bin/bash", scene.path("bin/claude"))
    return ["claude", "-c", '"$@"; :', "claude"]


def test_a_live_name_is_not_given_twice(scene):
    scene.mount_in_place()
    scene.run_agent("alice")
    done = scene.run("axisfs run --agent alice -- touch made")
    assert done.returncode == 1 and "alice" in done.stderr
    assert scene.on_disk("made") is None


def test_one_name_does_not_cover_two_programs(scene, claude):
    scene.mount_in_place()
    first = scene.agent("team", launcher=claude, environment={"AXIS_AGENT_ID": "team"})
    first.write("README")
    second = scene.agent(None, launcher=claude, environment={"AXIS_AGENT_ID": "team"})
    assert second.name == f"claude-{second.process.pid}"
    second.assert_cannot_write("README", first)


def test_two_sessions_are_two_guests(scene):
    scene.mount_in_place()
    first, second = scene.agent(None), scene.agent(None)
    first.sh("axisfs lock README")
    second.assert_cannot_write("README", first)


def test_an_orphan_keeps_the_name_of_its_run(scene):
    scene.mount_in_place()
    alice = scene.run_agent("alice")
    go, name = scene.path("go"), scene.path("name")
    os.mkfifo(go)
    alice.sh(f"(read < {go}; cat .axis/whoami > {name}.new; mv {name}.new {name}) &> /dev/null &")
    puppet.write(go, "\n")
    wait_until(lambda: os.path.exists(name), 30)
    assert puppet.read(name) == "alice\n"


def test_a_killed_run_holds_nothing(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("README")
    bob.assert_cannot_write("README", alice)
    os.killpg(alice.process.pid, signal.SIGKILL)
    wait_until(lambda: bob.can_write("README"))


@pytest.mark.needs_root("a pid namespace")
def test_a_holder_that_cannot_be_seen_counts_as_alive(scene):
    scene.mount_in_place()
    alice = scene.run_agent("alice")
    alice.write("README")
    assert "alice" in scene.sh("unshare --pid --fork --mount-proc bash -c 'cd / && umount -l $0 && axisfs locks $0' "
                               + scene.repo)


def test_a_stale_write_is_refused_until_the_file_is_read_again(scene, pair):
    alice, bob = pair
    alice.read("README")
    bob.write("README")
    bob.unlock("README")
    assert alice.outcome(puppet.write, "README", "late\n") == "ESTALE"
    assert alice.outcome(os.unlink, "README") == "ESTALE"
    assert alice.outcome(os.rename, "notes.txt", "README") == "ESTALE"
    assert alice.read("README") == "bob\n"
    alice.write("README")


def test_a_refused_git_command_is_undone(scene, pair):
    alice, bob = pair
    bob.write("README")
    alice.write("notes.txt")
    bob.write("src/util.c")
    done = bob.run("git reset --hard")
    assert done.returncode != 0 and "notes.txt is locked by alice" in done.stderr
    assert [scene.on_disk(path) for path in ("README", "notes.txt", "src/util.c")] == ["bob\n", "alice\n", "bob\n"]


@pytest.mark.parametrize("command", ["git add README", "git update-ref HEAD $(git commit-tree -m taken $TREE)"])
def test_anothers_file_is_neither_staged_nor_committed(scene, pair, command):
    alice, bob = pair
    alice.write("README")
    tree = alice.sh(f"export GIT_INDEX_FILE={scene.path('index')}; git add -A && git write-tree").strip()
    before = bob.sh("git rev-parse HEAD :README")
    done = bob.run(command.replace("$TREE", tree))
    assert done.returncode != 0 and "README is locked by alice" in done.stderr
    assert bob.sh("git rev-parse HEAD :README") == before


def test_a_commit_ends_the_locks_of_its_files_and_no_other(scene):
    alice = scene.mount("alice")
    alice.sh("echo work | tee notes.txt README src/main.c && axisfs lock src/main.c")
    alice.sh("git commit -qm work README src/main.c")
    wait_until(lambda: "README" not in alice.locks(), 30)
    assert alice.locks() == {"notes.txt": "alice", "src/main.c": "alice"}


def test_a_lock_that_is_forced_between_two_writes_is_taken_again(scene):
    alice, bob = scene.mount("alice"), scene.mount("bob")
    alice.execute("for _ in range(3): os.close(os.open('README', os.O_WRONLY))")
    bob.sh("axisfs unlock --force README")
    alice.write("README")
    bob.assert_cannot_write("README", alice)
