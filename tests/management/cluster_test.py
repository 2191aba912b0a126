"""Every broker of a cluster gives the figures of all."""

import unittest

from tests.management.fixture import Api
from tests.support.broker import wait_until
from tests.support.cluster import Cluster


class Figures(unittest.TestCase):
    def test_counts_and_rates_cover_all_brokers(self):
        apis = [
            Api(broker.http_port)
            for broker in Cluster(self, size=2, has_store=True).brokers
        ]
        wait_until(lambda: all(len(api.get("nodes")) == 2 for api in apis))
        for name, durable in (("memory", False), ("shared", True)):
            apis[0].do("PUT", f"queues/%2F/{name}", {"durable": durable})
            for api in apis:
                self.assertTrue(api.publish(name) and api.publish(name))
                self.assertEqual(len(api.take(name, count=1)), 1)
            for api in apis:
                row = api.get(f"queues/%2F/{name}")
                stats = row["message_stats"]
                self.assertEqual(
                    (row["messages"], stats["publish"], stats["deliver_get"]),
                    (2, 4, 2),
                    name,
                )
                self.assertTrue(0.4 <= stats["publish_details"]["rate"] <= 0.8, stats)
