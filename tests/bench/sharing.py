"""What sharing adds to a first change, on each store and at each distance."""
import contextlib
import os
import statistics
import tempfile
import time

from bench import history, stage, workloads
from support import puppet
from support.postgres import Server
from support.team import Team

FILES, TREES, LOCKS = 1000, 100, 100000
TURNS, EACH_TURN, NEW_DIRECTORIES = 20, 50, 3
CROWD = f"""
    INSERT INTO axisfs.trees SELECT 'tree' || n, project, 'clone' || n, 'far', '/app', 'main', 1, seen, expires
        FROM axisfs.trees, generate_series(1, {TREES}) n WHERE branch = 'alice';
    INSERT INTO axisfs.claims(key, tree, kind, path, token, holder, intent, since)
        SELECT name || '/code/' || n || 'x/', 'tree' || 1 + n % {TREES}, 0, 'code/' || n || 'x', n, 'far', '', 0
        FROM axisfs.projects, generate_series(1, {LOCKS}) n;
    ANALYZE axisfs.claims"""


def first_changes(agent):
    """The times in which the next few committed files are first opened for writing."""
    return stage.call(agent, workloads.open_times, [agent.untouched.pop() for _ in range(EACH_TURN)])


def new_directory():
    start = time.perf_counter()
    name = tempfile.mkdtemp(dir=".")
    for number in range(FILES):
        puppet.write(f"{name}/{number}", "new\n")
    return time.perf_counter() - start


@contextlib.contextmanager
def team_of_two(server=None, proxied=False):
    with stage.staged("shared") as staged:
        staged.scene.sh(f"mkdir code && (cd code && seq {TURNS * EACH_TURN} | xargs touch)")
        staged.scene.sh("git add . && git commit -qm code")
        with contextlib.closing(Team(staged.scene, server)) as team:
            alice = team.join("alice", proxied=proxied)
            team.join("bob")
            alice.untouched = stage.sh(alice, "ls -l code >/dev/null && ls code/*").split()
            yield team, alice


def fill_new_directory(agent):
    """The seconds, and the round trips if a proxy counts them."""
    os.sync()
    time.sleep(2)
    if agent.proxy:
        agent.proxy.await_quiet()
    return stage.call(agent, new_directory), len(agent.proxy.queries) if agent.proxy else 0


def table(names):
    os.sync()
    time.sleep(3)
    opens = history.in_turns(list(names), TURNS, first_changes)
    fills = history.in_turns(list(names), NEW_DIRECTORIES, fill_new_directory)
    for agent, name in names.items():
        seconds, trips = (statistics.median(column) for column in zip(*fills[agent]))
        print(f"| {name} | {statistics.median(sum(opens[agent], [])) * 1e6:,.0f} | {seconds * 1000:,.0f}"
              f"{f', {trips} round trips' if trips else ''} |", flush=True)


def costs():
    print(f"\n| Sharing | a first change, µs | {FILES:,} files in a new directory, ms |\n|---|---|---|")
    with team_of_two() as (_, alone), team_of_two() as (_, local):
        alone.sh("axisfs share off")
        table({alone: "off", local: "worktrees"})
    with contextlib.closing(Server(durable=True)) as server:
        with team_of_two(server) as (_, few), team_of_two(server) as (team, many):
            team.sql(CROWD)
            table({few: "a server on loopback", many: f"the same, with {TREES} more trees and their {LOCKS:,} locks"})
        with team_of_two(server, proxied=True) as (_, far):
            far.proxy.delay = 0.02
            table({far: "a server 20 ms away"})
