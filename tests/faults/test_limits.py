"""Each stated limit: what is just within it works, and what is beyond is refused clearly or trimmed."""
import fcntl
import json
import os
import struct

import pytest

from support.faults import state_file

INTENT, PATHS, HISTORY, SLACK, REQUEST = 1024, 10000, 20000, 256, 8 << 20


@pytest.fixture
def alice(scene):
    return scene.mount("alice")


def test_intent_of_a_lock(scene, alice):
    done = alice.run(f"axisfs lock --intent {'é' * (INTENT // 2)}x README")
    assert done.returncode == 2 and str(INTENT) in done.stderr
    assert alice.locks() == {}
    alice.sh(f"axisfs lock --intent {'é' * (INTENT // 2)} README")
    assert f'"{"é" * (INTENT // 2)}"' in scene.mount("bob").assert_cannot_write("README", alice)


def test_intent_of_a_run(scene):
    scene.mount_in_place()
    done = scene.run(f"axisfs run --intent {'x' * (INTENT + 1)} -- touch started")
    assert done.returncode == 2 and str(INTENT) in done.stderr
    assert scene.on_disk("started") is None
    scene.sh(f"axisfs run --intent {'x' * INTENT} -- touch started")


def test_paths_in_one_request(alice):
    done = alice.run(f"axisfs lock $(seq {PATHS + 1})")
    assert done.returncode == 1 and f"limit of {PATHS}" in done.stderr
    assert alice.locks() == {}
    alice.sh(f"axisfs lock $(seq {PATHS})")
    assert len(alice.locks()) == PATHS


def test_history_keeps_the_newest_events(scene, alice):
    for batch in "abcd":
        alice.sh(f"axisfs lock $(seq -f {batch}%g 6000) && axisfs unlock --all")
    alice.sh("axisfs lock last")
    events = alice.events()
    assert HISTORY <= len(events) <= HISTORY + SLACK
    assert events[-1]["path"] == "last"
    assert {event["path"][0] for event in events[:-1]} == {"c", "d"}
    assert os.path.getsize(state_file(scene)) < 8 << 20


def test_history_cuts_a_very_long_path(scene, alice):
    path = "/".join(["d" * 200] * 50)
    reply = ask(alice, json.dumps({"do": "lock", "paths": [{"path": path}]}).encode())
    assert reply["status"] == 0
    assert alice.locks() == {path: "alice"}
    assert alice.events()[-1]["path"] == path[:4096] + "..."


def ask(agent, request):
    """Sends bytes to the control file as the commands do, and returns the reply."""
    room = 8184
    send = 1 << 30 | (room + 8) << 16 | ord("a") << 8 | 0x78
    control = agent.call(os.open, ".axis/control", os.O_RDONLY)
    for start in range(0, len(request), room):
        part = request[start:start + room]
        chunk = bytearray(struct.pack(f"II{room}s", len(part), start + room >= len(request), part))
        agent.call(fcntl.ioctl, control, send, chunk)
    return json.loads(agent.call(os.pread, control, 1 << 20, 0))


def test_size_of_a_request(alice):
    assert ask(alice, b'{"do": "locks"}'.ljust(REQUEST))["result"] == []
    with pytest.raises(OSError, match="too long"):
        ask(alice, b'{"do": "locks"}'.ljust(REQUEST + 1))
    assert alice.locks() == {}


@pytest.mark.parametrize("path", ["../outside", "/etc", "src/../README", "src//main.c", 7])
def test_request_for_a_path_that_is_not_in_the_tree(alice, path):
    reply = ask(alice, json.dumps({"do": "lock", "paths": [{"path": "README"}, {"path": path}]}).encode())
    assert reply["status"] == 1 and "not a path in the tree" in reply["messages"][0]
    assert alice.locks() == {}
