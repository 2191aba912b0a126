"""A dead letter that cannot move stays where it is until it can."""

from pika.exceptions import NackError

from tests.amqp.dead_letter_scenarios import reject
from tests.amqp.fixture import AmqpTest, users
from tests.amqp.scenario_context import await_ready, counts, drain, publish, sync

AT_LEAST_ONCE = {
    "x-queue-type": "quorum",
    "x-dead-letter-strategy": "at-least-once",
    "x-overflow": "reject-publish",
    "x-dead-letter-exchange": "dead",
}


class DeadLetters(AmqpTest):
    def confirming(self):
        channel = self.channel()
        channel.confirm_delivery()
        return channel

    def test_one_waits_for_its_declarers_right(self):
        owner = {"owner": 'queues = ["#"]'}
        self.start(config=users(**owner, ann='queues = ["ann.#"]'))
        other, ann = self.channel_of("owner"), self.channel_of("ann")
        other.queue_declare("grave", durable=True)
        other.queue_bind("grave", "amq.fanout")
        ann.queue_declare("ann.q", durable=True, arguments={"x-dead-letter-exchange": "amq.fanout"})
        publish(ann, "ann.q", "m")
        reject(ann, "ann.q")
        sync(ann)
        self.assertEqual((counts(other, "ann.q")[0], drain(other, "grave")), (1, []))
        self.broker.reload(users(**owner, ann='queues = ["ann.#"]\npublish = ["grave"]'))
        await_ready(other, "grave", 1)
        self.assertEqual((counts(other, "ann.q")[0], drain(other, "grave")), (0, ["m"]))

    def test_at_least_once_waits_for_an_exchange_a_route_and_room(self):
        channel = self.confirming()
        channel.queue_declare("q", durable=True, arguments=AT_LEAST_ONCE)
        channel.queue_declare(
            "grave", durable=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"}
        )
        publish(channel, "grave", "earlier")
        publish(channel, "q", "m")
        reject(channel, "q")
        for step in (
            lambda: channel.exchange_declare("dead", "fanout", durable=True),
            lambda: channel.queue_bind("grave", "dead"),
            lambda: self.assertEqual(channel.basic_get("grave", auto_ack=True)[2], b"earlier"),
        ):
            self.assertEqual((counts(channel, "q")[0], drain(channel, "q")), (1, []))
            step()
        await_ready(channel, "grave", 1)
        self.assertEqual((drain(channel, "grave"), counts(channel, "q")[0]), (["m"], 0))

    def test_every_queue_that_rejects_a_message_passes_its_copy_on(self):
        channel, queues = self.confirming(), 24
        channel.queue_declare("grave", durable=True)
        full = {"x-max-length": 0, "x-overflow": "reject-publish-dlx"}
        for name in map(str, range(queues)):
            route = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "grave"}
            channel.queue_declare(name, durable=True, arguments=full | route)
            channel.queue_bind(name, "amq.fanout")
        with self.assertRaises(NackError):
            publish(channel, "", bytes(1 << 20), exchange="amq.fanout")
        await_ready(channel, "grave", queues)

    def test_one_is_routed_by_its_cc_and_bcc_keys_and_does_not_show_bcc(self):
        channel = self.confirming()
        channel.exchange_declare("dead")
        channel.queue_declare("q", arguments={"x-dead-letter-exchange": "dead"})
        for name in ("copy", "blind"):
            channel.queue_declare(name + " grave")
            channel.queue_bind(name + " grave", "dead", name)
        publish(channel, "q", "m", headers={"CC": ["copy"], "BCC": ["blind"]})
        self.assertEqual(reject(channel, "q").headers, {"CC": ["copy"]})
        for name in ("copy grave", "blind grave"):
            await_ready(channel, name, 1)
            self.assertNotIn("BCC", channel.basic_get(name)[1].headers)
