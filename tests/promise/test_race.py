"""Eight agents race for four files. docs/testing.md says how the files' contents show who wrote when."""
import collections
import itertools
import os

import pytest

from support import actions, puppet, racer

OPERATIONS = int(os.environ.get("RACE_OPERATIONS", 8000))
SEED = int(os.environ.get("MODEL_SEED", 1))
# For each agent. Few enough that the history of a round is kept whole.
ROUND = 250


def eight_agents(scene):
    """Two with a mount each, and three on each of two shared mounts."""
    agents = [scene.mount("solo0"), scene.mount("solo1")]
    for team in "red", "blue":
        point = scene.path(team)
        os.mkdir(point)
        scene.daemon(point, scene.repo, point)
        agents += [scene.run_agent(f"{team}{number}", root=point) for number in range(3)]
    return agents


def lay_out(scene, top):
    place = scene.behind(f"{top}/{racer.PLACES[0]}")
    os.makedirs(place)
    for number in range(racer.FILES):
        puppet.write(f"{place}/file{number}", "")
        os.link(f"{place}/file{number}", f"{place}/hard{number}")
        os.symlink(f"file{number}", f"{place}/soft{number}")


def holdings(events):
    """For each file, its holders in order. Fails if the history itself shows two at once."""
    held, holders = {}, collections.defaultdict(list)
    for event in events:
        if event["event"] in ("released", "forced"):
            del held[event["path"]]
        elif event["event"] == "locked":
            number, agent = event["path"][-1], event["agent"]
            assert {holder for path, holder in held.items() if path[-1] == number} <= {agent}, (event, held)
            held[event["path"]] = agent
            holders[int(number)].append(agent)
    return holders


def turns(names):
    return [name for name, _ in itertools.groupby(names)]


def check_file(lines, acknowledged, holders):
    assert sorted(lines) == sorted(acknowledged), "a refused write landed, or an accepted one was lost"
    # Each turn at writing needs a later holding than the turn before it.
    remaining = iter(holders)
    writers = turns(line.split()[0] for line in lines)
    assert all(writer in remaining for writer in writers), f"written by {writers}, held by {turns(holders)}"
    return len(writers)


@pytest.mark.timeout(0 if "RACE_OPERATIONS" in os.environ else 600)
def test_no_two_agents_write_a_file_during_one_holding(scene):
    agents, totals, last_event = eight_agents(scene), collections.Counter(), 0
    for number in range(-(-OPERATIONS // (ROUND * len(agents)))):
        top = f"round{number}"
        lay_out(scene, top)
        for agent in agents:
            agent.send(racer.race, agent.name, f"{SEED} {number} {agent.name}", top, ROUND)
        results = [agent.receive(300) for agent in agents]
        agents[0].call(actions.ask, "unlock", all=True, force=True)
        events, last_event = agents[0].call(actions.events_after, last_event)
        holders = holdings(events)
        place, = os.listdir(scene.behind(top))
        for file in range(racer.FILES):
            lines = scene.on_disk(f"{top}/{place}/file{file}").splitlines()
            acknowledged = [line for _, written in results for line in written[file]]
            totals["turns"] += check_file(lines, acknowledged, holders[file])
            totals["lines"] += len(lines)
        for counts, _ in results:
            totals.update({" ".join(key): count for key, count in counts.items()}, operations=counts.total())
    print(f"\nrace, seed {SEED}: {dict(sorted(totals.items()))}")
    for needed in "append ok", "append EBUSY", "write_kept ok", "write_kept EBUSY", "clear_and_rename ok", "force ok":
        assert totals[needed], f"the race never saw: {needed}"
