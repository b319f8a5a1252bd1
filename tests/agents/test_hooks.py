"""axisfs hook, given events of the shape that each agent program documents."""
import json
import os
import re
import signal
import time

import pytest

from support import puppet

PROGRAMS = ["claude", "gemini", "codex"]


def patch(*headers):
    return "*** Begin Patch\n" + "".join(f"*** {header}\n@@\n-a\n+b\n" for header in headers) + "*** End Patch\n"


def before(program, path):
    if program == "codex":
        return {"hook_event_name": "PreToolUse", "tool_name": "apply_patch",
                "tool_input": {"command": patch("Update File: " + path)}}
    name, tool = ("PreToolUse", "Write") if program == "claude" else ("BeforeTool", "write_file")
    return {"hook_event_name": name, "tool_name": tool, "tool_input": {"file_path": path, "content": "a\0b"}}


def failed(program, path):
    if program == "claude":
        return {**before(program, path), "hook_event_name": "PostToolUseFailure", "error": "no", "duration_ms": 60000}
    if program == "codex":
        return {**before(program, path), "hook_event_name": "PostToolUse", "tool_response": "Failed to write file"}
    return {**before(program, path), "hook_event_name": "AfterTool",
            "tool_response": {"llmContent": "no", "error": {"message": "EBUSY: no", "type": "file_write_failure"}}}


def after_shell(program, command, output):
    outcome = {"claude": {"hook_event_name": "PostToolUseFailure", "error": output, "duration_ms": 60000},
               "codex": {"hook_event_name": "PostToolUse", "tool_response": output},
               "gemini": {"hook_event_name": "AfterTool", "tool_name": "run_shell_command",
                          "tool_response": {"llmContent": output}}}
    return {"tool_name": "Bash", "tool_input": {"command": command}, **outcome[program]}


def hook(agent, program, event):
    """The reply, or None."""
    done = agent.run(f"axisfs hook {program}", input=json.dumps({"session_id": "s", "cwd": agent.root, **event}))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout) if done.stdout else None


def denial(program, line):
    if program == "gemini":
        return {"decision": "deny", "reason": line}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny",
                                   "permissionDecisionReason": line}}


def context(event, line):
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": line}}


@pytest.fixture
def held(scene):
    """alice holds README; bob is the agent with hooks."""
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.write("README")
    return alice, bob


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_edit_of_a_held_file_is_denied(scene, pair, program):
    alice, bob = pair
    alice.write("README")
    os.symlink("README", scene.behind("alias"))
    for path in [bob.root + "/README", "README", "src/../alias"]:
        reply = hook(bob, program, before(program, path))
        assert "README is locked by alice" in bob.refusals()[-1]
        assert reply == denial(program, bob.refusals()[-1])
    assert hook(bob, program, before(program, "notes.txt")) is None
    assert hook(bob, program, before(program, "new/file")) is None
    assert hook(alice, program, before(program, "README")) is None
    assert bob.locks() == {"README": "alice"}


def test_every_file_of_a_patch_or_notebook_counts(held):
    alice, bob = held
    alice.sh("axisfs lock src/net 'a b' gone")
    text = patch("Add File: /outside/x", "Update File: ../notes.txt", "Move to: ../a b", "Delete File: ../gone",
                 "Add File: net/new.c") + "+*** Update File: ../README\n"
    reply = hook(bob, "codex", {**before("codex", ""), "tool_input": {"command": text}, "cwd": bob.root + "/src"})
    assert [line.split(" is locked by alice")[0] for line in bob.refusals()] == [
        "axisfs: a b", "axisfs: gone", "axisfs: src/net/new.c"]
    assert reply == denial("codex", "\n".join(bob.refusals()))
    notebook = {"hook_event_name": "PreToolUse", "tool_name": "NotebookEdit", "tool_input": {"notebook_path": "gone"}}
    assert hook(bob, "claude", notebook) == denial("claude", bob.refusals()[-1])


def denied(agent, program, event):
    """The paths that the hook's denial names as alice's."""
    return re.findall(r"axisfs: (.*?) is locked by alice", json.dumps(hook(agent, program, event), ensure_ascii=False))


def test_a_patch_is_read_as_codex_reads_it(held):
    _, bob = held
    for body, files in [("  *** Update File: README\n@@\n-a\n+b", ["README"]),
                        ("*** Add File: new\n+a\n\t*** Delete File: README \r", ["README"]),
                        ("*** Delete File: notes.txt\n\u00a0*** Add File: README\u3000\n+a", ["README"]),
                        ("*** Add File: new\n+a\0b\n*** Delete File: README", ["README"]),
                        ("*** Update File: notes.txt\n@@\n *** Update File: README\n+a", []),
                        ("*** Add File:  README\n+a", [])]:
        event = {**before("codex", ""), "tool_input": {"command": f"*** Begin Patch\n{body}\n*** End Patch"}}
        assert denied(bob, "codex", event) == files, body


@pytest.mark.parametrize("program", PROGRAMS)
def test_text_that_strict_json_forbids(held, program):
    alice, bob = held
    for extra in [{"text": "cut \ud83d"}, {"text": "\ude00\ud83d\ud83d\ude00"}, {"text": "\\\ud83d\\"}, {"a\0b": 1}]:
        assert denied(bob, program, {**before(program, "README"), **extra}) == ["README"], ascii(extra)
    alice.sh("axisfs lock 😀 \ufffd '\\ud83d'")
    for written, meant in [("😀", "😀"), ("\ud83d", "\ufffd")]:
        assert denied(bob, program, before(program, written)) == [meant]
    assert hook(bob, program, before(program, "\\ud83d"))


@pytest.mark.parametrize("program, tool, meanings", [
    ("gemini", "write_file", {"@README": "README", "@/README": "README", "@src/net/socket.c": "src/net/socket.c",
                              "@types/a": "@types/a", "@types/b": None, "READ%4dE": "README", "100%": None,
                              "socket.c": None, "deep/../README": "README"}),
    ("gemini", "replace", {"socket.c": "src/net/socket.c", "net/socket.c": "src/net/socket.c", "@README": "README",
                           "other/socket.c": None, "twice": None}),
    ("claude", "Edit", {"~/repo/README": "README", " README\n": "README", "deep/../README": "README", "@README": None}),
    ("codex", "apply_patch", {"~/repo/README": "README", "deep/../README": "README", "@README": None}),
])
def test_a_path_means_what_the_program_takes_it_for(held, program, tool, meanings):
    alice, bob = held
    alice.sh("mkdir @types types && ln -s src/net deep && touch @types/a types/b src/twice types/twice "
             "src/net/socket.c")
    for written, meant in meanings.items():
        event = {**before(program, written), "tool_name": tool}
        assert denied(bob, program, event) == ([meant] if meant else []), written


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_failed_edit_gets_its_own_refusal_once(held, program):
    alice, bob = held
    alice.write("notes.txt")
    line = bob.assert_refused(alice, puppet.save_by_rename, "README", "bob\n")
    bob.assert_cannot_write("notes.txt", alice)
    assert hook(bob, program, failed(program, "src/main.c")) is None
    assert hook(alice, program, failed(program, "README")) is None
    event = failed(program, "README")
    assert hook(bob, program, event) == (
        denial(program, "EBUSY: no\n" + line) if program == "gemini" else context(event, line))
    assert hook(bob, program, event) is None


def test_a_stale_write_is_explained(held):
    alice, bob = held
    bob.read("notes.txt")
    alice.write("notes.txt")
    alice.unlock("notes.txt")
    assert bob.outcome(puppet.write, "notes.txt", "bob\n") == "ESTALE"
    event = failed("claude", "notes.txt")
    assert hook(bob, "claude", {**before("claude", "notes.txt"), "hook_event_name": "PostToolUse",
                                "tool_response": {"success": True}}) is None
    assert "changed by alice" in bob.refusals()[-1]
    assert hook(bob, "claude", event) == context(event, bob.refusals()[-1])


def test_a_refusal_under_another_name_is_found(scene):
    scene.sh("ln README linked")
    alice, bob = scene.agents("shared", "alice", "bob")
    alice.sh("axisfs lock README src")
    for edited, written in [("linked", "linked"), ("src/main.c", "src/main.c.tmp.1.ab")]:
        line = bob.assert_cannot_write(written, alice)
        assert hook(bob, "claude", failed("claude", edited)) == context(failed("claude", edited), line)


@pytest.mark.parametrize("since", ["released", "aged", "announced"])
def test_an_old_refusal_is_not_given(held, since):
    alice, bob = held
    bob.assert_cannot_write("README", alice)
    event = failed("claude", "README")
    if since == "released":
        alice.unlock("README")
    elif since == "aged":
        event["duration_ms"] = 0
        time.sleep(3.1)
    else:
        assert hook(bob, "claude", before("claude", "README"))
    assert hook(bob, "claude", event) is None


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_shell_gets_the_refusal_only_if_it_hid_it(held, program):
    alice, bob = held
    for command, output, given in [("false", "Exit code 1", False), ("sed -i s/a/b/ README 2>&-", "", True),
                                   ("make", "Device or resource busy", True), ("tee README", None, False)]:
        line = bob.assert_cannot_write("README", alice)
        event = after_shell(program, command, line if output is None else output)
        assert hook(bob, program, event) == (context(event, line) if given else None), command
    assert hook(bob, program, after_shell(program, "cat README", "EBUSY")) is None


def test_a_broken_state_is_explained_but_denies_nothing(scene, held):
    _, bob = held
    os.unlink(scene.behind(".git/axis/locks.db"))
    assert hook(bob, "claude", before("claude", "notes.txt")) is None
    assert bob.outcome(puppet.write, "notes.txt", "bob\n") == "EIO"
    event = failed("claude", "notes.txt")
    assert hook(bob, "claude", event) == context(event, bob.refusals()[-1])


def test_unrelated_and_malformed_events_do_nothing(held):
    alice, bob = held
    bob.assert_cannot_write("README", alice)
    edit = before("claude", "README")
    for change in [{"tool_name": "Read"}, {"hook_event_name": "Stop"}, {"tool_input": 7}, {"tool_name": None},
                   {"tool_input": {"file_path": "x" * 9000}}, {"tool_input": {"file_path": ["README"]}},
                   {"tool_target_is_remote": True}, {"cwd": "/no/such/place"},
                   {"tool_name": "Read", "hook_event_name": "PostToolUseFailure", "error": "EBUSY"}]:
        assert hook(bob, "claude", {**edit, **change}) is None, change
    for text in ["", "{", "[]", "\udcff", "[" * 100000]:
        done = bob.run("axisfs hook claude", input=text)
        assert (done.returncode, done.stdout) == (0, "") and done.stderr.count("\n") <= 1


@pytest.mark.parametrize("fate", [None, signal.SIGKILL, signal.SIGSTOP])
def test_no_mount_or_a_broken_one_blocks_nothing(scene, fate):
    root = scene.repo
    if fate:
        alice = scene.mount("alice")
        alice.daemon.send_signal(fate)
        root = alice.root
    done = scene.run("axisfs hook gemini", input=json.dumps(before("gemini", root + "/README")))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert os.path.exists(scene.repo + "/.git/axis") == bool(fate)


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_printed_settings_call_the_hook(held, program):
    _, bob = held
    hooks = json.loads(bob.sh(f"axisfs hook {program} --print-config"))["hooks"]
    for event in [after_shell(program, "", ""), before(program, "README")]:
        [entry] = hooks[event["hook_event_name"]]
        assert re.fullmatch(entry["matcher"], event["tool_name"])
        assert entry["hooks"] == [{"type": "command", "command": f"axisfs hook {program}"}]
