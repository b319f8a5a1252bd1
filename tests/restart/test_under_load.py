"""kill -9 of the server at random moments. AXISFS_KILLS sets how many, AXISFS_SEED which; FSX names fsx."""
import os
import random
import select
import time

import pytest

from support import puppet, takeover_load as load
from support.scene import wait_until
from support.takeover import Killer, kill_server

KILLS = int(os.environ.get("AXISFS_KILLS", 30))
SEED = int(os.environ.get("AXISFS_SEED", 1))
pytestmark = pytest.mark.timeout(120 + 2 * KILLS)


def handed_over(daemon):
    """The supervisor's descriptors, and the bytes of the memory that passes from server to server."""
    top = f"/proc/{daemon.pid}/fd/"
    links = {name: os.path.realpath(top + name) for name in os.listdir(top)}
    return len(links), sum(os.stat(top + name).st_size for name in links if "memfd:handover" in links[name])


def take_over_idle(scene, daemon):
    kill_server(daemon.server)
    os.statvfs(scene.repo)


def test_the_server_is_killed_under_load(scene):
    chance, end = random.Random(SEED), scene.path("end")
    scene.sh("mkdir race")
    daemon = scene.mount_in_place(environment=Killer(scene).environment)
    jobs = {"writer": (load.exercise_one_file, SEED), "builder": (load.build,), "committer": (load.commit,),
            "alice": (load.race, "alice"), "bob": (load.race, "bob")}
    if "FSX" in os.environ:
        jobs["fsx"] = (load.run_fsx, os.environ["FSX"])
    agents = dict(zip(jobs, scene.viewers("shared", *jobs)))
    take_over_idle(scene, daemon)
    descriptors, _ = handed_over(daemon)
    for name, (job, *arguments) in jobs.items():
        agents[name].send(job, end, *arguments)
    for _ in range(KILLS):
        time.sleep(chance.uniform(0, 0.15))
        kill_server(daemon.server)
        os.statvfs(scene.repo)
        if select.select([agent.process.stdout for agent in agents.values()], [], [], 0)[0]:
            break
    puppet.write(end, "")
    results = {name: agent.receive() for name, agent in agents.items()}

    for number in map(int, os.listdir(scene.behind("race"))):
        lines = {name: [f"{name} {count}" for count in results[name] if count % 500 == number]
                 for name in ("alice", "bob")}
        assert not (lines["alice"] and lines["bob"]), f"both wrote race/{number}"
        assert scene.on_disk(f"race/{number}").splitlines() == lines["alice"] + lines["bob"]
    assert scene.sh("git show HEAD:journal.txt").split() == [str(count) for count in range(results["committer"])]
    assert scene.sh("git fsck --no-dangling") == ""
    assert [event["event"] for event in agents["alice"].events()].count("crashed") > 0
    take_over_idle(scene, daemon)
    wait_until(lambda: handed_over(daemon)[0] <= descriptors + 20)
    print({name: result if isinstance(result, int) else len(result) for name, result in results.items()},
          f"{descriptors} descriptors before; descriptors and bytes after: {handed_over(daemon)}")


def test_takeovers_leave_nothing_behind(scene):
    killer = Killer(scene)
    alice = scene.mount("alice", environment=killer.environment)

    def after(rounds):
        killer.plan(every=17)
        alice.sh(f"for n in $(seq {rounds}); do echo x > a.log; cat README .axis/whoami; rm a.log; done")
        killer.plan(every=0)
        kill_server(alice.daemon.server)
        alice.call(os.statvfs, ".")
        return handed_over(alice.daemon)
    descriptors, size = after(3)
    kills = killer.kills
    later = after(20)
    assert killer.kills > kills + 20 and later[0] <= descriptors + 5 and later[1] == size
