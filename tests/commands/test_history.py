"""log, .axis/log and agents."""
import datetime
import json
import select
import subprocess

from support.scene import wait_until


def story(agent):
    return [(event["event"], event["agent"], event["path"], event.get("holder") or event.get("reason"))
            for event in agent.events()]


def next_line(process):
    assert select.select([process.stdout], [], [], 30)[0]
    return process.stdout.readline()


def test_the_log_says_who_did_what(scene, pair):
    alice, bob = pair
    alice.sh("axisfs lock --intent $'new\\nlines' README src")
    bob.assert_cannot_write("README", alice)
    bob.sh("axisfs unlock --force README")
    alice.unlock("src")
    assert story(bob) == [("locked", "alice", "README", None), ("locked", "alice", "src/", None),
                          ("refused", "bob", "README", "alice"), ("forced", "bob", "README", "alice"),
                          ("released", "alice", "src/", "its holder released it")]
    first = bob.events()[0]
    assert first["intent"] == "new\nlines"
    assert datetime.datetime.strptime(first["time"], "%Y-%m-%dT%H:%M:%S%z")
    text = bob.sh("axisfs log")
    assert [line.split(None, 1)[1] for line in text.splitlines()] == [
        'locked    alice           README  for "new\\nlines"',
        'locked    alice           src/  for "new\\nlines"',
        "refused   bob             README  held by alice",
        "forced    bob             README  held by alice",
        "released  alice           src/  (its holder released it)"]
    assert bob.read(".axis/log") == text == scene.sh("axisfs log")


def test_the_log_says_why_each_lock_ended(scene):
    alice, bob, carol, dave = scene.agents("shared", "alice", "bob", "carol", "dave")
    alice.write("README")
    alice.sh("git commit -qm done README")
    bob.write("notes.txt")
    bob.finish()
    carol.write("src/main.c")
    carol.process.kill()
    dave.write("src/util.c")
    dave.sh("rm .axis/locks/src/util.c")
    wait_until(lambda: not dave.locks(), 30)
    assert {agent: why for event, agent, _, why in story(dave) if event == "released"} == {
        "alice": "no uncommitted work is left", "bob": "its holder has finished", "carol": "its holder is gone",
        "dave": "its holder released it"}


def test_an_expiry_is_logged_though_nobody_meets_the_lock(scene):
    alice = scene.mount("alice", "--ttl", "300ms")
    alice.sh("axisfs lock README")
    wait_until(lambda: ("released", "alice", "README", "it expired") in story(alice))


def test_follow_prints_each_event_once_from_before_the_first_mount(scene):
    follower = scene.start(["axisfs", "log", "--follow", "--json"], scene.repo, stdout=subprocess.PIPE, bufsize=0)
    alice = scene.mount("alice")
    for command in ["lock a", "lock b", "unlock a"]:
        alice.sh("axisfs " + command)
        assert json.loads(next_line(follower)) == alice.events()[-1]


def test_follow_ends_with_its_reader(scene):
    alice = scene.mount("alice")
    alice.write("README")
    assert "README" in alice.sh("set -o pipefail; timeout 20 axisfs log --follow | head -1")


def test_agents_lists_the_living(scene):
    scene.mount_in_place()
    alice, bob = scene.run_agent("alice", "--intent", "a\tb"), scene.run_agent("bob")
    alice.sh("axisfs lock README src")
    scene.sh("AXIS_AGENT_ID=carol axisfs lock notes.txt")
    listed = json.loads(scene.sh("axisfs agents --json"))
    assert [(agent["name"], agent["kind"], agent["pid"], agent["locks"], agent["intent"]) for agent in listed] == [
        ("alice", "run", alice.process.pid, 2, "a\tb"), ("bob", "run", bob.process.pid, 0, None),
        ("carol", "environment", None, 1, None)]
    bob.finish()
    assert [line.split() for line in scene.sh("axisfs agents").splitlines()] == [
        ["NAME", "KIND", "PID", "LOCKS", "INTENT"], ["alice", "run", str(alice.process.pid), "2", "a\\tb"],
        ["carol", "environment", "-", "1"]]
