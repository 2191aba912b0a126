"""Publishing and getting."""

import contextlib
import http.client
import json
import socket

import pika

from tests.http.fixture import request
from tests.management.fixture import ManagementTest
from tests.support.broker import PATIENCE, Peer, wait_until

GET_ONE = b'{"count": 1, "ackmode": "ack_requeue_false"}'


class Messages(ManagementTest):
    def setUp(self):
        super().setUp()
        self.api.do(
            "PUT",
            "queues/%2F/q",
            {"durable": True, "arguments": {"x-delivery-limit": 0}},
        )

    def test_properties_cross_to_amqp_and_back(self):
        properties = {
            "content_type": "a/b",
            "delivery_mode": 2,
            "headers": {"n": [1, {"a": "b"}]},
        }
        self.assertTrue(
            self.api.publish(
                "q", "AP8=", payload_encoding="base64", properties=properties
            )
        )
        channel = self.channel()
        channel.confirm_delivery()
        _, got, body = channel.basic_get("q", auto_ack=True)
        self.assertEqual((got, body), (pika.BasicProperties(**properties), b"\0\xff"))
        channel.basic_publish("", "q", body, got)
        (message,) = self.api.take("q")
        self.assertEqual(message["properties"], properties)
        self.assertEqual(
            (message["payload"], message["payload_encoding"]), ("AP8=", "base64")
        )
        self.assertFalse(self.api.publish("nowhere"))
        answer = self.api.ask(
            "POST", "exchanges/%2F/none/publish", {"routing_key": "q", "payload": ""}
        )
        self.assert_error(answer, 400, "none")

    def test_a_topic_reaches_subscribers(self):
        lines = self.lines()
        lines.run("SUBSCRIBE news")
        self.assertTrue(self.api.publish("news", "hello", exchange="amq.topic"))
        self.assertIn("hello", lines.read_line())

    def test_the_modes_of_get(self):
        dead_letters = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"}
        self.api.do(
            "PUT",
            "queues/%2F/work",
            {"arguments": dead_letters | {"x-delivery-limit": 0}},
        )
        for payload in ("one", "two", "three"):
            self.api.publish("work", payload)
        for mode in ("ack_requeue_true", "reject_requeue_true"):
            self.assertEqual(
                [each["payload"] for each in self.api.take("work", mode, truncate=2)],
                ["on", "tw", "th"],
            )
        self.assertEqual(self.api.take("work", count=1)[0]["message_count"], 2)
        self.assertEqual(self.api.counts("work"), (2, 0))
        self.api.take("work", "reject_requeue_false")
        wait_until(lambda: self.api.counts("q") == (2, 0))
        self.assertEqual(
            self.api.take("q")[0]["properties"]["headers"]["x-first-death-reason"],
            "rejected",
        )
        self.assertEqual(self.api.take("work"), [])

    def test_one_connection_gets_in_two_virtual_hosts_and_then_claims(self):
        self.api.do("PUT", "vhosts/shop")
        self.api.do("PUT", "queues/shop/q")
        for vhost, payload in (
            ("%2F", "first"),
            ("%2F", "claimed"),
            ("shop", "second"),
        ):
            self.api.publish("q", payload, vhost=vhost)
        link = http.client.HTTPConnection(
            "127.0.0.1", self.broker.http_port, timeout=PATIENCE
        )
        self.addCleanup(link.close)
        for vhost, payload in (("%2F", "first"), ("shop", "second")):
            link.request("POST", f"/api/queues/{vhost}/q/get", GET_ONE)
            self.assertEqual(json.load(link.getresponse())[0]["payload"], payload)
        link.request("POST", "/v1/queues/q/claim")
        self.assertEqual(
            json.load(link.getresponse())["jobs"][0]["message"]["payload"], "claimed"
        )
        self.assertEqual(
            (self.api.counts("q"), self.api.counts("q", "shop")), ((0, 1), (0, 0))
        )

    def test_a_client_that_goes_away_loses_nothing(self):
        self.api.publish("q", "x" * 100_000)
        with contextlib.closing(
            Peer(self.broker.http_port, receive_buffer=4096)
        ) as client:
            client.send(request("POST", "/api/queues/%2F/q/get", GET_ONE))
            self.assertIn("200", client.read_line())
            self.assertEqual(self.api.counts("q"), (0, 1))
        wait_until(lambda: self.api.counts("q") == (1, 0))
        self.assertEqual(self.api.take("q")[0]["payload_bytes"], 100_000)
        self.assertEqual(self.api.counts("q"), (0, 0))

    def get_after_half_close(self, ackmode):
        body = json.dumps({"ackmode": ackmode}).encode()
        with contextlib.closing(Peer(self.broker.http_port)) as client:
            # Corked, so that the end of the input comes with the request.
            client.socket.send(request("POST", "/api/queues/%2F/q/get", body), socket.MSG_MORE)
            client.socket.shutdown(socket.SHUT_WR)
            return json.loads(client.input.read().partition(b"\r\n\r\n")[2])

    def test_a_client_that_half_closes_is_not_told_that_the_queue_is_empty(self):
        self.api.publish("q", "here")
        self.assertEqual(self.get_after_half_close("ack_requeue_true")[0]["payload"], "here")
        refusal = self.get_after_half_close("ack_requeue_false")
        self.assertIn("no message was removed", refusal["reason"])
        self.assertEqual(self.api.counts("q"), (1, 0))

    def test_properties_that_are_not_utf8_can_be_published_again(self):
        sent = pika.BasicProperties(correlation_id=b"\xff\xfe", headers={"b": b"\xff\x00"})
        channel = self.channel()
        channel.confirm_delivery()
        channel.basic_publish("", "q", "é\u0085\n\0".encode(), sent)
        (message,) = self.api.take("q")
        self.assertEqual(message["payload"], "é\u0085\n\0")
        self.api.do("POST", "exchanges/%2F/amq.default/publish", message)
        self.assertEqual(channel.basic_get("q", auto_ack=True)[1], sent)

    def test_a_direct_reply_is_routed_only_while_someone_waits(self):
        channel = self.channel()
        channel.confirm_delivery()
        replies = []
        channel.basic_consume("amq.rabbitmq.reply-to", lambda *got: replies.append(got[3]), auto_ack=True)
        channel.basic_publish("", "q", b"", pika.BasicProperties(reply_to="amq.rabbitmq.reply-to"))
        address = self.api.take("q")[0]["properties"]["reply_to"]
        self.assertTrue(self.api.publish(address, "pong"))
        wait_until(lambda: channel.connection.process_data_events() or replies == [b"pong"])
        channel.connection.close()
        wait_until(lambda: not self.api.publish(address))
