"""Real pnpm and uv under `axisfs start`, with packages that the tests make. Run with `make test-programs`."""
import json
import re
import shlex
import zipfile

import pytest

from support import puppet


@pytest.fixture(autouse=True)
def offline(scene, request):
    scene.environment.update(PATH=request.config.getoption("--programs") + ":" + scene.environment["PATH"],
                             UV_OFFLINE="1", CI="1")


@pytest.fixture(params=["pnpm", "pnpm10"])
def pnpm(scene, request):
    """The command that adds a package, up to its name."""
    scene.sh(f"ln -s $(command -v {request.param}) ~/bin/manager && mkdir ~/package")
    for name in ("one", "two", "three"):
        puppet.write(scene.path("package/package.json"), json.dumps({"name": name, "version": "1.0.0"}))
        scene.sh(f"tar czf {name}.tgz package", scene.directory)
    scene.sh("echo {} > package.json && echo node_modules > .gitignore")
    return "manager add --offline " + scene.directory + "/"


def has_packages(scene, *names):
    return all(scene.on_disk(f"node_modules/{name}/package.json") for name in names)


def test_pnpm_goes_on_with_an_existing_node_modules(scene, pnpm):
    scene.sh(pnpm + "one.tgz")
    scene.sh(f"axisfs start {pnpm}two.tgz")
    assert has_packages(scene, "one", "two")


def test_pnpm_uses_its_own_store_for_a_new_node_modules(scene, pnpm):
    store = scene.sh("manager store path")
    assert scene.sh("axisfs start manager store path") == store
    scene.sh(f"axisfs start {pnpm}one.tgz")
    scene.sh("axisfs unmount " + scene.repo, scene.directory)
    scene.sh(pnpm + "two.tgz")
    assert has_packages(scene, "one", "two")


def test_doctors_cure_for_pnpm_works(scene, pnpm):
    scene.sh(pnpm + "one.tgz")
    failed = scene.run(f"axisfs run -- {pnpm}two.tgz")
    assert "ERR_PNPM_UNEXPECTED_STORE" in failed.stdout + failed.stderr
    [cure] = re.findall(r"run: (export .*)", scene.run("axisfs doctor").stdout)
    scene.sh(f"{cure}; axisfs run -- {pnpm}two.tgz")
    assert has_packages(scene, "one", "two")


def wheel(scene, name):
    path, info = scene.path(f"{name}-1-py3-none-any.whl"), f"{name}-1.dist-info/"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name + ".py", "")
        archive.writestr(info + "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(info + "RECORD", "")
    return path


@pytest.mark.parametrize("existing", [True, False])
def test_uv_installs_without_a_warning(scene, existing):
    first = "uv venv --python /usr/bin/python3 && uv pip install " + wheel(scene, "one")
    second = "uv pip install " + wheel(scene, "two")
    if existing:
        scene.sh(first)
    done = scene.run("axisfs start sh -c " + shlex.quote(second if existing else f"{first} && {second}"))
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    scene.sh(".venv/bin/python -c 'import one, two'")
    assert "hardlink" in scene.run("axisfs run -- uv pip install " + wheel(scene, "three")).stderr
