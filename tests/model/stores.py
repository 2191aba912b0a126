"""The stores that a trial runs on, each on a disk that it can disturb."""

import os
import signal
import subprocess

from tests.model.disk import SYNC, WRITE, Disk
from tests.support.broker import PATIENCE, wait_until
from tests.support.postgres import NOBODY, as_owner, program, run


class Sqlite:
    is_shared = False
    calls = (WRITE, SYNC)

    def __init__(self, directory):
        self.disk = Disk(directory)
        self.broker_environment = self.disk.environment
        self.broker_flags = ("--max-disk", "8MiB")

    def forget_broker(self):
        pass

    def close(self):
        self.disk.heal()


class Postgres:
    """A server with fsync on. If a sync fails, it ends all sessions and recovers."""

    is_shared = True
    calls = (SYNC,)
    broker_environment = {}

    def __init__(self, directory):
        self.disk = Disk(directory)
        self._url = f"postgres://holler@/postgres?port=5432&host={directory}"
        self.broker_flags = ("--store", self._url, "--store-lease", "10s")
        for path in [directory, *directory.iterdir()] if os.geteuid() == 0 else []:
            os.chown(path, NOBODY, NOBODY)
        flags = ["--no-sync", "--no-locale", "-EUTF8", "-Atrust", "-Uholler", "--wal-segsize=1"]
        run(as_owner(program("initdb"), *flags, directory / "data"))
        flags = ["-k", directory, "--port=5432", "--listen_addresses=", "--shared_buffers=16MB"]
        # The library goes as an open file, as the server's user may not reach the build directory.
        environment = self.disk.environment
        with open(directory / "log", "wb") as log, open(environment["LD_PRELOAD"], "rb") as library:
            variables = environment | {"LD_PRELOAD": f"/proc/self/fd/{library.fileno()}"}
            settings = [f"{name}={value}" for name, value in variables.items()]
            self._server = subprocess.Popen(
                as_owner("env", *settings, program("postgres"), "-D", "data", *flags),
                pass_fds=[library.fileno()],
                stderr=log,
                cwd=directory,
            )
        wait_until(lambda: self._query("SELECT 1"), (directory / "log").read_text)

    def _query(self, statement):
        command = [program("psql"), "-XAt", "-c", statement, self._url]
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout.strip()

    def forget_broker(self):
        """Ends the sessions and the lease of a broker that is gone, as time would."""
        end_sessions = """SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
                          WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"""
        wait_until(lambda: self._query(end_sessions) == "0")
        wait_until(lambda: self._query("UPDATE holler.brokers SET seen = seen - lease"))

    def close(self):
        self.disk.heal()
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait(PATIENCE)
