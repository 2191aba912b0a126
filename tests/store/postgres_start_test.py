"""A broker that starts waits for a server that is unavailable, and exits if it is refused."""

import contextlib
import http.client
import subprocess

from tests.amqp.scenario_context import connect, outcome, publish
from tests.store.postgres_case import PostgresCase
from tests.support.broker import Broker, wait_until
from tests.support.postgres import program, url_of


def readiness(broker):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", broker.http_port)) as probe:
        probe.request("GET", "/readyz")
        return probe.getresponse().status


class Starts(PostgresCase):
    def setUp(self):
        self.postgres = self.server().start()
        self.url = url_of(self.postgres)

    def restart_with(self, file, lines):
        self.postgres.stop()
        path = self.postgres.data / file
        path.write_text(lines + "\n" + path.read_text())
        self.postgres.start()

    def check_waiting(self, url, reason, remedy):
        broker = self.broker(url)
        client = self.client(broker)
        self.assertRegex(client.answer("QUEUE q t"), "^-ERR storage")
        wait_until(lambda: reason in broker.log(), broker.log)
        self.assertEqual(readiness(broker), 503)
        remedy()
        wait_until(lambda: client.answer("QUEUE q t").startswith("+OK"), broker.log)
        self.assertEqual(readiness(broker), 200)
        client.close()
        self.halt(broker)

    def test_no_publish_is_confirmed_before_the_queue_of_the_file_is_there(self):
        self.postgres.stop()
        config = '[[queues]]\nname = "q"\npatterns = ["t"]\nattempts = 2'
        broker = Broker("--store", self.url, config=config)
        self.addCleanup(broker.stop)
        client = self.client(broker)
        self.assertRegex(client.answer("PUBLISH t early"), "^-ERR storage")
        self.postgres.start()
        wait_until(lambda: client.answer("PUBLISH t first").startswith("+OK"), broker.log)
        self.assertEqual(client.counts("q"), "waiting=1 delayed=0 held=0")

    def test_nor_is_one_that_an_exchange_routes(self):
        self.postgres.stop()
        broker = Broker("--store", self.url, "--amqp-port", "0", config='[[queues]]\nname = "q"\npatterns = ["t"]')
        self.addCleanup(broker.stop)
        channel = self.enterContext(connect(broker.amqp_port)).channel()
        channel.confirm_delivery()
        self.postgres.start()
        # With CC, the engine routes a message for amq.topic too.
        for exchange, key in (("", "q"), ("amq.topic", "t")):
            wait_until(lambda exchange=exchange, key=key: outcome(lambda: publish(channel, key, "x", exchange=exchange, headers={"CC": ["c"]})) == "ok")
        self.assertEqual(self.client(broker).counts("q"), "waiting=2 delayed=0 held=0")

    def test_a_standby(self):
        for parameters in "", "&target_session_attrs=any":
            standby = self.server()
            standby.take_base_backup(self.postgres, "--write-recovery-conf")
            self.check_waiting(url_of(standby.start()) + parameters, "is away", standby.promote)

    def test_a_server_that_takes_no_connections_yet(self):
        self.postgres.sql("ALTER SYSTEM SET hot_standby = off")
        standby = self.server()
        standby.take_base_backup(self.postgres, "--write-recovery-conf")
        standby.start(until="not accepting")

        def promote():
            standby.stop()
            (standby.data / "standby.signal").unlink()
            standby.start()

        self.check_waiting(url_of(standby), "the database system is", promote)

    def test_limits_and_locks_of_a_role_or_a_database(self):
        def alter(change):
            return lambda: self.postgres.sql(f"ALTER {change}", database="template1")

        for change, before, after, reason in (
            ("ROLE holler SET default_transaction_read_only =", "on", "off", "read-only"),
            ("ROLE holler CONNECTION LIMIT", 0, -1, "too many connections for role"),
            ("ROLE holler CONNECTION LIMIT", 1, -1, "too many connections for role"),
            ("DATABASE postgres CONNECTION LIMIT", 1, -1, "too many connections for database"),
            ("DATABASE postgres ALLOW_CONNECTIONS", "false", "true", "not currently accepting"),
        ):
            with self.subTest(f"{change} {before}"):
                alter(f"{change} {before}")()
                self.check_waiting(self.url, reason, alter(f"{change} {after}"))

    def test_a_server_with_one_free_slot(self):
        self.postgres.sql("ALTER SYSTEM SET superuser_reserved_connections = 2")
        self.postgres.sql("ALTER SYSTEM SET max_connections = 4")
        self.postgres.stop()
        self.postgres.start()
        command = [program("psql"), "-XAt", "-d", self.url]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        other = self.enterContext(subprocess.Popen(command, text=True, **pipes))
        print("SELECT 1;", file=other.stdin, flush=True)
        self.assertEqual(other.stdout.readline(), "1\n")
        self.check_waiting(self.url, "connection slots", other.stdin.close)

    def test_what_waiting_cannot_mend(self):
        self.postgres.sql(
            "CREATE ROLE guarded LOGIN PASSWORD 'right'; CREATE ROLE guest LOGIN; CREATE ROLE idle;"
            "CREATE DATABASE closed; REVOKE CONNECT ON DATABASE closed FROM PUBLIC"
        )
        self.restart_with("pg_hba.conf", "local all guarded scram-sha-256")
        guarded = url_of(self.postgres, user="guarded")
        for url, reason in (
            (guarded + "&password=hush", "password authentication failed"),
            (guarded, "no password supplied"),
            (url_of(self.server(), self.postgres, user="absent"), 'role "absent" does not exist'),
            (url_of(self.postgres, user="idle"), "not permitted to log in"),
            (url_of(self.postgres, user="guest"), "permission denied"),
            (url_of(self.postgres, database="closed"), "permission denied"),
            (url_of(self.postgres, database="absent"), 'database "absent" does not exist'),
        ):
            with self.subTest(reason):
                refusal = self.refusal_to_start(url)
                self.assertIn(reason, refusal)
                self.assertNotIn("hush", refusal)
