"""As slow_store_test.py, on PostgreSQL."""

import contextlib
import os
import signal
import subprocess

from tests.promises.slow_store_test import SlowStoreCase
from tests.support.broker import wait_until
from tests.support.postgres import Postgres, program, url_of
from tests.support.protocol_clients import Refused


class SlowPostgresTest(SlowStoreCase):
    def setUp(self):
        self.postgres = Postgres()
        self.addCleanup(self.postgres.remove)
        self.start("--store", url_of(self.postgres.start()))

    @contextlib.contextmanager
    def jobs_locked(self):
        """Lets reads through, as CREATE INDEX does."""
        command = [program("psql"), "-XAtq", "-d", url_of(self.postgres, user="admin")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as psql:
            print("BEGIN; LOCK holler.jobs IN SHARE MODE; SELECT 1;", file=psql.stdin, flush=True)
            self.assertEqual(psql.stdout.readline(), "1\n")
            yield

    @contextlib.contextmanager
    def server_stopped(self):
        """Stops the postmaster, and the processes that serve the broker."""
        pids = self.postgres.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'holler'").split()
        pids.append((self.postgres.data / "postmaster.pid").read_text().split()[0])
        with contextlib.ExitStack() as resume:
            for pid in map(int, pids):
                os.kill(pid, signal.SIGSTOP)
                resume.callback(os.kill, pid, signal.SIGCONT)
            yield

    def test_a_publish_waits_for_a_lock(self):
        waiters = "SELECT 1 FROM pg_locks WHERE relation = 'holler.jobs'::regclass AND NOT granted"
        self.check_a_publish_that_waits(self.jobs_locked(), lambda: self.postgres.sql(waiters))

    def test_the_server_is_stopped(self):
        publish = b"PUBLISH;id=1 stored job\n"
        with self.server_stopped():
            self.publisher.send(publish)
            self.check_other_clients()

        # After two seconds without a heartbeat the broker gives up, and the publisher must resend.
        def is_confirmed():
            try:
                self.publisher.await_confirm()
            except Refused as refusal:
                self.assertRegex(str(refusal), "^storage")
                self.publisher.send(publish)
                return False
            return True

        wait_until(is_confirmed)
        self.assertEqual(len(self.admin.run("PEEK stored")), 1)
