"""The largest messages, through the built broker on PostgreSQL."""

import base64
import os
import random
import re
from pathlib import Path

from tests.store.postgres_case import PostgresCase
from tests.support.broker import wait_until
from tests.support.postgres import url_of

MIB = 1024 * 1024
LARGEST = base64.b64encode(random.Random(1).randbytes(12 * MIB)).decode()


def memory_of(broker, field):
    status = Path(f"/proc/{broker.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024


def has_sanitizer():
    """Its memory would be counted with the broker's."""
    return re.search(rb"__[at]san_init", Path(os.environ["HOLLERD"]).read_bytes()) is not None


class LargeMessages(PostgresCase):
    def test_they_are_stored_delivered_and_replayed_and_their_memory_is_given_back(self):
        server = self.server().start()
        broker = self.broker(url_of(server), "--max-payload=16MiB")
        client = self.client(broker, "KEEP t", *(f"QUEUE q{n} t" for n in range(8)))
        backend = server.sql("SELECT pid FROM holler.brokers")
        idle = memory_of(broker, "VmRSS")

        client.run(f"PUBLISH t {LARGEST}")
        client.run("CONSUME q0")
        job, payload = client.read_line().rsplit(" ", 1)
        self.assertTrue(payload == LARGEST)
        reader = self.client(broker, "SUBSCRIBE;after=0 t")
        self.assertTrue(reader.read_message()[1] == LARGEST)
        reader.close()

        if not has_sanitizer():
            self.assertLess(memory_of(broker, "VmHWM") - idle, 9 * len(LARGEST))
            wait_until(
                lambda: memory_of(broker, "VmRSS") - idle < 12 * MIB,
                lambda: f"{memory_of(broker, 'VmRSS') - idle} bytes to be given back",
            )
        # The job is still held, though the session has moved to another connection.
        wait_until(lambda: server.sql("SELECT pid FROM holler.brokers") != backend)
        client.run("ACK " + re.search(r"id=(\d+)", job)[1])
        self.assertEqual(client.counts("q0"), "waiting=0 delayed=0 held=0")
