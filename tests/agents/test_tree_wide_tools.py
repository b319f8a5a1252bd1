"""Generators, formatters and package managers end in a state that their agent can finish."""
import json
import os

import pytest

from support import puppet
from support.programs import install

# Each writes its outputs without reading them first, and then reads them.
GENERATORS = {
    "in place": 'for f in gen/{a,b,c}; do echo "$1" > $f; done; cat gen/* > /dev/null',
    "tidied": 'for f in gen/{a,b,c}; do echo "$1 " > $f; sed -i "s/ $//" $f; done; cksum gen/*',
    "cleared": 'rm -f gen/*; for f in gen/{a,b,c}; do echo "$1" > $f; done; cat gen/* > /dev/null',
}
NPM_INSTALL = "npm install --offline --no-audit --no-fund --no-update-notifier "
NPM_FILES = "package.json package-lock.json node_modules/"


def generate(agent, text):
    return agent.run(f"mkdir -p gen && generate {text} && axisfs unlock --all")


@pytest.mark.parametrize("generator", GENERATORS)
def test_two_agents_run_a_generator_in_turn(scene, layout, generator):
    install(scene, "generate", "set -e\n" + GENERATORS[generator])
    for turn, agent in enumerate(2 * scene.viewers(layout, "alice", "bob")):
        done = generate(agent, turn)
        assert done.returncode == 0, done.stderr
        assert scene.on_disk("gen/c") == f"{turn}\n"


def test_a_generator_beneath_a_known_program(scene):
    install(scene, "generate", "set -e\n" + GENERATORS["in place"])
    install(scene, "claude", 'for turn in 1 2; do generate $turn || exit; echo stranger > "$1"; done\n'
                             'echo own > notes.txt; read line < notes.txt; echo stranger > "$2"; : > notes.txt')
    alice, = scene.viewers("shared", "alice")
    done = alice.run(f"mkdir gen && claude {scene.behind('gen/a')} {scene.behind('notes.txt')}")
    assert scene.on_disk("gen/c") == "2\n" and "notes.txt was changed" in done.stderr


def test_outputs_that_the_agent_has_read_are_still_guarded(scene):
    install(scene, "generate", "set -e\n" + GENERATORS["in place"])
    alice, bob = scene.viewers("shared", "alice", "bob")
    generate(alice, "first")
    alice.sh("grep -r first gen")
    generate(bob, "second")
    refused = generate(alice, "third")
    assert "gen/a was changed by bob" in refused.stderr and "read all of that tool's outputs" in refused.stderr
    alice.sh("cat gen/* >/dev/null")
    assert generate(alice, "third").returncode == 0


def test_a_formatter_that_meets_a_held_file(scene):
    alice, bob = scene.viewers("shared", "alice", "bob")
    scene.sh("for name in a b c; do echo 'int  x ;' > $name.c; done; git add . && git commit -qm more; "
             "axisfs unlock --all")
    alice.write("b.c", "int  y ;\n")
    refused = bob.run("clang-format -i ?.c")
    assert refused.returncode and refused.stderr.count("b.c is locked by alice") == 1
    assert scene.sh("cat ?.c; git ls-files --others") == "int x;\nint  y ;\nint x;\n"
    alice.sh("echo 'int  z ;' >> b.c && axisfs unlock b.c")
    bob.sh(refused.stderr.partition("run: ")[2].splitlines()[0] + " && clang-format -i ?.c")
    assert scene.on_disk("b.c") == "int y;\nint z;\n"


@pytest.fixture
def installers(scene):
    """Two agents, and a tarball with the name of each."""
    for name in ("alice", "bob"):
        directory = scene.path(f"{name}/package")
        os.makedirs(directory)
        puppet.write(directory + "/package.json", json.dumps({"name": name, "version": "1.0.0"}))
        scene.sh(f"touch package/{{1..20}}.js && tar czf ../{name}.tgz package", scene.path(name))
    scene.sh("echo node_modules >> .gitignore && echo {} > package.json && git add . && git commit -qm npm")
    return scene.viewers("shared", "alice", "bob")


def at_once(scene, agents, command):
    for agent in agents:
        agent.send(puppet.run, command.format(scene.path(agent.name + ".tgz")))
    return [agent.receive(100) for agent in agents]


def assert_both_installed(scene):
    assert set(json.loads(scene.on_disk("package.json"))["dependencies"]) == {"alice", "bob"}
    assert [len(os.listdir(scene.behind("node_modules/" + name))) for name in ("alice", "bob")] == [21, 21]


def test_two_installs_that_lock_first_take_turns(scene, installers):
    command = f"axisfs lock --wait 90s {NPM_FILES} && {NPM_INSTALL} {{}} && axisfs unlock {NPM_FILES}"
    assert [done.returncode for done in at_once(scene, installers, command)] == [0, 0]
    assert_both_installed(scene)


def test_two_installs_at_once_can_be_finished(scene, installers):
    outcomes = at_once(scene, installers, NPM_INSTALL + "{}")
    assert any(done.returncode for done in outcomes)
    for agent in installers:
        agent.sh("axisfs unlock --all")
    for agent in installers:
        agent.sh(f"rm -rf node_modules && {NPM_INSTALL} {scene.path(agent.name)}.tgz && axisfs unlock --all")
    assert_both_installed(scene)
