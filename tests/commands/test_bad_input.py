"""Bad input gets one line and the right exit status, and leaves nothing mounted or changed."""
import json
import os

from support.scene import mounts_in
from support.snapshot import snapshot


def assert_one_line(done, status, naming):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1), (done.args, done.stderr)
    assert done.stderr.startswith("axisfs: ") and naming in done.stderr, (done.args, done.stderr)


def test_mount_and_unmount(scene):
    scene.sh("mkdir point && touch file && ln -s repo/src inside", scene.directory)
    before = snapshot(scene)
    for arguments, status, naming in [
        ("mount", 2, "too few"),
        ("mount repo point extra", 2, "too many"),
        ("mount --colour repo point", 2, "--colour"),
        ("mount --agent '' repo point", 2, "1 to 64 bytes"),
        (f"mount --agent {'n' * 65} repo point", 2, "1 to 64 bytes"),
        (r"mount --agent $'a\nb' repo point", 2, "control characters"),
        (r"mount --agent $'\xff' repo point", 2, "UTF-8"),
        ("mount --ttl 30 repo point", 2, "such as 500ms"),
        ("mount --ttl -1s repo point", 2, "such as 500ms"),
        ("mount --ttl 0s repo point", 2, "--ttl 0s"),
        ("mount -o nonsense repo point", 2, "nonsense"),
        ("mount missing point", 1, "missing: No such file"),
        ("mount file point", 1, "file: Not a directory"),
        ("mount repo missing", 1, "mkdir"),
        ("mount repo file", 1, "file: Not a directory"),
        ("mount repo repo/src", 1, "inside the repository"),
        ("mount repo inside", 1, "inside the repository"),
        ("mount repo/src repo", 1, "inside the mountpoint"),
        ("mount repo/.git point", 1, "git directory"),
        ("unmount", 2, "too few"),
        ("unmount point", 1, "not an axisfs mount"),
        ("unmount missing", 1, "not an axisfs mount"),
        ("nonsense", 2, "nonsense"),
    ]:
        assert_one_line(scene.run("axisfs " + arguments, scene.directory), status, naming)
        assert not mounts_in(scene.directory) and not os.path.exists(scene.behind(".git/axis")), arguments
    assert snapshot(scene) == before


def test_mounting_beside_a_live_mount(scene):
    alice = scene.mount("alice")
    alice.write("README")
    os.mkdir(scene.path("point"))
    for arguments, naming in [
        ("mount --agent alice repo point", "alice is already at work"),
        ("mount repo mount-alice", "already an axisfs mount"),
        ("mount mount-alice point", "inside the axisfs mount"),
        ("mount mount-alice/src point", "inside the axisfs mount"),
        ("unmount mount-alice/src", "not a mountpoint"),
    ]:
        assert_one_line(scene.run("axisfs " + arguments, scene.directory), 1, naming)
    assert mounts_in(scene.directory) == [alice.root]
    assert alice.locks() == {"README": "alice"}


def test_mount_returns_once_it_answers_whatever_the_names(scene):
    scene.use_repository(scene.path("a, b\\c\nd"))
    name = "\u00e9'\"; --" + "n" * 56
    os.mkdir(scene.path("the point"))
    done = scene.run('axisfs mount --agent "$(cat)" . "../the point" && cat "../the point/.axis/whoami"'
                     ' && axisfs unmount "../the point/"', input=name)
    assert (done.returncode, done.stdout, done.stderr) == (0, name + "\n", "")
    assert not mounts_in(scene.directory)


def test_commands_inside_a_mount(scene, pair):
    alice, bob = pair
    alice.sh("echo alice > README && ln -s /etc outside.log && ln -s loop.log loop.log")
    for arguments, status, naming in [
        ("lock", 2, "too few"),
        ("lock --wait soon notes.txt", 2, "soon"),
        (f"lock --intent {'i' * 2000} notes.txt", 2, "1024 bytes"),
        ("lock notes.txt ../elsewhere", 1, "outside"),
        ("lock notes.txt outside.log/passwd", 1, "outside"),
        ("lock notes.txt loop.log", 1, "loop.log"),
        ("lock notes.txt README/beneath", 1, "Not a directory"),
        ("lock notes.txt ''", 1, "No such file"),
        ("lock notes.txt README", 75, "README is locked by alice"),
        ("lock --wait 50ms notes.txt README", 75, "README is locked by alice"),
        ("lock .", 75, "README is locked by alice"),
        ("unlock", 2, "--all"),
        ("unlock --all README", 2, "--all"),
        ("unlock --holder alice", 75, "README is locked by alice"),
        ("unlock ../elsewhere", 1, "outside"),
        ("wait", 2, "too few"),
        ("wait --timeout 5 README", 2, "such as 500ms"),
        ("wait ../elsewhere", 1, "outside"),
        ("wait --timeout 50ms README", 75, "README is locked by alice"),
        ("locks --colour", 2, "--colour"),
        ("locks ../elsewhere", 1, "outside"),
    ]:
        assert_one_line(bob.run("axisfs " + arguments), status, naming)
    bob.sh("axisfs unlock notes.txt missing && axisfs wait notes.txt missing")
    assert_one_line(bob.run("axisfs unlock --holder alicee"), 0, "alicee has no lock")
    alice.sh("axisfs wait README")
    assert bob.locks() == {"README": "alice"}


def test_commands_in_a_directory_that_was_never_mounted(scene):
    assert json.loads(scene.sh("axisfs locks --json")) == []
    scene.sh("axisfs locks && axisfs log && axisfs agents && axisfs unlock --force --all")
    for command in ("lock", "wait"):
        assert_one_line(scene.run(f"axisfs {command} README"), 1, "axisfs mount")
    assert not os.path.exists(scene.behind(".git/axis"))


def test_commands_in_the_backing_directory_of_a_mount(scene):
    alice, bob = scene.agents("separate", "alice", "bob")
    alice.write("src/main.c")
    assert [(lock["path"], lock["holder"]) for lock in json.loads(scene.sh("cd src && axisfs locks --json"))] == [
        ("src/main.c", "alice")]
    assert_one_line(scene.run("axisfs unlock src/main.c"), 75, "locked by alice")
    scene.sh("cd src && axisfs unlock --force main.c")
    bob.write("src/main.c")
