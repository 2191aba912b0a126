"""Tests of one broker, unchanged, on a cluster: connections take turns, and queues in memory are remote.

Those that are left out kill their broker, fill its disk, or count toward a limit that is its own.
"""

import contextlib

from tests.amqp import access_test, blocked_test, dead_letters_test, patterns_test, transactions_test
from tests.cluster.amqp_fixture import ClusterTest
from tests.support.broker import LineClient


class Patterns(patterns_test.Patterns, ClusterTest):
    def test_work_queue(self):
        self.has_store = True
        super().test_work_queue()


class Transactions(transactions_test.Transactions, ClusterTest):
    test_a_crash_while_a_commit_waits_for_room_leaves_none_of_it = None
    test_a_crash_leaves_each_commit_whole_or_absent = None

    def test_a_refused_commit_publishes_and_settles_nothing(self):
        self.has_store = True
        super().test_a_refused_commit_publishes_and_settles_nothing()

    def start(self, *flags, config=""):
        # With one thread, a broker sends all its live messages in one order.
        super().start("--threads", "1", *flags, config=config)

    def lines(self):
        """A live message may reach another broker after its confirm, so sync() waits for later ones."""
        client = super().lines()
        client.run("SUBSCRIBE marker")

        def sync():
            came = []
            for broker in self.broker.brokers:
                with contextlib.closing(LineClient(broker.port)) as sender:
                    sender.do("MODE raw", "PUBLISH marker m")
                came += iter(client.read_line, "MESSAGE marker m")
            return came

        client.sync = sync
        return client


class DeadLetters(dead_letters_test.DeadLetters, ClusterTest):
    has_store = True


class Rights(access_test.Rights, ClusterTest):
    pass


class UngrantedQueues(access_test.UngrantedQueues, ClusterTest):
    test_they_leave_most_of_each_cap_to_others = None
    test_the_largest_is_dropped_before_a_publisher_waits = None
    test_one_cannot_take_the_room_that_a_publisher_waits_for = None


class Blocked(ClusterTest):
    """It is the queue's broker that has no room."""

    block = blocked_test.Blocked.block
    await_method = blocked_test.Blocked.await_method

    def test_a_close_also_tells_of_a_message_that_was_rejected_just_before(self):
        blocked_test.Blocked.test_a_close_also_tells_of_a_message_that_was_rejected_just_before(self)

    def test_a_close_waits_for_a_consumer_that_makes_room(self):
        blocked_test.Blocked.test_a_close_waits_for_a_consumer_that_makes_room(self)

    def test_it_can_start_the_consumer_that_makes_room(self):
        blocked_test.Blocked.test_it_can_start_the_consumer_that_makes_room(self)

    def test_it_can_consume_on_the_blocked_channel_too(self):
        blocked_test.Blocked.test_it_can_consume_on_the_blocked_channel_too(self)

    def test_a_consumer_and_its_acks_pass_the_publishes_that_are_set_aside(self):
        blocked_test.Blocked.test_a_consumer_and_its_acks_pass_the_publishes_that_are_set_aside(self)

    def test_a_publisher_is_blocked_while_there_is_no_room_and_loses_nothing(self):
        access_test.Transport.test_a_publisher_is_blocked_while_there_is_no_room_and_loses_nothing(self)
