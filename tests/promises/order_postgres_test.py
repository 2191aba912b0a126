"""The order of frames, as in order_test.py, on PostgreSQL."""

from tests.promises import order_test
from tests.support.broker import wait_until
from tests.support.postgres import Postgres, url_of
from tests.support.protocol_clients import Frames, Http, Refused


class OrderOnPostgresTest(order_test.OrderTest):
    """There a declaration's answer waits for the other brokers, and later commands could pass it."""

    @classmethod
    def setUpClass(cls):
        cls.postgres = Postgres()
        cls.addClassCleanup(cls.postgres.remove)

    def setUp(self):
        self.postgres.start().sql("DROP SCHEMA IF EXISTS holler CASCADE")
        self.start("--store", url_of(self.postgres))

    def test_no_count_is_made_up_while_the_store_is_away(self):
        admin = self.connect()
        admin.run("QUEUE q t")
        admin.publish("t", b"x")
        self.postgres.stop()
        wait_until(lambda: admin.statistics()["storage_healthy"] == 0)
        for ask in (
            lambda: admin.run("QUEUES"),
            lambda: self.connect(Frames).run(list_queues={"id": 1}),
            lambda: self.connect(Http).get("/v1/queues"),
        ):
            with self.assertRaisesRegex(Refused, "storage"):
                ask()
        metrics = self.connect(Http).get("/metrics")
        self.assertIn(b'holler_queue_consumers{queue="q"}', metrics)
        self.assertNotIn(b'holler_queue_jobs{queue="q"', metrics)
