"""valkeys:// against a server that wants a client certificate, as it does by default."""

import os
import shutil
import socket
import subprocess

from tests.support.broker import wait_until
from tests.tls.pki import AUTHORITY, DAY, TlsCase

JOINED = "joined the cluster"


def showing(certificate):
    return ["--cluster-certificate", certificate.path, "--cluster-key", certificate.key]


class ClientCertificate(TlsCase):
    def start_valkey(self, protocol):
        """Returns the flags that join it."""
        # A socket that is bound and does not listen keeps others off the port.
        reservation = self.enterContext(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        own = self.issue("valkey", self.root)
        log = own.path.with_name("log")
        log.touch()
        settings = {
            "bind": "127.0.0.1",
            "port": 0,
            "tls-port": port,
            "tls-protocols": protocol,
            "tls-cert-file": own.path,
            "tls-key-file": own.key,
            "tls-ca-cert-file": self.root.path,
            "save": "",
            "dir": log.parent,
            "logfile": log,
        }
        flags = [word for key, value in settings.items() for word in (f"--{key}", str(value))]
        program = os.environ.get("HOLLER_TEST_VALKEY", "redis-server")
        self.addCleanup(self.enterContext(subprocess.Popen([program, *flags])).kill)
        wait_until(lambda: "Ready to accept" in log.read_text(), log.read_text)
        return ["--cluster", f"valkeys://127.0.0.1:{port}", "--cluster-ca", self.root.path]

    def await_line(self, broker, text):
        wait_until(lambda: text in broker.log(), broker.log)

    def test_the_log_says_what_is_missing_and_renewed_files_are_used(self):
        middle = self.issue("middle", self.root, AUTHORITY)
        good = self.issue("holler", middle, "extendedKeyUsage=clientAuth")
        for protocol in "TLSv1.2", "TLSv1.3":
            with self.subTest(protocol):
                joining = self.start_valkey(protocol)
                without = self.broker(*joining)
                self.await_line(without, "it wants a client certificate")

                own = self.issue("stranger", None)
                broker = self.broker(*joining, *showing(own))
                self.await_line(broker, "it did not accept this broker's certificate")
                shutil.copy(self.bundle(good, middle), own.path)
                self.await_line(broker, "the old ones stay in force")
                shutil.copy(good.key, own.key)
                self.await_line(broker, JOINED)
                self.assertEqual(without.log().count("cut off"), 1, without.log())

    def test_the_files_are_checked_without_connecting(self):
        def check(certificate):
            url = "valkeys://127.0.0.1"
            return self.hollerd("--check-config", "--cluster", url, *showing(certificate))

        self.assertEqual(check(self.issue("a", self.root)).returncode, 0)
        mismatched = self.issue("a", self.root)
        mismatched.key = self.root.key
        for certificate, cause in (
            (mismatched, "cannot use the cluster key"),
            (self.issue("a", self.root, start=-2 * DAY, end=-DAY), "expired on"),
            (self.issue("a", self.root, "extendedKeyUsage=serverAuth"), "not for client use"),
        ):
            outcome = check(certificate)
            self.assertEqual(outcome.returncode, 1)
            self.assertIn(cause, outcome.stderr)
