"""The commands and the hooks, across trees."""
import json
import os
import socket

from support import puppet
from support.subagents import claim, notices
from support.team import soon

MAIN, UTIL = "src/main.c", "src/util.c"
ODD = "'; DROP TABLE axisfs.claims; --\x1b[31m%41 ?1 @now \\ \u00e9"


def in_background(agent, *command):
    agent.execute("import subprocess; job = subprocess.Popen(command)", command=["axisfs", *command])


def hook(agent, moment, path, **fields):
    event = {"hook_event_name": moment, "tool_name": "Write", "cwd": agent.root, "tool_input": {"file_path": path}}
    return agent.run("axisfs hook claude", input=json.dumps({**event, **fields})).stdout


def test_locks_log_watch_and_share_cover_all_trees(team):
    alice, bob = team.join("alice"), team.join("bob")
    bob.write(UTIL)
    alice.write(MAIN)
    bob.assert_cannot_write(MAIN, alice)
    here, there = (f"{socket.gethostname()}:{agent.root}" for agent in (bob, alice))
    assert [(lock["path"], lock["holder"], lock["tree"], lock["branch"])
            for lock in json.loads(bob.sh("axisfs locks --json"))] == [(UTIL, "bob", here, "bob"),
                                                                       (MAIN, "alice", there, "alice")]
    assert f"alice ({there}, alice)" in bob.sh(f"axisfs locks {MAIN}") and "alice" not in bob.sh("axisfs locks README")
    assert "In other trees" in bob.sh("axisfs watch")
    soon(lambda: "held by alice" in alice.sh("axisfs watch"))
    # Each tree's events are in order. Between trees, these are too close to tell.
    events = sorted(alice.events(), key=lambda event: "tree" in event)
    assert [(event["event"], event["agent"], event["path"], event.get("tree")) for event in events] == [
        ("locked", "alice", MAIN, None), ("locked", "bob", UTIL, here), ("refused", "bob", MAIN, here)]
    described = bob.sh("axisfs share")
    assert all(part in described for part in (alice.root, bob.root, "LAST HEARD", "s ago"))


def test_waiters_go_on_when_the_other_tree_lets_go_and_its_holder_hears_of_them(team):
    alice, bob = team.join("alice", launch="start"), team.join("bob")
    alice.sh(f"axisfs lock {MAIN} {UTIL}")
    assert bob.run(f"axisfs wait --timeout 200ms {MAIN}").returncode == 75
    # All or none.
    assert bob.run(f"axisfs lock README {MAIN}").returncode == 75 and alice.can_write("README")
    in_background(bob, "lock", "--wait", "60s", UTIL)
    soon(lambda: any(told.startswith(f"bob (in {socket.gethostname()}:{bob.root}) is waiting for {UTIL}")
                     for told in notices(alice)))
    alice.unlock(UTIL)
    assert bob.execute("result = job.wait(20)") == 0
    alice.assert_cannot_write(UTIL, bob)

    alice.sh(f"echo alice > {MAIN} && git commit -qam hers && axisfs unlock --all")
    in_background(bob, "wait", MAIN)
    soon(lambda: "Merge commit" in bob.run(f"axisfs lock {MAIN}").stderr)
    assert bob.execute("result = job.poll()") is None
    bob.sh(f"git pull -q --ff-only {alice.root} alice")
    assert bob.execute("result = job.wait(20)") == 0


def test_force_stops_the_holder_before_anybody_else_can_write(team):
    alice, bob = team.join("alice", launch="start"), team.join("bob")
    alice.execute("handle = os.open(path, os.O_WRONLY); os.write(handle, b'1')", path=MAIN)
    done = bob.run(f"axisfs unlock --force {MAIN}")
    assert (done.returncode, done.stderr) == (0, "")
    bob.write(MAIN)
    assert alice.outcome(puppet.execute, "os.write(handle, b'2')", {}) == "EBUSY" and alice.read(MAIN) == "1ain\n"
    assert "bob" in notices(alice)[0]
    for agent in (alice, bob):
        assert ("forced", "bob", MAIN, "alice") in [
            (event["event"], event["agent"], event["path"], event.get("holder")) for event in agent.events()]
    # Her work is still there, and is not claimed again until she changes it.
    bob.sh(f"git restore {MAIN}")
    soon(lambda: alice.locks() == {})
    alice.write(MAIN)
    bob.assert_cannot_write(MAIN, alice)


def test_force_says_that_another_trees_reservation_stays(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh("axisfs lock src")
    assert bob.run(f"axisfs unlock --force {MAIN}").stderr == \
        f"axisfs: {MAIN} stays locked while alice in {socket.gethostname()}:{alice.root} has reserved src/\n"
    bob.assert_cannot_write(MAIN, alice)


def test_force_works_from_and_on_a_tree_that_is_not_mounted(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.sh(f"echo alice | tee {MAIN} {UTIL}")
    carol = team.checkout("carol")
    team.scene.sh(team.share_command(), carol)
    assert MAIN in team.scene.sh("axisfs locks", carol)
    team.scene.sh(f"axisfs unlock --force {UTIL}", carol)
    bob.write(UTIL)
    alice.finish()
    team.scene.sh(f"axisfs unmount {alice.root}", "/")
    bob.assert_cannot_write(MAIN, alice)
    done = bob.run(f"axisfs unlock --force {MAIN}")
    assert done.returncode == 0 and f"{alice.root} has not confirmed" in done.stderr
    bob.write(MAIN)
    team.mount("alice", alice.root).assert_cannot_write(MAIN, bob)


def test_hooks_name_a_holder_in_another_tree(team):
    alice, bob = team.join("alice"), team.join("bob", launch="start")
    alice.write(MAIN)
    assert f'"deny", "permissionDecisionReason": "axisfs: {MAIN} is locked by alice ' in json.dumps(
        json.loads(hook(bob, "PreToolUse", MAIN)))
    assert hook(bob, "PreToolUse", UTIL) == ""
    bob.assert_cannot_write(MAIN, alice)
    assert " is locked by alice " in hook(bob, "PostToolUseFailure", MAIN, error="no", duration_ms=60000)
    assert claim(bob, "one", MAIN) == 75 and claim(bob, "one", "README") == 0
    assert " is locked by bob/one " in alice.run("echo alice > README").stderr


def test_names_from_another_tree_stay_text(team):
    first, bob = team.join("alice"), team.join("bob")
    name, path = ODD.replace("\x1b", ""), ODD + os.fsdecode(b"\xff\n")
    odd = team.scene.run_agent(name, "--intent", ODD)
    first.sh("git switch -qc \"o'dd%20\"")
    deep = "/".join(["\u00e9" * 100] * 8)
    for agent in (odd, bob):
        agent.call(os.makedirs, deep)
    odd.write(path)
    odd.write(deep + "/file")
    for each in (path, deep + "/file"):
        assert "\x1b" not in bob.assert_cannot_write(each, odd)
    lock, = (lock for lock in json.loads(bob.sh("axisfs locks --json")) if "path_base64" in lock)
    assert (lock["holder"], lock["intent"], lock["branch"]) == (name, ODD, "o'dd%20")
    assert "\x1b" not in bob.sh("axisfs locks; axisfs log; axisfs watch; axisfs share")


def test_the_choice_reaches_running_mounts_and_off_gives_everything_back(team):
    alice, bob = team.join("alice"), team.join("bob")
    alice.write(MAIN)
    bob.write(UTIL)
    alice.sh("axisfs share off")
    assert "shares no locks" in alice.sh("axisfs share")
    soon(lambda: alice.can_write(UTIL) and bob.can_write(MAIN))
    assert "tree" not in json.loads(alice.sh("axisfs locks --json"))[0]
    alice.sh(team.share_command())
    bob.write("README")
    soon(lambda: alice.locks().get("README") == "bob")
    alice.assert_cannot_write("README", bob)


def test_the_choice_reaches_a_linked_worktree_whose_main_tree_was_never_mounted(scene):
    scene.sh("git worktree add -q ../one && git worktree add -q ../two")
    alice, bob = scene.mount("alice", repo=scene.path("one")), scene.mount("bob", repo=scene.path("two"))
    assert not os.path.exists(scene.behind(".git/axis"))
    alice.write(MAIN)
    scene.sh("axisfs share worktrees")
    soon(lambda: bob.locks() == {MAIN: "alice"})
    bob.assert_cannot_write(MAIN, alice)


def test_a_copy_of_a_clone_is_another_tree(clones):
    alice = clones.join("alice")
    alice.write(MAIN)
    copy = clones.scene.path("copy")
    clones.scene.sh(f"cp -a {clones.scene.behind('.')} {copy}", "/")
    clones.mount("bob", copy).assert_cannot_write(MAIN, alice)
