"""Waits that a model can use: they return in time, say what to do next, and form no lasting cycle."""
import subprocess

import pytest

from support.scene import wait_until
from support.subagents import HELD, subagent

# Seconds for which a cycle stands before it is broken, and one more.
CYCLE_BROKEN = 6


def begin(agent, command):
    agent.execute("import subprocess; job = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)",
                  command=command.split())


def ended(agents):
    return [agent for agent in agents if agent.execute("result = job.poll()") is not None]


def first_to_end(agents):
    """The one waiter that ends, and its message."""
    first, = wait_until(lambda: ended(agents), 20)
    status, told = first.execute("result = job.returncode, job.stderr.read()")
    assert status == HELD and "form a cycle" in told
    return first, told


def assert_goes_on(agent):
    with pytest.raises(subprocess.TimeoutExpired):
        agent.execute("job.wait(seconds)", seconds=CYCLE_BROKEN)


def test_the_suggested_wait_fits_a_shell_tool(scene):
    alice, bob = scene.viewers("shared", "alice", "bob")
    carol = scene.run_agent("carol")
    alice.write("README")
    assert bob.assert_cannot_write("README", alice).endswith(f"run: axisfs wait --timeout 90s {scene.repo}/README")
    assert carol.assert_cannot_write("README", alice).endswith(f"run: axisfs wait {scene.repo}/README")
    for command in ("axisfs wait --timeout 500ms README", "axisfs lock --wait 500ms README"):
        done = bob.run(command)
        assert done.returncode == HELD and "alice has not finished. Do your other work first" in done.stderr
        assert len(carol.run(command).stderr.splitlines()) == 1


@pytest.mark.parametrize("layout, length", [("separate", 2), ("shared", 5)])
def test_exactly_one_wait_of_a_cycle_ends(scene, layout, length):
    *ring, outsider = scene.agents(layout, *(f"agent{number}" for number in range(length + 1)))
    for agent in ring:
        agent.write(agent.name + ".txt")
    begin(outsider, "axisfs wait agent0.txt")
    for number, agent in enumerate(ring):
        begin(agent, f"axisfs {'lock --wait 1m' if number % 2 else 'wait'} {ring[number - 1].name}.txt")
    first, told = first_to_end([*ring, outsider])
    assert first in ring and all(f"{agent.name}.txt, held by {agent.name}" in told for agent in ring)
    freed = ring[(ring.index(first) + 1) % length]
    with pytest.raises(subprocess.TimeoutExpired):
        freed.execute("job.wait(2)")
    assert ended([*ring, outsider]) == [first]
    first.sh(told.partition("run: ")[2])
    assert freed.execute("result = job.wait(20)") == 0


def test_a_cycle_is_found_behind_a_holder_that_does_not_wait(scene):
    alice, bob, carol = scene.agents("shared", "alice", "bob", "carol")
    carol.sh("touch src/a{1..100}")
    alice.write("README")
    bob.write("src/util.c")
    begin(alice, "axisfs wait src/a1 src")
    begin(bob, "axisfs wait README")
    first_to_end([alice, bob])


def test_cycles_of_subagents(scene):
    lead, bob = scene.viewers("shared", "lead", "bob")
    one, two, three = (subagent(scene, lead, id) for id in ("one", "two", "three"))
    for agent, path in ((one, "one"), (two, "two"), (lead, "lead"), (bob, "bob")):
        agent.write(path)
    for agent, path in ((one, "two"), (two, "one"), (three, "bob"), (bob, "lead")):
        begin(agent, "axisfs wait " + path)
    first_to_end([one, two])
    first_to_end([three, bob])


def test_a_chain_is_no_cycle(scene):
    lead, bob = scene.viewers("shared", "lead", "bob")
    one, two = (subagent(scene, lead, id) for id in ("one", "two"))
    one.write("one")
    bob.write("bob")
    begin(two, "axisfs wait bob")
    begin(bob, "axisfs wait one")
    assert_goes_on(two)
    assert not ended([bob])


def test_a_cycle_that_a_commit_has_ended_is_not_broken(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    for agent in (alice, bob):
        agent.write(agent.name)
        agent.sh(f"git add {agent.name} && git commit -qm work")
    begin(alice, "axisfs wait bob")
    begin(bob, "axisfs wait alice")
    assert [agent.execute("result = job.wait(20)") for agent in (alice, bob)] == [0, 0]
