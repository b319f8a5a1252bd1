"""The longest that an agent's save takes while other agents do something large or slow."""
import fcntl
import os
import signal
import time

from bench import growth, saver, workloads
from bench.stage import Case, call, run, sh
from support import puppet
from support.scene import wait_until
from support.terminal import Terminal

GOAL_MS = 50
LEASE_SECONDS = 1
WATCH_SECONDS = 3


def during(stage, work):
    """The table's cell: the longest save, and in brackets that of the same loop with no mount, and the work's time."""
    os.mkdir(stage.scene.path("bare"))
    savers = [stage.bystander, stage.scene.agent("bare", stage.scene.path("bare"))]
    os.sync()
    for agent in savers:
        agent.call(saver.start)
    began = time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    # What the work leaves to the daemon, such as removing the undo's copies, counts too.
    time.sleep(0.5)
    (longest, errors), (bare, _) = (call(agent, saver.stop) for agent in savers)
    figure = ", ".join([f"{longest * 1000:.0f} ms", *errors])
    marked = f"**{figure}**" if errors or longest * 1000 >= GOAL_MS else figure
    return f"{marked} (bare {bare * 1000:.0f} ms; {seconds:.1f} s)"


def undo(stage, count):
    paths = [f"{stage.scene.repo}/many/{number // 100}/{number}" for number in range(count)]
    for path in paths:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        puppet.write(path, "committed\n")
    stage.scene.sh("echo committed > the-last && git add . && git commit -qm many", timeout=600)
    for path in paths:
        puppet.append(path, "edited\n")
    stage.mount()
    # git goes in the order of the names, so it has reset every other file when it is refused.
    stage.alice.write("the-last")

    def reset():
        said = run(stage.bob, "git reset -q --hard").stderr
        assert "nothing was changed" in said, said[-300:]
    return during(stage, reset)


def rename(stage, count):
    stage.mount()
    stage.hold(count)
    cell = during(stage, lambda: call(stage.alice, os.rename, "held", "moved"))
    assert "locked by alice" in run(stage.bob, f"touch moved/{count}").stderr, "the locks did not follow"
    return cell


def listing(stage, count):
    stage.mount()
    peaks, daemon = [call(stage.bob, workloads.list_locks)], stage.bob.daemon.server
    stage.hold(count)
    # This starts the daemon's peak anew.
    puppet.write(f"/proc/{daemon}/clear_refs", "5")
    before = growth.field(daemon, "VmHWM")
    cell = during(stage, lambda: peaks.append(call(stage.bob, workloads.list_locks)))
    return (f"{cell}; daemon {(growth.field(daemon, 'VmHWM') - before) / 1024:+.0f} MB, "
            f"command {(peaks[1] - peaks[0]) / 1024:+.0f} MB")


def holder_exits(stage, count):
    stage.mount()
    stage.hold(count)

    def leave():
        stage.alice.finish()
        if stage.layout == "separate":
            stage.scene.sh("axisfs unmount " + stage.alice.root, "/", timeout=600)
        wait_until(lambda: run(stage.bob, f"touch held/1 held/{count}").returncode == 0, 120)
    return during(stage, leave)


def watch(stage, count):
    stage.mount()
    stage.hold(count)

    def look():
        terminal = Terminal(stage.scene, stage.bob.root)
        wait_until(lambda: "alice" in terminal.tmux("capture-pane", "-p"), 60)
        time.sleep(WATCH_SECONDS)
    return during(stage, look)


def on_big_file(command):
    def measure(stage, mebibytes):
        stage.scene.sh(f"dd if=/dev/zero of=big bs=1M count={mebibytes} status=none", timeout=600)
        stage.mount()
        return during(stage, lambda: sh(stage.bob, command))
    return measure


def replace(stage, mebibytes):
    stage.mount()

    def save():
        sh(stage.bob, f"dd if=/dev/zero of=new bs=1M count={mebibytes} status=none && mv new README")
    return during(stage, save)


def overflow(stage, count):
    stage.scene.sh(f"mkdir many && cd many && seq {count // 100} | xargs mkdir && "
                   "for directory in *; do echo $directory/{1..100}; done | xargs touch", timeout=600)
    stage.mount()
    sh(stage.bystander, "find many -size +1")

    def change():
        stage.scene.sh("chmod -R g+w " + stage.scene.behind("many"), timeout=600)
        time.sleep(2)
    return during(stage, change)


def leased(stage, _):
    stage.mount()
    # The kernel asks for the lease back with a signal, which would end the benchmark.
    signal.signal(signal.SIGIO, signal.SIG_IGN)

    def open_leased():
        with open(stage.scene.behind("README")) as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            stage.bob.send(puppet.append, "README", "bob\n")
            wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_UNLCK)
            time.sleep(LEASE_SECONDS)
        stage.bob.receive()
    return during(stage, open_leased)


CASES = [
    Case("nothing else happens", 1, lambda stage, _: stage.mount() or during(stage, lambda: time.sleep(2))),
    *(Case("undo of `git reset --hard`, {:,} files", count, undo) for count in (10000, 25000)),
    *(Case("rename of a directory, {:,} locks", count, rename) for count in (20000, 200000)),
    Case("`axisfs locks`, {:,} locks", 200000, listing),
    Case("exit of the holder of {:,} locks", 200000, holder_exits),
    Case("`axisfs watch`, {:,} locks", 50000, watch),
    Case("`cp` of {:,} MiB", 1024, on_big_file("cp big copy")),
    # git changes the file in place, so a hard link would not keep it for the undo.
    Case("git appends to {:,} MiB", 1024, on_big_file('GIT_TRACE="$PWD/big" git version')),
    Case("git overwrites {:,} MiB", 1024, on_big_file("git log --output=big")),
    Case("`O_TRUNC` of {:,} MiB", 1024, on_big_file(": > big")),
    Case("`fallocate` and `O_TRUNC` of {:,} MiB, beside renames of a directory", 1024,
         on_big_file("mkdir d; for i in {1..200}; do mv d e; mv e d; done & "
                     "fallocate -l $(stat -c %s big) more; : > big; wait")),
    Case("a save by rename of {:,} MiB", 1024, replace),
    Case("`chmod -R` behind the mount, {:,} known files", 200000, overflow),
    Case("open of a leased file", 1, leased),
]
