"""The stores that a trial runs on, each on a disk that it can disturb."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.model.disk import SYNC, WRITE, Disk
from tests.support.broker import PATIENCE, wait_until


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
    """A server of the trial's own. When a sync fails, it ends all sessions and recovers."""

    is_shared = True
    calls = (SYNC,)
    broker_environment = {}

    def __init__(self, directory):
        self.disk = Disk(directory)
        self._url = f"postgres://holler@/postgres?port=5432&host={directory}"
        self.broker_flags = ("--store", self._url, "--store-lease", "10s")
        self._programs = Path(os.environ["POSTGRES_BIN"])
        options = {"cwd": directory}
        if os.geteuid() == 0:  # PostgreSQL will not run as root.
            for path in [directory, *directory.iterdir()]:
                shutil.chown(path, "nobody")
            options["user"] = "nobody"
        initdb = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--wal-segsize=1"]
        initdb += ["--username=holler", "data"]
        subprocess.check_output([self._programs / "initdb", *initdb], **options)
        settings = ["-D", "data", "-k", directory, "--port=5432", "--listen_addresses="]
        settings += ["--shared_buffers=16MB"]
        # The library goes as an open file, since that user may have no way to the build directory.
        environment = self.disk.environment
        with open(directory / "log", "wb") as log, open(environment["LD_PRELOAD"], "rb") as library:
            self._server = subprocess.Popen(
                ["setpriv", "--pdeathsig", "QUIT", self._programs / "postgres", *settings],
                env=environment | {"LD_PRELOAD": f"/proc/self/fd/{library.fileno()}"},
                pass_fds=[library.fileno()],
                stderr=log,
                **options,
            )
        wait_until(lambda: self._query("SELECT 1"), (directory / "log").read_text)

    def _query(self, statement):
        command = [self._programs / "psql", "-XAt", "-c", statement, self._url]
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
