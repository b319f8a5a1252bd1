"""Times axisfs against the bare directory and other FUSE passthroughs. Run it with `make bench`."""
import argparse
import itertools
import os
import shutil
import statistics
import sys
import time

from bench import (bystander, chart, growth, history, hooks, repository, restart, scaling, sharing, stage, targets,
                   view, workloads)
from support.requests import RequestLog
from support.scene import Scene


def progress(text):
    print(f"\r\033[K{text}" if sys.stderr.isatty() else text, end="" if sys.stderr.isatty() else "\n", file=sys.stderr)


def prepare(target, workload):
    if workload is workloads.FIRST_STATUS:
        target.agent.call(workloads.shell, "git status")
        target.remount()
    target.agent.call(workloads.shell, workload.prepare)
    target.release()
    os.sync()
    time.sleep(0.1)


def perform(target, workload):
    if workload.work != "crew":
        return stage.call(target.agent, workloads.timed, workload.work)
    crew = [target.hire(f"crew{number}") for number in range(workloads.CREW)]
    start = time.perf_counter()
    for number, agent in enumerate(crew):
        agent.send(workloads.one_of_the_crew, number)
    for agent in crew:
        agent.receive()
    seconds = time.perf_counter() - start
    # Each takes back its own: under the own view, nobody else's git would.
    for number, agent in enumerate(crew):
        agent.sh("git checkout -q " + workloads.directory_of(number))
        agent.finish()
    return seconds


def measure(target, workload):
    prepare(target, workload)
    seconds = perform(target, workload)
    target.agent.call(workloads.shell, workload.tidy)
    target.release()
    return seconds


def count_requests(scene, template, chosen, files):
    class Counted(targets.Separate):
        name = "counted"

        def mount(self):
            self.log = RequestLog(scene, repo=self.copy)
            self.point = self.log.agent.root
            return self.log.agent

    target = Counted(scene, template)
    for workload in chosen:
        progress(f"counting requests: {workload.name}")
        prepare(target, workload)
        counts = target.log.during(lambda: perform(target, workload))
        target.agent.call(workloads.shell, workload.tidy)
        yield {code: count / (workload.operations or files) for code, count in counts.most_common()}


def compare(scene, template, options):
    chosen = [workload for workload in [*workloads.WORKLOADS, workloads.FIRST_STATUS, *workloads.REAL]
              if any(word in workload.name for word in options.only.split(","))]
    if set(chosen) & set(workloads.REAL):
        repository.add_packages(scene, template)
        repository.add_other_branch(scene, template, workloads.SWITCHED)
    kinds = [targets.Bare, *targets.OURS, *([] if options.no_peers else targets.PEERS)]
    mounted = [kind(scene, template) for kind in kinds]
    times = {(workload.name, kind.name): [] for workload in chosen for kind in kinds}
    for workload, turn in itertools.product(chosen, range(options.rounds)):
        progress(f"{workload.name}: round {turn + 1} of {options.rounds}")
        start = turn % len(mounted)
        for target in mounted[start:] + mounted[:start]:
            times[workload.name, target.name].append(measure(target, workload))
    requests = list(count_requests(scene, template, chosen, options.files))
    progress("")

    names = [kind.name for kind in kinds[1:]]
    print(f"| Work | bare, ms | goal | {' | '.join(names)} | requests per operation |\n|" + "---|" * (len(names) + 4))
    rows = {}
    for workload, counts in zip(chosen, requests):
        bare = statistics.median(times[workload.name, "bare"])
        rows[workload.name] = [statistics.median(times[workload.name, name]) / bare for name in names]
        detail = " " + ", ".join(f"{code} {count:.2f}" for code, count in counts.items()) if options.opcodes else ""
        ratios = " | ".join(f"{ratio:.2f}" for ratio in rows[workload.name])
        print(f"| {workload.name} | {bare * 1000:.0f} | {workload.limit} | {ratios} | "
              f"{sum(counts.values()):.2f}{detail} |", flush=True)
    if options.chart:
        chart.draw(options.chart, names, rows)


def on_generated_repository(options):
    needed = ["rg", *([] if options.no_peers else [peer.name for peer in targets.PEERS])]
    for program in [] if options.only in ("cost", "versions", "view") else needed:
        if not shutil.which(program):
            sys.exit(f"{program} is not installed. Run: scripts/install-packages bench")

    scene = Scene()
    try:
        del scene.environment["G_SLICE"]
        progress(f"generating {options.files:,} files")
        template = repository.generate(scene, "template", options.files)
        repository.generate_archive(scene, workloads.ARCHIVED)
        if options.only not in ("growth", "flat", "cost", "versions", "view"):
            compare(scene, template, options)
        if options.only in ("", "cost") and options.against:
            history.costs(scene, template, options)
        if options.only in ("", "versions"):
            history.many_versions(scene, template, options)
        if options.only in ("", "view"):
            view.costs(scene, template)
        if options.only in ("", "growth") and not options.no_growth:
            progress("measuring growth\n")
            for row in itertools.chain(growth.claims(scene, template), growth.lag(scene, template),
                                       growth.size(scene, options.files), growth.size(scene, 10 * options.files)):
                print("%s: %s" % row, flush=True)
        if options.only in ("", "flat") and not options.no_growth:
            for row in itertools.chain(*(growth.one_directory(scene, count) for count in (10000, 100000)),
                                       *(growth.large_commit(scene, count) for count in (5000, 50000))):
                print("%s: %s" % row, flush=True)
    finally:
        scene.close()


def main():
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("--only", default="",
                        help="the workloads with one of these words, between commas, in their name; or growth, flat, "
                             "cost, versions, view, sharing or bystander")
    parser.add_argument("--against", metavar="PROGRAM", help="for 'cost': another build of axisfs, by its full path")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--files", type=int, default=20000)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-growth", action="store_true")
    parser.add_argument("--opcodes", action="store_true", help="show which requests are sent")
    parser.add_argument("--chart", help="also write an SVG chart to this file, by its full path")
    parser.add_argument("--no-bystander", action="store_true")
    parser.add_argument("--case", action="append", help="only the bystander's or cost's cases with this in their name")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the bystander's sizes, and the versions")
    parser.add_argument("--layout", choices=stage.LAYOUTS, help="the bystander's cases on one layout of mounts only")
    options = parser.parse_args()
    if options.only == "cost" and not options.against:
        parser.error("--only cost needs --against PROGRAM")
    if options.against and not os.access(options.against, os.X_OK):
        parser.error(f"there is no program at {options.against}")
    if options.chart and not os.path.isdir(os.path.dirname(options.chart)):
        parser.error(f"there is no directory for {options.chart}. Give a full path")
    if options.only not in ("bystander", "sharing"):
        on_generated_repository(options)
    if options.only in ("", "sharing"):
        sharing.costs()
    if options.only in ("", "bystander") and not options.no_bystander:
        stage.table("A bystander's longest save (and the work's time) during", bystander.CASES + restart.CASES, options)
        stage.table("Time of", scaling.CASES + hooks.CASES, options)


main()
