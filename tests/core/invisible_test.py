"""Characters that look like a blank or like nothing, in commands, topics and stored names."""

import contextlib
import http.client
import os
import sqlite3
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import quote

import pika

from tests.support.broker import PATIENCE, Broker, LineClient, hash_password

NBSP = "\u00a0"
NAMED = "a no-break space (U+00A0)"


class InvisibleTest(unittest.TestCase):
    def start(self, *flags, config=""):
        self.broker = Broker("--amqp-port", "0", *flags, config=config)
        self.addCleanup(self.broker.stop)
        self.client = self.connect()

    def connect(self):
        return self.enterContext(contextlib.closing(LineClient(self.broker.port)))

    def ask(self, line):
        self.client.send(line.replace("~", NBSP) + "\n")
        return self.client.read_line()

    def channel(self):
        address = pika.ConnectionParameters("127.0.0.1", self.broker.amqp_port)
        channel = self.enterContext(pika.BlockingConnection(address)).channel()
        channel.confirm_delivery()
        return channel

    def holler(self, *words):
        command = [os.environ["HOLLER"], "--url", f"127.0.0.1:{self.broker.frame_port}", *words]
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=PATIENCE, check=False
        )


class Typed(InvisibleTest):
    def test_each_character_is_named_in_a_topic(self):
        self.start()
        points = [0xA0, 0xAD, 0x61C, 0x1680, *range(0x2000, 0x200C), 0x200E, 0x200F]
        points += [*range(0x2028, 0x2030), *range(0x205F, 0x2065), *range(0x2066, 0x206A)]
        points += [0x3000, 0x3164, 0xFEFF, 0xFFA0]
        for point in points:
            answer = self.ask(f"PUBLISH a.b{chr(point)}hello")
            self.assertRegex(answer, rf'^-ERR bad-topic "a.b\\u{point:04X}.*\(U\+{point:04X}\)')
            self.assertTrue(answer.isascii(), answer)
        for topic in ("a\u200cb", "a\u200db", "größe.日本"):
            self.assertEqual(self.ask(f"PUBLISH {topic} hello"), f"+OK published to {topic}")

    def test_it_is_named_wherever_it_stands_for_a_blank(self):
        self.start()
        listener = self.connect()
        listener.do("SUBSCRIBE #", "QUEUE q t")
        for line in (
            *("PUBLISH~a.b x", "publish~a.b x", "/pub~a.b", "~PUBLISH a.b x", "PUBLISH ~a.b x"),
            *("PUBLISH;id=1~a.b x", "PUBLISH;escaped~a.b x", "REQUEST a.b~x", "SAY~hi"),
            *("SUBSCRIBE a.b~", "subscribe~a.b", "SUBSCRIBE a ~", "SUBSCRIBE;last=1 a~"),
            *("UNSUBSCRIBE a~", "TOPICS a~", "PING~", "/ping~", "PING ~", "MODE raw~quiet"),
            *("HELP PING~", "QUEUE q~t", "QUEUE q~ t", "QUEUE q t~", "CONSUME q~", "CANCEL q~"),
            *("PEEK q~3", "PEEK q 3~", "ACK 1~", "NACK 1~", "TOUCH 1~", "PURGE q~", "DROP q~"),
            *("REDRIVE q~", "UNBIND q~t", "UNBIND q t~", "KEEP a~", "FORGET a~"),
        ):
            with self.subTest(line):
                answer = self.ask(line)
                self.assertTrue(answer.startswith("-ERR") and NAMED in answer, answer)
        self.assertEqual(listener.sync(), [])

    def test_chat_and_payloads_are_untouched(self):
        self.start()
        listener = self.connect()
        listener.do("SUBSCRIBE a")
        chat = [f"Bonjour{NBSP}!", f"Help{NBSP}!", f"ping{NBSP}me later", f"{NBSP}hi"]
        self.client.do(*chat, f"SAY {NBSP}x", f"PUBLISH a {NBSP}b{NBSP}c")
        self.assertEqual(listener.sync(), [*chat, f"{NBSP}x", f"MESSAGE a {NBSP}b{NBSP}c"])

    def test_a_delivered_header_can_be_published_again(self):
        self.start()
        listener = self.connect()
        listener.do("SUBSCRIBE a")
        self.client.do("PUBLISH;h.price=5%C2%A0EUR a x")
        (delivery,) = listener.sync()
        self.client.do(delivery.replace("MESSAGE", "PUBLISH"))
        self.assertEqual(listener.sync(), [delivery])

    def test_a_login_repeats_no_password_and_may_have_one_in_it(self):
        hashed = hash_password(f"s3cret{NBSP}word")
        self.start(config=f"[[users]]\nname = 'ann'\npassword_hash = '{hashed}'\n")
        for line in ("AUTH~ann s3cret", "auth~ann~s3cret", "AUTH ann~s3cret", "AUTH ann~s3cret x"):
            answer = self.ask(line)
            self.assertIn(NAMED, answer)
            self.assertNotIn("s3cret", answer + self.broker.log())
        self.assertEqual(self.ask("AUTH ann s3cret~word"), "+OK logged in as ann")

    def test_frames_and_http_name_it(self):
        self.start()
        for words in (("pub", f"a{NBSP}b", "x"), ("sub", f"a{NBSP}"), ("queue", "create", NBSP)):
            done = self.holler(*words)
            self.assertEqual(done.returncode, 1)
            self.assertIn(NAMED, done.stderr)
        web = http.client.HTTPConnection("127.0.0.1", self.broker.http_port, timeout=PATIENCE)
        self.addCleanup(web.close)
        web.request("POST", f"/v1/topics/a{quote(NBSP)}b", "x")
        response = web.getresponse()
        self.assertEqual(response.status, 400)
        self.assertIn(NAMED, response.read().decode())

    def test_amqp_takes_it_as_it_takes_a_blank(self):
        self.start()
        channel = self.channel()
        for blank in (" ", NBSP):
            name, key = f"my{blank}queue", f"a{blank}b.c"
            channel.queue_declare(name)
            channel.queue_bind(name, "amq.topic", f"a{blank}b.*")
            channel.basic_publish("amq.topic", key, b"one", mandatory=True)
            channel.basic_publish("", name, b"two", mandatory=True)
            method, _, body = channel.basic_get(name, auto_ack=True)
            self.assertEqual((method.routing_key, body), (key, b"one"))
            self.assertIn(f"{quote(name)} two", "".join(self.client.run(f"PEEK {quote(name)}")))


class StoredByAnOlderVersion(InvisibleTest):
    def setUp(self):
        data = self.enterContext(tempfile.TemporaryDirectory())
        with contextlib.closing(sqlite3.connect(Path(data, "holler.db"))) as store:
            store.executescript(Path(__file__).with_name("invisible_names.sql").read_text())
        self.start("--data", data)

    def test_jobs_are_consumed_and_the_queue_is_unbound_and_dropped(self):
        name = f"old{NBSP}jobs"
        self.client.do("PUBLISH c.new later")
        done = self.holler("work", name, "--count", "3", "--", "sh", "-c", "cat; echo")
        self.assertEqual(done.stdout.split(), ["first", "second", "later"], done.stderr)
        self.client.do(f"CONSUME {name}", f"CANCEL {name}", f"UNBIND {name} a{NBSP}b")
        self.client.do(f"DROP {name}")
        self.assertNotIn("old", "".join(self.client.run("QUEUES")))

    def test_history_is_read_by_a_wildcard_and_forgotten(self):
        self.client.run("SUBSCRIBE;last=1 k.*")
        self.assertRegex(self.client.read_line(), f"^MESSAGE;seq=\\d+ k.x{NBSP}y kept$")
        self.client.run(f"FORGET k.x{NBSP}y")
        self.assertEqual(self.holler("keep", "list").stdout, "")

    def test_an_amqp_queue_keeps_its_settings_and_its_binding(self):
        channel = self.channel()
        name, key = f"amqp queue{NBSP}1", f"t{NBSP}u"
        declared = channel.queue_declare(name, durable=True, arguments={"x-max-length": 5})
        self.assertEqual(declared.method.message_count, 1)
        channel.basic_publish("amq.topic", key, b"fourth", mandatory=True)
        bodies = [channel.basic_get(name, auto_ack=True)[2] for _ in range(3)]
        self.assertEqual(bodies, [b"third", b"fourth", None])
        channel.queue_bind(name, "amq.topic", key)
        channel.queue_unbind(name, "amq.topic", key)
        with self.assertRaises(pika.exceptions.UnroutableError):
            channel.basic_publish("amq.topic", key, b"fifth", mandatory=True)
        channel.queue_delete(name)
        self.assertNotIn("amqp", "".join(self.client.run("QUEUES")))
