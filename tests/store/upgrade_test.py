"""Stores that version 0.1.0 wrote, with queues of every kind, come through the upgrade whole.

upgrade_sqlite.sql and upgrade_postgres.sql are dumps of what that version stored when it was given
fill() and then killed. Their comments have its answer to QUEUES. They never change, so neither may
what fill() does.
"""

import contextlib
import os
import re
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from tests.amqp.scenario_context import await_ready, connect, drain, outcome, publish
from tests.store.postgres_case import PostgresCase
from tests.support.broker import PATIENCE, Broker, wait_until
from tests.support.postgres import url_of

DAY_MS = 86_400_000
# The queues that have a ttl are empty, because the dumps grow old.
WORK_QUEUES = [
    "QUEUE defaults jobs.*",
    "QUEUE defaults more",
    "QUEUE;attempts=1;backoff=0s;deadline=2h;max=3 small small",
    "QUEUE;attempts=7;backoff=3s;deadline=4m;max=50;ttl=5h all all.#",
]
DEAD_LETTERS = {"x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "died"}
ODD_NAMES = ["a b", "100%", "caf\u00e9", "zero\u200bwidth", "line\nbreak", "*.#", "own.dead", "n" * 255]
AMQP_QUEUES = {
    "plain": {},
    "graveyard": {},
    "classic": {"x-queue-type": "classic", "x-queue-mode": "default"},
    "lazy": {"x-queue-mode": "lazy"},
    "quorum": {"x-queue-type": "quorum"},
    "ttl": {"x-message-ttl": DAY_MS},
    "no-wait": {"x-message-ttl": 0, "x-max-length": 0},
    "short": {"x-max-length": 2},
    "drops": {"x-max-length": 2, "x-overflow": "drop-head", "x-dead-letter-exchange": ""},
    "rejects": {"x-max-length-bytes": 8, "x-overflow": "reject-publish"},
    "buries": {"x-max-length": 1, "x-overflow": "reject-publish-dlx", **DEAD_LETTERS},
    "ranked": {"x-max-priority": 200},
    "limited": {"x-queue-type": "quorum", "x-delivery-limit": 0, **DEAD_LETTERS},
    "careful": {"x-queue-type": "quorum", "x-queue-mode": "lazy", "x-overflow": "reject-publish", **DEAD_LETTERS},
    **{name: {"x-max-length": 9} for name in ODD_NAMES},
}


def declare(client, channel, is_shared):
    for command in WORK_QUEUES:
        client.run(command)
    for name, arguments in AMQP_QUEUES.items():
        channel.queue_declare(name, durable=True, arguments=arguments)
    if not is_shared:
        channel.queue_declare("brief", durable=True, auto_delete=True, arguments={"x-expires": DAY_MS})
    channel.exchange_declare("dlx", "direct", durable=True)
    channel.exchange_declare("by-header", "headers", durable=True)


def take_job(client, queue):
    """Returns its id."""
    client.run(f"CONSUME {queue}")
    return re.search(r"id=(\d+)", client.read_line())[1]


def fill(client, channel, is_shared):
    declare(client, channel, is_shared)
    channel.queue_bind("graveyard", "dlx", "died")
    channel.queue_bind("a b", "by-header", arguments={"x-match": "all", "kind": "odd"})
    channel.queue_bind("lazy", "amq.topic", "jobs.#")
    for name in ODD_NAMES:
        publish(channel, name, "odd")
    publish(channel, "short", "1", "2")
    publish(channel, "rejects", "12345")
    publish(channel, "ranked", "low", priority=10)
    publish(channel, "ranked", "high", priority=200)
    for name in ("buries", "limited", "careful"):
        publish(channel, name, name)
    for command in ("KEEP kept", "PUBLISH kept 1", "PUBLISH kept 2", "PUBLISH;id=once jobs.a old"):
        client.run(command)
    client.run("PUBLISH small failed")
    client.run(f"NACK {take_job(client, 'small')}")


def dump_of(store):
    return Path(__file__).with_name(f"upgrade_{store}.sql").read_text(encoding="utf-8")


def words_of(lines):
    """The stores list patterns in different orders."""
    return [sorted(line.split(" ")) for line in lines]


class Upgrade(PostgresCase):
    def start(self, *flags):
        broker = Broker("--amqp-port", "0", *flags)
        self.addCleanup(broker.stop)
        return broker

    def load_sqlite(self):
        data = self.enterContext(tempfile.TemporaryDirectory())
        with contextlib.closing(sqlite3.connect(f"{data}/holler.db")) as database:
            database.executescript(dump_of("sqlite"))
        return data

    def test_sqlite(self):
        self.check(self.start("--data", self.load_sqlite()), dump_of("sqlite"), is_shared=False)

    def test_postgres(self):
        server = self.server().start()
        server.sql(dump_of("postgres"), user="holler")
        self.check(self.start("--store", url_of(server)), dump_of("postgres"), is_shared=True)

    def test_from_sqlite_straight_into_postgres(self):
        url = url_of(self.server().start())
        command = [os.environ["HOLLERD"], "migrate", "--data", self.load_sqlite(), "--store", url]
        subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE)
        self.check(self.start("--store", url), dump_of("sqlite"), is_shared=True)

    def check(self, broker, dump, is_shared):
        client = self.client(broker)
        wait_until(client.is_healthy)
        channel = self.enterContext(connect(broker.amqp_port)).channel()
        channel.confirm_delivery()
        before = words_of(re.findall(r"^-- (\+INFO .*)", dump, re.MULTILINE))
        self.assertEqual(words_of(client.run("QUEUES")), before)
        declare(client, channel, is_shared)
        self.assertEqual(words_of(client.run("QUEUES")), before)
        self.check_other_arguments_are_refused(channel.connection)
        self.check_amqp_queues(channel)
        self.check_work_queues(client, channel)

    def check_other_arguments_are_refused(self, connection):
        def redeclare(name, arguments):
            return outcome(lambda: connection.channel().queue_declare(name, durable=True, arguments=arguments))

        for name, arguments in AMQP_QUEUES.items():
            if name == "classic":  # Its arguments are the defaults.
                continue
            for left_out in arguments:
                fewer = {key: value for key, value in arguments.items() if key != left_out}
                self.assertEqual(redeclare(name, fewer), "channel 406 PRECONDITION_FAILED", (name, left_out))

    def check_amqp_queues(self, channel):
        publish(channel, "", "routed", exchange="by-header", headers={"kind": "odd"})
        for name in ODD_NAMES:
            self.assertEqual(drain(channel, name), ["odd", "routed"] if name == "a b" else ["odd"])
        publish(channel, "short", "3")
        self.assertEqual(drain(channel, "short"), ["2", "3"])
        self.assertEqual(outcome(lambda: publish(channel, "rejects", "6789")), "nack")
        self.assertEqual(drain(channel, "rejects"), ["12345"])
        publish(channel, "ranked", "middle", priority=100)
        self.assertEqual(drain(channel, "ranked"), ["high", "middle", "low"])

        self.assertEqual(outcome(lambda: publish(channel, "buries", "overflow")), "nack")
        for name, requeue in (("limited", True), ("careful", False)):
            channel.basic_reject(channel.basic_get(name)[0].delivery_tag, requeue)
        await_ready(channel, "graveyard", 3)
        self.assertCountEqual(drain(channel, "graveyard"), ["overflow", "limited", "careful"])

    def check_work_queues(self, client, channel):
        client.run("PUBLISH jobs.b new")
        for name in ("defaults", "lazy"):
            self.assertEqual(drain(channel, name), ["old", "new"])
        client.run("PUBLISH small second")
        client.run(f"NACK {take_job(client, 'small')}")
        self.assertEqual(drain(channel, "small.dead"), ["failed", "second"])
        client.run("SUBSCRIBE;last=5 kept")
        self.assertEqual([client.read_message()[1] for _ in range(2)], ["1", "2"])
