"""What sharing adds to a first change, on each store and at each distance."""
import contextlib
import os
import statistics
import time

from bench import stage, workloads
from support import puppet
from support.postgres import Server
from support.team import Team

FILES, TREES, LOCKS = 1000, 100, 100000
CROWD = f"""
    INSERT INTO axisfs.trees SELECT 'tree' || n, project, 'clone' || n, 'far', '/app', 'main', 1, seen, expires
        FROM axisfs.trees, generate_series(1, {TREES}) n WHERE branch = 'alice';
    INSERT INTO axisfs.claims(key, tree, kind, path, token, holder, intent, since)
        SELECT name || '/code/' || n || 'x/', 'tree' || 1 + n % {TREES}, 0, 'code/' || n || 'x', n, 'far', '', 0
        FROM axisfs.projects, generate_series(1, {LOCKS}) n;
    ANALYZE axisfs.claims"""


def first_changes(agent, count, start=0):
    """The median time in which a committed file is first opened for writing, in µs."""
    os.sync()
    time.sleep(2)
    paths = [f"code/{number}" for number in range(start, start + count)]
    stage.sh(agent, "ls -l code")
    return statistics.median(stage.call(agent, workloads.open_times, paths)) * 1e6


def new_directory(name):
    start = time.perf_counter()
    os.mkdir(name)
    for number in range(FILES):
        puppet.write(f"{name}/{number}", "new\n")
    return time.perf_counter() - start


@contextlib.contextmanager
def team_of_two(server=None, proxied=False):
    with stage.staged("shared") as staged:
        staged.scene.sh(f"mkdir code && (cd code && seq 0 {2 * FILES} | xargs touch)")
        staged.scene.sh("git add . && git commit -qm code")
        with contextlib.closing(Team(staged.scene, server)) as team:
            alice = team.join("alice", proxied=proxied)
            team.join("bob")
            yield team, alice


def row(name, agent, count=FILES):
    proxy = agent.proxy
    cost = first_changes(agent, count)
    time.sleep(3)
    if proxy:
        proxy.await_quiet()
    seconds = stage.call(agent, new_directory, "new")
    trips = f", {len(proxy.queries)} round trips" if proxy else ""
    print(f"| {name} | {cost:,.0f} | {seconds * 1000:,.0f}{trips} |", flush=True)


def costs():
    print(f"\n| Sharing | a first change, µs | {FILES:,} files in a new directory, ms |\n|---|---|---|")
    with team_of_two() as (team, alice):
        alice.sh("axisfs share off")
        row("off", alice)
    with team_of_two() as (team, alice):
        row("worktrees", alice)
    with contextlib.closing(Server(durable=True)) as server:
        with team_of_two(server) as (team, alice):
            row("a server on loopback", alice)
        with team_of_two(server) as (team, alice):
            team.sql(CROWD)
            row(f"the same, with {TREES} more trees and their {LOCKS:,} locks", alice)
        with team_of_two(server, proxied=True) as (team, alice):
            alice.proxy.delay = 0.02
            row("a server 20 ms away", alice, 100)
