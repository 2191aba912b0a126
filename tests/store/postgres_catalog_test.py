"""How brokers that share a store follow each other's changes to the catalog."""

from pika import spec

from tests.store.postgres_case import PostgresCase
from tests.support.broker import wait_until
from tests.support.postgres import url_of
from tests.support.protocol_clients import Amqp

REFUSE_COMMITS_OF_REMOVALS = """
CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
CREATE CONSTRAINT TRIGGER refuse AFTER DELETE ON holler.bindings INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION public.refuse()"""


class Catalog(PostgresCase):
    def setUp(self):
        self.postgres = self.server().start()
        self.first = self.broker(url_of(self.postgres), "--amqp-port", "0")

    def amqp(self, broker):
        client = Amqp(broker)
        self.addCleanup(client.close)
        return client

    def test_only_what_has_changed_is_read(self):
        second = self.broker(url_of(self.postgres), "--amqp-port", "0")
        here, there = self.client(self.first, "QUEUE other o"), self.client(second)
        # A broker that read all queues again would fail on this one.
        self.postgres.sql("UPDATE holler.queues SET settings = 'damaged' WHERE name = 'other'")

        def jobs_after_publishing(topic):
            there.run(f"PUBLISH {topic} x")
            return len(there.run("PEEK q"))

        here.run("QUEUE q a")
        self.assertEqual(jobs_after_publishing("a"), 1)
        here.run("QUEUE q b")
        here.run("UNBIND q a")
        self.assertEqual([jobs_after_publishing(topic) for topic in "ab"], [1, 2])

        declarer, publisher = self.amqp(self.first), self.amqp(second)

        def jobs_after_routing(exchange):
            publisher.send(publisher.encode_publish("k", b"x", exchange=exchange))
            publisher.await_confirm()
            return len(there.run("PEEK q"))

        declarer.call(spec.Exchange.Declare(0, "e", "direct", durable=True), spec.Exchange.DeclareOk)
        declarer.call(spec.Queue.Bind(0, "q", "e", "k"), spec.Queue.BindOk)
        self.assertEqual(jobs_after_routing("e"), 3)
        declarer.call(spec.Queue.Unbind(0, "q", "e", "k"), spec.Queue.UnbindOk)
        self.assertEqual(jobs_after_routing("e"), 3)

        here.run("KEEP kept")
        there.run("FORGET kept")
        here.run("DROP q")
        for queue in ("q", "q.dead"):
            self.assertRegex(there.answer(f"PEEK {queue}"), "^-ERR no-queue")
        there.run("QUEUE q c")
        here.run("PUBLISH c x")
        self.assertEqual(len(here.run("PEEK q")), 1)
        self.assertNotIn("damaged", self.first.log() + second.log())

    def test_all_is_read_if_a_change_is_no_longer_listed(self):
        client = self.client(self.first, "QUEUE q t")
        for topic, versions, listed in (("none", 1, "false"), ("last", 2000, "true")):
            self.postgres.sql(f"""BEGIN; SET search_path = holler;
INSERT INTO bindings SELECT id, '{topic}' FROM queues WHERE name = 'q';
UPDATE catalog_version SET version = version + {versions};
INSERT INTO catalog_changes SELECT version, 0, 0, '' FROM catalog_version WHERE {listed};
COMMIT""")
            client.run(f"UNBIND q {topic}")
        # Those from before the 2,000 versions have been trimmed.
        self.assertEqual(self.postgres.sql("SELECT count(*) FROM holler.catalog_changes"), "2")

    def test_a_removal_that_fails_is_undone_while_the_store_is_away(self):
        client = self.client(self.first, "QUEUE q t", "QUEUE other o")
        self.postgres.sql(REFUSE_COMMITS_OF_REMOVALS)
        for removal in ("UNBIND q t", "DROP q"):
            with self.subTest(removal):
                self.postgres.sql("ALTER ROLE holler NOLOGIN")
                self.assertRegex(client.answer(removal), "^-ERR storage")
                for topic in "to":
                    self.assertRegex(client.answer(f"PUBLISH {topic} x"), "^-ERR storage")
                client.run("PUBLISH live x")
                self.postgres.sql("ALTER ROLE holler LOGIN")
                wait_until(lambda: client.answer("PUBLISH t x").startswith("+OK"))
        self.assertEqual(client.counts("q"), "waiting=2 delayed=0 held=0")
