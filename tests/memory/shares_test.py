"""Every share of the budget at once, so that none has anything to lend."""

import contextlib
import itertools

from tests.memory.trial import MIB, MemoryTrial, at_once, for_each
from tests.support.protocol_clients import Lines, Refused

LARGE = b"x" * 4_000_000


class SharesTest(MemoryTrial):
    @for_each(Lines)
    def test_all_shares_are_filled_at_once(self):
        self.start("--max-stall", "1s", budget=256 * MIB)
        self.admin.run("KEEP kept")
        self.admin.publish("kept", LARGE)
        self.admin.run("QUEUE;memory unread q")
        with self.assertRaisesRegex(Refused, "^queue-full"):
            while True:
                self.admin.publish("q", b"x" * 100_000)
        readers = self.crowd(60)
        for number, reader in enumerate(readers):
            reader.subscribe(f"t.{number}")
        replayers = self.crowd(20)
        for reader in replayers:
            reader.subscribe("kept")

        with self.assertRaisesRegex(Refused, "memory for subscriptions"):
            for batch in itertools.count():
                if batch % 50 == 0:
                    greedy = self.connect()
                patterns = (f"{batch}.{number}.{'x' * 200}" for number in range(1000))
                greedy.send("".join(f"SUBSCRIBE {each}\n" for each in patterns).encode())
                for _ in range(1000):
                    greedy.await_confirm()

        def hold_input(client):
            with contextlib.suppress(ConnectionError):
                client.send(b"PUBLISH t " + LARGE)

        for reader in replayers:
            reader.send(b"SUBSCRIBE;last=1 kept\n")
        at_once(hold_input, self.crowd(30))
        publisher = self.connect()
        for number in range(len(readers)):
            published = 0
            while published < 30:
                try:
                    publisher.publish(f"t.{number}", b"x" * 100_000)
                    published += 1
                except Refused as refusal:
                    # While that share is full, any sender may be the one that gives way.
                    self.assertIn("memory for unfinished input", str(refusal))
                    publisher = self.connect()
        self.broker.await_log("read too little")
