"""What the own view of git costs, beside the bare directory."""
import os
import statistics
import time

from bench import growth, history, stage, workloads
from support import puppet

PEERS, FILES_EACH, TIMINGS = 8, 125, 45
WORK = {"git status": "git status",
        "git add -A && git commit": "echo more >> own.txt && git add -A && git commit -qm x"}


def copy(scene, template, name):
    root = scene.path(name)
    scene.sh(f"cp -a {template} {root} && cd {root} && git config gc.auto 0 && sleep 1 && git status", timeout=900)
    return root


def edit(paths):
    """Changes half of the files, and makes a new one beside each of the others."""
    for number, path in enumerate(paths):
        puppet.write(path + ".new" * (number % 2), "work\n")


def compare(situation, agents):
    os.sync()
    time.sleep(3)
    for name, command in WORK.items():
        results = history.in_turns(agents, TIMINGS, lambda agent: stage.call(agent, workloads.timed, command))
        bare, *mounted = (statistics.median(results[agent]) * 1000 for agent in agents)
        print(f"| {name}, {situation} | {bare:.0f} | " + " | ".join(f"{ms / bare:.2f}" for ms in mounted) + " |",
              flush=True)


def costs(scene, template):
    bare, root, other = (copy(scene, template, name) for name in ("view-bare", "view", "view-plain"))
    daemon = scene.daemon(root, root)
    scene.daemon(other, other)
    agents = [scene.agent("bare", bare), scene.start_agent("viewer", root=root)]
    plain = scene.run_agent("plain", root=other)
    peers = [scene.start_agent(f"peer{number}", root=root) for number in range(PEERS)]
    files = stage.sh(agents[0], "git ls-files code").splitlines()
    stage.sh(agents[1], "git status")
    stage.sh(plain, "git status")
    print("\n| Times the bare directory's | bare, ms | axisfs start | axisfs run |\n" + "|---" * 4 + "|")
    compare("no others' work", [*agents, plain])
    chosen = files[::max(1, len(files) // (PEERS * FILES_EACH))][:PEERS * FILES_EACH]
    for number, peer in enumerate(peers):
        stage.call(peer, edit, chosen[number::PEERS])
    assert stage.sh(agents[1], "git status --porcelain") == ""
    compare(f"{len(chosen):,} files of others' work", agents)
    print(f"The daemon's peak memory: {growth.field(daemon.server, 'VmHWM') / 1024:.0f} MB")
