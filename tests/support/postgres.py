"""PostgreSQL servers for tests in Python, as postgres.h has for those in C++."""

import functools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.broker import PATIENCE, wait_until

NOBODY = 65534


@functools.cache
def program(name):
    directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join([*map(str, directories), os.environ["PATH"]]))


def as_owner(*command):
    """PostgreSQL will not run as root. It also must not outlive the test."""
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if os.geteuid() == 0 else []
    return ["setpriv", *user, "--pdeathsig=QUIT", *command]


def run(command, text=None):
    """Dropping or emptying tables can deadlock with a running broker, and is then tried again."""
    for _ in range(3):
        done = subprocess.run(
            command, input=text, text=True, capture_output=True, check=False, cwd="/"
        )
        if "deadlock detected" not in done.stderr:
            break
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def scratch_directory():
    scratch = tempfile.TemporaryDirectory(prefix="holler-")
    if os.geteuid() == 0:
        os.chown(scratch.name, NOBODY, NOBODY)
    return scratch


@functools.cache
def _new_cluster():
    scratch = scratch_directory()
    flags = ["--no-sync", "--no-locale", "-EUTF8", "-Atrust", "-Uadmin", "--wal-segsize=1"]
    data = f"{scratch.name}/data"
    run(as_owner(program("initdb"), *flags, data))
    # Brokers need no more than to own their database.
    script = "CREATE ROLE holler LOGIN\nALTER DATABASE postgres OWNER TO holler\n"
    run(as_owner(program("postgres"), "--single", "-F", "-D", data, "postgres"), script)
    return scratch


def url_of(*servers, database="postgres", user="holler"):
    """A broker uses whichever of them is the primary."""
    hosts = ",".join(str(server.directory) for server in servers)
    return f"postgres://{user}@/{database}?port={servers[0].port}&host={hosts}"


class Postgres:
    """A server with no fsync, on a socket in a temporary directory. start() runs it."""

    def __init__(self, environment=None, tcp_port=None):
        """With `tcp_port` it also listens there, on loopback."""
        self.port = tcp_port or 5432
        self._address = "127.0.0.1" if tcp_port else ""
        self._scratch = scratch_directory()
        self.directory = Path(self._scratch.name)
        self.data = self.directory / "data"
        self._variables = [f"{name}={value}" for name, value in (environment or {}).items()]
        self._process = None

    def copy_files(self, source):
        shutil.rmtree(self.data, ignore_errors=True)
        run(as_owner("cp", "-a", source, self.data))

    def make_cluster(self):
        """With a system identifier of its own. Others are copies of one cluster."""
        with _new_cluster.__wrapped__() as scratch:
            self.copy_files(f"{scratch}/data")

    def take_base_backup(self, primary, *flags):
        command = [program("pg_basebackup"), "--no-sync", "--checkpoint=fast", "-D", self.data]
        run(as_owner(*command, "-d", url_of(primary, user="admin"), *flags))

    def start(self, until=None):
        """Waits until it is ready, or refuses with the text `until`. Does nothing if it runs."""
        if self._process:
            return self
        if not self.data.exists():
            self.copy_files(f"{_new_cluster().name}/data")
        command = [program("postgres"), "-D", self.data, "-k", self.directory]
        flags = [f"--port={self.port}", f"--listen_addresses={self._address}"]
        flags += ["--fsync=off", "--shared_buffers=32MB"]
        with open(self.directory / "log", "ab") as log:
            self._process = subprocess.Popen(
                as_owner("env", *self._variables, *command, *flags),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
            )

        def is_ready():
            assert self._process.poll() is None, (self.directory / "log").read_text()
            ask = [program("pg_isready"), "--quiet", "-d", url_of(self)]
            is_up = subprocess.run(ask, check=False).returncode == 0
            return until in (self.directory / "log").read_text() if until else is_up

        wait_until(is_ready)
        return self

    def stop(self, how=signal.SIGINT):
        """SIGINT is an orderly stop, and SIGQUIT a crash."""
        if self._process:
            self._process.send_signal(how)
            self._process.wait(PATIENCE)
            self._process = None

    def remove(self):
        with self._scratch:
            self.stop(signal.SIGQUIT)

    def sql(self, script, database="postgres", user="admin"):
        """Returns what it prints, one row to a line."""
        flags = ["-XAtq", "-vON_ERROR_STOP=1", "-d", url_of(self, database=database, user=user)]
        return run([program("psql"), *flags], script).strip()

    def dump(self, *flags):
        return run([program("pg_dump"), "--schema=holler", "-d", url_of(self), *flags])

    def promote(self):
        self.sql("SELECT pg_promote(wait => false)")
        wait_until(lambda: self.sql("SELECT pg_is_in_recovery()") == "f")
