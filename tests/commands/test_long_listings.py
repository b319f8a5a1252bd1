"""Listings of more locks than fit into one page of the store, or one reply."""
import json
import os
import re
import subprocess

import pytest

from support import control

MANY = [f"{directory}/{name}{number}" for directory in ("Held", "held", "held.d") for name in "Ff"
        for number in range(1600)]


def lock(agent, paths):
    for first in range(0, len(paths), 2000):
        agent.call(subprocess.check_call, ["axisfs", "lock", *paths[first:first + 2000]])


def listed(agent, arguments=""):
    """The paths that `axisfs locks` prints, which are the same in both forms."""
    text = agent.sh("axisfs locks --json " + arguments)
    assert text == json.dumps(json.loads(text), indent=2) + "\n"
    paths = [row["path"] for row in json.loads(text)]
    assert first_column(agent.sh("axisfs locks " + arguments)) == paths
    return paths


def first_column(table):
    heading, *rows = table.splitlines()
    assert heading.split() == ["PATH", "HOLDER", "AGE", "INTENT"]
    return [row.split()[0] for row in rows]


def by_path(paths):
    return sorted(paths, key=lambda path: path.rstrip("/"))


@pytest.fixture
def alice(scene):
    return scene.mount("alice")


def test_two_thousand_locks_are_sorted_by_path_and_aligned(alice):
    assert listed(alice) == []
    paths = MANY[::5] + ["z" * 40]
    lock(alice, paths)
    assert listed(alice) == first_column(alice.read(".axis/status")) == sorted(paths)
    assert {row.index("alice") for row in alice.sh("axisfs locks").splitlines()[1:]} == {42}


def test_a_long_listing_has_each_lock_once_and_in_order(scene, alice):
    lock(alice, MANY + ["held/", "docs/", "a" * 40])
    expected = by_path(MANY + ["held/", "docs/", "a" * 40])
    assert listed(alice) == expected
    assert {row.index("alice") for row in alice.sh("axisfs locks").splitlines()[1:]} == {42}
    assert [row["path"] for row in json.loads(scene.sh("axisfs locks --json"))] == expected
    assert json.loads(alice.sh("axisfs agents --json"))[0]["locks"] == len(expected)


def test_a_reply_is_bounded_unless_the_first_releases_command_asks(alice):
    lock(alice, MANY)
    part = alice.call(control.ask, {"do": "locks", "from": {}})
    assert 0 < len(part["result"]) < 5000 and "next" in part
    whole = alice.call(control.ask, {"do": "locks", "paths": []})
    assert [row["path"] for row in whole["result"]] == sorted(MANY) and "next" not in whole


def test_a_part_may_end_at_a_name_that_is_not_utf8(alice):
    lock(alice, [f"\udcff{number}" for number in range(5000)])
    rows = json.loads(alice.sh("axisfs locks --json"))
    assert len(rows) == len({row["path_base64"] for row in rows}) == 5000


def test_a_lock_is_listed_with_the_first_path_that_meets_it(alice):
    alice.sh("mkdir held && ln README held/link && ln README other && axisfs unlock --all && axisfs lock held/link")
    lock(alice, MANY + ["held/", "docs/"])
    within = {name: [path for path in MANY if path.startswith(name + "/")] for name in ("held", "Held")}
    paths = listed(alice, "held/f7 other Held docs/a held docs/b held/F9 README Held")
    assert paths[:3] == ["held/", "held/f7", "held/link"]
    assert sorted(paths) == sorted(within["held"] + within["Held"] + ["held/", "held/link", "docs/"])
    assert listed(alice, " ".join(within["Held"][:1000] * 2)) == within["Held"][:1000]


def test_paths_that_fold_alike_list_a_lock_once(scene):
    alice = scene.mount("alice", "--fold-names")
    paths = [f"Held/F{number}" for number in range(5000)] + ["Held/"]
    lock(alice, paths)
    assert listed(alice, "HELD/f1 held Held") == ["Held/", "Held/F1"] + sorted(set(paths) - {"Held/", "Held/F1"})


@pytest.mark.parametrize("flags", [[], ["--fold-names"]])
def test_a_long_directory_is_listed_in_order_among_its_neighbours(scene, flags):
    alice = scene.mount("alice", *flags)
    upper, lower = ([f"{directory}/{name}{number}" for name in names for number in range(1500)]
                    for directory, names in (("Top/HELD", "aC"), ("top/held", ["B", "d/", "d."])))
    neighbours = [f"{start}{number}" for start in ("a/", "top/", "top/held.", "top/held0/", "top/i/", "z")
                  for number in range(300)]
    lock(alice, upper + lower + neighbours + ["top/", "top/held/", "top/held/d/"])
    assert listed(alice, "top/held") == by_path(lower + ["top/", "top/held/", "top/held/d/"] + (upper if flags else []))


def test_status_is_produced_as_it_is_read(alice):
    lock(alice, MANY)
    status = alice.call(os.open, ".axis/status", os.O_RDONLY)
    text = alice.call(os.read, status, 100)
    alice.sh("axisfs lock the-last")
    while more := alice.call(os.read, status, 50001):
        text += more
    assert first_column(text.decode()) == sorted(MANY + ["the-last"])
    assert alice.call(os.pread, status, 4, 0) == b"PATH"
    assert alice.call(os.pread, status, 4, 1 << 40) == b""
    assert alice.sh("tail -n 1 .axis/status").split()[0] == "the-last"


def test_watch_shows_every_agent_and_counts_what_it_leaves_out(scene, alice):
    lock(alice, MANY)
    bob = scene.mount("bob")
    bob.sh("axisfs lock the-last")
    shown = bob.sh("axisfs watch")
    assert f"2 agents, {len(MANY) + 1} locks" in shown and "the-last" in shown
    left_out, = re.findall(r"and (\d+) more", shown)
    assert shown.partition("Uncommitted work")[0].lower().count("  held") == len(MANY) - int(left_out) < 1000
