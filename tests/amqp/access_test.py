"""Logins, rights, TLS and back-pressure, as pika meets them."""

import contextlib
import ssl
import subprocess
import tempfile

import pika

from tests.amqp.fixture import AmqpTest, users
from tests.amqp.scenario_context import Consumer, Wire, brief, counts, drain, outcome, publish, sync
from tests.support.broker import wait_until

DENIED = "channel 403 ACCESS_REFUSED"
USERS = {
    "owner": 'publish = ["#"]\nsubscribe = ["#"]\nqueues = ["#"]',
    "producer": 'publish = ["jobs", "news.#"]',
    "guest": 'subscribe = ["news.#"]\nqueues = ["guest.#"]',
    "reader": 'subscribe = ["news.#"]',
    "nobody": "",
}


class Rights(AmqpTest):
    def setUp(self):
        self.start(config=users(**USERS))
        self.owner = self.channel_of("owner")
        self.owner.queue_declare("jobs")

    def attempt(self, user, action):
        channel = self.channel_of(user)
        return outcome(lambda: (action(channel), sync(channel)))

    def test_a_wrong_password_is_refused(self):
        self.assertEqual(outcome(lambda: self.channel_of("guest", "guest")), "login 403 ACCESS_REFUSED")

    def test_a_producer_fills_a_queue_and_cannot_empty_it(self):
        self.assertEqual(self.attempt("producer", lambda c: publish(c, "jobs", "m")), "ok")
        for action in (
            lambda c: c.basic_get("jobs"),
            lambda c: Consumer(c, "jobs"),
            lambda c: c.queue_purge("jobs"),
            lambda c: c.queue_delete("jobs"),
        ):
            self.assertEqual(self.attempt("producer", action), DENIED)
        self.assertEqual(drain(self.owner, "jobs"), ["m"])

    def test_no_exchange_leads_into_a_queue_without_a_right_to_it(self):
        self.owner.exchange_declare("guest.x", "fanout")
        for exchange in ("guest.x", "amq.direct", "amq.topic"):
            self.owner.queue_bind("jobs", exchange, "jobs")
        for exchange in ("", "guest.x", "amq.direct", "amq.topic"):
            self.assertEqual(
                self.attempt("guest", lambda c: publish(c, "jobs", "m", exchange=exchange)), DENIED
            )

        def through_dead_letters(channel):
            route = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "jobs", "x-max-length": 0}
            channel.queue_declare("guest.q", arguments=route)
            publish(channel, "guest.q", "m")

        self.attempt("guest", through_dead_letters)
        publish(self.owner, "jobs", "the owner's")
        self.assertEqual(drain(self.owner, "jobs"), ["the owner's"])

    def test_a_binding_needs_a_right_to_what_it_would_hear(self):
        self.owner.exchange_declare("private")
        self.owner.queue_declare("guest.q")
        self.owner.exchange_declare("guest.x")
        for exchange, key, due in (
            ("amq.topic", "news.*", "ok"),
            ("amq.topic", "#", DENIED),
            ("amq.topic", "#.#", DENIED),
            ("private", "news.a", DENIED),
        ):
            self.assertEqual(
                self.attempt("guest", lambda c: c.queue_bind("guest.q", exchange, key)), due, key
            )
            self.assertEqual(
                self.attempt("guest", lambda c: c.exchange_bind("guest.x", exchange, key)), due, key
            )

    def test_a_reader_cannot_have_a_topic_rejected_for_everyone(self):
        cases = {"drop-head": "ok", "reject-publish": DENIED, "reject-publish-dlx": DENIED}
        for overflow, due in cases.items():
            limit = {"x-max-length": 0, "x-overflow": overflow}
            self.assertEqual(
                self.attempt("guest", lambda c: c.queue_declare("", exclusive=True, arguments=limit)), due
            )

    def test_whoever_receives_a_request_may_answer(self):
        self.owner.queue_declare("guest.service")
        server, client = self.channel_of("guest"), self.channel_of("owner")
        requests = Consumer(server, "guest.service", auto_ack=True)
        for address in ("amq.rabbitmq.reply-to", client.queue_declare("", exclusive=True).method.queue):
            replies = Consumer(client, address, auto_ack=True)
            publish(client, "guest.service", "question", reply_to=address)
            publish(server, requests.take(1)[0][1].reply_to, "answer")
            self.assertEqual(brief(replies.take(1)), ["answer"])

    def test_nobody_can_have_a_service_answer_into_a_queue_that_is_closed_to_them(self):
        self.owner.queue_bind("jobs", "amq.topic", "news.job")
        for name in ("payments", "pay ments", "news.answers"):
            self.owner.queue_declare(name)
        cases = {
            "payments": DENIED,
            "pay ments": DENIED,
            "pay%20ments": DENIED,
            "news.answers": "ok",
            "6f1c0b52-no-such-queue": "ok",  # Celery gives every task such an address.
            self.owner.queue_declare("", exclusive=True).method.queue: "ok",
        }
        for reply_to, due in cases.items():
            for exchange, key in (("", "jobs"), ("amq.topic", "news.job")):
                sent = self.attempt(
                    "producer", lambda c: publish(c, key, "m", exchange=exchange, reply_to=reply_to)
                )
                self.assertEqual((sent, drain(self.owner, "jobs")), (due, ["m"] * (due == "ok")), reply_to)


class UngrantedQueues(AmqpTest):
    def channel_of(self, user):
        return self.channel(credentials=pika.PlainCredentials(user, "secret"), blocked_connection_timeout=5)

    def declare(self, channel, **options):
        return channel.queue_declare("", exclusive=True, **options).method.queue

    def start_small(self):
        self.start("--max-memory", "8MiB", "--max-payload", "64KiB", config=users(**USERS))
        self.owner, self.reader = self.channel_of("owner"), self.channel_of("reader")
        self.owner.confirm_delivery()

    def test_a_user_with_no_rights_gets_none(self):
        self.start(config=users(**USERS))
        for user, due in {"nobody": DENIED, "reader": "ok", "producer": "ok"}.items():
            self.assertEqual(outcome(lambda: self.declare(self.channel_of(user))), due, user)

    def test_they_leave_most_of_each_cap_to_others(self):
        self.start("--max-queues", "160", "--max-queue-patterns", "8", config=users(**USERS))

        def fit(channel, action, most):
            for _ in range(most):
                action(channel)
            with self.assertRaisesRegex(pika.exceptions.AMQPError, "without a right to queues"):
                action(channel)

        first = self.channel_of("reader")
        name, patterns = self.declare(first), iter("abc")
        fit(first, lambda c: c.queue_bind(name, "amq.topic", f"news.{next(patterns)}"), 2)
        odd = outcome(lambda: first.connection.channel().queue_bind(name, "amq.topic", "news.a b"))
        self.assertEqual(odd, DENIED)
        fit(self.channel_of("reader"), self.declare, 32)
        fit(self.channel_of("reader"), self.declare, 7)
        owner = self.channel_of("owner")
        for _ in range(33):
            self.declare(owner)

    def test_the_largest_is_dropped_before_a_publisher_waits(self):
        self.start_small()
        small, large, cancelled = self.declare(self.reader), self.declare(self.reader), []
        self.reader.add_on_cancel_callback(lambda notice: cancelled.append(notice.method.consumer_tag))
        self.reader.basic_qos(prefetch_count=1)
        stuck = Consumer(self.reader, large)
        publish(self.owner, small, "kept")
        publish(self.owner, large, *["m" * 30_000] * 14)
        self.owner.queue_declare("jobs")
        publish(self.owner, "jobs", *["m" * 30_000] * 12)
        self.assertEqual(counts(self.owner, "jobs")[0], 12)
        wait_until(lambda: self.reader.connection.process_data_events() or cancelled)
        self.assertEqual(cancelled, [stuck.tag])
        self.broker.await_log(f"{large} of the user .reader. was dropped")
        self.assertEqual(drain(self.reader, small), ["kept"])

    def test_a_consumer_that_takes_no_cancel_notices_has_its_channel_closed(self):
        self.start_small()
        wire = self.wire().open(login="reader\0secret")
        name = wire.call(pika.spec.Queue.Declare(exclusive=True)).queue
        wire.call(pika.spec.Basic.Qos(prefetch_count=1))
        wire.call(pika.spec.Basic.Consume(queue=name))
        publish(self.owner, name, *["m" * 30_000] * 40)
        self.assertEqual(wire.read_method().NAME, "Basic.Deliver")
        self.assertEqual(wire.read_method().reply_code, 506)

    def test_one_cannot_take_the_room_that_a_publisher_waits_for(self):
        self.start_small()
        name, blocked = self.declare(self.reader), []
        self.owner.queue_declare("jobs")
        filler = self.channel(credentials=pika.PlainCredentials("owner", "secret"))
        filler.connection.add_on_connection_blocked_callback(lambda *_: blocked.append(True))
        sent = 0
        while not blocked:
            publish(filler, "jobs", "m" * 60_000)
            sent += 1
            wait_until(
                lambda: filler.connection.process_data_events()
                or blocked
                or counts(self.owner, "jobs")[0] == sent
            )
        self.assertNotIn("was dropped", self.broker.log())  # It is empty.
        publish(self.owner, name, "m")
        wait_until(lambda: name in self.broker.log())
        Consumer(self.owner, "jobs", auto_ack=True).take(sent)

    def test_many_empty_ones_cannot_make_a_message_too_large(self):
        self.start_small()
        self.owner.queue_declare("jobs")
        self.owner.queue_bind("jobs", "amq.topic", "news.a")
        for _ in range(30):
            self.reader.queue_bind(self.declare(self.reader), "amq.topic", "news.#")
        publish(self.owner, "news.a", "m" * 60_000, exchange="amq.topic")
        self.assertEqual(counts(self.owner, "jobs")[0], 1)


class Transport(AmqpTest):
    def setUp(self):
        pass

    def test_tls(self):
        pem = self.enterContext(tempfile.TemporaryDirectory()) + "/tls.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost"
        subprocess.run(
            ["openssl", *request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True
        )
        self.start("--tls-certificate", pem, "--tls-key", pem)
        channel = self.channel(
            ssl_options=pika.SSLOptions(ssl.create_default_context(cafile=pem), "localhost")
        )
        channel.queue_declare("q")
        publish(channel, "q", "m" * 200_000)
        self.assertEqual(brief(Consumer(channel, "q").take(1)), ["m" * 200_000])

    def test_one_connection_too_many_is_told_why(self):
        self.start("--max-connections", "1")
        self.channel()
        with self.assertRaisesRegex(pika.exceptions.AMQPConnectionError, "530.*--max-connections"):
            self.channel()

    def test_gets_on_many_channels_keep_within_the_memory(self):
        self.start("--max-memory", "16MiB", "--max-payload", "256KiB")
        channel, numbers = self.channel(), range(1, 201)
        channel.confirm_delivery()
        channel.queue_declare("q", durable=True)
        publish(channel, "q", *["m" * 250_000] * len(numbers))
        wire = self.enterContext(contextlib.closing(Wire(self.broker.amqp_port))).open(channel_max=200)
        for number in numbers[1:]:
            wire.call(pika.spec.Channel.Open(), number)
        get = pika.spec.Basic.Get(queue="q", no_ack=True)
        wire.send(b"".join(pika.frame.Method(number, get).marshal() for number in numbers))
        for _ in numbers:
            self.assertEqual([wire.next() for _ in range(4)], ["Basic.GetOk", "Header", "Body", "Body"])

    def test_deliveries_from_deleted_queues_cannot_pile_up_for_ever(self):
        self.start()
        wire = self.enterContext(contextlib.closing(Wire(self.broker.amqp_port))).open()
        spec, frame = pika.spec, pika.frame
        message = frame.Method(1, spec.Basic.Publish(routing_key="q")).marshal()
        message += frame.Header(1, 0, pika.BasicProperties()).marshal()
        delivered = 0
        while delivered <= 102_000:
            wire.call(spec.Queue.Declare(queue="q"))
            wire.send(message * 2000)
            wire.call(spec.Basic.Consume(queue="q"))
            for _ in range(2000):
                if (came := wire.next()) != "Basic.Deliver":
                    self.assertEqual(came, "channel 406 PRECONDITION_FAILED")
                    self.assertGreater(delivered, 100_000)
                    return
                wire.read()
                delivered += 1
            wire.call(spec.Queue.Delete(queue="q"))
        self.fail("the channel is still open")

    def test_a_publisher_is_blocked_while_there_is_no_room_and_loses_nothing(self):
        self.start("--max-memory", "2MiB", "--max-payload", "64KiB")
        channel, notices, sent = self.channel(), [], 0
        channel.connection.add_on_connection_blocked_callback(lambda *_: notices.append("blocked"))
        channel.connection.add_on_connection_unblocked_callback(lambda *_: notices.append("unblocked"))
        channel.queue_declare("q")
        reader = self.channel()

        def is_last(notice):
            channel.connection.process_data_events()
            return notices[-1:] == [notice]

        # One at a time, because pika would wait for ever on a full socket.
        while not is_last("blocked"):
            self.assertLess(sent, 500)
            publish(channel, "q", "m" * 30_000)
            sent += 1
            wait_until(lambda: is_last("blocked") or counts(reader, "q")[0] == sent)
        self.assertEqual(len(Consumer(reader, "q", auto_ack=True).take(sent)), sent)
        wait_until(lambda: is_last("unblocked"))
