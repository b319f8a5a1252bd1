"""axisfs doctor finds each fault, and its cures work."""
import os
import re
import signal

import pytest

from support import puppet


def problems(scene, cwd=None, command="axisfs doctor"):
    """Each as (problem, cure)."""
    done = scene.run(command, cwd)
    found = re.findall(r"^PROBLEM +(.*)\n(?: +(.*))?", done.stdout, re.M)
    assert (done.returncode, done.stderr) == (1 if found else 0, ""), done.stdout
    assert all(cure for _, cure in found), done.stdout
    return found


def test_all_is_well(scene):
    assert "has never been mounted" in scene.sh("axisfs doctor")
    assert not os.path.exists(scene.repo + "/.git/axis")
    scene.sh(f"ln -s {scene.repo}/README absolute && ln -s /etc outside && ln -s loop loop")
    [alice] = scene.agents("shared", "alice")
    alice.write("README")
    events = alice.events()
    output = scene.sh("axisfs doctor")
    for topic in ["/dev/fuse", "fusermount3", "answers", "beneath", "symlink", "inotify", "is sound", "commit guard"]:
        assert re.search(f"^ok .*{topic}", output, re.M), topic
    assert alice.events() == events


def test_a_dead_mount(scene, layout):
    [alice] = scene.agents(layout, "alice")
    alice.daemon.kill()
    alice.daemon.wait()
    [(problem, cure)] = problems(scene, scene.directory)
    assert f"the mount at {alice.root} is dead" in problem
    assert alice.run("axisfs doctor").stdout.count("is dead") == 1
    alice.finish()
    scene.sh(cure.split(": ", 1)[1], scene.directory)
    assert problems(scene, alice.root) == []


def test_a_stopped_mount(scene):
    alice = scene.mount("alice")
    alice.daemon.send_signal(signal.SIGSTOP)
    [(problem, cure)] = problems(scene)
    assert f"{alice.root} does not answer" in problem and "kill -CONT" in cure


def test_a_process_beneath_the_mount(scene):
    early = scene.start(["sleep", "100"], scene.repo + "/src")
    scene.mount_in_place()
    [(problem, cure)] = problems(scene)
    assert problem.endswith(f"sleep ({early.pid})") and 'cd "$PWD"' in cure


def test_symlinks_that_lead_round_the_mount(scene):
    scene.sh(f"ln -s {scene.repo}/README src/absolute && ln -s ../repo/new climbing && ln -s README relative")
    alice = scene.mount("alice")
    for directory in [alice.root, scene.repo]:
        assert sorted(problem.split()[2] for problem, _ in problems(scene, directory)) == [
            alice.root + "/climbing", alice.root + "/src/absolute"]


@pytest.mark.parametrize("mounted", [False, True])
@pytest.mark.parametrize("offset", [0, 1024])
def test_a_damaged_database(scene, mounted, offset):
    alice = scene.mount("alice")
    alice.finish()
    if not mounted:
        scene.unmount_all()
    # What is in the write-ahead log would hide the damage.
    scene.sh("""python3 -c 'import sqlite3; sqlite3.connect(".git/axis/locks.db").execute("""
             """ "PRAGMA wal_checkpoint(TRUNCATE)")'""")
    with open(scene.repo + "/.git/axis/locks.db", "r+b") as database:
        database.seek(offset)
        database.write(b"x" * 8192)
    found = problems(scene, alice.root if mounted else None)
    assert found and all("locks.db" in problem and "remove" in cure for problem, cure in found)


def test_git_guards_that_are_off(scene):
    alice = scene.mount("alice", repo=scene.repo + "/src")
    [(problem, _)] = problems(scene, alice.root)
    assert "lies outside the mount" in problem and "commit guard" in problem


@pytest.mark.parametrize("main_mounted", [False, True])
def test_a_linked_worktree_is_well(scene, layout, main_mounted):
    scene.sh("git worktree add -q ../linked")
    if main_mounted:
        scene.mount_in_place()
    scene.adopt(scene.path("linked"))
    [alice] = scene.agents(layout, "alice")
    assert re.search("^note .*commit guard are off", scene.sh("axisfs doctor", alice.root), re.M)


@pytest.mark.parametrize("mounted", [False, True])
@pytest.mark.parametrize("fault, expected", [
    (r"printf '*.tmp\n*\0.\0a\0\n\0' >.axisignore", "line 2 of .axisignore is not text"),
    (r"printf '*\0' >src/net/.gitignore", "line 1 of src/net/.gitignore is not text"),
    (r"printf '*\0' >.git/info/exclude", "line 1 of .git/info/exclude is not text"),
    (r"printf '*\0' >~/global; git config core.excludesFile ~/global", "/global is not text"),
    (r"printf '*.tmp\r!a.log\r' >.axisignore", "CR for line ends"),
    ("yes '#' | head -c 1100000 >src/.gitignore", "src/.gitignore is larger than the limit"),
    ("ln -s .gitignore .axisignore", ".axisignore is reached by a symlink"),
    (r"printf '*\n!.gitignore\n' >.axisignore", ".axisignore exempts every tracked file"),
])
def test_ignore_rules_that_are_not_what_they_seem(scene, mounted, fault, expected):
    # git reads no rules inside an ignored directory.
    scene.sh(r"mkdir out; printf '*\0' >out/.gitignore; " + fault)
    if mounted:
        scene.mount_in_place()
    [(problem, _)] = problems(scene)
    assert expected in problem


def test_a_tree_without_git(scene):
    scene.use_repository(scene.path("plain"), git=None)
    scene.mount_in_place()
    assert "is no git repository" in scene.sh("axisfs doctor")


@pytest.mark.parametrize("mounted", [False, True])
def test_files_saved_from_git_commands(scene, mounted):
    os.makedirs(scene.repo + "/.git/axis-saved/1")
    puppet.write(scene.repo + "/.git/axis-saved/1/README", "saved\n")
    if mounted:
        scene.mount_in_place()
    [(problem, _)] = problems(scene)
    assert problem.startswith(scene.repo + "/.git/axis-saved has files")
    scene.sh("rm -r .git/axis-saved")
    assert problems(scene) == []


@pytest.mark.needs_root("namespaces and dropping capabilities")
@pytest.mark.parametrize("launcher, problem, cure", [
    ("unshare -m sh -c 'mount -t tmpfs none /dev && axisfs doctor'", "no /dev/fuse", "--device /dev/fuse"),
    ("setpriv --bounding-set -sys_admin axisfs doctor", "CAP_SYS_ADMIN", "--cap-add SYS_ADMIN"),
    ("unshare -Ur sh -c 'echo 3 >/proc/sys/user/max_inotify_watches && axisfs doctor'", "too few watches",
     "sysctl user.max_inotify_watches="),
    ("unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_inotify_instances && axisfs doctor'", "no inotify instance",
     "sysctl"),
])
def test_what_a_container_lacks(scene, launcher, problem, cure):
    [found] = problems(scene, command=launcher)
    assert problem in found[0] and cure in found[1]


@pytest.mark.needs_root("becoming another user")
@pytest.mark.parametrize("setting, problem", [("env PATH=/none", "fusermount3 is not installed"),
                                              ("--no-new-privs", "no_new_privs")])
def test_what_a_user_lacks(scene, setting, problem):
    scene.sh(f"cp -L bin/axisfs copy && chown -R 65534 {scene.repo}", scene.directory)
    found = problems(scene, command=f"setpriv --reuid 65534 {setting} {scene.path('copy')} doctor")
    assert [text for text, _ in found if problem in text]
