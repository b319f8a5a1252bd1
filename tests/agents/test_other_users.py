"""With -o allow_other, each user may do through the mount just what the backing directory allows."""
import os
import stat
import subprocess

import pytest

from support import puppet
from support.faults import STATE, assert_mount_is_refused, unmount
from support.scene import wait_until
from support.unprivileged import NOBODY

pytestmark = pytest.mark.needs_root("acting as other users")

ANN, BEN, TEAM = 61001, 61002, 61100

FIXTURES = f"""
umask 022; mkdir $d; cd $d; chmod 777 .
make() {{ echo text > $1; chown $2 $1; chmod $3 $1; }}
make private {ANN}:{ANN} 600; make public {ANN}:{ANN} 644; make open {ANN}:{ANN} 666
make team {ANN}:{TEAM} 660; make shut-to-team {ANN}:{TEAM} 606; make own {BEN}:{BEN} 644
make set-id {ANN}:{ANN} 6777; make own-foreign-group {BEN}:{ANN} 644; make own-read-only {BEN}:{BEN} 444
make granted {ANN}:{ANN} 600; setfacl -m u:{BEN}:rw granted
make denied {ANN}:{ANN} 666; setfacl -m u:{BEN}:- denied
make capable {ANN}:{ANN} 666; setfattr -n security.capability -v 0x0000000200200000000000000000000000000000 capable
setfattr -n user.note -v text private public; setfattr -n trusted.note -v text public
cp /bin/true run-only; chmod 711 run-only; cp /bin/true not-to-run; chmod 744 not-to-run
mkdir -m 700 closed; mkdir -m 711 unlisted; mkdir -m 744 unsearched; mkdir -m 755 read-only
mkdir -m 1777 sticky; mkdir -m 777 acl-closed inherits; mkdir -m 2777 set-group; chgrp {ANN} set-group
setfacl -m u:{BEN}:- acl-closed; setfacl -d -m u:{ANN}:rwx,o::rw inherits
for directory in closed unlisted unsearched read-only sticky acl-closed; do make $directory/file {ANN}:{ANN} 666; done
"""

ALLOWED = [
    "cat public team granted unlisted/file", "echo x >> team", "echo x > granted", "touch open", "./run-only",
    "ls unsearched", "echo x > sticky/new; rm sticky/new", f"chgrp {TEAM} own", "chmod 600 own",
    "getfattr -m - public", "truncate -s 1 open", "rm -f private", "mv public moved",
    "touch new; mkdir dir; ln -s new link; mkfifo fifo; stat -c '%u %g %a' new dir link fifo",
    "cd set-group; touch new; mkdir dir; stat -c '%u %g %a' new dir",
    "umask 077; touch inherits/new; getfacl -n inherits/new",
    "chmod 2755 own-foreign-group; stat -c %a own-foreign-group",
    "echo x >> set-id; stat -c %a set-id; chmod 6777 own; echo x >> own; stat -c %a own",
    "echo x 1<> capable; getfattr -m - capable",
    "(umask 777; echo x > unwritable); stat -c '%a %s' unwritable",
]
DENIED = [
    "cat private", "cat shut-to-team", "cat denied", "cat run-only", "./not-to-run", "echo x >> public",
    "echo x >> own-read-only", "truncate -s 0 public", "touch public", "touch -d 2001-01-01 open", "chmod 777 open",
    f"chown {BEN} open", f"chown {ANN} own", f"chgrp {ANN} own", f"setfacl -m u:{BEN}:rw private",
    "getfattr -n user.note private", "setfattr -n user.note -v x public", "setfattr -n trusted.x -v x own",
    "cat closed/file", "stat closed/file", "ls closed", "ls unlisted", "cat unsearched/file", "cat acl-closed/file",
    "touch read-only/new", "mkdir read-only/new", "rm -f read-only/file", "mv own read-only", "mv read-only sticky",
    "rm -f sticky/file", "mv sticky/file taken", "mv -f own sticky/file", "chmod 777 closed", "mknod device c 240 0",
    "test -r private", "test -w public",
]
SET_ID = ["echo x >> set-id", "echo x > set-id", "echo x 1<> set-id", "truncate -s 1 set-id", "fallocate -l 9 set-id",
          "cp public set-id"]
SURVEY = "find . -printf '%p %U %G %m %y\\n' | sort; find . -type f | sort | xargs cksum"


def as_user(uid, command, groups=TEAM):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={groups}", "bash", "-ec", command]


def run_as(scene, place, user):
    process = scene.start(user, cwd=place, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return process.communicate(timeout=60), process.returncode


@pytest.fixture
def shared(scene):
    return scene.mount("everyone", "-o", "allow_other")


def compare(scene, shared, directory, commands, groups=TEAM):
    """Runs the commands as BEN, in the mount and in a plain twin. Returns their exit statuses."""
    plain, mounted = scene.path(directory), f"{shared.root}/{directory}"
    scene.sh(f"for d in {plain} {scene.repo}/{directory}; do ({FIXTURES}); done")
    # What root has looked at is in the kernel's cache, where a lookup no longer reaches the daemon.
    scene.sh(f"ls -lR {mounted}; cat {mounted}/private {mounted}/*/file")
    statuses = []
    for command in commands:
        expected = run_as(scene, plain, as_user(BEN, command, groups))
        assert run_as(scene, mounted, as_user(BEN, command, groups)) == expected, command
        statuses.append(expected[1])
    assert scene.sh(SURVEY, f"{scene.repo}/{directory}") == scene.sh(SURVEY, plain)
    assert scene.sh(SURVEY, mounted) == scene.sh(SURVEY, plain)
    return statuses


def test_what_the_directory_allows(scene, shared):
    assert compare(scene, shared, "tree", ALLOWED) == [0] * len(ALLOWED)


def test_what_the_directory_denies(scene, shared):
    assert 0 not in compare(scene, shared, "tree", DENIED)
    # touch -d did open that one for writing.
    assert set(shared.locks()) <= {"tree/open"}


def test_every_way_of_writing_clears_set_id_bits(scene, shared):
    for number, command in enumerate(SET_ID):
        assert compare(scene, shared, f"tree-{number}", [command + "; stat -c %a set-id"]) == [0]
        assert stat.S_IMODE(os.stat(scene.behind(f"tree-{number}/set-id")).st_mode) == 0o777


def test_the_last_of_many_groups_counts(scene, shared):
    groups = ",".join(map(str, range(TEAM - 200, TEAM + 1)))
    assert compare(scene, shared, "tree", ["echo x >> team", "cat shut-to-team"], groups) == [0, 1]


def test_root_under_another_group_makes_files_of_that_group(scene, shared):
    shared.sh(f"setpriv --regid={TEAM} --clear-groups touch new; touch plain")
    assert [os.stat(scene.behind(name)).st_gid for name in ("new", "plain")] == [TEAM, 0]


def test_users_cannot_take_roots_reserve_of_the_disk(scene):
    scene.sh("truncate -s 16M image && mkfs.ext4 -q -m 50 image && mkdir disk && mount -o loop image disk",
             cwd=scene.directory)
    scene.use_repository(scene.path("disk/repo"))
    scene.sh("mkdir -m 777 out")
    shared = scene.mount("everyone", "-o", "allow_other")
    (_, complaint), _ = run_as(scene, shared.root, as_user(BEN, "cat /dev/zero > out/large"))
    assert "No space left" in complaint
    disk = os.statvfs(scene.repo)
    assert disk.f_bfree * disk.f_frsize > 4 << 20


@pytest.mark.parametrize("uid", [ANN, BEN], ids=["the owner", "another user"])
def test_the_state_is_out_of_reach(scene, uid):
    scene.sh(f"chown -R {ANN}:{ANN} . && chmod 777 . .git")
    shared = scene.mount("everyone", "-o", "allow_other")
    shared.write("README")
    for command in (f"ls {STATE}", f"cat {STATE}/locks.db", f"echo > {STATE}/locks.db", f"ln {STATE}/locks.db copy",
                    f"mv {STATE} taken", "mv .git taken", f"mkdir {STATE}", f"mkdir -p new; mv -T new {STATE}",
                    f"ln -sfn {STATE} link; cat link/locks.db", "echo > .axis/control", "chmod 777 .axis/status"):
        assert run_as(scene, shared.root, as_user(uid, command))[1] != 0, command
    assert shared.locks()["README"] == "everyone"
    assert stat.S_IMODE(os.stat(scene.behind(STATE)).st_mode) == 0o700
    assert {entry.stat().st_uid for entry in os.scandir(scene.behind(STATE))} == {ANN}


@pytest.mark.parametrize("name", ["counters", "locks.db", "locks.db-wal", "locks.db-shm"])
def test_roots_file_in_a_users_state_stays_roots(scene, name):
    scene.sh(f"chown -R {ANN}:{ANN} .")
    unmount(scene, scene.mount("first"))
    path = f"{STATE}/{name}"
    scene.sh(f"rm -f {path}; umask 077; echo private > {path}")
    assert_mount_is_refused(scene, "locks.db" if name != "counters" else name)
    assert (os.stat(scene.behind(path)).st_uid, scene.on_disk(path)) == (0, "private\n")


@pytest.mark.parametrize("repository, sharing, identity", [
    (".", f"chown -R {ANN}:{ANN} .", f"{ANN} {ANN}"),
    (".", f"chown -R {ANN} .", f"{ANN} {NOBODY}"),
    (".", f"chown {ANN}:{ANN} .git/config", f"{ANN} {ANN}"),
    (".", f"chgrp -R {TEAM} .git && chmod -R g+w .git", f"{NOBODY} {TEAM}"),
    (".", f"setfacl -m u:{ANN}:rw .git/config", f"{NOBODY} {NOBODY}"),
    ("nested", f"chown -R {BEN}:{BEN} .", f"{BEN} {BEN}"),
    (".", "true", "0 0"),
], ids=["owner", "roots group", "config", "group", "acl", "nested", "roots own"])
def test_programs_that_a_repository_names_never_run_as_root_for_others(scene, repository, sharing, identity):
    seen = scene.path("seen")
    scene.sh(f"""install -m 666 /dev/null {seen} && git config --global safe.directory '*' && umask 022 &&
        git init -q {repository} && cd {repository} && echo text > file && echo 'file filter=spy' > .gitattributes &&
        git add . && git commit -qm more && git config filter.spy.clean 'echo $(id -u) $(id -G) >> {seen}; cat' &&
        {sharing}""")
    scene.mount_in_place("-o", "allow_other")
    alice = scene.run_agent("alice")
    alice.write(repository + "/file", "text\n")
    wait_until(lambda: not alice.locks())
    assert set(puppet.read(seen).splitlines()) == {identity}


THROUGH_A_DIRECTORY = """
import contextlib
result = []
for _ in range(rounds):
    for act in (lambda: result.append(os.read(os.open("file", os.O_RDONLY, dir_fd=inside), 99)),
                lambda: result.extend(os.listdir(inside)),
                lambda: os.close(os.open("file", os.O_WRONLY | os.O_TRUNC, dir_fd=inside)),
                lambda: os.chmod("file", 0o777, dir_fd=inside),
                lambda: os.mkdir("made", dir_fd=inside),
                lambda: os.unlink("only-outside", dir_fd=inside)):
        with contextlib.suppress(OSError):
            act()
"""


def test_symlink_swap_does_not_lead_outside(scene, shared):
    outside = scene.path("outside")
    scene.sh(f"mkdir {outside} door; echo outside | tee {outside}/file > {outside}/only-outside; echo > door/file;"
             f"ln -s {outside} link")
    before = scene.sh(SURVEY, outside)
    # Calls relative to a descriptor: whatever symlink is followed, it is the daemon that follows it.
    shared.execute("inside = os.open('door', os.O_RDONLY); os.stat('door/file')")
    puppet.exchange(scene.behind("door"), scene.behind("link"))
    seen = shared.execute(THROUGH_A_DIRECTORY, rounds=1)
    swapper = scene.agent("swapper")
    swapper.send(puppet.execute, "from support.puppet import exchange; import time\n"
                 "while True: exchange('door', 'link'); time.sleep(0.0002)", {})
    seen += shared.execute(THROUGH_A_DIRECTORY, rounds=300)
    assert "file" in seen and not {b"outside\n", "only-outside"} & set(seen)
    assert scene.sh(SURVEY, outside) == before
