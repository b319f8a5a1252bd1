"""The variables that `start` sets for package managers, and that `doctor` explains."""
import re

import pytest

from support import programs

SHOW = "sh -c 'env | grep -iE \"store_dir|link_mode\" | sort'"


def variables(scene, prefix="", cwd=None):
    return dict(line.split("=", 1) for line in scene.sh(f"{prefix} axisfs start {SHOW}", cwd).splitlines())


@pytest.mark.parametrize("line", ["storeDir: /a b/store/v3", '  "storeDir": "/a b/store/v11",'])
def test_pnpm_is_given_the_store_that_node_modules_came_from(scene, line):
    scene.sh("mkdir node_modules && cat > node_modules/.modules.yaml", input=f"first: 1\n{line}\nlast: 1\n")
    assert variables(scene, cwd=scene.repo + "/src") == {
        "pnpm_config_store_dir": "/a b/store", "npm_config_store_dir": "/a b/store", "UV_LINK_MODE": "copy"}
    assert scene.sh("axisfs run -- " + SHOW) == ""


def test_a_new_project_gets_pnpms_default_store(scene):
    programs.install(scene, "pnpm")
    assert variables(scene)["npm_config_store_dir"] == scene.path(".local/share/pnpm/store")
    assert variables(scene, "PNPM_HOME=~/p")["pnpm_config_store_dir"] == scene.path("p/store")
    scene.sh("touch package-lock.json")
    assert "npm_config_store_dir" not in variables(scene)


@pytest.mark.parametrize("choice, left", [
    ("echo store-dir=/x > .npmrc; echo 'link-mode = \"symlink\"' > uv.toml;", {}),
    ("echo 'storeDir: /x' > pnpm-workspace.yaml; echo 'link-mode = \"symlink\"' > pyproject.toml;", {}),
    ("mkdir -p ~/.config/uv; echo store-dir=/x > ~/.npmrc; echo 'link-mode=\"clone\"' > ~/.config/uv/uv.toml;", {}),
    ("NPM_CONFIG_STORE_DIR=/x UV_LINK_MODE=clone", {"NPM_CONFIG_STORE_DIR": "/x", "UV_LINK_MODE": "clone"})])
def test_the_users_choice_stands(scene, choice, left):
    scene.sh("touch pnpm-lock.yaml uv.lock")
    assert variables(scene, choice) == left


def test_doctor_gives_the_same_variables(scene):
    scene.mount_in_place()
    assert "export" not in scene.run("axisfs doctor").stdout
    scene.sh("touch pnpm-lock.yaml uv.lock")
    cures = re.findall(r"run: (export .*)", scene.run("axisfs doctor").stdout)
    assert len(cures) == 2
    assert scene.sh("; ".join([*cures, SHOW])) == scene.sh("axisfs start " + SHOW)
    assert "export" not in scene.run("; ".join([*cures, "axisfs doctor"])).stdout


def test_the_guidances_line_for_installs_admits_one_at_a_time(scene):
    alice, bob = scene.viewers("shared", "alice", "bob")
    scene.sh("echo node_modules >> .git/info/exclude")
    guidance = alice.run("axisfs hook opencode", input='{"hook_event_name": "SessionStart"}').stdout
    [line] = re.findall("`(axisfs lock .*?npm install.*?)`", guidance)
    before, after = line.split("npm install")
    alice.sh(before + "mkdir -p node_modules/a && touch node_modules/a/alice")
    told = bob.run(line.replace("90s", "10ms").replace("npm install", "touch node_modules/bob")).stderr
    assert "alice" in told and scene.on_disk("node_modules/bob") is None
    alice.sh("true" + after)
    bob.sh(line.replace("npm install", "touch node_modules/bob"))
    assert scene.on_disk("node_modules/bob") == "" and bob.locks() == {}
