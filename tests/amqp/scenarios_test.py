"""Holler alone, so that the sanitizers see every scenario. rabbitmq_test.py judges the records."""

from tests.amqp import scenarios
from tests.amqp.fixture import AmqpTest


class Scenarios(AmqpTest):
    def test_all_that_they_wait_for_comes_and_the_broker_stops_cleanly(self):
        for name, played in scenarios.play_all(self.broker.amqp_port).items():
            with self.subTest(name):
                self.assertTrue(played.result())
