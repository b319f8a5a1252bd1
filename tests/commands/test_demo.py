"""scripts/demo shows what it says, and leaves nothing behind."""
import os
import re
import shutil
import signal
import subprocess

from support.scene import PROJECT, mounts_in
from support.unprivileged import drop_privileges


def prepare(scene):
    os.mkdir(scene.path("tmp"))
    shutil.copy(PROJECT + "/scripts/demo", scene.directory)
    return ["env", "AXISFS=bin/axisfs", "TMPDIR=" + scene.path("tmp"), "./demo"]


def test_the_demo_works_for_an_ordinary_user(scene):
    command = prepare(scene)
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene))
    done = user.call(subprocess.run, command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    refusals = re.findall(r"^\S*\$ (.*)\naxisfs: (\S+) is locked by alice", done.stdout, re.MULTILINE)
    assert [(command.split()[-1], held) for command, held in refusals] == [
        ("src/auth.ts", "src/auth.ts"), ("symlink.ts", "src/auth.ts"), ("hardlink.ts", "src/auth.ts"),
        ("bob/src/db.ts", "src/db.ts")]
    assert "holder: alice\n" in done.stdout
    assert "export function login() {}\n// by alice\n// by bob\n" in done.stdout
    assert re.search(r"destroying uncommitted work of alice, .* run: (axisfs restore \w+)\n(?s:.*)"
                     r"bob\$ ls src\nauth.ts\ndb.ts\nbob\$ \1\nput back src/logout.ts\n"
                     r"bob\$ cat .*\nexport function logout\(\) {}\nalice \(running\)", done.stdout), done.stdout
    assert os.listdir(scene.path("tmp")) == []
    assert scene.path("tmp") not in user.read("/proc/self/mountinfo")


def test_an_interrupted_demo_cleans_up(scene):
    demo = scene.start(prepare(scene), stdout=subprocess.PIPE, text=True)
    assert any(line.startswith("alice$ ") for line in demo.stdout)
    os.killpg(demo.pid, signal.SIGINT)
    demo.wait(60)
    assert not mounts_in(scene.directory)
    assert os.listdir(scene.path("tmp")) == []
