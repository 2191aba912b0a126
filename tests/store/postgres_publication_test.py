"""The store works in a database that publishes all its tables for logical replication."""

import re
from pathlib import Path

import pika

from tests.store.postgres_case import PostgresCase
from tests.support.broker import wait_until
from tests.support.postgres import url_of

PUBLISH = "CREATE PUBLICATION everything FOR ALL TABLES"
TABLES = """SELECT oid::regclass FROM pg_class
  WHERE relnamespace = 'holler'::regnamespace AND relkind = 'r' AND relpersistence = 'p' """
WITH_A_PLAIN_KEY = """SELECT indrelid FROM pg_index WHERE indisprimary AND NOT EXISTS (
  SELECT FROM pg_attribute
  WHERE attrelid = indrelid AND attnum = ANY (indkey) AND attgenerated <> '')"""


class Publications(PostgresCase):
    def setUp(self):
        self.postgres = self.server().start()
        self.postgres.sql("ALTER SYSTEM SET wal_level = logical")
        self.postgres.stop()
        self.url = url_of(self.postgres.start())

    def work(self, broker):
        """Inserts, updates and deletes rows of the catalog, of jobs and of history."""
        client = self.client(broker, "QUEUE work w", "KEEP k", "PUBLISH;id=1 k kept")
        client.run("PUBLISH w job")
        client.run("CONSUME work")
        client.run(f"ACK {re.search('id=([0-9]+)', client.read_line())[1]}")
        client.close()
        address = pika.ConnectionParameters("127.0.0.1", broker.amqp_port)
        with pika.BlockingConnection(address) as amqp:
            channel = amqp.channel()
            for exchange in "stays", "goes":
                channel.exchange_declare(exchange, durable=True)
            channel.exchange_delete("goes")
        self.assertEqual(self.postgres.sql(f"{TABLES} AND oid NOT IN ({WITH_A_PLAIN_KEY})"), "")

    def start(self):
        return self.broker(self.url, "--amqp-port=0")

    def test_one_that_is_older_than_the_schema(self):
        self.postgres.sql(PUBLISH)
        self.work(self.start())

    def test_one_that_is_there_during_an_upgrade(self):
        for version in 1, 2, 3, 4, 5:
            with self.subTest(version=version):
                dump = Path(__file__).with_name(f"postgres_format_{version}.sql").read_text()
                self.postgres.sql("DROP SCHEMA IF EXISTS holler CASCADE;" + dump, user="holler")
                self.postgres.sql(f"DROP PUBLICATION IF EXISTS everything; {PUBLISH}")
                broker = self.start()
                self.work(broker)
                self.halt(broker)

    def test_a_later_one_whose_subscriber_gets_every_row(self):
        broker = self.start()
        self.postgres.sql(PUBLISH)
        subscriber = self.server().start()
        subscriber.sql(self.postgres.dump("--schema-only"))
        source = url_of(self.postgres, user="admin")
        subscriber.sql(f"CREATE SUBSCRIPTION copy CONNECTION '{source}' PUBLICATION everything")
        self.work(broker)
        self.halt(broker)
        tables = self.postgres.sql(TABLES).split()
        rows = "".join(f"SELECT '{name}', t::text FROM {name} t ORDER BY 2;" for name in tables)
        self.assertIn("holler.definitions|", self.postgres.sql(rows))
        wait_until(
            lambda: subscriber.sql(rows) == self.postgres.sql(rows),
            (subscriber.directory / "log").read_text,
        )
