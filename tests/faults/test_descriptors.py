"""Programs that keep many files open must not use up the descriptors that the daemon needs to guard them."""
import contextlib
import os

from support import puppet
from support.scene import wait_until

HOARD = """
import errno, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
handles = []
try:
    while True:
        handles.append(os.open("README", os.O_RDONLY))
except OSError as error:
    result = errno.errorcode[error.errno], len(handles)
"""


def test_open_files_reach_the_daemons_limit(scene):
    scene.mount_in_place(launcher=["prlimit", "--nofile=1024:1024"])
    alice, bob = scene.run_agent("alice"), scene.run_agent("bob")
    alice.write("src/main.c")
    error, count = alice.execute(HOARD)
    assert error == "EMFILE" and count > 500
    assert "ulimit -n" in alice.refusals()[-1]
    assert bob.outcome(puppet.write, "notes.txt", "bob\n") == "EMFILE"
    assert scene.on_disk("notes.txt") == "notes\n"

    # Whatever keeps no file open goes on, under the right names.
    bob.assert_refused(alice, os.unlink, "src/main.c")
    bob.sh("chmod +x src/util.c")
    assert bob.locks() == {"src/main.c": "alice", "src/util.c": "bob"}

    alice.execute("for handle in handles: os.close(handle)")
    wait_until(lambda: bob.can_write("notes.txt"))


def removed_files(daemon):
    """Those of many/ that it has open."""
    paths = []
    for entry in list(os.scandir(f"/proc/{daemon.pid}/fd")):
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.readlink(entry))
    return [path for path in paths if "/many" in path]


def test_the_daemon_lets_go_of_removed_files(scene):
    """Or their space would stay in use."""
    daemon = scene.mount_in_place()
    alice = scene.run_agent("alice")
    alice.sh("mkdir many && cd many && touch $(seq 200)")
    handle = alice.call(os.open, "many/1", os.O_RDONLY)
    alice.sh("rm -r many")
    assert removed_files(daemon), "not even the file that is still open shows"
    alice.call(os.close, handle)
    wait_until(lambda: not removed_files(daemon))
