"""The routes from one namespace into another, when the two clients are on different brokers."""

from pika import spec

from tests.access import namespaces_test
from tests.access.fixture import AccessTest
from tests.access.namespaces_test import TWO, admin_of
from tests.support.broker import wait_until
from tests.support.cluster import Cluster
from tests.support.protocol_clients import Amqp, Lines


class ClusterIsolation(namespaces_test.Isolation):
    def start_brokers(self):
        cluster = Cluster(self, size=2, has_store=True, config=self.tokens_table + TWO)
        self.broker, home = cluster.brokers
        self.seen = set()
        return home

    def test_a_namespace_spans_the_cluster(self):
        away = self.connect(Lines, admin_of(self.inside))
        self.fill()
        for queue in (namespaces_test.MARK, f"{namespaces_test.MARK}.memory"):
            self.assertEqual(len(away.run(f"PEEK {queue}")), 3)
        for topic in ("live", f"{namespaces_test.MARK}.kept"):
            away.subscribe(topic)
            self.owner.publish(topic, b"across")
            self.assertEqual(away.receive(), b"across")


class ClusterCaps(AccessTest):
    def test_dead_letters_that_multiply_a_message_wait_for_room(self):
        config = '[[namespaces]]\nname = "small"\nmax_disk = "1MiB"\n'
        self.broker = Cluster(self, size=1, has_store=True, config=config).brokers[0]
        client = self.connect(Amqp, namespace="small")
        client.call(spec.Queue.Declare(0, "sink", durable=True), spec.Queue.DeclareOk)
        to_sink = {"x-message-ttl": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "sink"}
        for name in map(str, range(10)):
            client.call(spec.Queue.Declare(0, name, durable=True, arguments=to_sink), spec.Queue.DeclareOk)
            client.call(spec.Queue.Bind(0, name, "amq.fanout"), spec.Queue.BindOk)
        client.send(client.encode_publish("k", b"x" * 400_000, "amq.fanout"))
        client.await_confirm()

        purged = []

        def has_purged_all():
            purged.append(client.call(spec.Queue.Purge(0, "sink"), spec.Queue.PurgeOk).message_count)
            return sum(purged) == 10

        wait_until(has_purged_all)
        self.assertLessEqual(max(purged), 3)
