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
        keys = ["a b", "a%20b", "*", "%2A", " " * 200 + "1", " " * 200 + "2"]
        for key in keys:
            publish(channel, key, key, "repeat", exchange="amq.fanout", headers={"holler-id": "1"})
        self.assertEqual(drain(channel, "q"), keys)

    def test_the_longer_of_two_delays_stands(self):
        channel = self.confirming()
        self.delayed_exchange(channel)
        channel.queue_declare("q")
        channel.queue_bind("q", "later", "k")
        for own, of_exchange in ((1, HOUR), (HOUR, 1), (50, 20)):
            publish(channel, "k", str(own), exchange="later", headers={"holler-delay": own, "x-delay": of_exchange})
        self.assertEqual(brief(Consumer(channel, "q").take(1)), ["50"])

    def test_a_long_delay_keeps_no_other_message_from_expiring(self):
        channel = self.confirming()
        channel.queue_declare("dead")
        channel.queue_declare("q", arguments={"x-message-ttl": 50, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
        for body, delay in (("long", HOUR), ("short", 50)):
            publish(channel, "q", body, headers={"holler-delay": delay})
        self.assertEqual(brief(Consumer(channel, "dead").take(1)), ["short"])

    def test_delayed_messages_are_dropped_to_keep_a_limit_of_bytes(self):
        channel = self.confirming()
        channel.queue_declare("q", arguments={"x-max-length-bytes": 100})
        publish(channel, "q", *5 * ["x" * 60], headers={"holler-delay": HOUR})
        wait_until(lambda: "delayed=1 " in self.lines().run("QUEUES")[0])
        publish(channel, "q", "a", "b")
        self.assertEqual(drain(channel, "q"), ["a", "b"])

    def test_consumers_of_a_lower_priority_take_turns(self):
        channel = self.confirming()
        channel.queue_declare("q")
        first = self.confirming()
        first.basic_qos(prefetch_count=1)
        high = Consumer(first, "q", arguments={"x-priority": 1})
        low = [Consumer(self.channel(), "q") for _ in range(2)]
        for _ in range(4):
            publish(first, "q", "high", "low")
            first.basic_ack(high.take(1)[0][0].delivery_tag)
        self.assertEqual([brief(each.take(2)) for each in low], 2 * [["low", "low"]])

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

    def test_a_delayed_message_is_offered_once_with_a_ttl_of_0(self):
        channel = self.confirming()
        channel.queue_declare("q", durable=True, arguments={"x-message-ttl": 0})
        consumer = Consumer(self.channel(), "q", auto_ack=True)
        for delay in range(20, 70):
            publish(channel, "q", "x", headers={"holler-delay": delay})
        self.assertEqual(len(consumer.take(50)), 50)

    def test_each_user_has_its_own_ids(self):
        self.start(config=users(ann='queues = ["q"]', bob='queues = ["q"]'))
        for user in ("ann", "bob"):
            channel = self.channel_of(user)
            channel.queue_declare("q")
            publish(channel, "q", user, "repeat", headers={"holler-id": "1"})
        self.assertEqual(drain(channel, "q"), ["ann", "bob"])
