"""Tests of one broker, unchanged, on a cluster: connections take turns, and queues in memory are remote.

Those that are left out kill their broker, fill its disk, or count toward a limit that is its own.
"""

import contextlib

from tests.amqp import access_test, blocked_test, dead_letters_test, patterns_test, transactions_test
from tests.amqp.dead_letter_scenarios import reject
from tests.amqp.fixture import users
from tests.amqp.scenario_context import await_ready, counts, drain, outcome, publish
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

    def test_one_waits_for_its_declarers_right(self):
        """Only the broker that holds it counts it as waiting, but no other takes the queue for empty."""
        owner = {"owner": 'queues = ["#"]\nadmin = true'}
        self.start(config=users(**owner, ann='queues = ["ann.#"]'))
        other, ann = self.channel_of("owner"), self.channel_of("ann")
        other.queue_declare("grave", durable=True)
        other.queue_bind("grave", "amq.fanout")
        ann.queue_declare("ann.q", durable=True, arguments={"x-dead-letter-exchange": "amq.fanout"})
        publish(ann, "ann.q", "m")
        reject(ann, "ann.q")
        self.assertEqual((counts(ann, "ann.q")[0], drain(other, "grave")), (1, []))
        deletion = outcome(lambda: other.connection.channel().queue_delete("ann.q", if_empty=True))
        self.assertEqual(deletion, "channel 406 PRECONDITION_FAILED")
        self.broker.reload(users(**owner, ann='queues = ["ann.#"]\npublish = ["grave"]'))
        await_ready(other, "grave", 1)
        self.assertEqual((counts(other, "ann.q")[0], drain(other, "grave")), (0, ["m"]))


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
