"""A removal whose commit fails may be undone by a restart, so no publish may be confirmed by it."""

import tempfile
from pathlib import Path

from pika import spec

from tests.model.disk import SYNC, Disk
from tests.promises.fixture import PromiseTest
from tests.support.protocol_clients import Amqp, Refused


class FailedDiskTest(PromiseTest):
    def start_on_a_disk_that_can_fail(self):
        self.disk = Disk(Path(self.enterContext(tempfile.TemporaryDirectory())))
        self.start(environment=self.disk.environment)

    def test_a_pattern_a_queue_or_a_rule(self):
        for make, remove in (
            ("QUEUE q t", "UNBIND q t"),
            ("QUEUE q t", "DROP q"),
            ("KEEP t", "FORGET t"),
        ):
            with self.subTest(remove):
                self.start_on_a_disk_that_can_fail()
                client = self.connect()
                client.run(make)
                client.run("QUEUE;memory other t")
                self.disk.disturb(SYNC, failures=1)
                with self.assertRaisesRegex(Refused, "outcome is unknown"):
                    client.run(remove)
                with self.assertRaisesRegex(Refused, "^storage"):
                    client.publish("t", b"x")
                self.assertEqual(client.run("PEEK other"), [])

    def test_a_binding(self):
        self.start_on_a_disk_that_can_fail()
        client = self.connect(Amqp)
        client.call(spec.Queue.Declare(queue="q", durable=True), spec.Queue.DeclareOk)
        client.call(spec.Queue.Bind(0, "q", "amq.direct", "k"), spec.Queue.BindOk)
        self.disk.disturb(SYNC, failures=1)
        with self.assertRaisesRegex(Refused, "outcome is unknown"):
            client.call(spec.Queue.Unbind(0, "q", "amq.direct", "k"), spec.Queue.UnbindOk)
        publisher = self.connect(Amqp)
        publisher.send(publisher.encode_publish("k", b"x", exchange="amq.direct"))
        with self.assertRaises(Refused):
            publisher.await_confirm()

    def test_another_failure_leaves_live_topics_alone(self):
        self.start_on_a_disk_that_can_fail()
        client = self.connect()
        for command in ("QUEUE gone t", "DROP gone", "QUEUE q stored"):
            client.run(command)
        self.disk.disturb(SYNC, failures=1)
        with self.assertRaisesRegex(Refused, "outcome is unknown"):
            client.publish("stored", b"x")
        client.publish("t", b"x")
