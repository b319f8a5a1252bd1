"""Real agent programs, set up in a scene's empty home to talk to a ModelServer. Each knows its own tools."""
import json
import os
import re
import shlex
import subprocess

from support import puppet
from support.model_server import Call
from support.scene import wait_until


class Program:
    """The methods that use a tool are steps of a script, for `yield from`. They give what the model then reads."""

    def __init__(self, scene, server):
        self.scene, self.server = scene, server
        self.configure()

    def put(self, name, text):
        os.makedirs(os.path.dirname(self.scene.path(name)), exist_ok=True)
        puppet.write(self.scene.path(name), text if isinstance(text, str) else json.dumps(text))

    def run(self, main, *flags, **subagents):
        """Runs the program as the agent "lead" until its scripts have ended."""
        self.server.scripts.update(main=main, **subagents)
        command = ["axisfs", "start", "--agent", "lead", *self.command("SCRIPT:main", flags)]
        done = self.scene.run(shlex.join(command), stdin=subprocess.DEVNULL, timeout=100)
        if self.server.errors:
            raise self.server.errors[0]
        assert (done.returncode, self.server.finished) == (0, {"main", *subagents}), done.stdout + done.stderr
        return done

    def patch_of(self, files):
        def part(path, old, new):
            return f"*** Update File: {path}\n@@\n-{old}+{new}\n" if old else f"*** Add File: {path}\n+{new}\n"
        parts = "".join(part(path, self.scene.on_disk(path), text) for path, text in files.items())
        return f"*** Begin Patch\n{parts}*** End Patch\n"

    def path(self, name):
        return os.path.join(self.scene.repo, name)


class Claude(Program):
    def configure(self):
        self.scene.environment.update(ANTHROPIC_BASE_URL=self.server.url, ANTHROPIC_API_KEY="none",
                                      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        self.put(".claude/settings.json", {"permissions": {"allow": ["Bash", "Edit", "Write"]}})

    def command(self, prompt, flags):
        return ["claude", "--permission-mode", "default", *flags, "-p", prompt]

    def sandbox(self):
        self.put(".claude/settings.json", {"permissions": {"allow": ["Bash", "Edit", "Write"]}, "sandbox": {
            "enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}})

    def shell(self, command):
        return (yield Call("Bash", {"command": command}))

    def write(self, path, text):
        yield Call("Read", {"file_path": self.path(path)})
        return (yield Call("Write", {"file_path": self.path(path), "content": text + "\n"}))

    def delegate(self, *names):
        yield [Call("Agent", {"description": name, "prompt": "SCRIPT:" + name, "subagent_type": "general-purpose",
                              "run_in_background": False}) for name in names]


class Codex(Program):
    mode = "danger-full-access"

    def configure(self):
        self.put(".codex/config.toml", f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            check_for_update_on_startup = false
            allow_login_shell = false
            analytics.enabled = false
            features.plugins = false
            model_providers.scripted = {{name = "scripted", base_url = "{self.server.url}/v1"}}
            projects."{self.scene.repo}".trust_level = "trusted"
            sandbox_workspace_write.exclude_slash_tmp = true
        """)

    def command(self, prompt, flags):
        return ["codex", "exec", "--sandbox", self.mode, *flags, prompt]

    def sandbox(self):
        self.mode = "workspace-write"

    def shell(self, command):
        return (yield Call("exec_command", {"cmd": command, "yield_time_ms": 30000}))

    def patch(self, files):
        return (yield Call("apply_patch", self.patch_of(files)))

    def write(self, path, text):
        return self.patch({path: text})

    def delegate(self, *names):
        started = yield [Call("spawn_agent", {"message": "SCRIPT:" + name}, "multi_agent_v1") for name in names]
        for subagent in re.findall(r'"agent_id":"(.*?)"', started):
            yield Call("wait_agent", {"targets": [subagent], "timeout_ms": 60000}, "multi_agent_v1")
        wait_until(lambda: self.server.finished >= set(names), 60)


class Opencode(Program):
    """With a model of OpenAI's, to which it offers apply_patch."""
    provider, model = "openai", "gpt-5"

    def configure(self):
        self.scene.environment.update(OPENCODE_DISABLE_MODELS_FETCH="1", OPENCODE_DISABLE_AUTOUPDATE="1",
                                      OPENCODE_DISABLE_LSP_DOWNLOAD="1", OPENCODE_DISABLE_DEFAULT_PLUGINS="1",
                                      npm_config_offline="true", PWD=self.scene.repo)
        self.put(".config/opencode/opencode.json", {
            "$schema": "https://opencode.ai/config.json", "model": f"{self.provider}/{self.model}",
            "provider": {self.provider: {"options": {"baseURL": self.server.url + "/v1", "apiKey": "none"},
                                         "models": {self.model: {}}}}})

    def command(self, prompt, flags):
        return ["opencode", "run", *flags, prompt]

    def shell(self, command):
        return (yield Call("bash", {"command": command, "description": "a step"}))

    def patch(self, files):
        return (yield Call("apply_patch", {"patchText": self.patch_of(files)}))

    def write(self, path, text):
        return self.patch({path: text})

    def delegate(self, *names):
        yield [Call("task", {"description": name, "prompt": "SCRIPT:" + name, "subagent_type": "general"})
               for name in names]


class OpencodeWriting(Opencode):
    """With any other model, it offers write and edit."""
    provider, model = "anthropic", "claude-sonnet-4-5"

    def write(self, path, text):
        yield Call("read", {"filePath": self.path(path)})
        return (yield Call("write", {"filePath": self.path(path), "content": text + "\n"}))


class Copilot(Program):
    model = "gpt-5.4"

    def configure(self):
        self.scene.environment.update(COPILOT_OFFLINE="true", COPILOT_PROVIDER_BASE_URL=self.server.url + "/v1",
                                      COPILOT_PROVIDER_WIRE_API="responses", COPILOT_MODEL=self.model)

    def command(self, prompt, flags):
        return ["copilot", "--allow-all-tools", *flags, "-p", prompt]

    def shell(self, command):
        return (yield Call("bash", {"command": command, "description": "a step"}))

    def patch(self, files):
        return (yield Call("apply_patch", self.patch_of(files)))

    def write(self, path, text):
        return self.patch({path: text})

    def delegate(self, *names):
        yield [Call("task", {"description": name, "name": name, "prompt": "SCRIPT:" + name,
                             "agent_type": "general-purpose", "mode": "sync"}) for name in names]


class CopilotEditing(Copilot):
    """With this model, it offers edit and create."""
    model = "gpt-4.1"

    def write(self, path, text):
        return (yield Call("edit", {"path": self.path(path), "old_str": self.scene.on_disk(path),
                                    "new_str": text + "\n"}))


class Gemini(Program):
    """With the settings that `start` asks for."""

    def configure(self):
        self.scene.environment.update(GOOGLE_GEMINI_BASE_URL=self.server.url, GEMINI_API_KEY="none")
        self.put(".gemini/trustedFolders.json", {self.scene.repo: "TRUST_FOLDER"})
        self.put(".gemini/settings.json", {
            **json.loads(self.scene.sh("axisfs hook gemini --print-config")),
            "security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}})

    def command(self, prompt, flags):
        return ["gemini", "--yolo", "--model", "gemini-2.5-pro", *flags, "-p", prompt]

    def shell(self, command):
        return (yield Call("run_shell_command", {"command": command}))

    def write(self, path, text):
        return (yield Call("write_file", {"file_path": path, "content": text + "\n"}))
