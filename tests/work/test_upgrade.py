"""Meeting what the first release has left, or one of its mounts that still runs."""
import fcntl
import os
import subprocess

import pytest

from support import puppet
from support.faults import state_file, unmount
from support.scene import PROJECT, wait_until
from support.takeover import mounts
from support.work import LARGE, failure, history, kept, owners, status

RELEASE = "7d613a6"
SAVED = ".git/axis-saved/20260101-000000"


@pytest.fixture(scope="module")
def released():
    """The first release's program. It is built once, from the project's own history."""
    top = f"{PROJECT}/build/{RELEASE}"
    os.makedirs(top, exist_ok=True)
    with open(top + "/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(top + "/build/axisfs"):
            archive = subprocess.run(["git", "-C", PROJECT, "archive", RELEASE], capture_output=True)
            if archive.returncode:
                pytest.skip(f"needs commit {RELEASE} in the project's git history")
            subprocess.run(["tar", "-xC", top], input=archive.stdout, check=True)
            subprocess.run(["make", "-sC", top, f"-j{os.cpu_count()}", "CFLAGS=-O0"], check=True,
                           env={"PATH": os.environ["PATH"]})
    return top + "/build/axisfs"


def save(scene, path, text):
    os.makedirs(os.path.dirname(scene.behind(f"{SAVED}/{path}")), exist_ok=True)
    puppet.write(scene.behind(f"{SAVED}/{path}"), text)


def test_what_the_release_saved_is_imported_once_and_left_in_place(scene):
    save(scene, "README", "saved\n")
    save(scene, "src/main.c", "main".ljust(LARGE))
    alice = scene.mount("alice")
    wait_until(lambda: len(history(alice)) == 2)
    [command] = {version["id"] for version in history(alice)}
    alice.sh(f"axisfs restore {command} && axisfs history --forget README")
    assert (scene.on_disk("README"), scene.on_disk("src/main.c")) == ("saved\n", "main".ljust(LARGE))
    unmount(scene, alice)
    unmount(scene, scene.mount("bob"))
    assert [version["path"] for version in history(scene)] == ["src/main.c"]
    assert scene.on_disk(SAVED + "/README") == "saved\n"


def test_an_import_that_failed_is_finished_by_the_next_mount(scene):
    unmount(scene, scene.mount("alice"))
    save(scene, "README", "saved\n")
    save(scene, "large", "large".ljust(LARGE))
    os.makedirs(state_file(scene, "history"), exist_ok=True)
    puppet.write(state_file(scene, "history/incoming"), "in the way")
    unmount(scene, scene.mount("bob"))
    os.unlink(state_file(scene, "history/incoming"))
    unmount(scene, scene.mount("carol"))
    assert [kept(scene, scene, path) for path in ("README", "large")] == [["saved\n"], ["large".ljust(LARGE)]]


@pytest.mark.timeout(600)
def test_inside_a_mount_of_the_release(scene, released):
    before = {"PATH": f"{os.path.dirname(released)}:{scene.environment['PATH']}"}
    daemon = scene.mount_in_place(environment=before)
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    assert os.path.samefile(f"/proc/{daemon.pid}/exe", released)
    alice.sh("echo a > README && axisfs lock --intent docs notes.txt && axisfs wait src && axisfs agents")
    assert bob.locks() == {"README": "alice", "notes.txt": "alice"}
    assert bob.run("axisfs lock README").returncode == 75 and len(bob.events()) == 3
    alice.sh("axisfs unlock notes.txt")
    for command in ("status", "diff", "commit -m x", "discard", "history", "history --forget .", "restore 1"):
        failure(alice, "axisfs " + command, "Mount it again")
    failure(alice, "axisfs restart", "cannot hand it over", "axisfs unmount")
    assert mounts(scene)[scene.repo]["pid"] == daemon.pid
    report = alice.run("axisfs doctor").stdout
    assert "Mount it again" in report and "damaged" not in report, report
    bob.assert_cannot_write("README", alice)
    alice.finish()
    bob.finish()
    scene.sh(f"axisfs unmount {scene.repo}", cwd="/")
    daemon.wait(30)
    carol = scene.mount("carol")
    assert owners(carol) == {"README": None} and carol.events()[0]["agent"] == "alice"
    carol.sh("rm README")
    assert kept(scene, carol, "README") == ["a\n"]


@pytest.mark.timeout(600)
def test_beside_a_mount_of_the_release(scene, released):
    alice = scene.mount("alice", environment={"PATH": f"{os.path.dirname(released)}:{scene.environment['PATH']}"})
    alice.write("README")
    os.mkdir(scene.path("new"))
    failure(scene, f"axisfs mount . {scene.path('new')}", "earlier release", alice.root)
    assert status(scene)["README"]["holder"] == "alice"
    alice.write("notes.txt")
    assert alice.locks() == {"README": "alice", "notes.txt": "alice"}
