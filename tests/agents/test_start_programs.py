"""What `axisfs start` gives each agent program. A stand-in reports what it was given."""
import json
import os
import shlex
import sys
import tomllib

import pytest

from support import programs, puppet
from support.scene import AXISFS

REPORT = """
import json, os, pathlib, sys
if sys.argv[1:] == ["--help"]:
    sys.exit(print(os.environ.get("HELP", "--version --plugin-dir")))
top = pathlib.Path(os.environ.get("AXIS_LAUNCH", "-"))
files = {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}
print(json.dumps({"arguments": sys.argv[1:], "environment": dict(os.environ), "files": files}))
"""
NAMES = ["claude", "codex", "opencode", "copilot", "cursor-agent", "gemini"]


class Launch:
    def __init__(self, scene, command, start="axisfs start"):
        done = scene.run(f"{start} {command}")
        assert done.returncode == 0, done.stderr
        self.said = done.stderr
        self.__dict__.update(json.loads(done.stdout))
        self.directory = self.environment.get("AXIS_LAUNCH")


@pytest.fixture(autouse=True)
def stand_ins(scene):
    scene.mount_in_place()
    for name in NAMES:
        programs.install(scene, name, f'exec {sys.executable} -c {shlex.quote(REPORT)} "$@"')


def commands(settings):
    return {event: groups[0]["hooks"][0]["command"] for event, groups in settings.items() if event != "state"}


@pytest.mark.parametrize("name", NAMES)
def test_the_users_arguments_stay_and_nothing_is_left(scene, name):
    listing = "mkdir -p ~/tmp && find ~ -path ~/repo/.git -prune -o -path ~/.cache -prune -o -print | sort"
    before = scene.sh(listing)
    launch = Launch(scene, name + " --agent x 'a b' -- --settings -c", "TMPDIR=~/tmp axisfs start")
    assert launch.arguments[-6:] == ["--agent", "x", "a b", "--", "--settings", "-c"]
    assert scene.sh(listing) == before
    plain = Launch(scene, name + " x", "axisfs run --")
    assert (plain.arguments, plain.directory, plain.said) == (["x"], None, "")


def test_claude(scene):
    [option] = Launch(scene, "claude").arguments
    settings = json.loads(option.removeprefix("--settings="))
    assert list(settings) == ["hooks"]
    assert commands(settings["hooks"]) == dict.fromkeys(
        ["SessionStart", "SubagentStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "SubagentStop"],
        "axisfs hook claude")
    for theirs in (["--settings", "x.json"], ["--settings={}"]):
        launch = Launch(scene, "claude " + shlex.join(theirs))
        assert launch.arguments == ["--plugin-dir=" + launch.directory, *theirs]
        assert json.loads(launch.files["hooks/hooks.json"]) == settings
        assert json.loads(launch.files[".claude-plugin/plugin.json"])["name"] == "axisfs"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_claudes_shell_runs_as_the_subagent_that_announced_the_command(scene, shell):
    programs.install(scene, "claude", 'shift; "$@"; exit')
    lead = scene.agent("lead", launcher=["axisfs", "start", "--agent", "lead", "claude"])
    prelude = lead.sh('cat "$CLAUDE_ENV_FILE"')
    command = "read -r name < .axis/whoami; echo 'I am' $name; exit 3"

    def announce(name, subagent, text=command, **more):
        event = {"hook_event_name": name, "agent_id": subagent, "tool_name": "Bash",
                 "tool_input": {"command": text, **more}}
        done = lead.run("axisfs hook claude", input=json.dumps(event))
        assert (done.returncode, done.stdout) == (0, "")

    def runs_as():
        done = lead.run(shlex.join([shell, "-c", f"{prelude}\ntrue && eval {shlex.quote(command)} < /dev/null"]))
        assert (done.returncode, done.stderr) == (3, "")
        return done.stdout.removeprefix("I am ").strip()
    assert runs_as() == "lead"
    announce("PreToolUse", "one")
    announce("PreToolUse", "two", "read -r name")
    assert runs_as() == "lead/one"
    for other in ("two", None):
        announce("PreToolUse", other)
        assert runs_as() == "lead"
        announce("PostToolUse", other)
        assert runs_as() == "lead/one"
    announce("PostToolUse", "one", run_in_background=True)
    assert runs_as() == "lead/one"
    announce("SubagentStop", "one")
    assert runs_as() == "lead"
    assert lead.finish() == 0


def test_codex(scene):
    [option] = Launch(scene, "codex").arguments
    settings = tomllib.loads(option.removeprefix("--config="))
    assert list(settings) == ["hooks"]
    assert commands(settings["hooks"]) == dict.fromkeys(
        ["SessionStart", "SubagentStart", "PreToolUse", "PostToolUse", "SubagentStop"], "axisfs hook codex")
    assert len(settings["hooks"]["state"]) == 5
    assert all(key.startswith("/<session-flags>/") for key in settings["hooks"]["state"])
    assert Launch(scene, "codex -c a=1 exec -cb=2 hi").arguments == ["-c", "a=1", "exec", option, "-cb=2", "hi"]
    launch = Launch(scene, "codex --config hooks.Stop=[]")
    assert launch.arguments == ["--config", "hooks.Stop=[]"] and "~/.codex/hooks.json" in launch.said


def test_a_thread_of_codex_is_a_subagent_only_under_start(scene):
    for command, thread, name in [("start", "t", "lead/t"), ("start", "s", "lead"), ("run", "t", "lead")]:
        assert scene.sh(f"axisfs {command} --agent lead -- env CODEX_SESSION_ID=s CODEX_THREAD_ID={thread} "
                        "cat .axis/whoami") == name + "\n"


def test_opencode(scene):
    launch = Launch(scene, "opencode", """OPENCODE_CONFIG_CONTENT='{"a": 1, "plugin": ["p"]}' axisfs start""")
    assert json.loads(launch.environment["OPENCODE_CONFIG_CONTENT"]) == {
        "a": 1, "plugin": ["p", f"file://{launch.directory}/axisfs.js"]}
    assert launch.files["axisfs.js"].startswith('const axisfs = "axisfs";\n')
    for theirs in ["{/* mine */}", "[]", '{"plugin": 7}']:
        launch = Launch(scene, "opencode", f"OPENCODE_CONFIG_CONTENT='{theirs}' axisfs start")
        assert launch.environment["OPENCODE_CONFIG_CONTENT"] == theirs and "not plain JSON" in launch.said


@pytest.mark.parametrize("name, manifest, hook", [("copilot", "plugin.json", "axisfs hook copilot"),
                                                  ("cursor-agent", ".cursor-plugin/plugin.json", "axisfs hook cursor")])
def test_a_plugin_is_given_only_to_a_version_that_takes_one(scene, name, manifest, hook):
    launch = Launch(scene, name + " --plugin-dir theirs")
    assert launch.arguments == ["--plugin-dir=" + launch.directory, "--plugin-dir", "theirs"]
    assert set(launch.files) == {manifest, "hooks/hooks.json"} and hook in launch.files["hooks/hooks.json"]
    launch = Launch(scene, name, "HELP=--version axisfs start")
    assert launch.arguments == [] and "has no --plugin-dir" in launch.said


def test_geminis_user_is_told_what_to_do_once(scene):
    scene.sh("mkdir ~/.gemini && axisfs hook gemini --print-config > ~/.gemini/settings.json")
    assert Launch(scene, "gemini").said == ""
    os.unlink(scene.path(".gemini/settings.json"))
    assert "axisfs hook gemini --print-config" in Launch(scene, "gemini").said
    assert Launch(scene, "gemini").said == ""


def test_a_program_is_known_behind_a_symlink_or_an_interpreter(scene):
    os.symlink("cursor-agent", scene.path("bin/agent"))
    for command in ("agent x", "bash -e ~/bin/cursor-agent x"):
        launch = Launch(scene, command)
        assert launch.arguments == ["--plugin-dir=" + launch.directory, "x"]


def test_the_hook_is_this_axisfs_whatever_the_path_has(scene):
    os.unlink(scene.path("bin/axisfs"))
    try:
        launch = Launch(scene, "claude", f"PATH=~/bin {AXISFS} start")
        assert launch.environment["PATH"] == scene.path("bin:") + os.path.dirname(os.path.realpath(AXISFS))
        programs.install(scene, "axisfs", "exit 2")
        [option] = Launch(scene, "claude", AXISFS + " start").arguments
        hook = commands(json.loads(option.removeprefix("--settings="))["hooks"])["PreToolUse"]
        assert shlex.split(hook) == [os.path.realpath(AXISFS), "hook", "claude"]
    finally:
        scene.sh(f"ln -sf {AXISFS} ~/bin/axisfs")


@pytest.mark.parametrize("name", ["claude", "opencode", "copilot"])
def test_a_program_starts_even_if_no_file_can_be_written(scene, name):
    puppet.write(scene.path("file"), "")
    assert "Files are still locked" in Launch(scene, name, "TMPDIR=~/file axisfs start").said
