"""What one broker of a cluster must know of the others' clients to answer its own."""

from pika.exceptions import UnroutableError

from tests.amqp.dead_letter_scenarios import is_returned
from tests.amqp.scenario_context import Consumer, brief, connect, counts, drain, outcome, publish
from tests.cluster.amqp_fixture import ClusterTest
from tests.support.broker import wait_until

MISSING = "channel 404 NOT_FOUND"
IN_USE = "channel 406 PRECONDITION_FAILED"
LOCKED = "channel 403 ACCESS_REFUSED"


class AcrossBrokers(ClusterTest):
    """The tests of a class share a cluster, so each has names of its own."""

    shares_a_cluster = True

    def on(self, index):
        """A channel with confirms, on that broker."""
        connection = connect(self.broker.amqp_ports[index])
        self.addCleanup(lambda: connection.is_open and connection.close())
        channel = connection.channel()
        channel.confirm_delivery()
        return channel

    def everywhere(self, action):
        """The outcome on each broker."""
        return [outcome(lambda index=index: action(self.on(index))) for index in range(3)]


class WithoutAStore(AcrossBrokers):
    def test_a_mandatory_topic_message_is_returned_only_if_no_broker_has_a_taker(self):
        channel = self.on(0)

        def is_taken(key):
            try:
                channel.basic_publish("amq.topic", key, "m", mandatory=True)
            except UnroutableError:
                return False
            return True

        self.assertEqual([is_taken(key) for key in ("heard.a", "bound.a")], [False, False])
        lines, owner = self.lines(), self.on(1)
        lines.run("SUBSCRIBE heard.*")
        queue = owner.queue_declare("", exclusive=True).method.queue
        owner.queue_bind(queue, "amq.topic", "bound.*")
        self.assertEqual([is_taken(key) for key in ("heard.a", "bound.a", "other")], [True, True, False])
        self.assertEqual((lines.read_line(), drain(owner, queue)), ("MESSAGE heard.a m", ["m"]))
        lines.run("UNSUBSCRIBE heard.*")
        owner.queue_unbind(queue, "amq.topic", "bound.*")
        self.assertEqual([is_taken(key) for key in ("heard.a", "bound.a")], [False, False])

    def test_nothing_durable_is_accepted(self):
        for declare in (
            lambda c, **how: c.queue_declare("d", **how),
            lambda c, **how: c.exchange_declare("d", **how),
        ):
            self.assertEqual(outcome(lambda: declare(self.on(0), durable=True)), "channel 506 RESOURCE_ERROR")
            self.assertEqual(self.everywhere(lambda c: declare(c, passive=True)), [MISSING] * 3)


class Durable(AcrossBrokers):
    has_store = True

    def await_counts(self, queue, due):
        for channel in map(self.on, range(3)):
            wait_until(lambda channel=channel: counts(channel, queue) == due)

    def test_every_broker_counts_all_consumers(self):
        self.on(0).queue_declare("counted", durable=True)
        first, _, third = (Consumer(self.on(index), "counted") for index in (0, 1, 1))
        self.assertEqual([counts(self.on(index), "counted") for index in range(3)], [(0, 3)] * 3)
        first.channel.basic_cancel(first.tag)
        self.assertEqual([counts(self.on(index), "counted") for index in range(3)], [(0, 2)] * 3)
        third.channel.connection.close()
        self.await_counts("counted", (0, 1))

    def test_a_consumer_anywhere_is_a_use(self):
        self.on(0).queue_declare("used", durable=True)
        consumer = Consumer(self.on(1), "used")
        self.assertEqual(self.everywhere(lambda c: c.queue_delete("used", if_unused=True)), [IN_USE] * 3)
        consumer.channel.basic_cancel(consumer.tag)
        self.on(2).queue_delete("used", if_unused=True)
        self.assertEqual(self.everywhere(lambda c: counts(c, "used")), [MISSING] * 3)

    def test_an_exclusive_consumer_is_the_only_one_in_the_cluster(self):
        self.on(0).queue_declare("solo", durable=True)
        plain = Consumer(self.on(0), "solo")
        self.assertEqual(self.everywhere(lambda c: Consumer(c, "solo", exclusive=True)), [LOCKED] * 3)
        plain.channel.basic_cancel(plain.tag)
        only = Consumer(self.on(1), "solo", exclusive=True)
        self.assertEqual(self.everywhere(lambda c: Consumer(c, "solo")), [LOCKED] * 3)
        only.channel.basic_cancel(only.tag)
        self.assertEqual(self.everywhere(lambda c: Consumer(c, "solo")), ["ok"] * 3)

    def test_an_auto_delete_queue_ends_with_the_last_consumer_of_all(self):
        sender = self.on(0)
        sender.queue_declare("auto", durable=True, auto_delete=True)
        first, last = (Consumer(self.on(index), "auto", auto_ack=True) for index in (1, 2))
        first.channel.basic_cancel(first.tag)
        publish(sender, "auto", "m")
        self.assertEqual(brief(last.take(1)), ["m"])
        last.channel.connection.close()
        wait_until(lambda: self.everywhere(lambda c: counts(c, "auto")) == [MISSING] * 3)

    def test_a_queue_does_not_expire_while_another_broker_has_a_consumer(self):
        channel, owner = self.on(0), self.on(1)
        owner.queue_declare("kept", durable=True, arguments={"x-expires": 3000})
        consumer = Consumer(owner, "kept", auto_ack=True)
        channel.queue_declare("idle", durable=True, arguments={"x-expires": 3100})
        # A declare would count as a use, and a publish does not.
        wait_until(lambda: is_returned(channel, "idle"))
        self.assertFalse(is_returned(channel, "kept"))
        self.assertEqual(brief(consumer.take(1)), ["m"])
        owner.connection.close()
        wait_until(lambda: is_returned(channel, "kept"))

    def test_an_auto_delete_exchange_ends_with_its_last_binding_of_any_kind(self):
        for name, is_last_durable in (("x1", True), ("x2", False)):
            self.on(0).exchange_declare(name, "fanout", durable=True, auto_delete=True)
            first, last = self.on(1), self.on(2)
            for channel, word, durable in ((first, "first", not is_last_durable), (last, "last", is_last_durable)):
                channel.queue_declare(f"{name}.{word}", durable=durable)
                channel.queue_bind(f"{name}.{word}", name)
            last.queue_unbind(f"{name}.first", name)
            self.assertEqual(self.everywhere(lambda c: publish(c, "", "m", exchange=name)), ["ok"] * 3)
            self.assertEqual(drain(first, f"{name}.last"), ["m"] * 3)
            first.queue_delete(f"{name}.last")
            self.assertEqual(self.everywhere(lambda c: c.exchange_declare(name, passive=True)), [MISSING] * 3)
