"""Directories of .axis/locks that are long or deep."""
import os

import pytest

from support.requests import RequestLog

DEEP = "d/" * 40


def files(agent):
    return sorted(agent.sh("cd .axis/locks && find . -type f -printf '%P\\n'").split())


def hold(agent, pattern, count):
    agent.sh(f"seq -f '{pattern}' {count} | xargs axisfs lock")
    return [pattern % number for number in range(1, count + 1)]


def test_directories_that_differ_in_case_are_all_listed(scene):
    alice = scene.mount("alice")
    paths = [path for pattern in ("Held/a%g", "held/b%g", "HELD/%g/x", "held.%g", "held0%g", "held/a/%g")
             for path in hold(alice, pattern, 600)]
    alice.sh("axisfs lock held/ held/a/ empty/ .")
    reserved = [".reserved", "held/.reserved", "held/a/.reserved", "empty/.reserved"]
    assert files(alice) == sorted(paths + reserved)


def test_a_directory_is_listed_once_where_names_fold(scene):
    alice = scene.mount("alice", "--fold-names")
    paths = [path for pattern in ("Held/a%g", "held/b%g", "held/c%g/x", "held.%g")
             for path in hold(alice, pattern, 600)]
    alice.sh("axisfs lock held/")
    assert sorted(path.lower() for path in files(alice)) == sorted(path.lower() for path in paths + ["held/.reserved"])


def test_a_directory_whose_first_locks_have_ended_is_listed(scene):
    alice, bob = scene.mount("alice"), scene.mount("bob")
    hold(alice, "held/a%g", 600)
    alice.sh("axisfs lock gone/file")
    bob.sh("axisfs lock held/b")
    alice.daemon.kill()
    alice.daemon.wait(10)
    assert bob.call(os.listdir, ".axis/locks") == ["held"]


TAKE_TURNS = """
import os
listings = [os.scandir(".axis/locks/" + name) for name in ("held", "other", "held")]
result = [[next(listing).name] for listing in listings]
os.system("axisfs unlock --all")
for turn in range(5000):
    for names, listing in zip(result, listings):
        entry = next(listing, None) if turn < 2000 or listing is not listings[2] else None
        names += [entry.name] if entry else []
"""


def test_listings_at_once_do_not_read_the_locks_again(scene):
    """They show by going on with locks that were released after they began."""
    alice = scene.mount("alice")
    hold(alice, "held/%g", 5000)
    hold(alice, "other/%g", 5000)
    held, other, second = alice.execute(TAKE_TURNS)
    assert sorted(map(int, held)) == sorted(map(int, other)) == list(range(1, 5001))
    assert second == held[:2001]


def test_removing_while_listing_skips_nothing(scene):
    alice = scene.mount("alice")
    hold(alice, "held/%g", 3000)
    alice.execute("""
import os
for entry in os.scandir(".axis/locks/held"):
    os.unlink(entry.path)
    if entry.name.endswith("00"):
        os.listdir(".axis/locks/held") if os.path.exists(".axis/locks/held") else None
""")
    assert alice.locks() == {}


def test_a_deep_listing_looks_each_directory_up_a_few_times(scene):
    log = RequestLog(scene)
    log.agent.sh("axisfs lock " + "d/" * 300 + "file")
    counts = log.during(lambda: log.agent.sh("ls -R .axis/locks | grep -x file"))
    assert counts["LOOKUP"] < 300 * 60


@pytest.mark.parametrize("look", [os.stat, os.chdir])
def test_a_deep_directory_goes_with_its_last_lock(pair, look):
    alice, bob = pair
    alice.sh(f"axisfs lock {DEEP}file")
    assert bob.call(os.listdir, ".axis/locks/" + DEEP) == ["file"]
    alice.sh(f"axisfs unlock --all && axisfs lock {'d/' * 30}other")
    assert bob.outcome(look, ".axis/locks/" + DEEP) == "ENOENT"


def test_a_deep_directory_can_become_a_lock_and_be_removed(pair):
    alice, _ = pair
    alice.sh(f"axisfs lock {DEEP}x/file && ls .axis/locks/{DEEP}x && axisfs unlock --all && axisfs lock {DEEP}x")
    assert alice.call(os.path.isfile, f".axis/locks/{DEEP}x")
    alice.sh(f"axisfs lock {DEEP}y/z/file && rm -r .axis/locks/d")
    assert alice.locks() == {}
