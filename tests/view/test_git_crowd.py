"""Eight agents use git at random, each as if it were alone. `make soak-view` runs this at length."""
import collections
import os
import select

from support import puppet, view_worker
from support.viewing import add_upstream, assert_no_trace, files_of

SEED = os.environ.get("MODEL_SEED", "1")
SECONDS = int(os.environ.get("CROWD_SECONDS", 0))
NAMES = [f"agent{number}" for number in range(8)]
PUSH = "git fetch -q && git reset -q --hard origin/main && date +%N >theirs.txt && git commit -qam upstream && git push"


def test_nobodys_work_is_taken_or_lost(scene, layout):
    print("seed", SEED)
    for name in NAMES:
        os.mkdir(scene.behind(name))
        for path, text in view_worker.first_files(name).items():
            puppet.write(scene.behind(path), text)
    scene.sh("git add . && git commit -q --amend -m start")
    add_upstream(scene)
    agents = scene.viewers(layout, *NAMES)
    for agent in agents:
        agent.send(view_worker.work, agent.name, SEED, 10**9 if SECONDS else 15, SECONDS or 60)
    while not (ended := select.select([agent.process.stdout for agent in agents], [], [], 15)[0]):
        scene.run(PUSH, scene.path("elsewhere"))
    # The first to fail has the cause. The others only trip over what it left.
    agents.sort(key=lambda agent: agent.process.stdout not in ended)
    workers = [agent.receive(SECONDS + 100) for agent in agents]
    counts = sum((worker.counts for worker in workers), collections.Counter())
    for (command, outcome), count in sorted(counts.items()):
        print(f"{count:6} {command:14} {outcome}")

    log = [line.split() for line in scene.sh("git log --format='%H %s' --grep=^agent").splitlines()]
    assert sorted((message, files_of(scene, commit)) for commit, message in log) == \
        sorted(commit for worker in workers for commit in worker.commits.items())
    assert log
    for worker in workers:
        committed = scene.sh(f"git grep -e '' HEAD -- {worker.name}").splitlines(keepends=True)
        assert dict(line.split(":")[1:] for line in committed) == worker.head
        paths = [f"{worker.name}/{name}" for name in os.listdir(scene.behind(worker.name))]
        assert {path: scene.on_disk(path) for path in paths} == worker.work
    for agent, worker in zip(agents, workers):
        if worker.stashed:
            agent.sh("git stash pop")
            assert {path: scene.on_disk(path) for path in worker.stashed} == worker.stashed
    assert scene.sh("git stash list") == ""
    assert_no_trace(scene)
