"""Dead letters that cannot move at once, as pika meets them."""

import functools

import pika

from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import await_ready, counts, drain, get_all, outcome, publish
from tests.support.broker import hash_password

MIB = 1024 * 1024


@functools.cache
def hashed():
    return hash_password("secret")


def users(**queues):
    return "".join(
        f'[[users]]\nname = "{name}"\npassword_hash = "{hashed()}"\nqueues = {granted}\n'
        for name, granted in (queues | {"owner": ["#"]}).items()
    )


def reject(channel, queue):
    channel.basic_reject(channel.basic_get(queue)[0].delivery_tag, requeue=False)


class Rights(AmqpTest):
    ROUTE = (("x-dead-letter-exchange", "graves"),)

    def setUp(self):
        self.start(config=users(guest=["q"]))
        self.owner = self.channel_of("owner")
        self.owner.exchange_declare("graves", "fanout")
        self.owner.queue_declare("dead")
        self.owner.queue_bind("dead", "graves")
        guest = self.channel_of("guest")
        guest.queue_declare("q", arguments=dict(self.ROUTE))
        guest.connection.close()

    def channel_of(self, user):
        channel = self.channel(credentials=pika.PlainCredentials(user, "secret"))
        channel.confirm_delivery()
        return channel

    def expect_stuck(self, body):
        publish(self.owner, "q", body)
        reject(self.owner, "q")
        self.assertEqual((counts(self.owner, "q")[0], counts(self.owner, "dead")[0]), (1, 0))

    def expect_moved(self, body):
        await_ready(self.owner, "dead", 1)
        self.assertEqual((drain(self.owner, "dead"), counts(self.owner, "q")[0]), ([body], 0))

    def test_a_dead_letter_waits_while_its_declarer_lacks_the_right(self):
        self.expect_stuck("never granted")
        self.broker.reload(users(guest=["q", "dead"]))
        self.expect_moved("never granted")
        self.broker.reload(users(guest=["q"]))
        self.expect_stuck("revoked")

    def test_the_next_to_declare_a_queue_takes_over_from_a_removed_user(self):
        self.broker.reload(users())
        self.expect_stuck("orphan")
        self.owner.queue_declare("q", arguments=dict(self.ROUTE))
        self.expect_moved("orphan")


class Limits(AmqpTest):
    def setUp(self):
        self.start()
        self.sender = self.channel()
        self.sender.confirm_delivery()

    def test_a_dead_letter_waits_for_a_queue_that_rejects_it(self):
        self.sender.queue_declare("dead", arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
        route = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
        self.sender.queue_declare("q", arguments=route | {"x-max-length": 0})
        publish(self.sender, "q", "a", "b", "c")
        self.assertEqual(counts(self.sender, "q")[0], 2)
        for body in b"abc":
            await_ready(self.sender, "dead", 1)
            self.assertEqual(self.sender.basic_get("dead", auto_ack=True)[2], bytes([body]))

    def test_every_queue_that_rejects_a_message_passes_on_its_copy(self):
        self.sender.queue_declare("dead", durable=True)
        arguments = {
            "x-max-length": 0,
            "x-overflow": "reject-publish-dlx",
            "x-dead-letter-exchange": "",
            "x-dead-letter-routing-key": "dead",
        }
        names = [f"q{number:02}" for number in range(24)]
        for name in names:
            self.sender.queue_declare(name, arguments=arguments)
            self.sender.queue_bind(name, "amq.fanout")
        body = bytes(range(256)) * (MIB // 256)
        self.assertEqual(outcome(lambda: publish(self.sender, "", body, exchange="amq.fanout")), "nack")
        letters = get_all(self.sender, "dead")
        self.assertEqual(sorted(each.headers["x-first-death-queue"] for _, each, _ in letters), names)
        self.assertTrue(all(each == body for _, _, each in letters))

    def test_the_largest_message_passes_through_queues_in_memory(self):
        self.sender.queue_declare("dead")
        route = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
        self.sender.queue_declare("q", arguments=route)
        for _ in range(3):
            publish(self.sender, "q", bytes(16 * MIB))
            reject(self.sender, "q")
            await_ready(self.sender, "dead", 1)
            self.assertEqual(len(self.sender.basic_get("dead", auto_ack=True)[2]), 16 * MIB)
