"""A PostgreSQL server of the tests' own, on loopback."""
import contextlib
import glob
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile

from support.scene import wait_until

# Everybody else is trusted.
ACCESS = "host all guarded 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


# The server and the pooler refuse to run as root.
USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


class Server:
    """`durable` has it sync each commit, as a real one does."""

    def __init__(self, durable=False):
        installed = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
        assert installed, "PostgreSQL is not installed. Run: scripts/install-packages test"
        self.programs, self.durable, self.process = installed[-1], durable, None
        self.directory, self.port = tempfile.mkdtemp(prefix="axisfs-server-"), free_port()
        self.numbers = itertools.count()
        if USER:
            shutil.chown(self.directory, "nobody")
        subprocess.run([self.programs + "/initdb", "--no-sync", "-U", "postgres", "-A", "trust", "--locale=C", "data"],
                       cwd=self.directory, check=True, stdout=subprocess.DEVNULL, **USER)
        with open(self.directory + "/data/pg_hba.conf", "w") as access:
            access.write(ACCESS)
        self.start()
        self.sql("CREATE USER team; CREATE USER stranger; CREATE USER guarded PASSWORD 'hunter2' IN ROLE team")

    def start(self):
        with open(self.directory + "/log", "a") as log:
            self.process = subprocess.Popen(
                [self.programs + "/postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "",
                 "-c", "shared_buffers=64MB", *([] if self.durable else ["-F"])],
                cwd=self.directory, stdout=log, stderr=log, **USER)
        wait_until(lambda: self.psql("SELECT 1").returncode == 0, 60)

    def stop(self, how=signal.SIGINT):
        """With SIGQUIT, as in a crash."""
        self.process.send_signal(how)
        self.process.wait(60)

    def psql(self, text, database="postgres", user="postgres", port=None):
        return subprocess.run([self.programs + "/psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p",
                               str(port or self.port), "-U", user, database], input=text, capture_output=True,
                              text=True)

    def sql(self, text, database="postgres", user="postgres"):
        done = self.psql(text, database, user)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def new_database(self):
        name = f"axis{next(self.numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER team")
        return name

    @contextlib.contextmanager
    def pooler(self, mode):
        """PgBouncer in front of it. Yields the port."""
        port, settings = free_port(), self.directory + "/pgbouncer.ini"
        with open(settings, "w") as file:
            file.write(f"[databases]\n* = host=127.0.0.1 port={self.port} user=team\n[pgbouncer]\npool_mode = {mode}\n"
                       f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n")
        with subprocess.Popen(["/usr/sbin/pgbouncer", "--quiet", settings], **USER) as process:
            try:
                wait_until(lambda: self.psql("SELECT 1", port=port).returncode == 0)
                yield port
            finally:
                process.kill()

    def close(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.stop(signal.SIGQUIT)
        shutil.rmtree(self.directory, ignore_errors=True)
