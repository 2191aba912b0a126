"""What one broker does for a load balancer: the PROXY protocol, and draining."""

import base64
import json
import os
import signal
import socket
import ssl
import struct
import subprocess
import tempfile
import unittest

from tests.support.broker import PATIENCE, Broker, hash_password, wait_until

PROXY = "127.0.0.2"
STRANGER = "127.0.0.1"
SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"


def version_1(host, port=1234):
    family = "TCP6" if ":" in host else "TCP4"
    return f"PROXY {family} {host} {host} {port} 4655\r\n".encode()


def version_2(host, port=1234, extensions=b""):
    family, transport = (socket.AF_INET6, 0x21) if ":" in host else (socket.AF_INET, 0x11)
    address = socket.inet_pton(family, host)
    body = address + bytes(len(address)) + struct.pack("!HH", port, 4655) + extensions
    return SIGNATURE + struct.pack("!BBH", 0x21, transport, len(body)) + body


def read_line(connection):
    line = b""
    while not line.endswith(b"\n") and (byte := connection.recv(1)):
        line += byte
    return line.decode().strip()


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(4096), b""))


def ask(connection, line):
    connection.sendall(line.encode() + b"\n")
    return read_line(connection)


class BalancerTest(unittest.TestCase):
    def start(self, *flags, config=""):
        self.broker = Broker(*flags, config=config)
        self.addCleanup(self.broker.stop)

    def connect(self, source, first=b"", port=None):
        connection = socket.create_connection(
            ("127.0.0.1", port or self.broker.port), PATIENCE, (source, 0)
        )
        self.addCleanup(connection.close)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(first)
        return connection

    def get(self, target):
        request = f"GET {target} HTTP/1.0\r\n\r\n".encode()
        with self.connect(STRANGER, request, self.broker.http_port) as connection:
            head, body = read_to_end(connection).split(b"\r\n\r\n")
        return int(head.split()[1]), json.loads(body)


class ProxyProtocol(BalancerTest):
    def start(self, *flags, config=""):
        trusting = ("--trusted-proxies", "fd00::/8, 127.0.0.2/31", "--drain-time", "0s")
        super().start(*trusting, *flags, config=config)

    def addresses(self):
        return {row["peer"] for row in self.get("/v1/connections")[1]["connections"]}

    def test_the_list_of_connections_has_the_client(self):
        self.start()
        headers = {
            "192.0.2.1:1": version_1("192.0.2.1", 1),
            "[2001:db8::2]:65535": version_1("2001:db8::2", 65535),
            "192.0.2.3:3": version_2("192.0.2.3", 3),
            "[2001:db8::4]:4": version_2("2001:db8::4", 4, b"\x04\x03\x00" + bytes(768)),
        }
        for header in headers.values():
            self.assertEqual(read_line(self.connect(PROXY, header + b"PING\n")), "PONG")
        self.assertLessEqual(set(headers), self.addresses())

    def test_a_header_may_come_in_pieces(self):
        self.start()
        pacer = self.connect(STRANGER)
        for header in (version_1("192.0.2.1"), version_2("192.0.2.2")):
            connection = self.connect(PROXY)
            for byte in header:
                connection.sendall(bytes([byte]))
                self.assertEqual(ask(pacer, "PING"), "PONG")
            self.assertEqual(ask(connection, "PING"), "PONG")
        self.assertLessEqual({"192.0.2.1:1234", "192.0.2.2:1234"}, self.addresses())

    def test_a_proxy_may_speak_for_itself(self):
        self.start()
        for header in (b"PROXY UNKNOWN\r\n", SIGNATURE + b"\x20\x00\x00\x00"):
            connection = self.connect(PROXY, header)
            self.assertEqual(ask(connection, "PING"), "PONG")
            self.assertIn(f"{PROXY}:{connection.getsockname()[1]}", self.addresses())

    def test_a_websocket_keeps_its_client(self):
        self.start()
        upgrade = (
            b"GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n"
        ) % base64.b64encode(bytes(16))
        connection = self.connect(PROXY, version_2("192.0.2.1") + upgrade, self.broker.http_port)
        self.assertIn("HTTP/1.1 101", list(iter(lambda: read_line(connection), ""))[0])
        connection.sendall(b"\x81\x84\0\0\0\0PING")
        self.assertEqual(connection.recv(6), b"\x81\x04PONG")
        self.assertIn("192.0.2.1:1234", self.addresses())

    def test_the_header_comes_before_tls(self):
        directory = self.enterContext(tempfile.TemporaryDirectory())
        pem = f"{directory}/tls.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=broker"
        command = ["openssl", *request.split(), "-keyout", pem, "-out", pem]
        subprocess.run(command, check=True, capture_output=True)
        self.start("--tls-certificate", pem, "--tls-key", pem, "--tls-ports", "lines")

        plain = self.connect(PROXY, version_2("192.0.2.1"))
        with ssl.create_default_context(cafile=pem).wrap_socket(
            plain, server_hostname="broker"
        ) as secure:
            self.assertEqual(ask(secure, "PING"), "PONG")
            self.assertIn("192.0.2.1:1234", self.addresses())
        self.assertIn("takes TLS", ask(self.connect(PROXY, version_2("192.0.2.2")), "PING"))
        wait_until(lambda: "handshake with 192.0.2.2:1234 failed" in self.broker.log())

    def test_failed_logins_count_against_the_client(self):
        self.start(config=f"[[users]]\nname = 'ann'\npassword_hash = '{hash_password('right')}'")
        for host, source in (("192.0.2.1", "192.0.2.1"), ("2001:db8::2", "2001:db8::/64")):
            with self.connect(PROXY, version_2(host)) as connection:
                self.assertIn("-ERR auth", ask(connection, "AUTH ann wrong"))
            wait_until(lambda source=source: f"login failed from {source} " in self.broker.log())

    def test_a_proxy_must_send_a_sound_header_in_time(self):
        self.start("--login-timeout", "500ms", "--threads", "1")
        listener = self.connect(STRANGER)
        self.assertEqual(ask(listener, "PING"), "PONG")
        self.connect(PROXY).close()
        openings = [
            b"hello\n",
            b"PROXY TCP4 192.0.2.1 192.0.2.2 65536 1\r\n",
            b"PROXY TCP4 ::1 ::1 1 1\r\n",
            b"PROXY TCP4 " + 100 * b"1",
            SIGNATURE + b"\x11\x11\x00\x0c",
            SIGNATURE + b"\x21\x21\x00\x0c" + bytes(12),
            SIGNATURE + b"\x21\x11\xff\xff",
        ]
        for opening in openings:
            self.assertIn(
                b"must start with a PROXY header", read_to_end(self.connect(PROXY, opening))
            )
        self.assertEqual(ask(listener, "PING"), "PONG")
        wait_until(lambda: "no more of these" in self.broker.log())
        self.assertNotIn("none came", self.broker.log())
        for late in [self.connect(PROXY), self.connect(PROXY, version_2("192.0.2.1")[:-1])]:
            self.assertIn(b"must start with a PROXY header", read_to_end(late))

    def test_nobody_else_may_send_one(self):
        self.start("--amqp-port", "0")
        broker = self.broker
        listener = self.connect(STRANGER)
        self.assertEqual(ask(listener, "PING"), "PONG")
        for header in (version_1("192.0.2.1"), version_2("192.0.2.1"), b"PROXY UNKNOWN\r\n"):
            for source in (STRANGER, "127.0.0.4"):
                answer = read_to_end(self.connect(source, header + b"hello\n"))
                self.assertRegex(answer, rb"^-ERR wrong-protocol .*--trusted-proxies\r?\n$")
            request = header + b"POST /v1/topics/room HTTP/1.0\r\nContent-Length: 1\r\n\r\n!"
            for port in (broker.frame_port, broker.http_port, broker.amqp_port):
                self.assertNotIn(b"published", read_to_end(self.connect(STRANGER, request, port)))
        self.assertEqual(ask(listener, "PING"), "PONG")

    def test_a_doubtful_network_is_refused(self):
        for text in ("10.0.0.5/24", "10.0.0.0/33", "10.0.0.0/", "10.1", "proxy.example", "::1/129"):
            command = [os.environ["HOLLERD"], "--check-config", "--trusted-proxies", text]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 1, text)
            self.assertIn("--trusted-proxies", done.stderr)


class Drain(BalancerTest):
    def begin_drain(self):
        self.broker.process.terminate()
        wait_until(lambda: "draining for" in self.broker.log())

    def test_it_serves_on_but_is_not_ready_until_a_second_signal(self):
        self.start("--drain-time", "1h")
        self.assertEqual(self.get("/readyz?draining=404"), (200, {"ready": True}))
        self.begin_drain()
        status, answer = self.get("/readyz")
        self.assertEqual((status, answer["error"]["code"]), (503, "shutting-down"))
        self.assertEqual(self.get("/readyz?draining=404")[0], 404)
        with self.connect(STRANGER) as latecomer:
            self.assertEqual(ask(latecomer, "PING"), "PONG")
            self.broker.process.terminate()
            self.assertIn("-ERR shutting-down", read_line(latecomer))

    def test_it_stops_when_the_time_is_over(self):
        self.start("--drain-time", "100ms")
        self.begin_drain()
        self.assertEqual(self.broker.process.wait(PATIENCE), 0)

    def test_behind_proxies_it_drains_by_default_and_sigint_does_not_wait(self):
        self.start("--trusted-proxies", PROXY)
        self.begin_drain()
        self.broker.process.send_signal(signal.SIGINT)
        wait_until(lambda: "info stopping" in self.broker.log())
        self.broker.await_log("draining for 4s")

    def test_the_library_moves_to_the_next_url(self):
        self.start()
        following = self.broker
        self.start("--drain-time", "100ms")
        urls = ",".join(f"127.0.0.1:{each.frame_port}" for each in (self.broker, following))
        command = [os.environ["HOLLER"], "--url", urls, "reply", "quote", "twelve"]
        service = self.enterContext(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self.addCleanup(service.kill)
        for broker in (self.broker, following):
            with self.connect(STRANGER, port=broker.port) as asker:
                wait_until(lambda asker=asker: ask(asker, "REQUEST quote ?") == "REPLY twelve")
            if broker is self.broker:
                self.begin_drain()
