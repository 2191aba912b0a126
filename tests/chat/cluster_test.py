"""The chat and presence over several brokers, some of which fail."""

import itertools
import signal

from tests.chat import people_test, presence_test
from tests.chat.fixture import ChatTest
from tests.support.cluster import Cluster


class ClusterTest(ChatTest):
    def start_brokers(self, config="", *flags):
        self.cluster = Cluster(self, *flags, has_store=True, config=config)
        self.broker = self.cluster.brokers[0]
        self.seen = set()
        self.ports = itertools.cycle(broker.port for broker in self.cluster.brokers)


class Conversation(ClusterTest, people_test.Conversation):
    pass


class Logins(ClusterTest, people_test.Logins):
    pass


class Presence(ClusterTest, presence_test.Presence):
    pass


class Failures(ClusterTest):
    def setUp(self):
        super().setUp()
        self.start_brokers()

    def test_the_people_of_a_dead_broker_leave(self):
        ann, bob, _ = self.people("ann", "bob", "cy")
        watcher = presence_test.Watcher(self.visitor(), "room")
        watcher.await_names(["ann", "bob", "cy"])
        self.cluster.brokers[2].kill()
        for each in (ann, bob):
            each.read_until("-- cy has left the room")
        watcher.await_names(["ann", "bob"])
        self.assertEqual(bob.ask("/nick cy")[-1], "+OK you are cy")

    def test_a_new_broker_learns_who_is_there(self):
        ann, _ = self.people("ann", "bob")
        newcomer = self.visitor(port=self.cluster.add().port)
        self.assert_error(newcomer, "/nick ANN", "conflict")
        newcomer.do("/nick cy", "/msg ann hi")
        ann.read_until("(private) <cy> hi")
        self.assertEqual(newcomer.listing("/who"), ["ann", "bob", "cy"])

    def test_a_name_that_was_given_twice_goes_to_the_earlier(self):
        ann, bob, cy = self.people("ann", "bob", "cy")
        frozen = self.cluster.brokers[2].process
        frozen.send_signal(signal.SIGSTOP)
        try:
            bob.read_until("-- cy has left the room")
            self.assertEqual(bob.ask("/nick cy")[-1], "+OK you are cy")
        finally:
            frozen.send_signal(signal.SIGCONT)
        bob.read_until("NOTICE nick cy is no longer your name; take one with /nick")
        for each in (ann, bob, cy):
            self.await_listing(each, "/who", ["ann", "cy"])
        ann.do("/msg cy hi")
        cy.read_until("(private) <ann> hi")
        self.assertNotIn("(private) <ann> hi", bob.sync())
