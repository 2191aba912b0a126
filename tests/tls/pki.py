"""Certificates with any issuer, dates and extensions, made by the openssl command."""

import dataclasses
import itertools
import os
import re
import socket
import ssl
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from tests.support.broker import PATIENCE, Broker

DAY = 86400
AUTHORITY = "basicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign"
NAMES = "subjectAltName=DNS:localhost,IP:127.0.0.1"
P256 = "ec -pkeyopt ec_paramgen_curve:P-256"
CA_CONFIG = """
[ca]
default_ca = own
[own]
database = index
new_certs_dir = .
rand_serial = yes
policy = names
[names]
commonName = supplied
"""


@dataclasses.dataclass
class Certificate:
    name: str
    path: Path
    key: Path
    start: int
    end: int


def date_of(seconds):
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))


class TlsCase(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="holler-")))
        self._numbers = itertools.count()
        self.root = self.issue("root", None, AUTHORITY)

    def issue(
        self, name, issuer, extensions=NAMES, *, start=-DAY, end=9 * DAY, key=P256, digest="sha256"
    ):
        """Self-signed without an issuer. `start` and `end` are in seconds from now."""
        folder = self.directory / str(next(self._numbers))
        folder.mkdir()
        for file, text in ("config", CA_CONFIG), ("index", ""), ("extensions", extensions):
            (folder / file).write_text(text)

        def openssl(words, *more):
            command = ["openssl", *words.split(), *more]
            done = subprocess.run(command, cwd=folder, text=True, capture_output=True, check=False)
            self.assertEqual(done.returncode, 0, done.stderr)

        openssl(f"req -new -newkey {key} -noenc -keyout key -out request -subj", f"/CN={name}")
        now = int(time.time())
        made = Certificate(name, folder / "certificate", folder / "key", now + start, now + end)
        dates = [time.strftime("%Y%m%d%H%M%SZ", time.gmtime(at)) for at in (made.start, made.end)]
        openssl(
            "ca -batch -notext -config config -extfile extensions -in request -out certificate "
            f"-md {digest} -startdate {dates[0]} -enddate {dates[1]} -keyfile",
            *([issuer.key, "-cert", issuer.path] if issuer else ["key", "-selfsign"]),
        )
        return made

    def bundle(self, *certificates):
        path = self.directory / f"{next(self._numbers)}.pem"
        path.write_text("".join(each.path.read_text() for each in certificates))
        return path

    def serving(self, leaf, *others):
        return ["--tls-certificate", self.bundle(leaf, *others), "--tls-key", leaf.key]

    def hollerd(self, *flags):
        command = [os.environ["HOLLERD"], *flags]
        return subprocess.run(
            command, text=True, capture_output=True, timeout=PATIENCE, check=False
        )

    def broker(self, *flags, **options):
        broker = Broker(*flags, **options)
        self.addCleanup(broker.stop)
        return broker

    def connect(self, port, *chain, version=ssl.TLSVersion.TLSv1_3):
        """Verifies the broker against the root, and presents `chain` if there is one."""
        context = ssl.create_default_context(cafile=self.root.path)
        context.maximum_version = version
        if chain:
            context.load_cert_chain(self.bundle(*chain), chain[0].key)
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as plain:
            return context.wrap_socket(plain, server_hostname="localhost")

    def is_admitted(self, broker, *chain, **options):
        try:
            with self.connect(broker.port, *chain, **options) as peer:
                peer.sendall(b"PING\n")
                return peer.recv(100).startswith(b"PONG")
        except (ssl.SSLError, ConnectionError):
            return False

    def name_served(self, broker):
        with self.connect(broker.port) as peer:
            return peer.getpeercert()["subject"][0][0][1]

    def expiry_metric(self, broker):
        with self.connect(broker.http_port) as peer, peer.makefile() as answer:
            peer.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            pattern = r"\nholler_tls_certificate_expiry_timestamp_seconds (\d+)\n"
            return int(re.search(pattern, answer.read())[1])
