"""Records what real programs send to their hooks, for test_recorded_events.py. Run with `make record-events`."""
import json
import shutil

from support import programs, puppet
from support.model_server import ModelServer
from support.real_programs import Claude, Codex, Copilot, Gemini, Opencode
from support.scene import AXISFS, PROJECT, Scene


def record(scene, program, name):
    def main():
        yield from program.write("README", "lead")
        yield from program.shell("echo hello")
        if hasattr(program, "delegate"):
            yield from program.delegate("one")

    [alice] = scene.viewers("shared", "alice")
    alice.write("README")
    programs.install(scene, "recorder", f'event=$(cat); echo "$event" >> ~/events; {AXISFS} "$@" <<< "$event"')
    # Only once `start` has chosen the hook's command.
    programs.install(scene, name, f'ln -sf recorder ~/bin/axisfs; exec {shutil.which(name)} "$@"')
    program.run(main, **({"one": lambda: program.write("notes.txt", "one")} if hasattr(program, "delegate") else {}))
    scene.sh(f"ln -sf {AXISFS} ~/bin/axisfs")
    lines = puppet.read(scene.path("events")).replace(scene.directory, "/scene").splitlines()
    return "".join(json.dumps(json.loads(line)) + "\n" for line in lines)


for kind in (Claude, Codex, Copilot, Gemini, Opencode):
    scene, server, name = Scene(), ModelServer(), kind.__name__.lower()
    try:
        puppet.write(f"{PROJECT}/tests/agents/events/{name}.jsonl", record(scene, kind(scene, server), name))
    finally:
        server.close()
        scene.close()
