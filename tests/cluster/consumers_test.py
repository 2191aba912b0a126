"""Consumers of one durable queue on different brokers, and the options of AMQP's jobs across brokers."""

import contextlib

import pika

from tests.amqp import job_options_test
from tests.amqp.scenario_context import Consumer, brief, connect, publish
from tests.cluster.amqp_fixture import ClusterTest


class JobOptions(job_options_test.JobOptions, ClusterTest):
    pass


class SharedQueue(ClusterTest):
    has_store = True

    def channel_on(self, index, prefetch=0):
        connection = connect(self.broker.amqp_ports[index])

        @self.addCleanup
        def close():
            with contextlib.suppress(pika.exceptions.AMQPError):
                connection.close()

        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_qos(prefetch_count=prefetch)
        return channel

    def test_one_consumer_is_active_in_the_whole_cluster(self):
        publisher = self.channel_on(2)
        publisher.queue_declare("q", durable=True, arguments={"x-single-active-consumer": True})
        first, second = (Consumer(self.channel_on(index), "q") for index in (0, 1))
        bodies = [str(number) for number in range(20)]
        for index, some in ((2, bodies[:10]), (1, bodies[10:])):
            publish(self.channel_on(index), "q", *some)
        self.assertEqual((brief(first.take(20)), second.take(0)), (bodies, []))

        first.channel.close()
        self.assertEqual(brief(second.take(20)), [body + "*" for body in bodies])
        third = Consumer(self.channel_on(0), "q")
        publish(third.channel, "q", "more")
        self.assertEqual((brief(second.take(1)), third.take(0)), (["more"], []))

        self.broker.brokers[1].kill()
        self.assertEqual(brief(third.take(21)), [body + "*" for body in (*bodies, "more")])

    def test_the_next_active_consumer_gets_the_jobs_of_a_dead_broker_first(self):
        standby = self.channel_on(1)
        standby.queue_declare("q", durable=True, arguments={"x-single-active-consumer": True})
        first = Consumer(self.channel_on(0, prefetch=2), "q")
        second = Consumer(standby, "q")
        publish(standby, "q", *"abcd")
        first.take(2)
        self.broker.brokers[0].kill()
        self.assertEqual(brief(second.take(4)), ["a*", "b*", "c", "d"])

    def test_what_another_broker_holds_counts_toward_no_limit_of_bytes(self):
        channel = self.channel_on(1)
        channel.queue_declare("q", durable=True, arguments={"x-max-length-bytes": 100})
        holder = Consumer(self.channel_on(0, prefetch=2), "q")
        for _ in range(2):
            publish(holder.channel, "q", "x" * 60)
            holder.take(1)
        publish(channel, "q", "delayed", headers={"holler-delay": 50})
        publish(channel, "q", "ready")
        self.assertCountEqual(brief(Consumer(channel, "q").take(2)), ["delayed", "ready"])

    def test_the_default_priority_outranks_two_negative_ones(self):
        self.channel_on(0).queue_declare("q", durable=True)
        default, _, own = (
            Consumer(self.channel_on(index), "q", arguments={"x-priority": priority})
            for index, priority in enumerate((0, -3, -1))
        )
        publish(own.channel, "q", *40 * ["x"])
        # As below, a stalled broker may leave a few.
        self.assertGreater(len(default.take(31)), 30)

    def test_a_lower_priority_gets_what_a_higher_one_on_another_broker_leaves(self):
        for name, lower, higher in (("above", 0, 5), ("below", -5, 0)):
            channel = self.channel_on(0)
            channel.queue_declare(name, durable=True)
            high = Consumer(self.channel_on(1, prefetch=30), name, arguments={"x-priority": higher})
            low = Consumer(channel, name, arguments={"x-priority": lower})
            publish(channel, name, *map(str, range(40)))
            # A job that a stalled broker leaves for 100 ms goes to the lower one, whose prefetch has no limit.
            taken = len(low.take(10))
            self.assertEqual(taken + len(high.take(40 - taken)), 40)
            self.assertLess(taken, 20)
