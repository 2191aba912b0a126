"""What was stored is still delivered, and still refused to those who may not see it."""

import os
import subprocess

from pika import spec

from tests.promises.fixture import PromiseTest, user
from tests.support.broker import PATIENCE
from tests.support.protocol_clients import Amqp, Http


class StoredTest(PromiseTest):
    def test_the_library_takes_a_message_that_was_stored_under_a_higher_limit(self):
        self.start(config='max_payload = "4MiB"')
        payload = b"x" * 3_000_000
        publisher = self.connect()
        publisher.run("KEEP t")
        publisher.publish("t", payload)
        self.broker.kill()
        self.broker.configure('max_payload = "1MiB"')
        self.broker.start()
        url = f"holler://127.0.0.1:{self.broker.frame_port}"
        command = [os.environ["HOLLER"], "--url", url, "sub", "t", "--last", "1", "--count", "1"]
        output = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE).stdout
        self.assertIn(payload, output)

    def test_an_exclusive_queue_is_a_conflict_over_http(self):
        self.start(config=user("ann", 'queues = ["#"]'))
        declare = spec.Queue.Declare(queue="mine", exclusive=True)
        self.connect(Amqp, "ann").call(declare, spec.Queue.DeclareOk)
        other = self.connect(Http, "ann")
        other.send(other.encode_request("GET", "/v1/queues/mine/jobs"))
        self.assertEqual(other.read_line(), b"HTTP/1.1 409 Conflict")
