"""Headers that some reader cannot be given, and bodies that take many frames."""

import json
import os
import subprocess

import pika
from pika import frame, spec

from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import Consumer, await_ready, counts, publish
from tests.support.broker import PATIENCE

LARGE = {"before": "a", "trace": "x" * 20_000, "after": "b"}
WITHOUT_THE_TRACE = {"before": "a", "after": "b", "omitted-headers": "trace"}


class Headers(AmqpTest):
    def setUp(self):
        self.start()
        self.client = self.channel()
        self.client.confirm_delivery()
        self.client.queue_declare("q", durable=True)

    def read_with_the_command(self):
        command = [
            os.environ["HOLLER"],
            "queue",
            "peek",
            "q",
            "--json",
            "--url",
            f"holler://127.0.0.1:{self.broker.frame_port}",
        ]
        message = json.loads(subprocess.check_output(command, timeout=PATIENCE))
        return {header["name"]: header["value"] for header in message["headers"]}

    def read_in_small_frames(self, frame_max=4096):
        """Returns the headers and the body of the next message, and acknowledges it."""
        wire = self.wire().open(frame_max=frame_max)
        wire.call(spec.Basic.Get(queue="q"))
        header, body = wire.read(), b""
        self.assertLessEqual(len(header.marshal()), frame_max)
        while len(body) < header.body_size:
            part = wire.read()
            self.assertLessEqual(len(part.marshal()), frame_max)
            body += part.fragment
        wire.cast(spec.Basic.Ack(1))
        wire.call(spec.Connection.Close(200, "", 0, 0), 0)
        return header.properties.headers, body

    def test_a_large_header_is_named_to_the_command_and_kept_for_amqp(self):
        publish(self.client, "q", "m", headers=LARGE)
        self.assertEqual(self.read_with_the_command(), WITHOUT_THE_TRACE)
        self.assertEqual(self.client.basic_get("q")[1].headers, LARGE)

    def test_a_subscriber_is_told_too(self):
        lines = self.lines()
        lines.run("SUBSCRIBE t")
        publish(self.client, "t", "m", exchange="amq.topic", headers=LARGE)
        self.assertEqual(lines.read_line(), "MESSAGE;h.before=a;h.after=b;h.omitted-headers=trace t m")

    def test_every_other_header_and_property_crosses_or_is_named(self):
        headers = {"list": [1], "table": {"a": 1}, "void": None, "new\nline": "v", "type": "mine"}
        properties = {
            "message_id": "7",
            "type": "order",
            "user_id": "guest",
            "app_id": "shop",
            "reply_to": "r",
        }
        publish(self.client, "q", "m", headers=headers, timestamp=1700000000, delivery_mode=2, **properties)
        self.assertEqual(
            self.read_with_the_command(),
            {
                "void": "",
                "type": "mine",
                "omitted-headers": "list,table,new\nline",
                "amqp-timestamp": "1700000000",
            }
            | {f"amqp-{name.replace('_', '-')}": value for name, value in properties.items()},
        )

    def test_small_frames_are_never_exceeded_and_the_queue_goes_on(self):
        self.client.queue_bind("q", "amq.topic", "t")
        publish(self.client, "q", "from amqp", headers=LARGE)
        self.lines().run(f"PUBLISH;h.before=a;h.trace={'x' * 10_000};h.after=b t from lines")
        self.assertEqual(self.read_in_small_frames(), (WITHOUT_THE_TRACE, b"from amqp"))
        self.assertEqual(self.read_in_small_frames(), (WITHOUT_THE_TRACE, b"from lines"))
        self.assertEqual(counts(self.client, "q"), (0, 0))

    def test_what_the_broker_adds_cannot_overfill_the_largest_frame(self):
        route = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q", "x-max-length": 0}
        self.client.queue_declare("full", arguments=route)
        publish(self.client, "full", "m", headers={"trace": "x" * 131_000})
        await_ready(self.client, "q", 1)
        headers, _ = self.read_in_small_frames(131072)
        self.assertEqual((headers["omitted-headers"], headers["x-death"][0]["queue"]), ("trace", "full"))

    def test_a_direct_reply_keeps_a_large_header(self):
        replies = Consumer(self.client, "amq.rabbitmq.reply-to", auto_ack=True)
        publish(self.client, "q", "question", reply_to="amq.rabbitmq.reply-to")
        server = self.channel()
        publish(server, server.basic_get("q")[1].reply_to, "answer", headers=LARGE)
        server.queue_declare("q", passive=True)
        [(_, properties, body)] = replies.take(1)
        self.assertEqual((properties.headers, body), (LARGE, b"answer"))

    def test_a_dead_job_of_another_protocols_queue_says_why_it_died(self):
        self.lines().run("QUEUE kitchen orders")
        publish(self.client, "kitchen", "m", headers={"mine": 1})
        self.client.basic_reject(self.client.basic_get("kitchen")[0].delivery_tag, requeue=False)
        await_ready(self.client, "kitchen.dead", 1)
        self.assertEqual(
            self.client.basic_get("kitchen.dead")[1].headers, {"mine": 1, "dead-reason": "rejected"}
        )

    def test_the_largest_body_passes_every_route(self):
        body = (bytes(range(251)) * 70_000)[: 16 << 20]
        self.client.queue_declare("in memory")
        self.client.queue_bind("q", "amq.topic", "t")
        publish(self.client, "in memory", body)
        self.assertTrue(self.client.basic_get("in memory", auto_ack=True)[2] == body)
        with self.assertRaises(pika.exceptions.UnroutableError) as returned:
            self.client.basic_publish("amq.topic", "nowhere", body, mandatory=True)
        self.assertTrue(returned.exception.messages[0].body == body)
        sender = self.channel()
        sender.tx_select()
        publish(sender, "t", body, exchange="amq.topic")
        sender.tx_commit()
        self.assertTrue(self.read_in_small_frames(100_000)[1] == body)

    def test_a_body_is_cut_to_any_size_of_frame(self):
        for frame_max, size in ((4096, 131072), (4099, 300_000), (131072, 2 * 131064), (131072, 131072)):
            body = (bytes(range(251)) * 1200)[:size]
            publish(self.client, "q", body)
            self.assertTrue(self.read_in_small_frames(frame_max)[1] == body)

    def test_messages_of_one_write_to_one_topic_are_each_routed_by_their_own_headers(self):
        self.client.exchange_bind("amq.headers", "amq.topic", "t")
        self.client.queue_bind("q", "amq.headers", arguments={"kind": 1})
        self.client.queue_declare("all", durable=True)
        self.client.queue_bind("all", "amq.topic", "t")
        kinds = [1, "1", 1, 1, 2, 2, 1, "1"]
        wire = self.wire().open()
        wire.send(
            b"".join(
                each.marshal()
                for number, kind in enumerate(kinds)
                for each in (
                    frame.Method(1, spec.Basic.Publish(exchange="amq.topic", routing_key="t")),
                    frame.Header(1, 1, pika.BasicProperties(headers={"kind": kind})),
                    frame.Body(1, str(number).encode()),
                )
            )
        )
        await_ready(self.client, "all", len(kinds))
        got = [self.client.basic_get("q", auto_ack=True)[2] for _ in range(5)]
        self.assertEqual(got, [b"0", b"2", b"3", b"6", None])
