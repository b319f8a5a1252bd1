"""What a claim costs, and how the costs and the daemon grow."""
import glob
import os
import statistics
import time

from bench import repository, stage, workloads
from support import puppet
from support.scene import wait_until

CLAIMS = 1000


def claim_cost(agent):
    """Microseconds by which a first open for writing exceeds one of an ignored file, which claims nothing."""
    paths = sorted(agent.call(glob.glob, "code/part0/*/*/*.txt"))[:CLAIMS]
    agent.sh(f"mkdir -p out && cd out && touch $(seq {CLAIMS})")
    mixed = [path for number, locked in enumerate(paths) for path in (locked, f"out/{number + 1}")]
    rounds = []
    for _ in range(5):
        times = agent.call(workloads.open_times, mixed)
        rounds.append((statistics.median(times[0::2]), statistics.median(times[1::2])))
        agent.sh("axisfs unlock --all")
    first, ignored = (statistics.median(column) * 1e6 for column in zip(*rounds))
    return f"{first - ignored:.0f} µs more than an open that claims nothing ({first:.0f} µs in all)"


def claims(scene, template):
    scene.sh(f"cp -a {template} {scene.path('claims')}")
    scene.adopt(scene.path("claims"))
    agent, holder = scene.agents("shared", "bench", "holder")
    yield "first claim", claim_cost(agent)
    others = [scene.run_agent(f"other{number}") for number in range(30)]
    for other in others:
        other.write(other.name)
    yield "first claim, 32 agents", claim_cost(agent)
    holder.sh("seq -f 'held/%g' 100000 | xargs -n 10000 axisfs lock")
    yield "first claim, 100,000 locks", claim_cost(agent)


def lag(scene, template):
    """How long a change behind the mount takes to show in stat."""
    scene.adopt(template)
    agent = scene.mount("watching")
    delays = sorted(agent.call(workloads.delays, scene.repo + "/code", "code"))
    yield "lag of stat and new names", f"median {delays[len(delays) // 2]:.0f} ms, worst {delays[-1]:.0f} ms"


def field(pid, name):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(name + ":"))


def switches(pid):
    return sum(field(f"{pid}/task/{thread}", "voluntary_ctxt_switches") for thread in os.listdir(f"/proc/{pid}/task"))


def size(scene, count):
    scene.adopt(repository.generate(scene, f"files{count}", count))
    daemon = scene.mount_in_place(launcher=["prlimit", "--nofile=1024"])
    agent = scene.run_agent("bench")
    costs = []
    for name, work in (("git status", "git status"), ("rg", "rg -c x .")):
        seconds = sorted(agent.call(workloads.timed, work) for _ in range(5))
        costs.append(f"{name} {seconds[2] / count * 1e6:.1f} µs a file")
    agent.write("code/held.txt")
    time.sleep(4)
    before = switches(daemon.server)
    time.sleep(3)
    yield f"{count:,} files", (f"{', '.join(costs)}; peak {field(daemon.server, 'VmHWM') / 1024:.0f} MB, "
                               f"{len(os.listdir(f'/proc/{daemon.server}/fd'))} descriptors, "
                               f"{switches(daemon.server) - before} wakeups in 3 idle seconds")


def processor_time(daemon):
    fields = puppet.read(f"/proc/{daemon.server}/stat").rsplit(")")[-1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def make_and_remove(count):
    os.mkdir("flat")
    for number in range(count):
        puppet.write(f"flat/{number}", "text\n")
    workloads.shell("rm -r flat")


def one_directory(scene, count):
    scene.use_repository(scene.path(f"flat{count}"))
    daemon = scene.mount_in_place()
    agent = scene.start_agent("bench")
    stage.call(agent, make_and_remove, count)
    wait_until(lambda: time.sleep(1) or not agent.call(os.listdir, ".axis/locks"), 300)
    time.sleep(4)
    yield (f"{count:,} files made and removed in one directory",
           f"{processor_time(daemon) / count * 1e6:.0f} µs of the daemon's processor time a file")


def large_commit(scene, count):
    seconds = []
    for name in ("bare", "mounted"):
        scene.use_repository(scene.path(f"{name}{count}"))
        scene.sh("git config gc.auto 0")
        if name == "mounted":
            scene.mount_in_place()
        agent = scene.start_agent(name) if name == "mounted" else scene.agent(name)
        stage.call(agent, repository.fill, "code", count)
        os.sync()
        time.sleep(4)
        seconds.append(stage.call(agent, workloads.timed, "git add -A && git commit -qm all"))
    yield (f"add -A and commit of {count:,} new files",
           f"{seconds[1] / count * 1e6:.0f} µs a file, {seconds[1] / seconds[0]:.1f} times the bare directory's")
