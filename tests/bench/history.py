"""What this build costs beside another, and how the commands fare with many kept versions."""
import glob
import json
import os
import statistics
import time

from bench import growth, stage, workloads
from support import puppet

SIZES = [1000, 100000]
BATCH = 1000
TIMINGS = 15
EDITED = [f"code/part0/module0/unit0/file{number}.txt" for number in range(10)]


class Build:
    """One build of axisfs, mounted over a copy of its own."""

    def __init__(self, scene, template, name, program=None):
        self.root, programs = scene.path(name), scene.path(name + ".bin")
        scene.sh(f"cp -a {template} {self.root} && mkdir {programs} && git -C {self.root} status")
        os.symlink(program or scene.path("bin/axisfs"), programs + "/axisfs")
        launcher = ["env", f"PATH={programs}:{scene.environment['PATH']}"]
        self.daemon = scene.daemon(self.root, self.root, launcher=launcher)
        self.agent = scene.agent("bench", self.root, [*launcher, "axisfs", "run", "--agent", "bench", "--"])

    def catch_up(self):
        """Has the daemon do now what it would do in the background. A build without a history fails harmlessly."""
        stage.run(self.agent, "axisfs history --forget no-such-file")

    def measure(self, workload):
        """The work's time, and the daemon's processor time until it has caught up."""
        stage.call(self.agent, workloads.shell, workload.prepare + "\naxisfs unlock --all")
        self.catch_up()
        os.sync()
        time.sleep(0.1)
        before = growth.processor_time(self.daemon)
        seconds = stage.call(self.agent, workloads.timed, workload.work)
        self.catch_up()
        spent = growth.processor_time(self.daemon) - before
        stage.call(self.agent, workloads.shell, workload.tidy + "\naxisfs unlock --all")
        self.catch_up()
        return seconds, spent


def in_turns(builds, rounds, measure):
    """Build -> its results. Each goes first as often as the other."""
    results = {build: [] for build in builds}
    for turn in range(rounds):
        for build in builds[::-1] if turn % 2 else builds:
            results[build].append(measure(build))
    return results


def costs(scene, template, options):
    builds = [Build(scene, template, "other", os.path.abspath(options.against)), Build(scene, template, "this")]
    print("\n| Work | other build, ms | this build, ms | ratio | the daemon's processor time, ms |")
    print("|---" * 5 + "|")
    for workload in workloads.WORKLOADS:
        if any(word in workload.name for word in options.case or [""]):
            results = in_turns(builds, options.rounds, lambda build: build.measure(workload))
            (other, other_spent), (this, spent) = ([statistics.median(column) * 1000 for column in zip(*results[build])]
                                                   for build in builds)
            print(f"| {workload.name} | {other:.0f} | {this:.0f} | {this / other:.2f} | "
                  f"{other_spent:.0f} and {spent:.0f} |", flush=True)


def make_and_remove(first, count):
    """Leaves `count` versions, each with a path and a content of its own."""
    os.mkdir("gone")
    for number in range(first, first + count):
        puppet.write(f"gone/{number}", f"version {number}\n" * 40)
    for path in glob.glob("gone/*"):
        os.unlink(path)
    os.rmdir("gone")


def fill(build, count):
    for first in range(0, count, BATCH):
        stage.call(build.agent, make_and_remove, first, min(BATCH, count - first))
        build.agent.sh("axisfs unlock --all")
    for path in EDITED:
        build.agent.write(path)
    build.catch_up()
    assert int(stage.sh(build.agent, "axisfs history --json | wc -l")) == count
    build.id = json.loads(build.agent.sh("axisfs history --json gone/0"))["id"]


def time_commands(build):
    commands = ["git status", "axisfs status", "axisfs status --json", "axisfs history gone/0",
                f"axisfs restore {build.id} gone/0"]
    times = [stage.call(build.agent, workloads.timed, command) for command in commands]
    build.agent.sh("rm -r gone")
    return times


def many_versions(scene, template, options):
    sizes = [max(1, round(size * options.scale)) for size in SIZES]
    builds = [Build(scene, template, f"versions{number}") for number in range(len(sizes))]
    for build, size in zip(builds, sizes):
        fill(build, size)
    os.sync()
    results = in_turns(builds, TIMINGS, time_commands)
    print("\n| Kept versions | git status, ms | status | status --json | history PATH | restore of one file | "
          "the daemon's peak memory |\n" + "|---" * 7 + "|")
    for build, size in zip(builds, sizes):
        cells = " | ".join(f"{statistics.median(column) * 1000:.0f}" for column in zip(*results[build]))
        print(f"| {size:,} | {cells} | {growth.field(build.daemon.server, 'VmHWM') / 1024:.0f} MB |", flush=True)
