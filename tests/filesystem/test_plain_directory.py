"""Seeded random calls give the same results on a mount as on a plain directory, and leave nothing behind."""
import os

import pytest

from support import random_calls
from support.scene import wait_until


def assert_alike(found, expected):
    for number, (one, other) in enumerate(zip(found, expected)):
        assert one == other, f"call {number}, after {expected[max(number - 5, 0):number]}"
    assert len(found) == len(expected)


@pytest.mark.parametrize("calls", [random_calls.on_names, random_calls.on_content])
@pytest.mark.parametrize("seed", [1, 2])
def test_same_results(scene, calls, seed):
    alice, = scene.agents("shared", "alice")
    plain, mounted = scene.path("plain"), alice.root + "/work"
    for directory in (plain, mounted):
        alice.call(os.mkdir, directory)
    expected = alice.call(calls, plain, seed, 3000)
    assert_alike(alice.call(calls, mounted, seed, 3000), expected)
    assert random_calls.survey(scene.behind("work")) == random_calls.survey(plain)
    assert alice.call(random_calls.survey, mounted) == random_calls.survey(plain)


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


def test_two_mounts_in_one_directory_agree_and_leak_no_descriptor(scene):
    agents = scene.agents("separate", "alice", "bob")
    agents[0].call(os.mkdir, "work")
    for seed, agent in enumerate(agents):
        agent.execute("os.dup2(os.open(os.devnull, os.O_WRONLY), 2)")
        agent.send(random_calls.on_names, agent.root + "/work", seed, 4000)
    outcomes = [outcome for agent in agents for _, outcome in agent.receive(100)]
    assert "EBUSY" in outcomes and None in outcomes
    assert not [outcome for outcome in outcomes if outcome in ("EIO", "ETIMEDOUT", "EMFILE", "ENOTCONN")]
    for agent in agents:
        wait_until(lambda: agent.call(random_calls.survey, "work") == random_calls.survey(scene.behind("work")))
        # Up to 128 files that have lost their names stay open until the kernel forgets them.
        wait_until(lambda: descriptors(agent.daemon) < 200)
