"""A store of each version of the schema must open whole."""

import re
from pathlib import Path

from tests.store.postgres_case import PostgresCase
from tests.support.postgres import url_of


class Formats(PostgresCase):
    def setUp(self):
        self.postgres = self.server().start()
        self.url = url_of(self.postgres)

    def load(self, version):
        dump = Path(__file__).with_name(f"postgres_format_{version}.sql").read_text()
        self.postgres.sql("DROP SCHEMA IF EXISTS holler CASCADE;" + dump, user="holler")

    def finish(self, client, queue, count):
        client.run(f"CONSUME {queue}")
        payloads = []
        for _ in range(count):
            job = client.read_line()
            payloads.append(job.split()[-1])
            client.send(f"ACK {re.search('id=([0-9]+)', job)[1]}\n")
            self.assertRegex(client.read_line(), r"^\+OK")
        return payloads

    def test_each_version_opens_with_all_that_it_holds(self):
        self.halt(self.broker(self.url))
        newest = int(self.postgres.sql("SELECT version FROM holler.schema_version"))
        made_new = self.postgres.dump("--schema-only")
        for version in range(1, newest + 1):
            with self.subTest(version=version):
                self.load(version)
                broker = self.broker(self.url)
                client = self.client(broker, "PUBLISH jobs.c new", "PUBLISH bound again")
                jobs = ["urgent", "first", "second", "x" * 1600, "new"]
                self.assertEqual(self.finish(client, "q", 5), jobs)
                self.assertEqual(self.finish(client, "q.dead", 1), ["dead"])
                self.assertEqual(self.finish(client, "plain", 2), ["routed", "again"])
                client.run("SUBSCRIBE;after=1 t")
                self.assertEqual(client.read_line(), "MESSAGE;seq=2 t older")
                self.assertEqual(client.read_line(), "MESSAGE;seq=3;h.unit=cup t newer")
                client.close()
                broker.await_log("restored from a backup")
                self.halt(broker)
                self.assertEqual(*map(objects_in, (self.postgres.dump("--schema-only"), made_new)))

    def test_a_store_that_lacks_a_part_is_refused_and_left_alone(self):
        for version in (1, 2, 3, 4, 5, 6, 7):
            for drop in ("INDEX holler.jobs_held", "TRIGGER deleted ON holler.jobs"):
                with self.subTest(version=version, drop=drop):
                    self.load(version)
                    self.postgres.sql(f"DROP {drop}")
                    self.assertIn("lacks some of its", self.refusal_to_start(self.url))
                    found = self.postgres.sql("SELECT version FROM holler.schema_version")
                    self.assertEqual(found, str(version))


def objects_in(dump):
    return re.findall(r"^-- Name: .*", dump, re.MULTILINE)
