"""Frames that are sent in one write take effect in order, and each gets its own answer."""

from tests.promises.fixture import PromiseTest
from tests.support import frames
from tests.support.protocol_clients import Frames


def publish(number, topic):
    return {"publish": {"id": number, "batches": [{"topic": topic, "payloads": b"x"}]}}


class OrderTest(PromiseTest):
    def setUp(self):
        self.start()

    def outcomes(self, *all_fields, client=None):
        """The code of each frame's error, by its id; empty for none."""
        client = client or self.connect(Frames)
        client.send(b"".join(frames.encode(**fields) for fields in all_fields))
        results = [client.next_frame("result") for _ in all_fields]
        return {
            result.id: result.error.code + "".join(each.error.code for each in result.refusals)
            for result in results
        }

    def test_a_publish_enters_the_queue_that_was_declared_just_before_it(self):
        declare = {"declare_queue": {"id": 1, "name": "q", "pattern": "t"}}
        self.assertEqual(self.outcomes(declare, publish(2, "t")), {1: "", 2: ""})
        self.assertIn("q waiting=1 ", self.connect().run("QUEUES")[0])

    def test_a_publish_is_kept_by_the_rule_that_was_made_just_before_it(self):
        keep = {"keep": {"id": 1, "rule": {"pattern": "t"}}}
        self.assertEqual(self.outcomes(keep, publish(2, "t")), {1: "", 2: ""})
        reader = self.connect()
        reader.publish("t", b"later")
        reader.run("SUBSCRIBE;last=2 t")
        self.assertEqual(reader.receive(), b"x")

    def test_a_request_does_not_wait_for_the_queue_that_was_dropped_just_before_it(self):
        self.connect().run("QUEUE q t")
        drop = {"manage_queue": {"id": 1, "name": "q", "action": "DROP"}}
        request = {"request": {"id": 2, "topic": "t", "timeout_ms": 100}}
        self.assertEqual(self.outcomes(drop, request), {1: "", 2: "no-responders"})

    def test_a_consumer_or_a_replay_can_be_ended_before_it_is_answered(self):
        admin = self.connect()
        admin.run("QUEUE q t")
        admin.run("KEEP t")
        outcomes = self.outcomes(
            {"consume": {"id": 1, "subscription": 1, "queue": "q"}},
            {"unsubscribe": {"id": 2, "subscription": 1}},
            {"subscribe": {"id": 3, "subscription": 2, "pattern": "t", "last": 1}},
            {"unsubscribe": {"id": 4, "subscription": 2}},
        )
        self.assertEqual(outcomes, {1: "", 2: "", 3: "", 4: ""})
        self.assertIn("consumers=0", admin.run("QUEUES")[0])
        self.assertEqual(admin.run("TOPICS t"), [])

    def test_a_refusal_goes_to_its_own_frame(self):
        admin = self.connect()
        for command in ("QUEUE;max=1 full f", "PUBLISH f x", "QUEUE jobs j", "PUBLISH j x"):
            admin.run(command)
        worker = self.connect(Frames)
        worker.consume("jobs")
        job = worker.next_frame("delivery").jobs[0].id
        outcomes = self.outcomes(
            {"declare_queue": {"id": 1, "name": "new", "pattern": "n"}},
            publish(2, "f"),
            {"settle": {"id": 3, "jobs": [job]}},
            client=worker,
        )
        self.assertEqual(outcomes, {1: "", 2: "queue-full", 3: ""})
