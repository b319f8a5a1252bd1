"""The three settings that bound the history."""
import pytest

from support.work import failure, history, kept, leave


@pytest.fixture
def alice(scene):
    return scene.mount("alice")


def destroy(agent, path, size):
    agent.write(path, path.ljust(size))
    agent.sh("rm " + path)


def paths(agent):
    return [version["path"] for version in history(agent)]


def test_the_oldest_leave_first(scene, alice):
    scene.sh("git config axisfs.historySize 10k")
    for path in "abcd":
        destroy(alice, path, 4000)
    assert paths(alice) == ["c", "d"]


def test_a_file_larger_than_the_whole_history_pushes_nothing_out(scene, alice):
    scene.sh("git config axisfs.historySize 10k")
    destroy(alice, "small", 100)
    destroy(alice, "large", 20000)
    assert [(version["path"], version["kept"]) for version in history(alice)] == [("small", True), ("large", False)]


def test_an_expired_version_changes_nothing(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, "echo a > README")
    bob.sh("echo b > README; echo b > notes.txt")
    [version] = history(bob)
    scene.sh("git config axisfs.historyDays 0")
    failure(bob, "axisfs restore " + version["id"], "expired")
    failure(bob, "axisfs discard", "nothing was discarded", "README", "expired")
    assert bob.sh("cat README notes.txt") == "b\nb\n"


def test_an_oversized_version_is_listed_and_nobody_is_promised_it(scene):
    scene.sh("git config axisfs.historyFileSize 1k")
    alice, bob = scene.agents("shared", "alice", "bob")
    leave(alice, "head -c 1025 /dev/zero > large; head -c 1024 /dev/zero > small")
    lines = bob.run("rm large small").stderr.splitlines()
    assert ["too large" in line for line in lines] == [True, False]
    assert ["axisfs restore" in line for line in lines] == [False, True]
    large, small = history(bob)
    assert (large["kept"], small["kept"]) == (False, True) and "(not kept)" in bob.sh("axisfs history large")
    failure(bob, "axisfs restore " + large["id"], "nothing was restored", "large", "axisfs.historyFileSize")
    assert scene.on_disk("small") is None
    bob.sh(f"axisfs restore {large['id']} small")


def test_discard_says_what_cannot_come_back(scene, alice):
    scene.sh("git config axisfs.historyFileSize 1k")
    alice.write("large", "large".ljust(2000))
    done = alice.run("axisfs discard")
    assert done.stdout == "removed large\n" and "large is gone for good" in done.stderr


def test_a_raised_limit_holds_from_the_next_change(scene):
    scene.sh("git config axisfs.historyFileSize 1k; head -c 5000 /dev/zero > large")
    alice = scene.mount("alice")
    assert history(alice) == []
    alice.sh("git config axisfs.historyFileSize 1m; rm large")
    assert kept(scene, alice, "large") == ["\0" * 5000]


@pytest.mark.parametrize("value", ["soon", "-1", "99999999999999999"])
def test_a_faulty_setting_expires_nothing_and_is_reported(scene, alice, value):
    scene.sh(f"git config axisfs.historySize 1; git config -- axisfs.historyDays {value}")
    destroy(alice, "a", 100)
    assert kept(scene, alice, "a") == ["a".ljust(100)]
    done = alice.run("axisfs doctor")
    assert done.returncode == 1 and f'axisfs.historyDays is "{value}"' in done.stdout
