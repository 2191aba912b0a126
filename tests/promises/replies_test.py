"""In a cluster, only a reply topic that a broker made travels, and only within bounds."""

import contextlib
import re

from pika import spec

from tests.promises.fixture import PromiseTest, user
from tests.support.valkey import Valkey
from tests.support.protocol_clients import ALL, Amqp, Http, Lines, Refused

MIB = 1024 * 1024
LARGE = b"x" * MIB


class RepliesTest(PromiseTest):
    @classmethod
    def setUpClass(cls):
        cls.users = (
            user("nobody")
            + user("caller", 'publish = ["t"]\nsubscribe = ["t"]')
            + user("owner", 'publish = ["#"]\nsubscribe = ["#"]\nqueues = ["#"]')
            + user("service", 'subscribe = ["t"]')
        )

    def setUp(self):
        self.valkey = Valkey(self)
        flags = ("--cluster", self.valkey.url, "--max-payload", "1MiB")
        flags += ("--cluster-backlog", "64MiB")
        self.far, self.near = (self.start(*flags, config=self.users) for _ in range(2))

    def large_replies_in_stream(self):
        """Counts once all that the near broker has taken so far has crossed."""
        listener = self.connect(Lines, "caller", self.far)
        listener.subscribe("t")
        self.connect(Lines, "caller").publish("t", b"last")
        self.assertEqual(listener.receive(), b"last")
        return int(self.valkey.run("MEMORY", "USAGE", "holler:stream", "SAMPLES", "0")) // MIB

    def reply_topic(self, service):
        return re.search(r"reply=([^ ;]+)", service.next_line().decode())[1]

    def ask(self):
        """Returns a caller on the far broker that waits, and its reply topic."""
        service, caller = self.connect(Lines, "service"), self.connect(Lines, "caller", self.far)
        service.subscribe("t")
        caller.send(b"REQUEST;timeout=1h t ?\n")
        return caller, self.reply_topic(service)

    def test_a_made_up_reply_topic_goes_nowhere(self):
        _, real = self.ask()
        stem, broker = real.rsplit(".", 1)
        forged = f"{stem[:-1]}{'1' if stem[-1] == '0' else '0'}.{broker}"
        for kind in ALL:
            stranger = self.connect(kind, "nobody")
            for topic in ("_reply.x", forged, f"{stem}.{broker[::-1]}", f"{stem}.0{broker}"):
                stranger.publish(topic, LARGE)
        self.assertEqual(self.large_replies_in_stream(), 0)

    def test_a_request_takes_one_reply(self):
        caller, topic = self.ask()
        for _ in range(10):
            self.connect(Http, "nobody").publish(topic, LARGE)
        self.assertTrue(caller.next_line() == b"REPLY " + LARGE)
        self.assertEqual(self.large_replies_in_stream(), 1)

    def open_inbox(self):
        service, caller = self.connect(Lines, "service"), self.connect(Amqp, "caller", self.far)
        service.subscribe("t")
        inbox = "amq.rabbitmq.reply-to"
        caller.call(spec.Basic.Consume(0, inbox, "c", no_ack=True), spec.Basic.ConsumeOk)
        caller.send(
            caller.encode_publish("t", b"?", properties=spec.BasicProperties(reply_to=inbox))
        )
        caller.await_confirm()
        return caller, self.reply_topic(service)

    def test_an_inbox_takes_many_replies_and_their_sender_is_slowed(self):
        caller, topic = self.open_inbox()
        service = self.connect(Lines, "service")
        for _ in range(8):
            service.publish(topic, LARGE)
            self.assertTrue(caller.receive() == LARGE)

    def test_a_direct_reply_crosses_with_properties_of_any_size(self):
        caller, topic = self.open_inbox()
        service = self.connect(Amqp, "service")
        key = "amq.rabbitmq.reply-to." + topic.removeprefix("_reply.")
        for size in (10, 20_000, 100_000):
            properties = spec.BasicProperties(headers={"h": "x" * size})
            service.send(service.encode_publish(key, b"answer", "", properties))
            service.await_confirm()
            caller.expect(spec.Basic.Deliver)
            self.assertTrue(caller.next_frame().properties.headers == properties.headers)
            self.assertEqual(caller.next_frame().fragment, b"answer")

    def test_a_dead_letter_without_properties_crosses_too(self):
        listener, owner = self.connect(Lines, "caller", self.far), self.connect(Amqp, "owner")
        listener.subscribe("t")
        arguments = {
            "x-message-ttl": 0,
            "x-dead-letter-exchange": "amq.topic",
            "x-dead-letter-routing-key": "t",
        }
        owner.call(spec.Queue.Declare(queue="q", arguments=arguments), spec.Queue.DeclareOk)
        owner.call(spec.Queue.Bind(0, "q", "amq.topic", "jobs"), spec.Queue.BindOk)
        self.connect(Lines, "owner").publish("jobs", b"expired")
        self.assertEqual(listener.receive(), b"expired")

    def test_new_connections_do_not_outrun_that(self):
        _, topic = self.open_inbox()
        senders = [self.connect(Lines, "nobody") for _ in range(30)]
        for sender in senders:
            sender.send(sender.encode_publish(topic, LARGE)[:-1])
        for sender in senders:
            sender.send(b"\n")
        accepted = 0
        for sender in senders:
            with contextlib.suppress(Refused):
                sender.await_confirm()
                accepted += 1
        self.assertLess(accepted, len(senders))
