"""Plays each AMQP scenario on one broker, and on clusters with each connection on another broker."""

import unittest

from tests.amqp import scenarios
from tests.amqp.scenario_context import SCENARIOS
from tests.cluster.amqp_fixture import ClientsOfRemoteQueues
from tests.support.broker import Broker
from tests.support.cluster import Cluster

# These declare something durable.
NEED_A_STORE = {
    "confirms",
    "declaring_exchanges",
    "declaring_queues",
    "delivery_limit",
    "no_attempt_limit",
    "properties",
    "transactions",
}


class Scenarios(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        broker = Broker("--amqp-port", "0")
        cls.addClassCleanup(broker.stop)
        cls.alone = {name: played.result() for name, played in scenarios.play_all(broker.amqp_port).items()}

    def expect(self, records, cluster, **how):
        for name, played in scenarios.play_all(*cluster.amqp_ports, **how).items():
            with self.subTest(name):
                self.assertEqual(played.result(), records[name])

    def test_clients_see_the_same_as_on_one_broker(self):
        self.expect(self.alone, Cluster(self, has_store=True))

    def test_also_of_queues_in_the_memory_of_other_brokers(self):
        # A channel's prefetch counts for each broker that has some of its queues.
        prefetch = self.alone["prefetch_of_a_channel"] | {"shared": (0, 1)}
        records = self.alone | {"prefetch_of_a_channel": prefetch}
        for has_store in (False, True):
            names = [name for name in SCENARIOS if (name in NEED_A_STORE) == has_store]
            self.expect(records, Cluster(self, has_store=has_store), names=names, clients=ClientsOfRemoteQueues)
