"""What is timed. Each function runs inside the process of the agent that is measured."""
import collections
import os
import subprocess
import time

from bench.repository import PROGRAMS
from support import puppet

ARCHIVED = 5000
SAVES = 1000

# `operations` is what the requests are counted per; None stands for the files of the repository.
Workload = collections.namedtuple("Workload", "name limit operations work prepare tidy", defaults=("", ""))

UNTAR = "tar xf ~/archive.tar --no-same-owner -C "
WORKLOADS = [
    Workload("git status", 1.2, None, "git status --porcelain", "git status; git status"),
    Workload("find", 1.2, None, "find . -name .git -prune -o -type f -size +1 -print", "find . -size +1; find ."),
    Workload("compile C", 1.3, PROGRAMS, "cd c && for f in *.c; do cc -O1 -Iinclude -c $f; done", "cat c/*.c c/*/*",
             "rm c/*.o"),
    Workload("save by rename", 2.2, SAVES, "saves", "", "git checkout -q code"),
    Workload("rg", 4, None, "rg -c 'needle|static static static' .", "rg -c x .; rg -c x ."),
    Workload("rm -rf", 4, ARCHIVED, "rm -rf new", f"mkdir new; {UNTAR} new; find new -size +1"),
    Workload("write 256 MB", 4, 256, "dd if=/dev/zero of=big bs=1M count=256 status=none", "", "rm big"),
    Workload("re-read 256 MB", 4, 256, "dd if=big of=/dev/null bs=1M status=none",
             "dd if=/dev/zero of=big bs=1M count=256; sleep 0.1; cat big; cat big", "rm big"),
    Workload("untar, locked", 7, ARCHIVED, UNTAR + "new", "mkdir new", "rm -rf new"),
    Workload("untar, ignored", 6, ARCHIVED, UNTAR + "out", "mkdir out", "rm -rf out"),
]
NPM_CI = "cd web && npm ci --offline --ignore-scripts --no-audit --no-fund --cache ~/npm"
SWITCHED, CREW = 2000, 8
# What people wait for. The first two need repository.add_packages.
REAL = [
    Workload("npm ci", "", 1, NPM_CI, "", "rm -rf web/node_modules"),
    Workload("TypeScript build", 1.5, 1, "cd web && node_modules/.bin/tsc",
             NPM_CI + "; node_modules/.bin/tsc; rm -r out", "rm -rf web/node_modules web/out"),
    Workload("git switch", 1.5, SWITCHED, "git switch -q other", "sleep 2; git status", "git switch -q main; sleep 3"),
    Workload("eight agents", "", CREW, "crew", "sleep 2; git status; git status"),
]
FIRST_STATUS = Workload("first git status", 9, None, "git status --porcelain")


def shell(command):
    subprocess.run(["bash", "-ec", command], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def saves():
    for number in range(SAVES):
        puppet.save_by_rename(f"code/part0/module0/unit{number % 10}/file{number // 10 % 5}.txt", "saved\n" * 100)


def directory_of(member):
    return f"code/part0/module{member}"


def one_of_the_crew(number):
    """Searches, edits and looks at git, in a directory of its own."""
    directory = directory_of(number)
    for turn in range(3):
        shell(f"rg -c 'static static' {directory}")
        for file in range(20):
            path = f"{directory}/unit{turn}/file{file}.txt"
            puppet.save_by_rename(path, puppet.read(path) + "edited\n")
        shell(f"git --no-optional-locks status --porcelain; git diff --stat {directory}")


def timed(work):
    start = time.perf_counter()
    saves() if work == "saves" else shell(work)
    return time.perf_counter() - start


def open_times(paths):
    """The seconds that opening each file for writing takes."""
    times = []
    for path in paths:
        start = time.perf_counter()
        descriptor = os.open(path, os.O_WRONLY)
        times.append(time.perf_counter() - start)
        os.close(descriptor)
    return times


def delays(backing, mounted):
    """The milliseconds until the making, the growing and the removal of a file each show through the mount."""
    def size():
        return os.path.getsize(mounted + "/lag") if os.path.exists(mounted + "/lag") else None

    times = []
    for wanted in [1, 2, None] * 100:
        size()
        puppet.append(backing + "/lag", "x") if wanted else os.unlink(backing + "/lag")
        start = time.perf_counter()
        while size() != wanted and time.perf_counter() < start + 5:
            time.sleep(0.0005)
        times.append((time.perf_counter() - start) * 1000)
    return times


def list_locks():
    """The peak memory of `axisfs locks`, in KB. The kernel counts that of the process that started it as a floor."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawnp("axisfs", ["axisfs", "locks"], os.environ, file_actions=quiet), 0)
    assert status == 0, "axisfs locks failed"
    return usage.ru_maxrss
