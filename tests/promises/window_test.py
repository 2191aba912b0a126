"""A frame client's window holds back what is sent to it, and must cost it nothing else."""

from tests.promises.fixture import PromiseTest
from tests.support import frames
from tests.support.broker import wait_until
from tests.support.protocol_clients import Frames


class WindowTest(PromiseTest):
    def setUp(self):
        self.start()
        self.admin = self.connect()

    def test_jobs_that_it_held_back_cost_no_attempt(self):
        self.admin.run("QUEUE;attempts=1 jobs t")
        for _ in range(5):
            self.admin.publish("t", b"x")
        worker = self.connect(Frames, window=1, heartbeat_ms=200)
        worker.run(consume={"id": 1, "subscription": 1, "queue": "jobs", "prefetch": 10})
        wait_until(lambda: "three heartbeats" in self.broker.log())
        wait_until(lambda: "held=0" in self.admin.run("QUEUES")[0])
        jobs, dead = self.admin.run("QUEUES")
        self.assertIn("waiting=4 ", jobs)
        self.assertIn("waiting=1 ", dead)

    def test_a_replay_is_answered_while_it_is_closed(self):
        self.admin.run("KEEP k.#")
        self.admin.send(b"".join(b"PUBLISH k.%d x\n" % number for number in range(5000)))
        for _ in range(5000):
            self.admin.await_confirm()
        client = self.connect(Frames, window=1)
        client.subscribe("t")
        for _ in range(3):
            self.admin.publish("t", b"x" * 500_000)
        client.send(
            frames.encode(subscribe={"id": 2, "subscription": 2, "pattern": "k.#", "last": 1})
            + frames.encode(unsubscribe={"id": 3, "subscription": 2})
        )
        client.await_confirm()
        client.await_confirm()
        self.assertEqual(self.admin.run("TOPICS k.#"), [])
