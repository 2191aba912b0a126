"""A commit is all or none."""

import contextlib
import itertools
import random
import threading

import pika

from tests.amqp.fixture import AmqpTest, users
from tests.amqp.scenario_context import Consumer, await_ready, brief, connect, counts, drain, outcome, publish


class Transactions(AmqpTest):
    def begin(self, **parameters):
        channel = self.channel(**parameters)
        channel.tx_select()
        return channel

    def test_a_refused_commit_publishes_and_settles_nothing(self):
        other, lines = self.channel(), self.lines()
        other.confirm_delivery()
        lines.run("SUBSCRIBE news")
        replies = Consumer(other, "amq.rabbitmq.reply-to", auto_ack=True)
        other.queue_declare("jobs")
        other.queue_declare("results", durable=True)
        other.queue_declare("one", arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
        for spoil, due in (
            (lambda c: publish(c, "one", "fits", "rejected"), "channel 406 PRECONDITION_FAILED"),
            (lambda c: publish(c, "k", "m", exchange="missing"), "channel 404 NOT_FOUND"),
            (lambda c: None, "ok"),
        ):
            publish(other, "jobs", "job", reply_to="amq.rabbitmq.reply-to")
            channel = self.begin()
            method, request, _ = channel.basic_get("jobs")
            channel.basic_ack(method.delivery_tag)
            publish(channel, "results", "result")
            publish(channel, "news", "live", exchange="amq.topic")
            publish(channel, request.reply_to, "reply")
            spoil(channel)
            self.assertEqual(outcome(channel.tx_commit), due)
            channel.connection.close()
            seen = [drain(other, name) for name in ("results", "one", "jobs")]
            seen += [lines.sync(), brief(replies.take(due == "ok"))]
            everything = [["result"], [], [], ["MESSAGE news live"], ["reply"]]
            self.assertEqual(seen, everything if due == "ok" else [[], [], ["job*"], [], []])

    def test_rights_are_those_of_the_moment_of_the_commit(self):
        owner = {"owner": 'queues = ["#"]'}
        self.start(config=users(**owner, ann='publish = ["a", "b"]'))
        other, channel = (
            self.channel_of("owner"),
            self.begin(credentials=pika.PlainCredentials("ann", "secret")),
        )
        for name in "ab":
            other.queue_declare(name)
            publish(channel, name, "m")
        self.broker.reload(users(**owner, ann='publish = ["a"]'))
        self.assertEqual(outcome(channel.tx_commit), "channel 403 ACCESS_REFUSED")
        self.assertEqual([drain(other, name) for name in "ab"], [[], []])

    def test_only_what_nobody_got_is_returned(self):
        lines, returned = self.lines(), []
        lines.run("SUBSCRIBE heard")
        for channel, finish in ((self.begin(), "tx_commit"), (self.channel(), "basic_qos")):
            channel.add_on_return_callback(lambda _, method, *rest: returned.append(method.routing_key))
            for key, headers in itertools.product(("heard", "unheard"), (None, {"CC": ["other"]})):
                channel.basic_publish("amq.topic", key, "m", pika.BasicProperties(headers=headers), True)
            getattr(channel, finish)()
            channel.connection.process_data_events()
            self.assertEqual((returned, len(lines.sync())), (["unheard"] * 2, 2))
            returned.clear()

    def test_a_crash_while_a_commit_waits_for_room_leaves_none_of_it(self):
        self.start("--max-disk", "1MiB")
        wire = self.wire().open({"connection.blocked": True})
        wire.call(pika.spec.Queue.Declare(queue="q", durable=True))
        wire.call(pika.spec.Tx.Select())
        for _ in range(30):
            wire.publish("q", bytes(60_000))
        self.assertEqual(wire.call(pika.spec.Tx.Commit()).NAME, "Connection.Blocked")
        self.broker.kill()
        self.broker.start()
        self.assertEqual(counts(self.channel(), "q")[0], 0)

    def test_a_crash_leaves_each_commit_whole_or_absent(self):
        """Each commit finishes a job and publishes its parts, which take several batches."""
        parts, chance = 600, random.Random(1)
        for name in map(str, range(3)):
            channel = connect(self.broker.amqp_port).channel()
            for queue in ("jobs", "parts"):
                channel.queue_declare(queue + name, durable=True)
            publish(channel, "jobs" + name, *["job"] * 200)
            await_ready(channel, "jobs" + name, 200)
            channel.tx_select()
            killer, committed = threading.Timer(chance.random() / 50, self.broker.kill), 0
            with contextlib.suppress(pika.exceptions.AMQPError):
                while True:
                    channel.basic_ack(channel.basic_get("jobs" + name)[0].delivery_tag)
                    publish(channel, "parts" + name, *["p" * 2000] * parts)
                    if committed == 1:
                        killer.start()
                    channel.tx_commit()
                    committed += 1
            killer.join()
            self.broker.start()
            channel = connect(self.broker.amqp_port).channel()
            finished = 200 - counts(channel, "jobs" + name)[0]
            self.assertEqual(counts(channel, "parts" + name)[0], finished * parts)
            self.assertIn(finished, (committed, committed + 1))
            channel.connection.close()
