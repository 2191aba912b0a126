"""The built broker on PostgreSQL, while the server's clock or its own is set."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from tests.store.postgres_case import PostgresCase
from tests.support.broker import wait_until
from tests.support.postgres import url_of

HOUR = 3600


class Clock:
    """The wall clock of the programs that are started with one of its environments."""

    def __init__(self, case, offset=0):
        scratch = tempfile.TemporaryDirectory(prefix="holler-")
        case.addCleanup(scratch.cleanup)
        os.chmod(scratch.name, 0o755)
        self._file = Path(scratch.name) / "offset"
        self._shift = case.enterContext(tempfile.NamedTemporaryFile(buffering=0))
        self.set(offset)
        self.for_broker = {
            "LD_PRELOAD": str(Path(os.environ["HOLLERD"]).with_name("wall_clock.so")),
            "SHIFT_CLOCK_FILE": self._shift.name,
        }
        self.for_server = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def set(self, offset):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset:+}\n")
        draft.chmod(0o644)
        draft.replace(self._file)
        os.pwrite(self._shift.fileno(), offset.to_bytes(8, sys.byteorder, signed=True), 0)


class Clocks(PostgresCase):
    def check_times_outlast_a_restart(self, broker, correct_the_clock):
        client = self.client(broker, "QUEUE late l", "QUEUE;ttl=30m brief b", "KEEP;age=30m t")
        correct_the_clock()
        for command in ("PUBLISH;delay=30m l job", "PUBLISH b job", "PUBLISH t news"):
            client.run(command)
        client.close()
        self.halt(broker)
        broker.start()
        client = self.client(broker, "SUBSCRIBE;last=1 t")
        self.assertEqual(client.read_message()[1], "news")
        self.assertEqual(client.counts("late"), "waiting=0 delayed=1 held=0")
        self.assertEqual(client.counts("brief"), "waiting=1 delayed=0 held=0")

    def test_the_servers_clock_is_corrected(self):
        clock = Clock(self, -HOUR)
        server = self.server(environment=clock.for_server).start()
        broker = self.broker(url_of(server))

        def correct():
            clock.set(0)
            server.sql("SELECT now()")

        self.check_times_outlast_a_restart(broker, correct)

    def test_the_brokers_clock_is_corrected(self):
        server = self.server().start()
        clock = Clock(self, HOUR)
        with mock.patch.dict(os.environ, clock.for_broker):
            broker = self.broker(url_of(server))
        self.check_times_outlast_a_restart(broker, lambda: clock.set(0))

    def test_a_machine_with_both_sleeps_for_an_hour(self):
        clock = Clock(self, -HOUR)
        server = self.server(environment=clock.for_server).start()
        with mock.patch.dict(os.environ, clock.for_broker):
            broker = self.broker(url_of(server))
        self.check_times_outlast_a_restart(broker, lambda: clock.set(0))

    def test_leases_survive_steps_and_still_run_out(self):
        clock = Clock(self)
        server = self.server(environment=clock.for_server).start()
        holder, other = (self.broker(url_of(server), "--store-lease=4s") for _ in range(2))
        worker = self.client(holder, "QUEUE q t", "PUBLISH t job", "CONSUME q")
        self.assertRegex(worker.read_line(), "^JOB")
        heir = self.client(other, "CONSUME q")
        sessions = server.sql("SELECT id FROM holler.brokers ORDER BY id")

        # Each broker looks for lapsed leases once a second, and so right after some of these steps.
        for hours in range(1, 7):
            clock.set(hours * HOUR)
            renewed = "SELECT bool_and(seen + lease > now()) FROM holler.brokers"
            wait_until(lambda query=renewed: server.sql(query) == "t")
        self.assertEqual(server.sql("SELECT id FROM holler.brokers ORDER BY id"), sessions)
        self.assertEqual(heir.sync(), [])

        holder.kill()
        try:
            clock.set(0)
            self.assertRegex(heir.read_line(), "^JOB.*attempt=2")
        finally:
            holder.start()
