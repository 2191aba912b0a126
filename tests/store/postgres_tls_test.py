"""TLS to PostgreSQL, whatever the broker's home directory is like."""

import os
import shutil
import socket

from tests.store.postgres_case import PostgresCase
from tests.support.broker import wait_until
from tests.support.postgres import NOBODY
from tests.tls.pki import AUTHORITY, TlsCase

SESSIONS = """SELECT DISTINCT ssl, client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
              WHERE application_name = 'hollerd'"""


class Encryption(TlsCase, PostgresCase):
    def setUp(self):
        super().setUp()
        # A socket that is bound and does not listen keeps others off the port.
        reservation = self.enterContext(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self.postgres = self.server(tcp_port=reservation.getsockname()[1]).start()
        own = self.issue("postgres", self.root)
        files = {"server.crt": own.path, "server.key": own.key, "ca": self.root.path}
        for name, source in files.items():
            copy = shutil.copy(source, self.postgres.data / name)
            if os.geteuid() == 0:
                os.chown(copy, NOBODY, NOBODY)
        self.postgres.sql("ALTER SYSTEM SET ssl = on;\nALTER SYSTEM SET ssl_ca_file = 'ca'")
        self.postgres.stop()
        self.postgres.start()
        self.url = f"postgres://holler@127.0.0.1:{self.postgres.port}/postgres"
        # Not even root can look into this.
        self.unreadable = self.directory / "loop"
        self.unreadable.symlink_to("loop")

    def sessions(self, parameters="", **variables):
        environment = {"HOME": self.unreadable} | variables
        broker = self.broker("--store", self.url + parameters, environment=environment)
        found = self.postgres.sql(SESSIONS)
        self.halt(broker)
        self.postgres.sql(
            "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE usename = 'holler'"
        )
        return found

    def test_a_home_that_cannot_be_read(self):
        self.assertEqual(self.sessions(), "t|")
        self.assertEqual(self.sessions(PGSSLCERT=""), "t|")
        self.assertEqual(self.sessions(f"?sslmode=verify-full&sslrootcert={self.root.path}"), "t|")

    def test_a_client_certificate_is_still_used(self):
        own = self.issue("me", self.root)
        services = self.directory / "services"
        services.write_text(f"[own]\nsslcert={own.path}\nsslkey={own.key}\n")
        usual = self.directory / ".postgresql"
        usual.mkdir()
        shutil.copy(own.path, usual / "postgresql.crt")
        shutil.copy(own.key, usual / "postgresql.key")
        self.assertEqual(self.sessions(f"?sslcert={own.path}&sslkey={own.key}"), "t|/CN=me")
        self.assertEqual(self.sessions(PGSSLCERT=own.path, PGSSLKEY=own.key), "t|/CN=me")
        self.assertEqual(self.sessions("?service=own", PGSERVICEFILE=services), "t|/CN=me")
        self.assertEqual(self.sessions(HOME=self.directory), "t|/CN=me")

    def test_a_server_that_cannot_be_verified_is_not_used(self):
        other = self.issue("other", None, AUTHORITY)
        broker = self.broker("--store", f"{self.url}?sslmode=verify-full&sslrootcert={other.path}")
        wait_until(lambda: "certificate verify failed" in broker.log(), broker.log)
        self.assertEqual(self.postgres.sql(SESSIONS), "")
