"""The kernel caches for an hour, so whatever these tests come to see, they see by invalidation."""
import contextlib
import os
import signal
import time

import pytest

from support import puppet
from support.daemons import helper_of
from support.scene import wait_until

SURVEY = "find . -name .git -prune -o -type d -printf '%p %m\\n' -o -printf '%p %y %m %s %n %l\\n' | sort"
CHANGES = {
    "append": "echo more >> README",
    "chmod": "chmod 600 README; chmod 700 src/net",
    "create": "echo new > missing; echo new > src/missing",
    "remove": "rm src/util.c",
    "replace": "echo replaced > tmp; mv tmp src/main.c",
    "file-to-directory": "rm README; mkdir README; touch README/inside",
    "directory-to-symlink": "rm -r src/net; ln -s .. src/net",
    "rename-directory": "mv src lib",
    "swap-directories": "cp -r src new; echo other > new/main.c; mv src old; mv new src",
    "remake-directory": "rm -r src/net; mkdir src/net; touch src/net/other.c",
    "hard-link": "ln README src/second; echo longer >> src/second",
    "retarget-symlink": "ln -sfn notes.txt pointer",
}


def survey(agent):
    return agent.run(SURVEY + "; ls missing src/missing").stdout


def assert_follows(scene, agent):
    wanted = scene.run(SURVEY + "; ls missing src/missing").stdout
    with contextlib.suppress(AssertionError):
        wait_until(lambda: survey(agent) == wanted)
    assert survey(agent) == wanted


@pytest.mark.parametrize("where", ["behind", "other-mount"])
@pytest.mark.parametrize("change", CHANGES)
def test_names_and_attributes_follow(scene, change, where):
    scene.sh("ln -s README pointer")
    reader = scene.mount("reader")
    before = survey(reader)
    assert survey(reader) == before
    (scene if where == "behind" else scene.mount("writer")).sh(CHANGES[change])
    assert_follows(scene, reader)
    assert survey(reader) != before


@pytest.mark.parametrize("save", [puppet.write, puppet.save_by_rename])
def test_open_sees_a_write_at_once_even_if_size_and_time_stay(scene, save):
    reader = scene.mount("reader")
    for number in range(100, 400):
        save(scene.behind("README"), str(number))
        os.utime(scene.behind("README"), (1, 1))
        assert reader.read("README") == str(number)


def test_open_sees_through_a_directory_swapped_a_moment_ago(scene):
    reader = scene.mount("reader")
    for number in range(100):
        os.mkdir(scene.behind("next"))
        puppet.write(scene.behind("next/main.c"), str(number))
        os.rename(scene.behind("src"), scene.behind(f"old{number}"))
        os.rename(scene.behind("next"), scene.behind("src"))
        assert reader.read("src/main.c") == str(number)


@pytest.mark.parametrize("name, outcome", [("new", "ok"), ("there", "EEXIST")])
@pytest.mark.parametrize("make", [[os.mkdir], [os.mknod], [os.symlink, "target"], [os.link, "README"]],
                         ids=lambda make: make[0].__name__)
def test_a_name_is_made_in_a_directory_replaced_a_moment_ago(scene, make, name, outcome):
    writer = scene.mount("writer")
    for number in range(20):
        os.mkdir(scene.behind("next"))
        puppet.write(scene.behind("next/there"), "")
        writer.call(os.mkdir, f"out{number}")
        os.rename(scene.behind("next"), scene.behind(f"out{number}"))
        assert writer.outcome(*make, f"out{number}/{name}") == outcome
        writer.write(f"out{number}/after")
        assert set(os.listdir(scene.behind(f"out{number}"))) == {"there", name, "after"}


def test_a_file_is_created_where_a_symlink_was_a_moment_ago(scene):
    writer = scene.mount("writer")
    for number in range(30):
        os.symlink("README", scene.behind(f"name{number}"))
        assert writer.read(f"name{number}") == "readme\n"
        os.unlink(scene.behind(f"name{number}"))
        writer.write(f"name{number}")
        assert scene.on_disk(f"name{number}") == "writer\n"


def test_a_file_replaced_without_pause_is_always_whole_and_never_stale(scene):
    reader, writer = scene.mount("reader"), scene.mount("writer")
    writer.write("README", "0\n")
    reader.send(puppet.execute, """
result, last = [], 0
while last < 1500:
    try:
        os.stat('README')
        with open('README') as file:
            os.fstat(file.fileno())
            number = int(file.read())
        assert number >= last, (number, last)
        last = number
    except OSError as error:
        result.append(str(error))
""", {})
    writer.execute("for number in range(1, 1501): save('README', f'{number}\\n')", save=puppet.save_by_rename)
    assert reader.receive() == []


def test_a_directory_replaced_without_pause_gives_no_estale(scene):
    reader, writer = scene.mount("reader"), scene.mount("writer")
    reader.send(puppet.execute, """
result = set()
while not os.path.exists(stop):
    for look in (os.listdir, os.stat, lambda name: open(name + '/file').close(), lambda name: os.stat(name + '/x')):
        try:
            look('out')
        except OSError as error:
            result.add(error.strerror)
""", {"stop": scene.path("stop")})
    writer.execute("""
for number in range(500):
    os.mkdir('out'); open('out/file', 'w').close(); os.unlink('out/file'); os.rmdir('out')
open(stop, 'w').close()
""", stop=scene.path("stop"))
    assert reader.receive() == {"No such file or directory"}


def test_a_process_stays_in_its_directory_when_another_mount_renames_it(scene):
    alice, bob = scene.mount("alice"), scene.mount("bob")
    alice.write("src/main.c")
    bob.call(os.chdir, "src")
    assert bob.read("main.c") == "alice\n"
    alice.call(os.rename, "src", "lib")
    assert "lib/main.c" in bob.assert_cannot_write("main.c", alice)
    bob.write("new.c")
    assert alice.locks() == {"lib/main.c": "alice", "lib/new.c": "bob"}


def test_the_git_directory_never_lags(scene):
    reader = scene.mount("reader")
    for number in range(200):
        name = f"branch{number}"
        assert not reader.call(os.path.exists, ".git/refs/heads/" + name)
        assert name not in reader.call(os.listdir, ".git/refs/heads")
        puppet.write(scene.behind(".git/refs/heads/" + name), "")
        assert reader.call(os.path.exists, ".git/refs/heads/" + name)
        assert name in reader.call(os.listdir, ".git/refs/heads")


def test_changes_lost_in_an_inotify_overflow_are_found(scene):
    # More names than one round looks at.
    scene.sh("ln -s README pointer; mkdir noise; mkdir -p many/{1..40}; touch many/{1..40}/{1..100}")
    reader = scene.mount("reader")
    survey(reader)
    reader.daemon.send_signal(signal.SIGSTOP)
    for number in range(int(puppet.read("/proc/sys/fs/inotify/max_queued_events")) // 2):
        os.mkdir(scene.behind("noise/x"))
        os.rmdir(scene.behind("noise/x"))
    scene.sh("touch noise/last; chmod 600 many/*/7")
    scene.sh("; ".join(CHANGES[name] for name in ("append", "create", "remove", "remake-directory")))
    reader.daemon.send_signal(signal.SIGCONT)
    assert_follows(scene, reader)


def reader_short_of(scene, limit):
    scene.sh("mkdir ../point")
    script = f"""
        echo 1 > /proc/sys/user/{limit}; test {limit} = max_inotify_watches || echo 0 > /proc/sys/user/{limit}
        axisfs mount --foreground --agent reader repo point &
        until test -e point/.axis/whoami; do sleep 0.02; done
        cd point && exec "$@"
    """
    return scene.agent("reader", scene.directory, ["unshare", "-Urm", "sh", "-c", script, "sh"])


@pytest.mark.needs_root("a user namespace with inotify limits of its own")
@pytest.mark.parametrize("limit", ["max_inotify_watches", "max_inotify_instances"])
def test_changes_are_seen_when_inotify_runs_out(scene, limit):
    scene.sh("ln -s README pointer")
    reader = reader_short_of(scene, limit)
    for change in ("create", "remove", "replace", "remake-directory", "hard-link"):
        survey(reader)
        scene.sh(CHANGES[change])
        assert_follows(scene, reader)


@pytest.mark.needs_root("a user namespace with inotify limits of its own")
@pytest.mark.parametrize("limit", ["max_inotify_watches", "max_inotify_instances"])
def test_open_sees_through_a_swapped_directory_when_inotify_runs_out(scene, limit):
    reader = reader_short_of(scene, limit)
    reader.read("src/main.c")
    for number in range(10):
        os.mkdir(scene.behind("next"))
        puppet.write(scene.behind("next/main.c"), str(number))
        # The file's cached entry runs out, and its directory's is renewed.
        time.sleep(0.06)
        reader.call(os.stat, "src")
        os.rename(scene.behind("src"), scene.behind(f"old{number}"))
        os.rename(scene.behind("next"), scene.behind("src"))
        assert reader.read("src/main.c") == str(number)


def test_changes_are_seen_after_the_notifier_is_killed(scene):
    reader = scene.mount("reader")
    survey(reader)
    os.kill(helper_of(reader.daemon), signal.SIGKILL)
    scene.sh(CHANGES["create"])
    assert_follows(scene, reader)
