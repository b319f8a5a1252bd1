"""The promise between trees: eight of them race for the same files, and each file has one winner."""
import collections
import errno
import os
import random
import time
import unicodedata

from support import actions, puppet
from support.team import soon

TREES, PLACES = 8, 130


def spelling(dice, number):
    """One of the names of a place's directory, and of its file."""
    def any_form(name):
        return unicodedata.normalize(dice.choice(["NFC", "NFD"]), dice.choice([str.lower, str.upper, str.title])(name))
    above = dice.choice(["race/", "link/", "src/../race//"])
    return above + any_form(f"pl\u00e4ce{number}"), any_form("\u00e9t\u00e9.c")


def await_the_others(arrivals, number):
    puppet.append(arrivals, ".")
    deadline = time.monotonic() + 30
    while os.path.getsize(arrivals) < (number + 1) * TREES:
        assert time.monotonic() < deadline, "another tree has dropped out"
        time.sleep(0.002)
    # Or the last to come would have a head start.
    time.sleep(max(os.path.getmtime(arrivals) + 0.01 - time.time(), 0))


def race(seed, arrivals):
    """The places that this tree has got. All trees come to each place at about the same moment."""
    dice, won = random.Random(seed), []
    actions.hush()
    for number in range(PLACES):
        directory, file = spelling(dice, number)
        way = dice.choice(["create", "create", "rename", "reserve", "lock", "move"])
        os.mkdir(f"out/{number}" if way == "move" else directory)
        if way in ("move", "rename"):
            puppet.write(f"out/{number}/{file}" if way == "move" else f"out/{number}", "won\n")
        await_the_others(arrivals, number)
        try:
            if way == "create":
                puppet.write(f"{directory}/{file}", "won\n")
            elif way in ("move", "rename"):
                os.rename(f"out/{number}", directory if way == "move" else f"{directory}/{file}")
            else:
                actions.ask("lock", "race/" + os.path.basename(directory) + "/" + (file if way == "lock" else ""))
            won.append(number)
        except OSError as error:
            assert error.errno == errno.EBUSY, (way, error)
    return won


def test_a_thousand_claims_have_one_winner_a_file(team):
    team.scene.sh("mkdir race && touch race/keep && ln -s race link && git add . && git commit -qm race")
    agents = [team.join(f"racer{number}") for number in range(TREES)]
    for agent in agents:
        agent.sh("mkdir out")
    for seed, agent in enumerate(agents):
        agent.send(race, seed, team.scene.path("arrivals"))
    results = {agent.name: agent.receive(100) for agent in agents}
    assert collections.Counter(sum(results.values(), [])) == dict.fromkeys(range(PLACES), 1)
    assert sum(map(bool, results.values())) > TREES / 2, "they did not race"

    for agent in agents:
        agent.sh("git clean -qfd && axisfs unlock --all")
    soon(lambda: agents[0].locks() == {})


def hold_in_turns(seed, marks, seconds):
    """Takes a file, says so in a place that all trees see, and gives it back. Returns how often."""
    dice, turns, deadline = random.Random(seed), 0, time.monotonic() + seconds
    actions.hush()
    while time.monotonic() < deadline:
        name = f"turn{dice.randrange(40)}"
        try:
            puppet.write(name, "mine\n")
        except OSError as error:
            assert error.errno == errno.EBUSY
            time.sleep(0.005)
            continue
        os.mkdir(f"{marks}/{name}")
        time.sleep(dice.random() / 20)
        os.rmdir(f"{marks}/{name}")
        os.unlink(name)
        actions.ask("unlock", name)
        turns += 1
        time.sleep(dice.random() / 5)
    return turns


def test_files_that_keep_changing_hands_never_have_two_holders(team):
    agents = [team.join(f"racer{number}") for number in range(3)]
    os.mkdir(team.scene.path("marks"))
    for seed, agent in enumerate(agents):
        agent.send(hold_in_turns, seed, team.scene.path("marks"), 4)
    assert all([agent.receive() for agent in agents])
    soon(lambda: agents[0].locks() == {})
