"""What RabbitMQ 4 shows of quorum queues and dead letters, and the older one in rabbitmq_test.py does not."""

from tests.amqp.dead_letter_scenarios import reject
from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import await_ready, outcome, publish

QUORUM = {"x-queue-type": "quorum"}


class QueueTypes(AmqpTest):
    def setUp(self):
        self.start()
        self.client = self.channel()

    def test_only_a_quorum_queue_counts_deliveries(self):
        for name, arguments, due in (
            ("quorum", QUORUM, [None, {"x-delivery-count": 1}, {"x-delivery-count": 2}]),
            ("classic", {}, [None] * 3),
        ):
            self.client.queue_declare(name, durable=True, arguments=arguments)
            publish(self.client, name, "m")
            self.assertEqual([reject(self.client, name, requeue=True).headers for _ in range(3)], due)

    def test_a_negative_delivery_limit_is_none(self):
        for _ in range(2):
            self.client.queue_declare("q", durable=True, arguments=QUORUM | {"x-delivery-limit": -1})
        publish(self.client, "q", "m")
        for _ in range(25):
            last = reject(self.client, "q", requeue=True)
        self.assertEqual(last.headers, {"x-delivery-count": 24})
        other = QUORUM | {"x-delivery-limit": 3}
        self.assertEqual(
            outcome(lambda: self.client.queue_declare("q", durable=True, arguments=other)),
            "channel 406 PRECONDITION_FAILED",
        )

    def test_a_dead_letter_tells_of_its_first_and_its_last_death(self):
        self.client.queue_declare("grave")
        self.client.queue_declare("work", arguments={"x-dead-letter-exchange": "amq.fanout"})
        onward = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "grave", "x-message-ttl": 0}
        self.client.queue_declare("wait", arguments=onward)
        self.client.queue_bind("wait", "amq.fanout")
        publish(self.client, "work", "m", headers={"x-last-death-queue": "stale"})
        reject(self.client, "work")
        await_ready(self.client, "grave", 1)
        headers = self.client.basic_get("grave")[1].headers
        for which, due in {
            "first": ["work", "rejected", ""],
            "last": ["wait", "expired", "amq.fanout"],
        }.items():
            self.assertEqual([headers[f"x-{which}-death-{f}"] for f in ("queue", "reason", "exchange")], due)
