"""Work whose time has to grow no faster than the work itself. Each is timed at two sizes."""
import statistics

from bench import workloads
from bench.stage import Case, call, sh


def milliseconds(*seconds):
    return f"{statistics.median(seconds) * 1000:,.0f} ms"


def two_listings(stage, count):
    stage.mount()
    stage.hold(count)
    listing = f"test $(ls -U .axis/locks/held | wc -l) = {count}"
    return milliseconds(call(stage.bob, workloads.timed, f"{listing} & {listing}; wait $!"))


def deep_listing(stage, levels):
    stage.mount()
    sh(stage.alice, "axisfs lock " + "d/" * levels + "file")
    return milliseconds(call(stage.bob, workloads.timed, "ls -R .axis/locks | grep -x file"))


def commits(stage):
    times = []
    for number in range(5):
        stage.bob.write("README", f"version {number}\n")
        times.append(call(stage.bob, workloads.timed, "git commit -qm edit README"))
    return milliseconds(*times)


def commit_beside_locked(stage, count):
    stage.mount()
    stage.hold(count)
    return commits(stage)


def commit_beside_written(stage, count):
    """Unlike those of `axisfs lock`, these locks are compared with each new HEAD."""
    stage.mount()
    sh(stage.alice, f"mkdir held && seq -f held/%.0f {count} | xargs touch")
    return commits(stage)


CASES = [
    *(Case("two listings of `.axis/locks` at once, {:,} locks", count, two_listings) for count in (5000, 50000)),
    *(Case("`ls -R .axis/locks`, {:,} levels", levels, deep_listing) for levels in (100, 1000)),
    *(Case("commit beside {:,} locks of `axisfs lock`", count, commit_beside_locked) for count in (10000, 50000)),
    *(Case("commit beside {:,} written files", count, commit_beside_written) for count in (10000, 50000)),
]
