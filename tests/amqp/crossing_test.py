"""What AMQP shares with the other protocols, and with the broker's next start."""

import contextlib
import os
import re
import subprocess
import tempfile

from pika import frame, spec

from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import Consumer, Wire, await_ready, brief, drain, get_all, outcome, publish, sync
from tests.support.broker import Broker, wait_until


class Telnet:
    def __init__(self, test):
        self._screen = test.broker.directory / "screen"
        with open(self._screen, "wb") as screen:
            command = ["telnet", "127.0.0.1", str(test.broker.port)]
            self._process = test.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=screen))
        test.addCleanup(self._process.kill)

    def type(self, line):
        os.write(self._process.stdin.fileno(), f"{line}\n".encode())

    def await_line(self, pattern):
        return wait_until(lambda: re.search(f"^{pattern}$", self._screen.read_text(), re.MULTILINE))


class Crossing(AmqpTest):
    def test_a_job_is_not_finished_by_an_ack_behind_a_publish_that_failed(self):
        channel = self.channel()
        channel.queue_declare("q")
        publish(channel, "q", "done", "result lost")
        sync(channel)
        wire = self.enterContext(contextlib.closing(Wire(self.broker.amqp_port))).open()
        for _ in range(2):
            wire.cast(spec.Basic.Get(queue="q"))
            wire.until("Body")
        frames = (
            frame.Method(1, spec.Basic.Ack(1)),
            frame.Method(1, spec.Basic.Publish(exchange="missing")),
            frame.Header(1, 0, spec.BasicProperties()),
            frame.Method(1, spec.Basic.Ack(2)),
        )
        wire.send(b"".join(each.marshal() for each in frames))
        self.assertEqual(wire.next(), "channel 404 NOT_FOUND")
        self.assertEqual(drain(channel, "q"), ["result lost*"])

    def test_a_channel_is_closed_for_the_earliest_failure(self):
        wire = self.wire().open()
        frames = (
            frame.Method(1, spec.Basic.Publish(exchange="missing")),
            frame.Header(1, 0, spec.BasicProperties()),
            frame.Method(1, spec.Basic.Ack(7)),
        )
        wire.send(b"".join(each.marshal() for each in frames))
        self.assertEqual(wire.next(), "channel 404 NOT_FOUND")

    def test_pika_and_telnet_hear_each_other(self):
        telnet, channel = Telnet(self), self.channel()
        telnet.type("SUBSCRIBE orders.*")
        telnet.await_line(r"\+OK subscribed.*")
        channel.confirm_delivery()
        channel.basic_publish("amq.topic", "orders.new", "two pizzas", mandatory=True)
        telnet.await_line("MESSAGE orders.new two pizzas")

        queue = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queue, "amq.topic", "bills.#")
        telnet.type("PUBLISH bills.paid 18 euros")
        [(method, _, body)] = Consumer(channel, queue).take(1)
        self.assertEqual(
            (method.exchange, method.routing_key, body), ("amq.topic", "bills.paid", b"18 euros")
        )

    def test_headers_and_the_content_type_cross_over(self):
        lines, channel = self.lines(), self.channel()
        channel.queue_declare("q")
        channel.queue_bind("q", "amq.topic", "to.amqp")
        lines.run("PUBLISH;h.unit=%C2%B0C;h.content-type=text/plain to.amqp 21.5")
        [(_, properties, _)] = get_all(channel, "q")
        self.assertEqual((properties.content_type, properties.headers), ("text/plain", {"unit": "°C"}))

        lines.run("SUBSCRIBE to.lines")
        publish(
            channel,
            "to.lines",
            "{}",
            exchange="amq.topic",
            content_type="text/json",
            headers={"n": 7, "a": "b c"},
        )
        head, rest = lines.read_line().split(" ", 1)
        self.assertEqual(rest, "to.lines {}")
        self.assertCountEqual(
            head.split(";"), ["MESSAGE", "h.n=7", "h.a=b%20c", "h.content-type=text%2Fjson"]
        )

    def test_a_queue_of_either_protocol_is_consumed_through_the_other(self):
        lines, channel = self.lines(), self.channel()
        lines.run("QUEUE kitchen orders.#\nPUBLISH orders.new salad")
        channel.queue_declare("kitchen", durable=True)
        [(method, _, body)] = Consumer(channel, "kitchen").take(1)
        self.assertEqual(body, b"salad")
        channel.basic_ack(method.delivery_tag)

        channel.queue_declare("bar", durable=True)
        publish(channel, "bar", "lemonade")
        await_ready(channel, "bar", 1)
        lines.sync()
        lines.send("CONSUME bar\n")
        job = wait_until(lambda: re.fullmatch(r"JOB;.*\bid=([^; ]+)\S* bar lemonade", lines.read_line()))
        lines.run(f"ACK {job[1]}")
        wait_until(lambda: "".join(lines.run("QUEUES")).count("waiting=0 delayed=0 held=0") >= 2)


class Restart(AmqpTest):
    def setUp(self):
        self.data = self.enterContext(tempfile.TemporaryDirectory())

    def test_what_is_durable_survives_and_the_rest_is_gone(self):
        self.broker = Broker("--amqp-port", "0", "--data", self.data)
        try:
            channel = self.channel()
            channel.confirm_delivery()
            arguments = {"x-max-priority": 5, "x-dead-letter-exchange": "amq.fanout"}
            channel.queue_declare("kept", durable=True, arguments=arguments)
            channel.queue_declare("grave", durable=True)
            channel.queue_declare("passing")
            channel.queue_declare("own", durable=True, exclusive=True)
            for exchange, kind in {"outer": "topic", "inner": "headers", "deleted": "direct"}.items():
                channel.exchange_declare(exchange, kind, durable=True)
            channel.exchange_declare("passing")
            channel.exchange_delete("deleted")
            channel.exchange_bind("inner", "outer", "a.*")
            channel.queue_bind("kept", "inner", "", {"n": 1})
            channel.queue_bind("grave", "amq.fanout")
            publish(
                channel, "a.b", "before", exchange="outer", headers={"n": 1}, delivery_mode=2, app_id="shop"
            )
            channel.connection.close()
        finally:
            self.broker.stop()

        self.start("--data", self.data)
        for missing in (
            lambda c: c.queue_declare("passing", passive=True),
            lambda c: c.queue_declare("own", passive=True),
            lambda c: c.exchange_declare("passing", passive=True),
            lambda c: c.exchange_declare("deleted", passive=True),
        ):
            self.assertEqual(outcome(lambda: missing(self.channel())), "channel 404 NOT_FOUND")
        channel = self.channel()
        channel.queue_declare("kept", durable=True, arguments=arguments)
        publish(channel, "a.c", "urgent", exchange="outer", headers={"n": 1}, priority=5)
        publish(channel, "a.c", "unwanted", exchange="outer", headers={"n": 2})
        await_ready(channel, "kept", 2)
        messages = get_all(channel, "kept", auto_ack=False)
        self.assertEqual(brief(messages), ["urgent", "before"])
        method, properties, _ = messages[1]
        self.assertEqual((method.exchange, method.routing_key), ("outer", "a.b"))
        self.assertEqual((properties.headers, properties.app_id), ({"n": 1}, "shop"))
        channel.basic_reject(method.delivery_tag, requeue=False)
        sync(channel)
        await_ready(channel, "grave", 1)
        self.assertEqual(drain(channel, "grave"), ["before"])
