"""How many requests common work sends. Counts are stable where times are not."""
import os
import time

import pytest

from support import puppet
from support.requests import RequestLog

FILES = 200
# What the kernel sends late, or when it is short of memory.
UNTIMELY = ("RELEASE", "FORGET", "BATCH_FORGET")


@pytest.fixture
def log(scene):
    # git reads a file again and again while it is as young as the index.
    scene.sh(f"mkdir many && for n in $(seq {FILES}); do echo $n > many/$n; done && git add ."
             " && git ls-files -z | xargs -0 touch -hd yesterday && git add . && git commit -qm many && sleep 0.1")
    return RequestLog(scene)


def per_file(log, action):
    """The requests that are sent for most files, and how many for each."""
    counts = {code: round(count / FILES) for code, count in log.during(action).items() if code not in UNTIMELY}
    return {code: count for code, count in counts.items() if count}


def warm_requests(log, command):
    for _ in range(3):
        log.agent.sh(command + "; sleep 0.1")
    return sum(log.during(lambda: log.agent.sh(command)).values())


@pytest.mark.parametrize("command", ["find many -size +1", "stat many/*", "for n in many/*; do test ! -e $n.x; done"])
def test_looking_at_known_names_sends_nothing_per_file(log, command):
    assert warm_requests(log, command) < FILES / 10


def test_git_status_sends_nothing_per_file(log):
    """git's own directory is never cached, so there is a fixed cost."""
    assert warm_requests(log, "git status") - warm_requests(log, "git status src") < FILES / 10


def test_reading_a_known_file_sends_only_open(log):
    log.agent.sh("cat many/*; cat many/*")
    assert per_file(log, lambda: log.agent.sh("cat many/*")) == {"OPEN": 1}


def test_making_a_file_sends_lookup_create_and_write(log):
    def make():
        for number in range(FILES):
            log.agent.call(puppet.write, f"src/new{number}", "text", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    counts = per_file(log, make)
    # Before Linux 6.6, each write also asks for security.capability.
    counts.pop("GETXATTR", None)
    assert counts == {"LOOKUP": 1, "CREATE": 1, "WRITE": 1}


def test_removing_a_known_file_sends_only_unlink(log):
    log.agent.sh("find many -size +1")
    assert per_file(log, lambda: log.agent.sh("rm -r many")) == {"UNLINK": 1}


def test_adding_a_file_does_not_look_up_the_objects_each_time(log):
    log.agent.sh("for n in many/*; do echo $n >> $n; done; sleep 0.1; git status")
    assert per_file(log, lambda: log.agent.sh("git add -A"))["LOOKUP"] < 13


def test_writing_again_to_a_held_file_does_not_write_the_database_each_time(scene):
    # An only mount would commit seldom in any case.
    alice, _ = scene.agents("separate", "alice", "bob")
    alice.write("README")

    def database_writes():
        # The index of the write-ahead log counts transactions in its third word.
        with open(scene.behind(".git/axis/locks.db-shm"), "rb") as index:
            return memoryview(index.read(12)).cast("I")[2]

    before, start = database_writes(), time.monotonic()
    alice.execute("for number in range(2000): write('README', str(number))", write=puppet.write)
    renewals = (time.monotonic() - start) / 0.2 + 2
    assert 0 <= database_writes() - before <= 2 * renewals
    assert scene.on_disk("README") == "1999"


def test_changing_the_mode_of_a_file_just_opened_is_still_fenced(scene):
    """Such a change goes through the open handle instead of the gate."""
    alice, bob = scene.mount("alice"), scene.mount("bob")
    alice.execute("fd = os.open('README', os.O_WRONLY); os.fchmod(fd, 0o600)")
    bob.sh("axisfs unlock --force README")
    bob.write("README")
    alice.assert_refused(bob, puppet.execute, "os.fchmod(fd, 0o700)", {})
    assert os.stat(scene.behind("README")).st_mode & 0o777 == 0o600
