"""Rights that only the engine can judge: those of commands that wait, and of exclusive queues."""

import contextlib
import functools

import pika
from pika import spec

from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import Consumer, Wire, brief, counts, drain, publish
from tests.support.broker import LineClient, hash_password, wait_until

EVERYTHING = 'publish = ["#"]\nsubscribe = ["#"]\nqueues = ["#"]\n'


@functools.cache
def hashed():
    return hash_password("guest")


def users(guest=EVERYTHING):
    return "".join(
        f'[[users]]\nname = "{name}"\npassword_hash = "{hashed()}"\n{rights}'
        for name, rights in (("guest", guest), ("admin", EVERYTHING + "admin = true\n"))
    )


class Rights(AmqpTest):
    def setUp(self):
        self.start("--max-memory", "8MiB", "--max-payload", "64KiB", config=users())
        self.admin = self.channel(credentials=pika.PlainCredentials("admin", "guest"))
        self.admin.confirm_delivery()

    def lines_of(self, user):
        client = self.enterContext(contextlib.closing(LineClient(self.broker.port)))
        client.run(f"AUTH {user} guest")
        client.run("MODE raw")
        return client

    def test_an_exclusive_queue_is_locked_to_others_but_for_admins(self):
        name = self.admin.queue_declare("", exclusive=True).method.queue
        self.admin.queue_bind(name, "amq.topic", "news")
        publish(self.admin, name, "private")
        guest, admin = self.lines_of("guest"), self.lines_of("admin")
        for command in (f"PEEK {name}", f"UNBIND {name} news", f"REDRIVE {name}", f"CONSUME {name}"):
            guest.send(command + "\n")
            self.assertRegex(guest.read_line(), "^-ERR locked", command)
        self.assertEqual(guest.run("QUEUES"), [])
        self.assertIn("takes news", admin.run("QUEUES")[0])
        self.assertIn("private", admin.run(f"PEEK {name}")[0])

    def test_an_exclusive_queue_stops_hearing_what_its_owner_may_no_longer_subscribe_to(self):
        reader = self.channel()
        name = reader.queue_declare("", exclusive=True).method.queue
        for topic in ("news", "secret"):
            reader.queue_bind(name, "amq.topic", topic)
        Consumer(reader, name)
        self.broker.reload(users('subscribe = ["news"]\n'))
        wait_until(lambda: counts(reader, name)[1] == 0)
        for topic in ("secret", "news"):
            publish(self.admin, topic, topic, exchange="amq.topic")
        self.assertEqual(brief(Consumer(reader, name).take(1)), ["news"])

    def test_publishes_that_wait_for_room_go_by_the_rights_of_the_moment_they_run(self):
        for name in ("full", "secret"):
            self.admin.queue_declare(name)
        wire = self.enterContext(contextlib.closing(Wire(self.broker.amqp_port)))
        wire.open({"connection.blocked": True})
        wire.call(spec.Confirm.Select())
        answer = None
        while not isinstance(answer, spec.Connection.Blocked):
            wire.publish("full", bytes(20_000))
            answer = wire.read().method
        wire.publish("secret", b"late")
        wire.call(spec.Channel.Open(), 2)  # By its answer, the broker has read the publish.
        self.broker.reload(users('queues = ["full"]\n'))
        self.admin.queue_purge("full")
        while not isinstance(answer, spec.Channel.Close):
            answer = wire.read().method
            self.assertFalse(isinstance(answer, spec.Basic.Ack) and drain(self.admin, "secret"))
        self.assertEqual(answer.reply_code, 403)
        self.assertEqual((counts(self.admin, "full")[0], drain(self.admin, "secret")), (1, []))
