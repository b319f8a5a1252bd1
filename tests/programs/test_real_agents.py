"""Real agent programs under `axisfs start`, following a scripted model. Run with `make test-programs`."""
import json
import os
import re
import threading

import pytest

from support.model_server import ModelServer, texts
from support.real_programs import Claude, Codex, Copilot, CopilotEditing, Gemini, Opencode, OpencodeWriting
from support.scene import wait_until


def each(*kinds):
    return pytest.mark.parametrize("program", kinds, indirect=True, ids=lambda kind: kind.__name__)


@pytest.fixture
def program(scene, request):
    scene.environment["PATH"] = request.config.getoption("--programs") + ":" + scene.environment["PATH"]
    server = ModelServer()
    yield request.param(scene, server)
    server.close()


@pytest.fixture
def alice(scene):
    """She holds README."""
    [alice] = scene.viewers("shared", "alice")
    alice.write("README")
    return alice


@each(Claude, Codex, Opencode, OpencodeWriting, Copilot, CopilotEditing, Gemini)
def test_a_denied_edit_names_the_holder(scene, program, alice):
    def main():
        assert "README is locked by alice" in (yield from program.write("README", "lead"))
        yield from program.write("notes.txt", "lead")
        assert alice.locks()["notes.txt"] == "lead"
    program.run(main)
    assert [scene.on_disk("README"), scene.on_disk("notes.txt")] == ["alice\n", "lead\n"]
    assert texts(program.server.openings["main"]).count("axisfs commit --branch") == 1


@each(Codex, Opencode, Copilot)
def test_a_patch_is_all_or_nothing(scene, program, alice):
    def main():
        told = yield from program.patch({"first": "lead", "README": "lead", "last": "lead"})
        assert "README is locked by alice" in told
        assert alice.locks() == {"README": "alice"}
        assert [scene.on_disk(path) for path in ("first", "README", "last")] == [None, "alice\n", None]
        yield from program.patch({"first": "lead", "last": "lead"})
    program.run(main)
    assert [scene.on_disk("first"), scene.on_disk("last")] == ["lead\n", "lead\n"]


def with_two_subagents(program, alice, shells):
    written, tried = threading.Event(), threading.Event()

    def one():
        yield from program.write("notes.txt", "one")
        if shells:
            yield from program.shell("echo 'one' > src/main.c")
        written.set()
        assert tried.wait(60)

    def two():
        assert written.wait(60)
        try:
            holder = alice.locks()["notes.txt"]
            assert holder.startswith("lead/")
            for path in ["notes.txt", "src/main.c"] if shells else ["notes.txt"]:
                assert f"{path} is locked by {holder}" in (yield from program.write(path, "two"))
                if shells:
                    assert f"{path} is locked by {holder}" in (yield from program.shell(f"echo two > {path}"))
        finally:
            tried.set()

    def main():
        yield from program.delegate("one", "two")
        wait_until(lambda: set(alice.locks().values()) == {"alice", "lead"})
        if shells:
            assert re.search(r"(?m)^lead$", (yield from program.shell("cat .axis/whoami")))
    program.run(main, one=one, two=two)
    assert program.scene.on_disk("notes.txt") == "one\n"
    assert program.scene.on_disk("src/main.c") == ("one\n" if shells else "main\n")


@each(Claude, Codex, Opencode, OpencodeWriting, Copilot)
def test_two_subagents_are_refused_each_others_file(program, alice):
    with_two_subagents(program, alice, shells=not isinstance(program, Copilot))


@each(Claude, Codex)
def test_subagents_are_told_apart_in_the_sandbox(program, alice):
    program.sandbox()
    with_two_subagents(program, alice, shells=True)


@each(Claude, Codex)
def test_its_own_sandbox_works(scene, program, alice):
    def main():
        yield from program.shell("echo lead > notes.txt; echo lead > ../outside")
        assert "README is locked by alice" in (yield from program.shell("echo lead > README"))
        assert "alice" in (yield from program.shell("axisfs status"))
        assert alice.locks() == {"README": "alice", "notes.txt": "lead"}
    program.sandbox()
    program.run(main)
    assert [scene.on_disk("README"), scene.on_disk("notes.txt")] == ["alice\n", "lead\n"]
    assert not os.path.exists(scene.path("outside"))


@each(Claude, Codex, Opencode, Copilot, Gemini)
def test_adding_all_commits_only_its_work(scene, program, alice):
    def main():
        yield from program.write("new.txt", "lead")
        yield from program.shell("echo lead > notes.txt && git add -A && git commit -qm all")
    alice.write("hers.txt")
    program.run(main)
    assert scene.sh("git show --name-only --format=%s").split() == ["all", "new.txt", "notes.txt"]
    assert alice.locks() == {"README": "alice", "hers.txt": "alice"}


@each(Claude, Codex, Opencode, Copilot, Gemini)
def test_a_holder_hears_once_that_its_lock_was_forced(program, alice):
    def main():
        yield from program.write("notes.txt", "lead")
        alice.sh("axisfs unlock --force notes.txt")
        assert re.search("axisfs: .*notes.txt", (yield from program.shell("true")))
        assert "notes.txt" not in (yield from program.shell("echo again"))
    program.run(main)


def marking(scene, name):
    """Settings with a hook that makes a file."""
    return {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch " + scene.path(name)}]}]}}


def is_denied(program):
    def main():
        assert "README is locked by alice" in (yield from program.write("README", "lead"))
        yield from program.shell("true")
    return main


@each(Claude)
def test_claude_keeps_the_users_settings(scene, program, alice):
    program.put(".claude/settings.json", {**marking(scene, "from-home"), "permissions": {"allow": ["Bash", "Edit"]}})
    program.put("flag.json", marking(scene, "from-flag"))
    program.put("prelude", "touch " + scene.path("from-prelude"))
    scene.environment["CLAUDE_ENV_FILE"] = scene.path("prelude")
    program.run(is_denied(program), "--settings", scene.path("flag.json"))
    assert {"from-home", "from-flag", "from-prelude"} <= set(os.listdir(scene.directory))


@each(Claude)
@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/zsh"])
def test_claudes_rules_judge_a_subagents_command_as_it_was_written(scene, program, alice, shell):
    def one():
        for name in ("allowed", "asked", "denied", "unlisted"):
            yield from program.shell(f"git config --file {name} a.b c")
        assert alice.locks()["allowed"].startswith("lead/")
    scene.environment["SHELL"] = shell
    program.put(".claude/settings.json", {"permissions": {
        "allow": [f"Bash(git config --file {name} a.b c)" for name in ("allowed", "asked", "denied")],
        "ask": ["Bash(git config --file asked:*)"], "deny": ["Bash(git config --file denied:*)"]}})
    program.run(lambda: program.delegate("one"), one=one)
    assert [name for name in ("allowed", "asked", "denied", "unlisted") if scene.on_disk(name)] == ["allowed"]


@each(Codex)
@pytest.mark.parametrize("trusted", [False, True])
def test_codex_runs_the_users_hook_only_if_the_user_trusts_it(scene, program, alice, trusted):
    program.put(".codex/hooks.json", marking(scene, "theirs"))
    if trusted:
        hook = {"event_name": "pre_tool_use",
                "hooks": [{"type": "command", "command": "touch " + scene.path("theirs"), "timeout": 600,
                           "async": False}]}
        digest = scene.sh("sha256sum", input=json.dumps(hook, sort_keys=True, separators=(",", ":"))).split()[0]
        with open(scene.path(".codex/config.toml"), "a") as config:
            config.write(f'hooks.state."{scene.path(".codex/hooks.json")}:pre_tool_use:0:0"'
                         f'.trusted_hash = "sha256:{digest}"\n')
    program.run(is_denied(program), "-c", 'developer_instructions="their words"')
    assert "their words" in texts(program.server.openings["main"])
    assert os.path.exists(scene.path("theirs")) == trusted


@each(Opencode)
def test_opencode_keeps_the_users_plugins(scene, program, alice):
    for name, file in [("from-home", ".config/opencode/plugins/theirs.js"), ("from-variable", "theirs.js")]:
        program.put(file, f"export const Theirs = async ({{ $ }}) => (await $`touch {scene.path(name)}`, {{}})")
    scene.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps({"plugin": ["file://" + scene.path("theirs.js")]})
    program.run(is_denied(program))
    assert {"from-home", "from-variable"} <= set(os.listdir(scene.directory))
