"""A payload is stored once however many queues take it, until the last has acknowledged it."""

import base64
import os

from tests.promises.fixture import PromiseTest
from tests.support.broker import wait_until


class StoredOnceTest(PromiseTest):
    QUEUES = 8
    # The files keep up to 1 MiB of free pages, so a smaller payload might not show when it is freed.
    SIZE = 4_000_000

    def setUp(self):
        self.start()

    def stored_bytes(self):
        return sum(file.stat().st_size for file in (self.broker.directory / "data").iterdir())

    def test_one_payload_in_many_queues(self):
        queues = [f"q{number}" for number in range(self.QUEUES)]
        payload = base64.b64encode(os.urandom(self.SIZE))[: self.SIZE]  # Hard to compress.
        client = self.connect()
        for queue in queues:
            client.run(f"QUEUE {queue} t")
        empty = self.stored_bytes()

        def copies():
            return round((self.stored_bytes() - empty) / self.SIZE)

        client.publish("t", payload)
        self.assertEqual(copies(), 1)
        for queue in queues:
            client.consume(queue)
            self.assertTrue(client.receive() == payload)
            if queue == queues[-1]:
                self.assertEqual(copies(), 1)
            client.finish(queue)
        wait_until(lambda: copies() == 0, lambda: f"{copies()} copies to be freed")
