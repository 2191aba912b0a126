"""Plays each scenario against Holler and RabbitMQ, and compares what the clients saw."""

from tests.amqp import scenarios
from tests.amqp.fixture import AmqpTest
from tests.amqp.rabbitmq import RabbitMq
from tests.management.real_export import check_import_from

REFUSED = "channel 406 PRECONDITION_FAILED"

# What Holler shows where it means to differ. docs/rabbitmq.md lists the same.
DIFFERENCES = {
    # A publish is all or none.
    "one_queue_refuses": {"the other queue": ["a"]},
    # The default of --max-payload, which is RabbitMQ 4's.
    "large_bodies": {"above 16 MiB": REFUSED},
    "transactions": {"above 16 MiB": REFUSED},
    # Not built.
    "seldom_built": {"stream": REFUSED},
    "direct_reply_to": {"the address of a closed channel": "ok"},
    # Holler allows more.
    "handshake": {"unknown user": "ok", "another virtual host": "ok"},
    "declaring_queues": {"{'x-delivery-limit': 1}": "ok"},
    "server_named_queues": {"by its name": "ok"},
    # Small things.
    "exclusive_queue": {"unbind": "channel 405 RESOURCE_LOCKED"},
    "heartbeats": {"to a silent one, before the close": {"connection 320 CONNECTION_FORCED"}},
    "delivery_limit": {"first": None},
}


class Comparison(AmqpTest):
    maxDiff = None

    def test_clients_see_the_same_but_for_the_listed_differences(self):
        rabbitmq = RabbitMq(has_management=True)
        self.addCleanup(rabbitmq.stop)
        ours = scenarios.play_all(self.broker.amqp_port)
        rabbitmq.await_start()
        with self.subTest("its export is imported"):  # Here, because starting RabbitMQ is slow.
            check_import_from(rabbitmq, self)
        theirs = scenarios.play_all(rabbitmq.amqp_port)
        self.assertLessEqual(DIFFERENCES.keys(), theirs.keys())
        for name, played in theirs.items():
            with self.subTest(name):
                record, differences = played.result(), DIFFERENCES.get(name, {})
                for label, value in differences.items():
                    self.assertNotEqual(record[label], value, f"'{label}' is no difference")
                self.assertEqual(ours[name].result(), record | differences)
