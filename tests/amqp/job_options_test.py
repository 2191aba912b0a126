"""Delays, keys, ids and consumer timeouts, none of which RabbitMQ 3.10 has without plugins."""

import time

import pika

from tests.amqp.fixture import AmqpTest, users
from tests.amqp.scenario_context import Consumer, await_ready, brief, counts, drain, get_all, outcome, publish, sync
from tests.support.broker import wait_until

HOUR = 3_600_000
REFUSED = "channel 406 PRECONDITION_FAILED"


class JobOptions:
    """For one broker and for a cluster."""

    def confirming(self):
        channel = self.channel()
        channel.confirm_delivery()
        return channel

    def delayed_exchange(self, channel, name="later", **flags):
        channel.exchange_declare(name, "x-delayed-message", arguments={"x-delayed-type": "direct"}, **flags)

    def test_headers_delay_order_and_deduplicate_and_are_not_delivered(self):
        channel = self.confirming()
        channel.queue_declare("q")
        publish(channel, "q", "much later", headers={"holler-delay": "1h"})
        publish(channel, "q", "once", "twice", headers={"Holler-Id": 7, "own": "x"})
        publish(channel, "q", "first", "second", headers={"holler-key": "k"})
        publish(channel, "q", "x-delay is for an exchange", headers={"x-delay": HOUR})
        came = get_all(channel, "q", auto_ack=False)
        self.assertEqual(brief(came), ["once", "first", "x-delay is for an exchange"])
        self.assertEqual(came[0][1].headers, {"own": "x"})
        channel.basic_ack(came[1][0].delivery_tag)
        await_ready(channel, "q", 1)
        self.assertEqual(drain(channel, "q"), ["second"])
        publish(channel, "q", "soon", headers={"holler-delay": 50})
        self.assertEqual(brief(Consumer(channel, "q").take(1)), ["soon"])

    def test_an_id_counts_for_one_exchange_and_routing_key(self):
        channel = self.confirming()
        channel.queue_declare("q")
        for exchange in ("amq.direct", "amq.fanout", "amq.topic"):
            channel.queue_bind("q", exchange, "k")
            publish(channel, "k", exchange, "repeat", exchange=exchange, headers={"holler-id": "1"})
        self.assertEqual(drain(channel, "q"), ["amq.direct", "amq.fanout", "amq.topic"])

    def test_a_delayed_exchange_holds_messages_back_and_their_ttl_counts_from_then(self):
        channel = self.confirming()
        self.delayed_exchange(channel)
        channel.queue_declare("q", arguments={"x-message-ttl": 1000})
        channel.queue_bind("q", "later", "k")
        consumer = Consumer(self.channel(), "q")
        started = time.monotonic()
        for body, delay in (("never", HOUR), ("delayed", 1200), ("spent", -5), ("plain", None)):
            publish(channel, "k", body, exchange="later", headers={"x-delay": delay})
        came = consumer.take(3)
        self.assertGreaterEqual(time.monotonic() - started, 1.19)
        self.assertEqual(brief(came), ["spent", "plain", "delayed"])
        self.assertEqual((came[2][0].exchange, came[2][1].headers), ("later", {"x-delay": -1200}))

    def test_a_dead_letter_is_delayed_by_its_exchange_once(self):
        channel = self.confirming()
        self.delayed_exchange(channel)
        channel.queue_declare("q", arguments={"x-dead-letter-exchange": "later"})
        channel.queue_bind("q", "later", "q")
        publish(channel, "q", "a", headers={"x-delay": HOUR})
        channel.basic_reject(channel.basic_get("q")[0].delivery_tag, requeue=False)
        wait_until(lambda: "waiting=0 delayed=1 held=0" in self.lines().run("QUEUES")[0])

        publish(channel, "q", "b", exchange="later", headers={"x-delay": 1500})
        consumer = Consumer(channel, "q")
        channel.basic_reject(consumer.take(1)[0][0].delivery_tag, requeue=False)
        self.assertEqual(brief(consumer.take(1)), ["b"])

    def test_a_consumer_that_passes_its_timeout_loses_its_channel_and_its_messages(self):
        channel = self.confirming()
        for queue, of_queue, of_consumer in (("a", 200, None), ("b", HOUR, 200), ("c", None, 200)):
            channel.queue_declare(queue, arguments={"x-consumer-timeout": of_queue})
            publish(channel, queue, "slow")
            slow = self.channel()
            Consumer(slow, queue, arguments={"x-consumer-timeout": of_consumer})
            self.assertEqual(outcome(slow.start_consuming), REFUSED)
            await_ready(channel, queue, 1)
            self.assertEqual(drain(channel, queue), ["slow*"])

    def test_what_is_refused(self):
        def in_a_transaction(channel):
            channel.tx_select()
            publish(channel, "q", "x", headers={"holler-id": "1"})

        channel = self.channel()
        self.delayed_exchange(channel)
        channel.queue_declare("q", arguments={"x-consumer-timeout": 5000})
        for action in (
            lambda c: c.exchange_declare("later", "direct"),
            lambda c: c.exchange_declare("x", "x-delayed-message"),
            lambda c: c.queue_declare("q"),
            *(
                lambda c, headers=headers: publish(c, "q", "x", headers=headers)
                for headers in ({"holler-delay": -1}, {"holler-delay": "soon"}, {"holler-id": ""}, {"holler-key": "k" * 256})
            ),
            in_a_transaction,
        ):
            own = self.channel()
            self.assertEqual(outcome(lambda own=own, action=action: (action(own), sync(own))), REFUSED)
        self.assertEqual(counts(channel, "q"), (0, 0))


class OneBroker(JobOptions, AmqpTest):
    def test_all_of_it_outlasts_a_kill(self):
        channel = self.confirming()
        self.delayed_exchange(channel, durable=True)
        arguments = {"x-single-active-consumer": True, "x-consumer-timeout": HOUR, "x-message-ttl": 2000}
        channel.queue_declare("q", durable=True, arguments=arguments)
        channel.queue_bind("q", "later", "k")
        headers = {"x-delay": 2500, "holler-id": "1"}
        publish(channel, "k", "kept", exchange="later", headers=headers)
        channel.connection.close()
        self.broker.kill()
        self.broker.start()
        channel = self.confirming()
        self.delayed_exchange(channel, durable=True)
        channel.queue_declare("q", durable=True, arguments=arguments)
        publish(channel, "k", "repeat", exchange="later", headers=headers | {"x-delay": 0})
        [(_, properties, body)] = Consumer(channel, "q", auto_ack=True).take(1)
        self.assertEqual((body, properties), (b"kept", pika.BasicProperties(headers={"x-delay": -2500})))

    def test_each_user_has_its_own_ids(self):
        self.start(config=users(ann='queues = ["q"]', bob='queues = ["q"]'))
        for user in ("ann", "bob"):
            channel = self.channel_of(user)
            channel.queue_declare("q")
            publish(channel, "q", user, "repeat", headers={"holler-id": "1"})
        self.assertEqual(drain(channel, "q"), ["ann", "bob"])
