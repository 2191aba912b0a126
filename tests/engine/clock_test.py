"""A broker whose wall clock is set while it runs, which is also what it sees of a sleep."""

import contextlib
import os
import re
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from tests.support.broker import Broker, LineClient, wait_until

HOUR = 3600
LIBRARY = os.environ.get("WALL_CLOCK_LIBRARY") or Path(os.environ["HOLLERD"]).with_name("wall_clock.so")


class Clock(unittest.TestCase):
    def start(self, shift):
        self.shift = self.enterContext(tempfile.NamedTemporaryFile(buffering=0))
        self.set_clock(shift)
        self.enterContext(
            mock.patch.dict(os.environ, LD_PRELOAD=str(LIBRARY), SHIFT_CLOCK_FILE=self.shift.name)
        )
        self.broker = Broker()
        self.addCleanup(self.broker.stop)
        return self.connect()

    def connect(self):
        client = self.enterContext(contextlib.closing(LineClient(self.broker.port)))
        client.run("MODE raw")
        return client

    def set_clock(self, shift):
        os.pwrite(self.shift.fileno(), shift.to_bytes(8, sys.byteorder, signed=True), 0)

    def counts(self, client, queue):
        line = next(line for line in client.run("QUEUES") if line.split()[1] == queue)
        return re.search(r"waiting=\d+ delayed=\d+ held=\d+", line)[0]

    def check_times_stored_after_a_correction(self, shift):
        client = self.start(shift)
        for command in ("QUEUE later later", "QUEUE;ttl=30m brief brief", "KEEP;age=30m kept"):
            client.run(command)
        self.set_clock(0)
        for command in ("PUBLISH;delay=30m later x", "PUBLISH brief x", "PUBLISH kept x"):
            client.run(command)
        self.broker.kill()
        self.broker.start()
        client = self.connect()
        self.assertEqual(self.counts(client, "later"), "waiting=0 delayed=1 held=0")
        self.assertEqual(self.counts(client, "brief"), "waiting=1 delayed=0 held=0")
        reader = self.connect()
        reader.run("SUBSCRIBE;last=1 kept")
        self.assertTrue(reader.read_line().endswith(" kept x"))

        self.set_clock(HOUR * 3 // 4)
        wait_until(lambda: self.counts(client, "later") == "waiting=1 delayed=0 held=0")
        wait_until(lambda: self.counts(client, "brief.dead") == "waiting=1 delayed=0 held=0")

    def test_times_are_right_once_a_slow_clock_is_corrected(self):
        self.check_times_stored_after_a_correction(-HOUR)

    def test_times_are_right_once_a_fast_clock_is_corrected(self):
        self.check_times_stored_after_a_correction(HOUR)

    def test_a_sleep_ends_a_delay_and_no_deadline(self):
        worker = self.start(0)
        worker.run("QUEUE q q")
        worker.run("PUBLISH q first")
        worker.run("PUBLISH;delay=30m q second")
        worker.run("CONSUME;prefetch=2 q")
        first = re.search(r"id=(\d+)", worker.read_line())[1]
        self.set_clock(HOUR)
        self.assertTrue(worker.read_line().endswith(" second"))
        worker.run(f"ACK {first}")
