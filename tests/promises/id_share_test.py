"""The ids of publishes to queues in memory fill only their own share of the memory budget."""

import itertools

from tests.promises.fixture import PromiseTest
from tests.support.protocol_clients import Amqp, Refused

BATCH = 100


class IdShareTest(PromiseTest):
    def publish_ids_until_refused(self):
        """The queue is emptied after each batch, so that only the ids add up."""
        client = self.connect()
        for start in itertools.count(step=BATCH):
            lines = (f"PUBLISH;id={number:0100} t x\n" for number in range(start, start + BATCH))
            client.send("".join(lines).encode() + b"PURGE q\n")
            refusals = []
            for _ in range(BATCH + 1):
                try:
                    client.await_confirm()
                except Refused as refusal:
                    refusals.append(str(refusal))
            if refusals:
                return refusals
            self.assertLess(start, 200_000, "more ids than the whole budget can hold")

    def test_other_publishes_go_on_when_it_is_full(self):
        self.start("--max-memory", "16MiB", "--max-payload", "256KiB")
        client = self.connect()
        client.run("QUEUE;memory q t")
        client.run("QUEUE durable d")
        for refusal in self.publish_ids_until_refused():
            self.assertRegex(refusal, "^limit")

        client.run(f"PUBLISH;id={0:0100} t repeat")  # It is still remembered, so it adds no job.
        client.run("PUBLISH;id=new d x")
        self.assertEqual(len(client.run("PEEK durable")), 1)
        # Most of the 9% of the budget that queues in memory have.
        for publisher in (client, self.connect(Amqp)) * 2:
            publisher.publish("t", b"x" * 200_000)
        self.assertIn(" q waiting=4 ", "\n".join(client.run("QUEUES")))
