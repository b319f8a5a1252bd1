"""Everything works for a user who is not root."""
import fcntl
import os
import re
import subprocess

import pytest

from support import puppet
from support.unprivileged import NOBODY, drop_privileges


@pytest.fixture
def user(scene):
    """A process of an ordinary user, in the repository. What it starts is that user's too."""
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene))
    assert user.call(os.geteuid) != 0
    yield user
    user.run("for point in a b repo; do axisfs unmount $point; done")


def test_a_mount_for_each_agent(scene, user):
    user.sh("mkdir a b && axisfs mount --agent alice repo a && axisfs mount --agent bob repo b")
    user.write("a/README", "alice\n")
    assert user.outcome(puppet.write, "b/README", "bob\n") == "EBUSY"
    assert "README is locked by alice" in user.read("b/.axis/refused")
    user.sh("axisfs unmount a")
    user.write("b/README", "bob\n")
    user.sh("cd b && git commit -qam bob")
    user.sh("axisfs unmount b")
    assert user.sh("git -C repo show HEAD:README; ls -A a b") == "bob\na:\n\nb:\n"


def test_agents_on_a_mount_in_place(scene, user):
    done = user.run("cd repo && axisfs run --agent alice -- sh -c "
                    "'echo alice > README && axisfs run --agent bob -- cp notes.txt README'")
    assert done.returncode == 1 and "axisfs: README is locked by alice" in done.stderr
    assert scene.on_disk("README") == "alice\n"
    user.sh("cd repo && axisfs run --agent bob -- cp notes.txt README")
    user.sh("axisfs unmount repo")
    assert user.read("repo/README") == "notes\n"
    assert not user.call(os.path.exists, "repo/.axis")


@pytest.mark.needs_root("a pipe that another user owns")
def test_a_refusal_reaches_a_stderr_of_another_user(scene):
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene), stderr=subprocess.PIPE)
    user.sh("mkdir a b && axisfs mount --agent alice repo a && axisfs mount --agent bob repo b")
    user.write("a/README")
    # Yama lets only ancestors take a process's descriptors, unless the process allows more.
    user.execute("import ctypes; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)")
    outcome = user.outcome(puppet.write, "b/README", "bob\n")
    user.sh("axisfs unmount a; axisfs unmount b")
    user.finish()
    assert outcome == "EBUSY" and b"README is locked by alice" in user.process.stderr.read()


def test_permissions_apply_and_a_denied_change_leaves_no_lock(user):
    user.sh("chmod 444 repo/README && chmod 555 repo/src && mkdir a && axisfs mount --agent alice repo a")
    for call in [(puppet.write, "a/README", ""), (puppet.write, "a/src/new.c", ""), (os.unlink, "a/src/main.c"),
                 (os.rename, "a/notes.txt", "a/src/notes.txt")]:
        assert user.outcome(*call) == "EACCES", call
    assert user.outcome(os.chown, "a/notes.txt", 0, 0) == "EPERM"
    assert user.sh("chmod 755 a/src && axisfs locks --json a").strip() == "[]"


def test_a_file_created_without_permissions_can_be_written_and_locked(user):
    user.sh("mkdir a && axisfs mount --agent alice repo a")
    handle = user.call(os.open, "a/new", os.O_RDWR | os.O_CREAT, 0o400)
    try:
        user.call(os.write, handle, b"text")
        user.call(os.ftruncate, handle, 2)
        user.call(fcntl.lockf, handle, fcntl.LOCK_EX)
        reader = user.call(os.open, "repo/new", os.O_RDONLY)
        assert user.outcome(fcntl.lockf, reader, fcntl.LOCK_SH | fcntl.LOCK_NB) == "EAGAIN"
    finally:
        user.call(os.close, handle)
    user.call(fcntl.lockf, reader, fcntl.LOCK_SH | fcntl.LOCK_NB)
    assert user.read("a/new") == "te"


def test_a_repository_that_cannot_be_written_is_explained(user):
    done = user.run("mkdir a && chmod 555 repo/.git && axisfs mount repo a")
    user.sh("chmod 755 repo/.git")
    assert done.returncode == 1
    assert done.stderr.endswith(".git/axis: Permission denied. Its directory must be writable\n")


@pytest.mark.needs_root("a /dev/fuse that the user may not open")
def test_no_access_to_fuse_is_explained(scene):
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene, fuse_mode=0o600))
    done = user.run("axisfs mount repo")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "cannot open /dev/fuse: Permission denied" in done.stderr and "0666" in done.stderr
    assert not os.path.exists(scene.behind(".git/axis"))


@pytest.mark.needs_root("a private /etc/fuse.conf, and acting as Docker's daemon")
def test_doctors_cure_lets_docker_bind_a_path_in_the_mount(scene):
    scene.sh("echo user_allow_other > fuse.conf && ln -s /bin/true bin/docker && mkdir volume", scene.directory)
    launcher = drop_privileges(scene, prepare=f"mount --bind {scene.path('fuse.conf')} /etc/fuse.conf")
    user = scene.agent("user", scene.directory, launcher=launcher)

    def as_docker(command):
        return scene.run(f"nsenter -t {user.pid} -m unshare -m sh -c "
                         f"'cd {scene.directory} && mount --bind repo/src volume && {command}'", "/")
    try:
        user.sh("axisfs mount repo")
        assert as_docker("true").returncode != 0
        [cure] = re.findall(r"^note +Docker.*\n.*user_allow_other.* run: (.*)", user.sh("cd repo; axisfs doctor"), re.M)
        user.sh(f"axisfs unmount repo && {cure} && cd repo && AXIS_AGENT_ID=alice axisfs lock src/main.c")
        assert "Docker" not in user.sh("cd repo; axisfs doctor")
        assert as_docker("cat volume/main.c && echo made > volume/new").stdout == "main\n"
        assert os.stat(scene.behind("src/new")).st_uid == NOBODY
        assert "Device or resource busy" in as_docker("echo docker > volume/main.c").stderr
        assert scene.on_disk("src/main.c") == "main\n"
    finally:
        user.run("axisfs unmount repo")


@pytest.mark.needs_root("a private /etc")
def test_doctor_names_the_cure_for_apparmor(scene):
    prepare = "mount -t tmpfs etc /etc; mkdir /etc/apparmor.d; touch /etc/apparmor.d/fusermount3"
    user = scene.agent("user", scene.directory, launcher=drop_privileges(scene, prepare=prepare))
    assert "AppArmor" not in user.sh("cd repo && axisfs doctor")
    assert re.search(r'^note +AppArmor.* at /usr\n.*-> "/usr/",.*/etc/apparmor.d/local/fusermount3',
                     user.sh("cd /usr && axisfs doctor"), re.M)


def test_a_daemon_ends_although_its_path_leads_through_the_mount(user):
    """Unmounting takes fusermount3, and the search for that must not wait for the daemon itself."""
    user.sh("mkdir a")
    # The notifier still fails the first few lookups.
    done = user.run("""PATH=$(seq -s: -f $PWD/a/%g 1000):$PATH timeout --foreground -s KILL 30 \\
                           axisfs mount --foreground --agent alice repo a &
                       until test -e a/.axis; do sleep 0.01; done
                       kill $! && wait $! && ls -A a""")
    assert (done.returncode, done.stdout) == (0, "")
