"""A scratch repository for one measurement, and the table of such measurements."""
import collections
import contextlib
import subprocess

from support import puppet
from support.scene import Scene

LAYOUTS = {"shared": "one mount", "separate": "a mount each"}
PATIENCE = 600

# `name` has a place for the size.
Case = collections.namedtuple("Case", "name size measure")


class Stage:
    """Alice holds the locks, bob is her peer, and the bystander has nothing to do with either."""

    def __init__(self, scene, layout):
        self.scene, self.layout = scene, layout

    def mount(self):
        self.alice, self.bob, self.bystander = self.scene.agents(self.layout, "alice", "bob", "bystander")

    def hold(self, count):
        """Alice locks `count` paths in held/. They need not exist, which makes this quick."""
        sh(self.alice, f"mkdir -p held && seq -f held/%.0f {count} | xargs -n 10000 axisfs lock")


def sh(agent, command):
    """Like Agent.sh, with the patience for a build that is slow."""
    done = run(agent, command)
    assert done.returncode == 0, f"{command}: exit {done.returncode}: {done.stderr[-300:]}"
    return done.stdout


def run(agent, command):
    return call(agent, puppet.run, command)


def call(agent, function, *arguments):
    agent.send(function, *arguments)
    return agent.receive(PATIENCE)


@contextlib.contextmanager
def staged(layout):
    scene = Scene()
    try:
        del scene.environment["G_SLICE"]
        scene.sh("git config gc.auto 0")
        yield Stage(scene, layout)
    finally:
        scene.close()


def cell(case, size, layout):
    """A measurement that fails is a result too, and the others go on."""
    try:
        with staged(layout) as stage:
            return case.measure(stage, size)
    except (AssertionError, OSError, subprocess.SubprocessError) as error:
        return "failed: " + " ".join(str(error).split())


def table(heading, cases, options):
    sized = [(case, max(1, round(case.size * options.scale))) for case in cases]
    words = options.case or [""]
    chosen = [(case, size) for case, size in sized if any(word in case.name.format(case.size) for word in words)]
    layouts = [options.layout] if options.layout else list(LAYOUTS)
    if chosen:
        print(f"\n| {heading} | {' | '.join(map(LAYOUTS.get, layouts))} |\n|" + "---|" * (len(layouts) + 1), flush=True)
    for case, size in chosen:
        cells = [cell(case, size, layout) for layout in layouts]
        print(f"| {case.name.format(size)} | {' | '.join(cells)} |", flush=True)
