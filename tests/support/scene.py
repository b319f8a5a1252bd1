"""A scratch repository with real mounts and agents, and the cleaning up after them."""
import contextlib
import glob
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time

from support import puppet
from support.agent import COMMAND, Agent

PROJECT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
AXISFS = os.path.abspath(os.environ.get("AXISFS", PROJECT + "/build/axisfs"))
FILES = {
    ".gitignore": "out/\n*.log\n",
    "README": "readme\n",
    "notes.txt": "notes\n",
    "src/main.c": "main\n",
    "src/util.c": "util\n",
    "src/net/socket.c": "socket\n",
}


def wait_until(condition, seconds=10):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        last_chance = time.monotonic() > deadline
        value = condition()
        if value:
            return value
        assert not last_chance, f"still not so after {seconds} s"
        time.sleep(0.01)


def mounts_in(directory):
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split(b" ")[4] for line in table]
    points = [os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), point)) for point in escaped]
    return [point for point in points if point == directory or point.startswith(directory + "/")]


class Daemon(subprocess.Popen):
    """The process that a mount began as, which supervises the one that serves."""
    followers = ()

    @property
    def server(self):
        """Its pid. The first release has one process for both."""
        return wait_until(lambda: self.servers() or len(os.listdir(f"/proc/{self.pid}/task")) > 2 and [self.pid])[0]

    def servers(self):
        found = subprocess.run(["pgrep", "-x", "-P", str(self.pid), "axisfs"], capture_output=True).stdout
        return list(map(int, found.split()))

    def wait(self, timeout=None):
        """Also for a server that is following its killed supervisor."""
        status = super().wait(timeout)
        while self.followers:
            with open(self.followers.pop(), "rb") as server:
                select.select([server], [], [], timeout)
        return status

    def send_signal(self, number):
        """Stopping the supervisor would stop no request."""
        if number == signal.SIGKILL and self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                self.followers = [os.pidfd_open(pid) for pid in self.servers()]
        if number not in (signal.SIGSTOP, signal.SIGCONT):
            super().send_signal(number)
        elif self.poll() is None:
            super().send_signal(signal.SIGCONT)
            for pid in self.servers() or [self.pid]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)


class Scene:
    def __init__(self):
        self.directory = os.path.realpath(tempfile.mkdtemp(prefix="axisfs-test-"))
        os.chmod(self.directory, 0o755)
        self.processes, self.daemons, self.backing = [], [], None
        os.mkdir(self.path("bin"))
        os.symlink(AXISFS, self.path("bin/axisfs"))
        reports = f"log_path={self.path('sanitizer')}"
        self.environment = {
            "PATH": f"{self.path('bin')}:{os.environ['PATH']}:/usr/sbin:/sbin", "HOME": self.directory,
            "LC_ALL": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1", "G_SLICE": "always-malloc",
            "ASAN_OPTIONS": reports, "UBSAN_OPTIONS": reports, "TSAN_OPTIONS": reports + ":die_after_fork=0",
        }
        with open(self.path(".gitconfig"), "w") as config:
            config.write("[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
        self.use_repository(self.path("repo"))

    def path(self, name):
        return os.path.join(self.directory, name)

    def use_repository(self, path, git="git init -q"):
        """Fills `path` with FILES and makes it the scene's repository. git=None leaves it a plain directory."""
        for name, text in FILES.items():
            os.makedirs(os.path.dirname(os.path.join(path, name)), exist_ok=True)
            puppet.write(os.path.join(path, name), text)
        self.adopt(path)
        if git:
            self.sh(git + " && git add . && git commit -qm start")

    def adopt(self, path):
        """Makes an existing directory the scene's repository."""
        if self.backing is not None:
            os.close(self.backing)
        self.repo, self.backing = path, os.open(path, os.O_RDONLY | os.O_DIRECTORY)

    def behind(self, path):
        """A path to the backing file that passes beneath any mount over the repository."""
        return f"/proc/{os.getpid()}/fd/{self.backing}/{path}"

    def on_disk(self, path):
        """The backing file's text, or None."""
        with contextlib.suppress(FileNotFoundError):
            return puppet.read(self.behind(path))

    def run(self, command, cwd=None, timeout=60, **options):
        """Runs a shell command as a guest, in a session of its own."""
        return puppet.run(command, cwd=cwd or self.repo, env=self.environment, start_new_session=True,
                          timeout=timeout, **options)

    def sh(self, command, cwd=None, **options):
        done = self.run(command, cwd, **options)
        assert done.returncode == 0, f"{command}: exit {done.returncode}: {done.stderr}"
        return done.stdout

    def start(self, command, cwd=None, environment=None, kind=subprocess.Popen, **options):
        """Starts a process in a session of its own, which ends with the scene."""
        options.setdefault("stdin", subprocess.DEVNULL)
        process = kind(command, cwd=cwd or self.directory, start_new_session=True,
                       env={**self.environment, **(environment or {})}, **options)
        self.processes.append(process)
        return process

    def daemon(self, point, *arguments, launcher=(), **options):
        """Starts `axisfs mount --foreground ARGUMENTS`, and waits until `point` answers."""
        daemon = self.start([*launcher, "axisfs", "mount", "--foreground", *arguments], kind=Daemon, **options)
        self.daemons.append(daemon)

        def answers():
            assert daemon.poll() is None, f"axisfs mount {' '.join(arguments)}: exit {daemon.returncode}"
            return point in mounts_in(point) and os.path.exists(point + "/.axis/whoami")
        wait_until(answers, 30)
        return daemon

    def agent(self, name, root=None, launcher=(), **options):
        """A process that works in `root`. Without a name, it is whoever the mount says it is."""
        root = root or self.repo
        agent = Agent(name, root, self.start([*launcher, *COMMAND], root, stdin=subprocess.PIPE,
                                             stdout=subprocess.PIPE, **options))
        agent.name = name or agent.read(".axis/whoami").strip()
        return agent

    def mount(self, name, *flags, repo=None, **options):
        """An agent with a mount of its own."""
        point = self.path("mount-" + name)
        os.makedirs(point, exist_ok=True)
        daemon = self.daemon(point, "--agent", name, *flags, repo or self.repo, point, **options)
        agent = self.agent(name, point)
        agent.daemon = daemon
        return agent

    def mount_in_place(self, *flags, **options):
        return self.daemon(self.repo, *flags, self.repo, **options)

    def run_agent(self, name, *flags, **options):
        """An agent under `axisfs run`."""
        return self.agent(name, launcher=["axisfs", "run", "--agent", name, *flags, "--"], **options)

    def start_agent(self, name, *flags, **options):
        """An agent under `axisfs start`."""
        return self.agent(name, launcher=["axisfs", "start", "--agent", name, *flags, "--"], **options)

    def viewers(self, layout, *names):
        """Agents that have their own view of git."""
        if layout == "separate":
            return [self.mount(name, "--own-view") for name in names]
        if self.repo not in mounts_in(self.repo):
            self.mount_in_place()
        return [self.start_agent(name) for name in names]

    def agents(self, layout, *names, flags=(), **options):
        """Agents with a mount each ("separate"), or on one mount over the repository ("shared")."""
        if layout == "separate":
            return [self.mount(name, *flags, **options) for name in names]
        daemon = self.mount_in_place(*flags, **options)
        agents = [self.run_agent(name) for name in names]
        for agent in agents:
            agent.daemon = daemon
        return agents

    def end_processes(self, processes):
        for process in processes:
            # Only while it has not been reaped is the id still that of our process.
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(OSError):
                    stream.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)

    def unmount_all(self):
        for point in reversed(mounts_in(self.directory)):
            for command in (["axisfs", "unmount"], ["umount", "--no-canonicalize", "-f", "-l"], ["fusermount3", "-uz"]):
                if point in mounts_in(point):
                    # Not subprocess.run, which after a timeout would wait for a process stuck in the mount.
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        self.start([*command, point], stderr=subprocess.DEVNULL).wait(20)

    def hidden_crashes(self):
        """What the lock databases' events say of servers that ended by themselves, and were replaced."""
        found = set()
        for path in glob.glob(self.path("*/.git/axis/locks.db*")) + glob.glob(self.path("*/.git/*/*/axis/locks.db*")):
            with contextlib.suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                found.update(re.findall(rb"(got signal (?!9;)\d+|ended with status \d+);", file.read(1 << 28) or b""))
        return found

    def close(self):
        """Fails if a daemon crashed or would not end, a mount stayed, or a sanitizer spoke."""
        running = [daemon for daemon in self.daemons if daemon.poll() is None]
        crashed = [daemon.returncode for daemon in self.daemons
                   if daemon.returncode not in (None, 0, 1, -signal.SIGKILL)]
        for daemon in running:
            daemon.send_signal(signal.SIGCONT)
        self.end_processes([process for process in self.processes if process not in self.daemons])
        os.close(self.backing)
        self.unmount_all()
        for daemon in running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.wait(20)
        crashed += [daemon.returncode for daemon in running if daemon.returncode not in (0, -signal.SIGKILL)]
        self.end_processes(self.daemons)
        reports = "".join(map(puppet.read, glob.glob(self.path("sanitizer.*"))))
        assert not mounts_in(self.directory), "a mount was left behind"
        crashed += self.hidden_crashes()
        shutil.rmtree(self.directory, ignore_errors=True)
        assert not reports, reports
        assert not crashed, f"daemons ended with {crashed}; None is one that did not end"
