"""Hooks under `axisfs start`, given events that real programs sent. `make record-events` renews them."""
import json
import os
import signal

import pytest

from support import puppet

RECORDED = ["claude", "codex", "copilot", "gemini", "opencode"]


def recorded(scene, program):
    text = puppet.read(f"{os.path.dirname(__file__)}/events/{program}.jsonl")
    return [json.loads(line) for line in text.replace("/scene", scene.directory).splitlines()]


def hook(agent, program, event):
    done = agent.run("axisfs hook " + program, input=json.dumps(event))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout) if done.stdout else None


def denial(program, line):
    permission = {"permissionDecision": "deny", "permissionDecisionReason": line}
    return {"copilot": permission, "gemini": {"decision": "deny", "reason": line}, "opencode": {"text": line}}.get(
        program, {"hookSpecificOutput": {"hookEventName": "PreToolUse", **permission}})


@pytest.fixture
def agents(scene):
    alice, lead = scene.viewers("shared", "alice", "lead")
    alice.write("README")
    return alice, lead


@pytest.mark.parametrize("program", RECORDED)
def test_a_session(scene, agents, program):
    """The program starts, is denied README and runs a command. Then a subagent edits notes.txt."""
    alice, lead = agents
    replies, holders = [], [None]
    for event in recorded(scene, program):
        replies.append(hook(lead, program, event))
        if event.get("agent_id") and event["hook_event_name"] == "PreToolUse":
            assert alice.locks()["notes.txt"] == "lead/" + event["agent_id"]
            lead.write("notes.txt")
        holders.append(alice.locks().get("notes.txt"))
    guidance = [reply for reply in replies if "axisfs commit --branch" in json.dumps(reply)]
    assert guidance
    [line] = lead.refusals()
    assert "README is locked by alice" in line
    assert [reply for reply in replies if reply and reply not in guidance] == [denial(program, line)]
    assert holders[-1] == (None if program == "gemini" else "lead")


@pytest.mark.parametrize("program", RECORDED)
def test_a_notice_follows_the_next_tool_once(scene, agents, program):
    alice, lead = agents
    event = next(event for event in recorded(scene, program)
                 if event["hook_event_name"] in ("PostToolUse", "AfterTool") and "echo hello" in json.dumps(event))
    lead.write("notes.txt")
    alice.sh("axisfs unlock --force notes.txt")
    reply = json.dumps(hook(lead, program, event))
    assert "axisfs: alice forced your lock on notes.txt" in reply and "deny" not in reply
    assert hook(lead, program, event) is None


def test_under_run_a_hook_only_denies(scene):
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("README")
    replies = [hook(bob, "claude", event) for event in recorded(scene, "claude")]
    assert list(filter(None, replies)) == [denial("claude", bob.refusals()[-1])]
    assert alice.locks() == {"README": "alice"}


def patch(subagent, *paths):
    return {"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "agent_id": subagent,
            "tool_input": {"command": "".join(f"*** Add File: {path}\n+a\n" for path in paths)}}


def test_a_subagent_claims_all_of_a_patch_or_none(agents):
    alice, lead = agents
    assert hook(lead, "codex", patch("one", "/outside", "a", "/outside", "b")) is None
    assert "b is locked by lead/one" in json.dumps(hook(lead, "codex", patch("two", "c", "b", "d")))
    assert alice.locks() == {"README": "alice", "a": "lead/one", "b": "lead/one"}


def test_a_subagent_that_stops_outside_the_tree_passes_its_locks_on(scene, agents):
    alice, lead = agents
    hook(lead, "claude", patch("one", "notes.txt"))
    lead.write("notes.txt")
    lead.run("CLAUDE_PROJECT_DIR=$PWD axisfs hook claude",
             input=json.dumps({"hook_event_name": "SubagentStop", "agent_id": "one", "cwd": "/"}))
    assert alice.locks()["notes.txt"] == "lead"


def test_an_unusable_id_denies_no_free_file_and_hides_no_holder(agents):
    _, lead = agents
    for subagent in ["a/b", "x" * 9000, "\n", 7, None]:
        assert hook(lead, "claude", patch(subagent, "a")) is None
        assert "README is locked by alice" in json.dumps(hook(lead, "claude", patch(subagent, "README")))


def test_cursors_documented_events(scene, agents):
    _, lead = agents
    common = {"workspace_roots": [scene.repo], "conversation_id": "c"}
    assert "axisfs status" in hook(lead, "cursor", {**common, "hook_event_name": "sessionStart"})["additional_context"]
    for tool in ("Write", "Delete"):
        reply = hook(lead, "cursor", {**common, "hook_event_name": "preToolUse", "tool_name": tool,
                                      "tool_input": {"file_path": "README"}})
        line = lead.refusals()[-1]
        assert reply == {"permission": "deny", "user_message": line, "agent_message": line}


def test_a_dead_mount_blocks_no_event(scene):
    scene.mount_in_place()
    lead = scene.start_agent("lead")
    lead.call(os.chdir, "/")
    scene.daemons[0].send_signal(signal.SIGKILL)
    scene.daemons[0].wait(10)
    for program in RECORDED:
        for event in recorded(scene, program):
            assert hook(lead, program, event) is None
