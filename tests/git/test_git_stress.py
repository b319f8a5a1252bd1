"""Four agents edit, commit, stash and reset at random. AXISFS_GIT_SECONDS makes it run for that long instead."""
import collections
import os

import pytest

from support import git_worker

SECONDS = float(os.environ.get("AXISFS_GIT_SECONDS", 0))
SEED = int(os.environ.get("AXISFS_SEED", 1))


@pytest.mark.timeout(SECONDS + 180)
def test_nothing_is_lost(scene, layout):
    agents = scene.agents(layout, "alice", "bob", "carol", "dave")
    scene.sh("git config gc.auto 0")
    agents[0].sh(f"touch {' '.join(git_worker.FILES)}; git add .; git commit -qm files; axisfs unlock --all")
    for agent in agents:
        agent.send(git_worker.work, agent.name, SEED, SECONDS)
    reports = [agent.receive(SECONDS + 150) for agent in agents]
    counts = sum((report.counts for report in reports), collections.Counter())
    print(dict(sorted(counts.items())))

    assert [loss for report in reports for loss in report.losses] == []
    history = set(agents[0].sh("git log --format=%s").splitlines())
    assert [commit for report in reports for commit in report.commits if commit not in history] == []
    check = agents[0].run("git fsck --full --no-dangling")
    assert (check.returncode, check.stdout, check.stderr) == (0, "", "")
    assert counts["committed"] and counts["refused"] and counts["undone"]
