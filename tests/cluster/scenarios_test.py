"""Plays each AMQP scenario on one broker, and on a cluster with each connection on another broker."""

from tests.amqp import scenarios
from tests.amqp.fixture import AmqpTest
from tests.support.cluster import Cluster


class Scenarios(AmqpTest):
    maxDiff = None

    def test_clients_see_the_same_as_on_one_broker(self):
        alone = scenarios.play_all(self.broker.amqp_port)
        together = scenarios.play_all(*Cluster(self, has_store=True).amqp_ports)
        for name, played in alone.items():
            with self.subTest(name):
                self.assertEqual(together[name].result(), played.result())
