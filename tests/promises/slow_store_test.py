"""A durable store that does not answer delays only the clients that need it."""

import contextlib
import json
import re
import select
import tempfile
from pathlib import Path

from pika import spec

from tests.model.disk import SYNC, Disk
from tests.promises.fixture import PromiseTest
from tests.support.broker import PATIENCE, wait_until
from tests.support.protocol_clients import Amqp, Frames, Http, Lines


class SlowStoreCase(PromiseTest):
    """The broker has a durable queue `stored` and a queue in memory `old`, named as their topics."""

    def start(self, *flags, **options):
        super().start(*flags, **options)
        self.admin, self.publisher = self.connect(), self.connect()
        self.admin.run("QUEUE stored stored")
        self.admin.run("QUEUE;memory old old")

    def connect(self, *args, **options):
        client = super().connect(*args, **options)
        client.socket.settimeout(PATIENCE)
        return client

    def check_queues_in_memory(self):
        self.connect().run("QUEUE;memory new new")
        for kind, queue in ((Lines, "old"), (Frames, "new")):
            worker = self.connect(kind)
            worker.consume(queue)
            self.connect(kind).publish(queue, b"job")
            self.assertEqual(worker.receive(), b"job")
            worker.finish(queue)
        self.connect().run("DROP new")

    def check_transient_amqp(self):
        subscriber, publisher = self.connect(Amqp), self.connect(Amqp)
        subscriber.subscribe("live")
        publisher.publish("live", b"message")
        self.assertEqual(subscriber.receive(), b"message")

        publisher.call(spec.Queue.Declare(queue="transient"), spec.Queue.DeclareOk)
        publisher.send(publisher.encode_publish("transient", b"job", exchange=""))
        publisher.await_confirm()
        worker = self.connect(Amqp)
        worker.consume("transient")
        self.assertEqual(worker.receive(), b"job")
        worker.finish("transient")

    def check_monitoring(self):
        wait_until(lambda: self.admin.statistics()["storage_slow"] == 1)
        http = self.connect(Http)
        metrics = http.get("/metrics").decode()
        self.assertIn("\nholler_storage_slow 1\n", metrics)
        wait = re.search(r"^holler_storage_wait_seconds ([\d.]+)$", metrics, re.MULTILINE)
        self.assertGreaterEqual(float(wait[1]), 1)
        self.assertIn('holler_queue_consumers{queue="stored"} 0', metrics)
        self.assertIn('holler_queue_jobs{queue="old",state="held"} 0', metrics)
        # What the console asks for, but for the list of queues, which needs the store.
        self.assertGreaterEqual(json.loads(http.get("/v1/stats"))["storage_wait_ms"], 1000)
        for path in ("/", "/v1/me", "/v1/topics", "/v1/connections", "/v1/queues/old/jobs"):
            http.get(path)

    def check_other_clients(self):
        self.check_queues_in_memory()
        self.check_transient_amqp()
        self.check_monitoring()

    def check_a_publish_that_waits(self, stall, has_begun_to_wait):
        with stall:
            self.publisher.send(self.publisher.encode_publish("stored", b"job"))
            wait_until(has_begun_to_wait)
            self.check_other_clients()
            for probe in ("/healthz", "/readyz"):
                self.connect(Http).get(probe)
            readable, _, _ = select.select([self.publisher.socket], [], [], 0)
            self.assertFalse(readable, "the publish was answered before its commit")
        self.publisher.await_confirm()
        self.assertEqual(len(self.admin.run("PEEK stored")), 1)
        self.broker.await_log("storage is slow")


class SlowDiskTest(SlowStoreCase):
    def setUp(self):
        self.disk = Disk(Path(self.enterContext(tempfile.TemporaryDirectory())))
        self.start(environment=self.disk.environment)

    @contextlib.contextmanager
    def hanging_fsync(self):
        self.disk.disturb(SYNC, stalls=True)
        try:
            yield
        finally:
            self.disk.heal()

    def test_a_publish_waits_for_an_fsync(self):
        self.check_a_publish_that_waits(self.hanging_fsync(), self.disk.was_disturbed)

    def test_a_removal_waits_for_an_fsync(self):
        self.admin.run("QUEUE gone gone")
        with self.hanging_fsync():
            self.publisher.send(b"DROP gone\n")
            wait_until(self.disk.was_disturbed)
            self.check_queues_in_memory()
            self.check_transient_amqp()
        self.publisher.await_confirm()
