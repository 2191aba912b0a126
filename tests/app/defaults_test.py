"""The defaults that depend on other settings: the payload limit, and passwords without TLS."""

import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.support.broker import PATIENCE, Broker, LineClient, hash_password, wait_until

MIB = 1024 * 1024
PORTS = ("lines", "frames", "http", "amqp")


def hollerd(*flags, config="", **variables):
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "holler.toml")
        file.write_text(config)
        return subprocess.run(
            [os.environ["HOLLERD"], "--config", file, "--data", f"{scratch}/data", *flags],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )


class DefaultsTest(unittest.TestCase):
    def start(self, *flags, config=""):
        broker = Broker(*flags, config=config)
        self.addCleanup(broker.stop)
        return broker

    def ask(self, broker, line):
        client = LineClient(broker.port)
        self.addCleanup(client.close)
        client.send(line + "\n")
        return client.read_line()


class PayloadLimit(DefaultsTest):
    def test_it_is_16_mib_or_what_the_memory_allows(self):
        for memory, limit in (
            (None, 16 * MIB),
            ("4GiB", 16 * MIB),
            ("64MiB", 2 * MIB),
            ("1MiB", 32768),
        ):
            with self.subTest(memory):
                broker = self.start(config=f"max_memory = '{memory}'" if memory else "")
                publish = "PUBLISH t " + limit * "x"
                self.assertIn("+OK", self.ask(broker, publish))
                self.assertIn("-ERR too-long", self.ask(broker, publish + "x"))

    def test_a_queue_in_memory_takes_the_largest_payload_of_the_smallest_budget(self):
        client = LineClient(self.start("--max-memory", "1MiB").port)
        self.addCleanup(client.close)
        client.do("QUEUE;memory q t", "PUBLISH t " + 32768 * "x")
        self.assertIn("waiting=1 ", client.run("QUEUES")[0])

    def test_a_stated_limit_is_never_lowered(self):
        check = ("--check-config", "--max-memory", "64MiB")
        self.assertEqual(hollerd(*check).returncode, 0)
        for refused in (
            hollerd(*check, "--max-payload", "16MiB"),
            hollerd(*check, HOLLER_MAX_PAYLOAD="16MiB"),
            hollerd(*check, config="max_payload = '3MiB'"),
        ):
            self.assertEqual(refused.returncode, 1)
            self.assertIn("at least 32 times", refused.stderr)


class PlaintextLogins(DefaultsTest):
    @classmethod
    def setUpClass(cls):
        cls.ann = f"[[users]]\nname = 'ann'\npassword_hash = '{hash_password('secret')}'\n"
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.certificate, key = f"{scratch.name}/cert.pem", f"{scratch.name}/key.pem"
        request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost".split()
        subprocess.run(
            [*request, "-out", cls.certificate, "-keyout", key], capture_output=True, check=True
        )
        cls.tls = f"[tls]\ncertificate = '{cls.certificate}'\nkey = '{key}'\n"

    def check(self, host, *flags, **others):
        return hollerd("--check-config", "--host", host, "--amqp-port", "0", *flags, **others)

    def assert_refused(self, outcome, ports):
        self.assertEqual(outcome.returncode, 1)
        self.assertRegex(outcome.stderr, f"no TLS for {ports};.*--allow-plaintext-logins")

    def test_a_start_is_refused(self):
        outcome = hollerd("--host", "0.0.0.0", "--port", "0", "--allow-anonymous", config=self.ann)
        self.assert_refused(outcome, "lines, frames, http")

    def test_only_loopback_is_exempt(self):
        for host in "0.0.0.0", "::", "0", "192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1":
            self.assert_refused(self.check(host, config=self.ann), ", ".join(PORTS))
        for host in "localhost", "127.0.0.2", "::1", "::ffff:127.0.0.1":
            outcome = self.check(host, config=self.ann)
            self.assertEqual((outcome.returncode, outcome.stderr), (0, ""))

    def test_one_plain_port_is_enough(self):
        self.assertEqual(self.check("::", config=self.ann + self.tls).returncode, 0)
        for plain in PORTS:
            others = [port for port in PORTS if port != plain]
            config = f"{self.ann}{self.tls}ports = {others}"
            self.assert_refused(self.check("::", config=config), plain)
        self.assertEqual(self.check("::", "--amqp-port", "off", config=config).returncode, 0)

    def test_users_without_passwords_need_no_permission(self):
        config = (
            f"[[users]]\nname = 'cy'\n{self.tls}client_ca = '{self.certificate}'\nports = ['http']"
        )
        self.assertEqual(self.check("::", config=config).returncode, 0)

    def test_the_operator_can_allow_them(self):
        for allowed in (
            self.check("::", "--allow-plaintext-logins", config=self.ann),
            self.check("::", config=self.ann, HOLLER_ALLOW_PLAINTEXT_LOGINS="true"),
            self.check("::", config="allow_plaintext_logins = true\n" + self.ann),
        ):
            self.assertEqual(allowed.returncode, 0, allowed.stderr)

    def test_a_reload_cannot_add_the_first_password(self):
        broker = self.start("--host", "0.0.0.0", "--allow-anonymous")
        # TLS in the file changes nothing until a restart.
        for count, config in enumerate((self.ann, self.ann + self.tls)):
            broker.configure(config)
            broker.process.send_signal(signal.SIGHUP)
            wait_until(
                lambda n=count: broker.log().count("--allow-plaintext-logins") > n, broker.log
            )
            self.assertNotIn("reloaded", broker.log())
            self.assertIn("+OK", self.ask(broker, "PUBLISH t x"))
        broker.reload("allow_plaintext_logins = true\n" + self.ann)
        self.assertIn("-ERR", self.ask(broker, "PUBLISH t x"))
        self.assertIn("+OK", self.ask(broker, "AUTH ann secret"))
