"""The files under .axis."""
import datetime
import os
import time

from support import puppet
from support.scene import wait_until


def test_they_are_reachable_but_never_listed(scene, pair):
    alice, bob = pair
    alice.write("README")
    assert bob.read(".axis/whoami") == "bob\n"
    assert bob.sh("git status --porcelain") == " M README\n"
    assert "axis" not in bob.sh("ls -a && find . -name '*axis*' && tar -c --exclude .git . | tar -t")
    assert not os.path.exists(scene.behind(".axis"))


def test_a_lock_is_a_file_in_the_trees_shape(pair):
    alice, bob = pair
    alice.sh("axisfs lock --intent 'fix it' src/net/socket.c docs/ && echo alice > README")
    assert sorted(bob.sh("cd .axis/locks && find . -type f").split()) == ["./README", "./docs/.reserved",
                                                                          "./src/net/socket.c"]
    fields = dict(line.split(": ", 1) for line in bob.read(".axis/locks/src/net/socket.c").splitlines())
    assert list(fields) == ["holder", "path", "since", "expires", "intent"]
    assert (fields["holder"], fields["path"], fields["intent"]) == ("alice", "src/net/socket.c", "fix it")
    since, expires = (datetime.datetime.strptime(fields[key], "%Y-%m-%dT%H:%M:%S%z") for key in ("since", "expires"))
    assert abs(since.timestamp() - time.time()) < 60 and abs((expires - since).total_seconds() - 1800) < 60
    assert "path: docs/\n" in bob.read(".axis/locks/docs/.reserved")
    for missing in ("notes.txt", "src/main.c", "src/.reserved", "readme"):
        assert bob.outcome(os.stat, ".axis/locks/" + missing) == "ENOENT"


def test_they_never_lag(pair):
    alice, bob = pair
    for _ in range(10):
        alice.sh("axisfs lock src/new.c")
        assert bob.call(os.listdir, ".axis/locks") == ["src"]
        assert "src/new.c" in bob.read(".axis/status")
        alice.call(os.unlink, ".axis/locks/src/new.c")
        assert bob.call(os.listdir, ".axis/locks") == []
        assert not bob.call(os.path.exists, ".axis/locks/src")
        assert "src/new.c" not in bob.read(".axis/status")


def test_status_and_log_can_be_read_with_any_tool(pair):
    alice, bob = pair
    alice.sh("axisfs lock --intent 'fix it' README")
    bob.assert_cannot_write("README", alice)
    header, row = bob.read(".axis/status").splitlines()
    assert header.split() == ["PATH", "HOLDER", "AGE", "INTENT"]
    assert row.split()[:2] == ["README", "alice"] and row.endswith("fix it")
    log = bob.read(".axis/log")
    assert [line.split()[1:4] for line in log.splitlines()] == [["locked", "alice", "README"],
                                                                ["refused", "bob", "README"]]
    assert bob.sh("tail -n 1 .axis/log") == log.splitlines(True)[-1]
    assert bob.sh("cp .axis/log copy.log && cat copy.log") == log


def test_removing_a_lock_file_releases_only_ones_own(scene, pair):
    alice, bob = pair
    alice.sh("echo alice > README && axisfs lock src")
    bob.assert_refused(alice, os.unlink, ".axis/locks/README")
    bob.assert_refused(alice, os.unlink, ".axis/locks/src/.reserved")
    assert alice.outcome(os.rmdir, ".axis/locks/src") == "ENOTEMPTY"
    alice.sh("rm .axis/locks/README .axis/locks/src/.reserved")
    assert bob.locks() == {}
    assert scene.on_disk("README") == "alice\n"


def test_rm_r_releases_a_whole_directory(pair):
    alice, bob = pair
    alice.sh("axisfs lock README src/net/deep/{1..300} src/{a,b}/file && rm -r .axis/locks/src")
    assert bob.locks() == {"README": "alice"}


def test_an_emptied_directory_waits_for_a_slow_remover(pair):
    alice, bob = pair
    alice.sh("axisfs lock src/net/socket.c")
    bob.sh("axisfs lock README")
    alice.call(os.unlink, ".axis/locks/src/net/socket.c")
    bob.call(os.unlink, ".axis/locks/README")
    time.sleep(0.2)
    alice.call(os.rmdir, ".axis/locks/src/net")
    alice.call(os.rmdir, ".axis/locks/src")
    assert alice.outcome(os.stat, ".axis/locks/src") == "ENOENT"


def test_a_long_listing_has_each_lock_once(pair):
    alice, bob = pair
    alice.sh("axisfs lock many/{1..3000}")
    assert sorted(map(int, bob.call(os.listdir, ".axis/locks/many"))) == list(range(1, 3001))


def test_they_cannot_be_changed(scene, pair):
    alice, bob = pair
    alice.write("README")
    for path in (".axis/status", ".axis/whoami", ".axis/locks/README"):
        assert alice.outcome(puppet.write, path, "forged\n") == "EACCES"
    for call in [(os.unlink, ".axis/status"), (os.chmod, ".axis/log", 0o777), (os.rmdir, ".axis/locks"),
                 (os.rename, ".axis/status", "status"), (os.rename, "notes.txt", ".axis/status"),
                 (os.rename, ".axis", "moved"), (puppet.write, ".axis/locks/notes.txt", ""),
                 (os.mkdir, ".axis/locks/src"), (os.link, ".axis/status", "status")]:
        assert alice.outcome(*call) == "EPERM", call
    assert bob.locks() == {"README": "alice"}
    assert not os.path.exists(scene.behind(".axis"))


def test_real_files_under_axis_pass_through(scene, pair):
    alice, bob = pair
    alice.sh("mkdir -p .axis/plans && echo alice > .axis/plans/today")
    assert scene.on_disk(".axis/plans/today") == "alice\n"
    wait_until(lambda: ".axis" in bob.call(os.listdir))
    assert bob.call(os.listdir, ".axis") == ["plans"]
    bob.assert_cannot_write(".axis/plans/today", alice)
    alice.sh("rm -r .axis")
    assert not os.path.exists(scene.behind(".axis"))
    assert alice.read(".axis/whoami") == "alice\n"


def test_a_real_axis_is_made_with_the_callers_umask(scene, pair):
    alice, _ = pair
    alice.sh("umask 002 && echo alice > .axis/plan")
    assert os.stat(scene.behind(".axis")).st_mode & 0o777 == 0o775


def test_axis_is_an_ordinary_name_below_the_root(scene, pair):
    alice, _ = pair
    alice.sh("mkdir -p src/.axis/locks && echo real > src/.axis/status && echo real > src/.axis/locks/file")
    assert scene.on_disk("src/.axis/status") == "real\n"
    assert alice.read(".axis/locks/src/.axis/locks/file").startswith("holder: alice\n")
