"""Live messages and answers on their way out."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from pika import spec

from tests.memory.trial import KIB, MIB, SCALE, MemoryTrial, at_once, for_each
from tests.support.broker import wait_until
from tests.support.protocol_clients import Amqp, Frames, Http, Lines, WebSocket


class BacklogTest(MemoryTrial):
    def feed_slow_readers(self):
        readers, payload, count = self.crowd(8), b"x" * 100_000, 70
        for number, reader in enumerate(readers):
            reader.subscribe(f"t.{number}")
            reader.link.rate = 2_000_000

        def publish(job):
            number, publisher = job
            for _ in range(count):
                publisher.publish(f"t.{number}", payload)

        def read(reader):
            return all(reader.receive() == payload for _ in range(count))

        # AMQP's publishers are the ones that wait for room in a queue in memory.
        publishers = list(enumerate(self.crowd(8, Amqp if self.kind is Amqp else Lines)))
        with ThreadPoolExecutor() as pool:
            whole = pool.submit(at_once, read, readers)
            at_once(publish, publishers)
            self.assertTrue(all(whole.result()))
        self.assert_nobody_was_cut_off()

    @for_each(Frames, Lines, WebSocket, Amqp)
    def test_readers_that_are_slower_than_their_publishers(self):
        self.start()
        self.feed_slow_readers()

    def feed_a_slow_reader_through_storage(self, send):
        """`send` publishes 100 messages. No single backlog reaches its limit before memory does."""
        self.start("--max-backlog", "1GiB", "--max-stall", "1m", budget=64 * MIB)
        reader, payload, rounds = self.connect(Lines), b"x" * 10_000, 20
        reader.subscribe("t")
        publishers = self.crowd(4)
        count = 100 * rounds * len(publishers)
        with ThreadPoolExecutor() as pool:
            sent = pool.submit(
                at_once, lambda each: [send(each, payload) for _ in range(rounds)], publishers
            )
            wait_until(lambda: self.admin.statistics()["paused_publishers"] == len(publishers))
            self.assertTrue(all(reader.receive() == payload for _ in range(count)))
            sent.result()
        self.assert_nobody_was_cut_off()

    @for_each(Amqp)
    def test_transactions_to_a_slow_reader(self):
        def commit(publisher, payload):
            publisher.call(spec.Channel.Close(200, "", 0, 0), spec.Channel.CloseOk)
            publisher.call(spec.Channel.Open(), spec.Channel.OpenOk)
            publisher.call(spec.Tx.Select(), spec.Tx.SelectOk)
            publisher.send(100 * publisher.encode_publish("t", payload))
            publisher.call(spec.Tx.Commit(), spec.Tx.CommitOk)

        self.feed_a_slow_reader_through_storage(commit)

    @for_each(Amqp)
    def test_messages_with_more_keys_to_a_slow_reader(self):
        def send(publisher, payload):
            properties = spec.BasicProperties(headers={"CC": ["other"]})
            publisher.send(100 * publisher.encode_publish("t", payload, properties=properties))

        self.feed_a_slow_reader_through_storage(send)

    @for_each(Lines)
    def test_the_same_with_tls(self):
        self.start(tls=True)
        self.feed_slow_readers()

    @for_each(Lines)
    def test_dead_letters_to_a_slow_reader(self):
        """They have no publisher that could be paused."""
        self.start()
        payload, count = b"x" * 500_000, 300 * SCALE
        settings = {"x-dead-letter-exchange": "amq.topic", "x-dead-letter-routing-key": "dead"}
        worker, reader = self.connect(Amqp), self.connect()
        worker.call(
            spec.Queue.Declare(0, "q", durable=True, arguments=settings), spec.Queue.DeclareOk
        )
        for _ in range(count):
            worker.send(worker.encode_publish("q", payload, exchange=""))
            worker.await_confirm()
        worker.call(spec.Basic.Consume(0, "q", "c"), spec.Basic.ConsumeOk)
        reader.subscribe("dead")
        reader.link.rate = 15_000_000 * SCALE
        for _ in range(count):
            worker.receive()
        worker.send(worker.encode(spec.Basic.Nack(0, multiple=True, requeue=False)))
        self.assertTrue(all(reader.receive() == payload for _ in range(count)))
        self.assert_nobody_was_cut_off()

    @for_each(Lines)
    def test_the_largest_messages_to_readers_on_many_threads(self):
        self.start(environment={"HOLLER_THREADS": "16"})
        payload = b"x" * min(4 * MIB * SCALE, 16 * MIB)
        self.admin.run("KEEP t.kept")
        readers = [self.connect(kind) for kind in (Lines, Frames, WebSocket) for _ in range(16)]
        for reader in readers:
            reader.subscribe("t.*")
        for topic in ("t.live", "t.kept"):
            self.admin.publish(topic, payload)
            self.assertTrue(all(at_once(lambda reader: reader.receive() == payload, readers)))
        self.assert_nobody_was_cut_off()

    @for_each(Lines, Frames, Http, WebSocket, Amqp)
    def test_connections_that_say_goodbye_and_never_read_or_close(self):
        self.start("--max-stall", "300ms")
        publisher, payload = self.connect(Amqp if self.kind is Amqp else Lines), b"x" * 4_000_000
        for number, client in enumerate(self.crowd(50)):
            client.subscribe(f"t.{number}")
            publisher.publish(f"t.{number}", payload)
            with contextlib.suppress(OSError):
                client.say_goodbye()

    @for_each(Lines, Frames, Http, WebSocket)
    def test_questions_whose_answers_are_never_read(self):
        self.start("--max-stall", "300ms", budget=32 * MIB)
        clients = self.crowd(12)

        def ask_until_cut_off(client):
            questions = client.encode_question() * 1000
            with self.assertRaises(ConnectionError):
                while True:
                    client.send(questions)

        at_once(ask_until_cut_off, clients)

    @for_each(Lines)
    def test_a_large_audience_that_has_stopped_reading(self):
        """Its messages are shared, but each subscriber has a list of them and buffers for TLS."""
        self.start("--max-stall", "300ms", budget=32 * MIB, tls=True)
        audience = self.crowd(150)
        for client in audience:
            client.subscribe("t")
        publisher = self.connect()
        while self.admin.statistics()["slow_consumers"] < len(audience):
            for _ in range(100):
                publisher.publish("t", b"x" * 2 * KIB)
