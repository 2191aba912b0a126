"""What a connection can do while its publishes wait for room."""

import contextlib
import re
import socket
import threading

import pika
from pika import frame, spec

from tests.amqp.fixture import AmqpTest, users
from tests.amqp.scenario_context import Consumer, await_ready, counts, drain, publish

BODY = bytes(60_000)
CLOSE = spec.Connection.Close(200, "", 0, 0)
NOTICES = {"connection.blocked": True, "consumer_cancel_notify": True}
SMALL_DISK = "--max-disk", "1MiB"
SMALL_MEMORY = "--max-memory", "32MiB", "--max-payload", "64KiB"


def unstored_in(text):
    return int(re.search(r"(\d+) messages? (was|were) not stored before the close: ", text)[1])


class Blocked(AmqpTest):
    def setUp(self):
        pass

    def block(self, count, durable=True, first=None, **login):
        """A connection that has sent `count` messages, which is more than there is room for."""
        wire = self.wire().open(NOTICES, **login)
        wire.call(spec.Queue.Declare(queue="q", durable=durable))
        if first:
            wire.call(first)
        for _ in range(count):
            wire.publish("q", BODY)
        return wire

    def await_method(self, wire, *kinds):
        """Returns all methods up to the first of those kinds."""
        came = [wire.read_method()]
        while not isinstance(came[-1], kinds):
            came.append(wire.read_method())
        return came

    def stored(self):
        return counts(self.channel(), "q")[0]

    def test_a_close_ends_and_counts_what_was_not_stored(self):
        # With 150, the close is behind more than the broker takes in for storage.
        closing = []
        for flags, durable, count in ((SMALL_MEMORY, False, 60), (SMALL_DISK, True, 150)):
            self.start(*flags)
            wire = self.block(count, durable)
            wire.cast(CLOSE, 0)
            closing.append((wire, self.channel(), durable, count))
        for wire, other, durable, count in closing:
            close = self.await_method(wire, spec.Connection.Close, spec.Connection.CloseOk)[-1]
            self.assertEqual(close.reply_code, 506)
            self.assertIn("disk" if durable else "memory", close.reply_text)
            self.assertEqual(counts(other, "q")[0] + unstored_in(close.reply_text), count)

    def test_with_confirms_each_message_has_its_true_answer(self):
        self.start(*SMALL_DISK)
        wire, answers = self.block(100, first=spec.Confirm.Select()), []
        wire.cast(spec.Channel.Close(200, "", 0, 0))
        *before, close, _ = self.await_method(wire, spec.Channel.CloseOk)
        for answer in before:
            if isinstance(answer, spec.Basic.Ack | spec.Basic.Nack):
                answers += [answer.NAME] * (answer.delivery_tag - len(answers))
        stored = self.stored()
        self.assertEqual(answers, ["Basic.Ack"] * stored + ["Basic.Nack"] * (100 - stored))
        self.assertEqual(unstored_in(close.reply_text), 100 - stored)

    def test_a_topic_message_is_confirmed_although_the_next_one_waits(self):
        self.start(*SMALL_DISK)
        wire = self.wire().open(NOTICES)
        for name in ("memory", "disk"):
            wire.call(spec.Queue.Declare(queue=name, durable=name == "disk"))
            wire.call(spec.Queue.Bind(queue=name, exchange="amq.topic", routing_key=name))
        wire.call(spec.Confirm.Select())
        # Each pair goes in one write, until the disk has no room for the second of them.
        pair = b"".join(
            each.marshal()
            for key, body in (("memory", b"small"), ("disk", bytes(8000)))
            for each in (
                frame.Method(1, spec.Basic.Publish(exchange="amq.topic", routing_key=key)),
                frame.Header(1, len(body), pika.BasicProperties()),
                frame.Body(1, body),
            )
        )
        sent, confirmed, is_blocked = 0, 0, False
        while not is_blocked or confirmed < sent - 1:
            if confirmed == sent:
                wire.send(pair)
                sent += 2
            method = self.await_method(wire, spec.Basic.Ack, spec.Connection.Blocked)[-1]
            is_blocked |= isinstance(method, spec.Connection.Blocked)
            confirmed = getattr(method, "delivery_tag", confirmed)
        self.assertEqual(confirmed, sent - 1)
        self.assertEqual(counts(self.channel(), "memory")[0], sent // 2)

    def test_pika_closes_behind_one_large_message_and_with_a_consumer(self):
        self.start(*SMALL_DISK)
        channel = self.channel(blocked_connection_timeout=20)
        channel.queue_declare("q", durable=True)
        Consumer(channel, channel.queue_declare("other").method.queue)
        publish(channel, "q", bytes(5_000_000))
        with self.assertRaisesRegex(pika.exceptions.ConnectionClosedByBroker, "1 message was not stored"):
            channel.connection.close()

    def test_a_commit_that_waits_is_given_up_whole(self):
        self.start(*SMALL_DISK)
        wire = self.block(30, first=spec.Tx.Select())
        wire.cast(spec.Tx.Commit())
        wire.cast(CLOSE, 0)
        came = self.await_method(wire, spec.Connection.Close, spec.Connection.CloseOk)
        self.assertNotIn("Tx.CommitOk", [method.NAME for method in came])
        self.assertEqual((unstored_in(came[-1].reply_text), self.stored()), (30, 0))

    def test_a_close_also_tells_of_a_message_that_was_rejected_just_before(self):
        self.start()
        wire = self.wire().open()
        wire.call(
            spec.Queue.Declare(queue="q", arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
        )
        message = (
            frame.Method(1, spec.Basic.Publish(routing_key="q")),
            frame.Header(1, 0, pika.BasicProperties()),
        )
        wire.send(b"".join(each.marshal() for each in (*message, frame.Method(0, CLOSE))))
        close = self.await_method(wire, spec.Connection.Close, spec.Connection.CloseOk)[-1]
        self.assertEqual(close.NAME, "Connection.Close")
        self.assertEqual(unstored_in(close.reply_text), 1)

    def test_a_close_waits_for_a_consumer_that_makes_room(self):
        self.start(*SMALL_MEMORY)
        wire = self.block(60, durable=False)
        wire.cast(CLOSE, 0)
        self.await_method(wire, spec.Connection.Blocked)
        self.assertEqual(len(Consumer(self.channel(), "q", auto_ack=True).take(60)), 60)
        self.await_method(wire, spec.Connection.CloseOk)

    def test_it_can_start_the_consumer_that_makes_room(self):
        self.start(*SMALL_MEMORY)
        wire = self.block(60, durable=False)
        self.await_method(wire, spec.Connection.Blocked)
        for method in (spec.Channel.Open(), spec.Queue.Declare(queue="q"), spec.Basic.Consume(queue="q")):
            wire.cast(method, 2)
        for _ in range(60):
            wire.cast(spec.Basic.Ack(self.await_method(wire, spec.Basic.Deliver)[-1].delivery_tag), 2)
        wire.cast(CLOSE, 0)
        self.await_method(wire, spec.Connection.CloseOk)

    def test_it_can_consume_on_the_blocked_channel_too(self):
        self.start(*SMALL_MEMORY)
        wire = self.wire().open(NOTICES)
        wire.call(spec.Queue.Declare(queue="q"))
        wire.call(spec.Confirm.Select())
        sent, answer = 0, None
        while not isinstance(answer, spec.Connection.Blocked):
            wire.publish("q", BODY)
            sent, answer = sent + 1, wire.read_method()
        wire.cast(spec.Basic.Qos(prefetch_count=10))
        wire.cast(spec.Basic.Consume(queue="q"))
        for _ in range(sent):
            wire.cast(spec.Basic.Ack(self.await_method(wire, spec.Basic.Deliver)[-1].delivery_tag))

    def test_a_consumer_and_its_acks_pass_the_publishes_that_are_set_aside(self):
        self.start(*SMALL_MEMORY)
        wire = self.block(70, durable=False)
        wire.cast(spec.Basic.Consume(queue="q"))
        for _ in range(70):
            wire.cast(spec.Basic.Ack(self.await_method(wire, spec.Basic.Deliver)[-1].delivery_tag))

    def take_job(self, body, channel=1):
        """A connection that holds the first delivery of the queue "jobs"."""
        other = self.channel()
        other.queue_declare("jobs", durable=True)
        publish(other, "jobs", body)
        await_ready(other, "jobs", 1)
        wire = self.wire().open(NOTICES)
        wire.call(spec.Queue.Declare(queue="q", durable=True))
        if channel != 1:
            wire.call(spec.Channel.Open(), channel)
        self.assertEqual(wire.call(spec.Basic.Get(queue="jobs"), channel).NAME, "Basic.GetOk")
        return wire

    def test_with_confirms_an_ack_passes_the_publishes_that_are_set_aside(self):
        self.start("--max-disk", "16MiB")
        wire = self.take_job(bytes(12_000_000))
        wire.call(spec.Confirm.Select())
        for _ in range(180):
            wire.publish("q", BODY)
        wire.cast(spec.Basic.Ack(1))
        await_ready(self.channel(), "q", 180)

    def test_a_commit_of_acks_alone_makes_room(self):
        self.start("--max-disk", "16MiB")
        wire = self.take_job(bytes(12_000_000), channel=2)
        wire.call(spec.Tx.Select(), 2)
        for _ in range(180):
            wire.publish("q", BODY)
        wire.cast(spec.Basic.Ack(1), 2)
        wire.cast(spec.Tx.Commit(), 2)
        self.await_method(wire, spec.Tx.CommitOk)
        await_ready(self.channel(), "q", 180)

    def test_a_job_returns_if_its_result_is_given_up(self):
        closing = []
        for size in (2_000_000, 7_000_000):  # The ack behind the larger one is set aside.
            self.start(*SMALL_DISK)
            wire = self.take_job(b"job")
            wire.publish("q", bytes(size))
            wire.publish("q", BODY)
            wire.cast(spec.Basic.Ack(1))
            wire.cast(CLOSE, 0)
            closing.append((wire, self.channel()))
        for wire, other in closing:
            self.assertEqual(unstored_in(self.await_method(wire, spec.Connection.Close)[-1].reply_text), 2)
            await_ready(other, "jobs", 1)

    def test_publishers_that_never_stop_leave_room_to_find_a_close(self):
        self.start(*SMALL_DISK)

        def flood(wire):
            with contextlib.suppress(OSError):
                while True:
                    wire.publish("q", BODY)

        for _ in range(4):
            wire = self.block(0)
            thread = threading.Thread(target=flood, args=(wire,))
            thread.start()
            self.addCleanup(thread.join)
            self.addCleanup(wire.socket.shutdown, socket.SHUT_RDWR)
        # Each close takes as long as the others need to be read ahead.
        for _ in range(2):
            wire = self.block(50)
            wire.cast(CLOSE, 0)
            self.assertEqual(self.await_method(wire, spec.Connection.Close)[-1].reply_code, 506)

    def test_a_right_that_is_revoked_meanwhile_is_gone(self):
        owner = {"owner": 'queues = ["#"]\nadmin = true'}
        self.start(*SMALL_DISK, config=users(**owner, ann='queues = ["q", "secret"]'))
        other = self.channel_of("owner")
        other.queue_declare("secret")
        wire = self.block(20, login="ann\0secret")
        self.await_method(wire, spec.Connection.Blocked)
        wire.send(
            frame.Method(2, spec.Channel.Open()).marshal()
            + frame.Method(2, spec.Basic.Consume(queue="secret", no_ack=True)).marshal()
        )
        self.await_method(wire, spec.Channel.OpenOk)
        self.broker.reload(users(**owner, ann='queues = ["q"]'))
        self.assertEqual(len(Consumer(other, "q", auto_ack=True).take(20)), 20)
        wire.cast(spec.Queue.Declare(queue="q", passive=True))
        self.await_method(wire, spec.Queue.DeclareOk)
        publish(other, "secret", "m")
        self.assertEqual(drain(other, "secret"), ["m"])

    def test_a_publish_that_waits_is_refused_once_its_right_is_gone(self):
        owner = {"owner": 'queues = ["#"]\nadmin = true'}
        self.start(*SMALL_DISK, config=users(**owner, ann='queues = ["q", "secret"]'))
        other = self.channel_of("owner")
        other.queue_declare("secret")
        wire = self.block(20, login="ann\0secret")
        wire.publish("secret", b"m")
        self.await_method(wire, spec.Connection.Blocked)
        self.broker.reload(users(**owner, ann='queues = ["q"]'))
        Consumer(other, "q", auto_ack=True).take(20)
        wire.cast(spec.Basic.Qos())
        last = self.await_method(wire, spec.Channel.Close, spec.Basic.QosOk)[-1]
        self.assertEqual((last.NAME, drain(other, "secret")), ("Channel.Close", []))
