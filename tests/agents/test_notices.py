"""What a holder is told through its hooks, each once."""
import json

from support.scene import wait_until
from support.subagents import ask, claim, notices, retire

MAIN = "src/main.c"


def start_waiting(agent, path):
    agent.execute("import subprocess; job = subprocess.Popen(['axisfs', 'wait', path])", path=path)


def waiting(agent):
    return json.loads(agent.sh("axisfs status --json"))[0]["waiting"]


def test_a_holder_hears_once_who_waits(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.write(MAIN)
    assert notices(alice) == []
    start_waiting(bob, "src")
    told, = wait_until(lambda: notices(alice))
    assert told.startswith(f"bob is waiting for {MAIN},") and notices(alice) == notices(bob) == []
    bob.execute("job.kill(); job.wait()")
    wait_until(lambda: not waiting(alice))
    start_waiting(bob, MAIN)
    wait_until(lambda: waiting(alice))
    assert notices(alice) == []
    alice.sh("cd / && " + told.partition("run: ")[2])
    assert bob.execute("result = job.wait(20)") == 0


def test_the_subagent_that_holds_is_told_and_then_its_parent(scene):
    lead, bob = scene.viewers("shared", "lead", "bob")
    claim(lead, "one", MAIN, "README")
    lead.write(MAIN)
    start_waiting(bob, MAIN)
    wait_until(lambda: waiting(lead))
    assert notices(lead) == notices(lead, "two") == [] and len(notices(lead, "one")) == 1
    bob.sh("axisfs unlock --force README")
    retire(lead, "one")
    assert notices(lead)[0].startswith("bob forced your lock on README.")


def test_a_waiting_sibling_is_listed_and_woken(scene):
    lead, = scene.viewers("shared", "lead")
    claim(lead, "one", MAIN)
    lead.write(MAIN)
    lead.execute(f"import subprocess; job = subprocess.Popen('AXIS_SUBAGENT=two axisfs wait {MAIN}', shell=True)")
    wait_until(lambda: waiting(lead) == ["lead/two"])
    retire(lead, "one")
    assert lead.execute("result = job.wait(20)") == 0


def test_forced_locks(scene, layout):
    alice, bob = scene.viewers(layout, "alice", "bob")
    alice.sh("touch new{1..50}")
    bob.sh("axisfs unlock --force --holder alice")
    told = notices(alice)
    assert told[0].startswith("bob forced your lock on new1.") and "axisfs locks" in told[-1] and len(told) == 21
    assert notices(alice) == []


def test_an_expired_lock_that_nobody_has_met(scene):
    alice = scene.mount("alice", "--own-view", "--ttl", "2s")
    # A written file would be met when it is compared with HEAD.
    alice.sh("axisfs lock " + MAIN)
    claim(alice, None, "README")
    told, = wait_until(lambda: notices(alice))
    assert told.startswith(f"your lock on {MAIN} expired.") and notices(alice) == []


def test_a_subagents_hook_hears_why_its_edit_tool_failed(scene):
    lead, bob = scene.viewers("shared", "lead", "bob")
    lead.read(MAIN)
    bob.sh(f"echo bob > {MAIN} && axisfs unlock --all")
    assert not lead.can_write(MAIN)
    assert ask(lead, "untold", "one", within=60000)["result"] == []
    refusal, = ask(lead, "untold", "one", MAIN, within=60000)["result"]
    assert "was changed by bob" in refusal["line"]
