"""Subagents refuse each other, but never their parent."""
import json
import os

import pytest

from support import puppet
from support.scene import wait_until
from support.subagents import HELD, ask, claim, retire, subagent, take_turns

MAIN, UTIL = "src/main.c", "src/util.c"
# More than one critical section reads, or passes on.
MANY = 300


@pytest.fixture
def family(scene, layout):
    lead, = scene.viewers(layout, "lead")
    return lead, subagent(scene, lead, "one"), subagent(scene, lead, "two")


def test_siblings_and_strangers_are_refused(scene, layout, family):
    lead, one, two = family
    bob, = scene.viewers(layout, "bob")
    assert one.name == "lead/one"
    one.write(MAIN)
    for other in (two, bob, subagent(scene, bob, "one")):
        other.assert_cannot_write(MAIN, one)
    lead.call(puppet.save_by_rename, MAIN, "lead\n")
    two.assert_cannot_write(MAIN, one)
    bob.write(UTIL)
    one.assert_cannot_write(UTIL, bob)


def test_a_subagent_takes_its_parents_lock_over(family):
    lead, one, two = family
    lead.write(MAIN)
    assert one.outcome(os.setxattr, MAIN, "user.absent", b"", os.XATTR_REPLACE) == "ENODATA"
    assert lead.locks() == {MAIN: "lead"}
    one.write(MAIN)
    two.assert_cannot_write(MAIN, one)
    assert lead.can_write(MAIN) and lead.locks() == {MAIN: "lead/one"}


def test_locks_pass_to_the_parent_and_end_with_it(scene):
    lead, bob = scene.viewers("shared", "lead", "bob")
    names = [f"file{number}" for number in range(MANY)]
    lead.sh(f"AXIS_SUBAGENT=one touch {' '.join(names)}; AXIS_SUBAGENT=two touch other")
    retire(lead, "one")
    assert bob.locks() == {**dict.fromkeys(names, "lead"), "other": "lead/two"}
    lead.finish()
    assert bob.locks() == {}


def test_a_handle_cannot_write_over_a_sibling(family):
    lead, one, two = family
    handle, parents = (agent.call(os.open, MAIN, os.O_WRONLY) for agent in (one, lead))
    one.call(os.write, handle, b"one")
    retire(lead, "one")
    assert claim(lead, "two", MAIN) == 0
    assert one.outcome(os.write, handle, b"late") == "EBUSY"
    assert lead.call(os.write, parents, b"lead") == 4


def test_reservations_and_hard_links(family):
    lead, one, two = family
    lead.sh("ln README alias && axisfs unlock --all && axisfs lock src")
    one.sh("axisfs lock src/net && echo one > README")
    two.assert_cannot_write("src/net/new.c", one)
    two.assert_cannot_write("alias", one)
    assert two.can_write(MAIN) and lead.can_write("src/net/new.c")


def test_locks_stay_a_subagents_through_renames(family):
    lead, one, two = family
    one.write(MAIN)
    two.assert_refused(one, os.rename, "src", "lib")
    lead.call(os.rename, "src", "lib")
    two.assert_cannot_write("lib/main.c", one)
    lead.call(os.rename, "lib/main.c", "moved.c")
    two.assert_cannot_write("moved.c", one)


def test_a_siblings_lock_is_found_behind_many_of_the_parents(family):
    lead, one, two = family
    lead.sh(f"touch src/a{{1..{MANY}}}")
    two.write(MAIN)
    one.write(UTIL)
    two.assert_refused(one, os.rename, "src", "lib")
    one.unlock(UTIL)
    two.call(os.rename, "src", "lib")


def test_unlock(family):
    lead, one, two = family
    for agent, path in ((lead, "README"), (one, MAIN), (two, UTIL)):
        agent.write(path)
    for command in (f"axisfs unlock {MAIN}", "axisfs unlock --holder lead/one"):
        assert two.run(command).returncode == HELD
    two.assert_refused(one, os.unlink, ".axis/locks/" + MAIN)
    two.sh("axisfs unlock --all")
    assert lead.locks() == {"README": "lead", MAIN: "lead/one"}
    two.unlock("README")
    lead.sh("axisfs unlock --holder lead/one")
    assert lead.locks() == {}


def test_the_commit_guard(family):
    lead, one, two = family
    lead.write("README")
    one.write(MAIN)
    refused = two.run(f"git add {MAIN}")
    assert refused.returncode and "locked by lead/one" in refused.stderr
    two.sh("git commit -qm parent README")
    lead.sh("git commit -qam subagent")
    assert lead.sh(f"git show HEAD:README HEAD:{MAIN}") == "lead\nlead/one\n"


def test_work_is_the_parents(scene, family):
    lead, one, two = family
    one.write(MAIN)
    two.write(UTIL)
    assert [(row["owner"], row["holder"], row["live"]) for row in json.loads(one.sh("axisfs status --json"))] == \
        [("lead", "lead/one", True), ("lead", "lead/two", True)]
    assert "+lead/two" in one.sh("axisfs diff")
    assert one.run("axisfs discard").returncode == HELD
    one.sh(f"axisfs discard {MAIN}")
    assert {(row["owner"], row["agent"]) for row in map(json.loads, one.sh("axisfs history --json").splitlines())} == \
        {("lead", "lead")}
    lead.sh("axisfs commit -m work")
    assert lead.sh(f"git show HEAD:{MAIN} HEAD:{UTIL}") == "main\nlead/two\n"


def test_stale_reads(family):
    lead, one, two = family
    for agent in family:
        agent.read(MAIN)
    for agent in (one, lead, one):
        agent.write(MAIN)
    retire(lead, "one")
    assert two.outcome(puppet.write, MAIN, "") == "ESTALE"
    lead.read(MAIN)
    two.write(MAIN)


def test_a_subagents_change_hides_no_strangers_from_the_parent(scene, family):
    lead, one, _ = family
    lead.read(MAIN)
    puppet.write(scene.behind(MAIN), "a stranger's\n")
    one.call(puppet.append, MAIN, "one\n")
    assert lead.outcome(puppet.write, MAIN, "") == "ESTALE"


def test_names(scene):
    long = "n" * 64
    lead = scene.start_agent(long, environment={"AXIS_SUBAGENT": "inherited"})

    def whoami(prefix):
        return lead.sh(prefix + " cat .axis/whoami").strip()
    assert whoami("") == long
    assert whoami(f"AXIS_SUBAGENT={long}") == f"{long}/{long}"
    assert lead.sh("AXIS_SUBAGENT=one bash -c 'env -i cat .axis/whoami; AXIS_SUBAGENT= cat .axis/whoami; :'") == \
        f"{long}/one\n{long}\n"
    lead.sh(f"AXIS_SUBAGENT={long} touch new && axisfs unlock --holder {long}/{long}")
    for id in (long + "n", "a/b", "a\tb"):
        refused = lead.run(f"AXIS_SUBAGENT='{id}' touch new")
        assert refused.returncode and "AXIS_SUBAGENT is not usable" in refused.stderr
    for id in (long + "n", "a/b", "", 7):
        reply = ask(lead, "claim", id, MAIN)
        assert reply["status"] == 1 and "a subagent's id is" in reply["messages"][0]
    assert lead.locks() == {}


def test_run_and_a_plain_mount_have_no_subagents(pair):
    alice, _ = pair
    alice.sh(f"AXIS_SUBAGENT=one touch {MAIN} && AXIS_SUBAGENT=a/b touch {MAIN}")
    assert claim(alice, "two", UTIL) == 0
    assert set(alice.locks().values()) == {"alice"}


def test_a_tree_without_git_has_subagents(scene):
    scene.use_repository(scene.path("plain"), git=None)
    lead, = scene.viewers("shared", "lead")
    lead.sh(f"AXIS_SUBAGENT=one touch {MAIN}")
    assert claim(lead, "two", MAIN) == HELD


def test_an_agent_named_by_its_environment_has_subagents(scene):
    scene.mount_in_place("--own-view")
    scene.sh(f"AXIS_AGENT_ID=lead AXIS_SUBAGENT=one touch {MAIN}")
    assert "locked by lead/one " in scene.run(f"AXIS_AGENT_ID=lead AXIS_SUBAGENT=two touch {MAIN}").stderr
    scene.sh(f"AXIS_AGENT_ID=lead touch {MAIN}")


def test_a_claim_outlasts_a_prompt_and_the_parents_edit(scene, layout):
    lead, = scene.viewers(layout, "lead")
    lead.sh(f"touch {UTIL}")
    assert claim(lead, "one", MAIN, UTIL, "new.c") == 0
    # A lock on a file that is as in HEAD has had the time to end once this later one has.
    lead.sh("touch README")
    wait_until(lambda: "README" not in lead.locks())
    assert lead.locks() == dict.fromkeys([MAIN, UTIL, "new.c"], "lead/one")
    lead.call(puppet.save_by_rename, MAIN, "edited\n")
    assert claim(lead, "two", "notes.txt", MAIN) == HELD and "notes.txt" not in lead.locks()
    lead.sh("git commit -qam edited")
    wait_until(lambda: MAIN not in lead.locks())


def test_a_claim_ends_if_no_edit_follows(scene):
    # Without git, nothing else would end it.
    scene.use_repository(scene.path("plain"), git=None)
    lead, = scene.viewers("shared", "lead")
    lead.write("README")
    assert claim(lead, "one", MAIN, UTIL, "README", hold=1000) == claim(lead, "one", "notes.txt") == 0
    lead.write(UTIL)
    wait_until(lambda: MAIN not in lead.locks())
    retire(lead, "one")
    assert lead.locks() == {UTIL: "lead", "README": "lead"}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_race_of_subagents(scene, layout, seed):
    parents = scene.viewers(layout, "lead", "bob")
    racers = [subagent(scene, parent, id) for parent in parents for id in ("one", "two", "three")]
    paths = ["a.txt", "b.txt"]
    for number, racer in enumerate(racers):
        racer.send(take_turns, seed * 100 + number, paths, 300)
    granted = sum(racer.receive() for racer in racers)
    lines = "".join(map(scene.on_disk, paths)).splitlines()
    assert len(lines) == 2 * granted > 0
    assert [line.replace("begins", "ends") for line in lines[::2]] == lines[1::2]
