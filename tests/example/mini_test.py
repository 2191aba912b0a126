"""The protocol of docs/adding-a-protocol.md, in a broker that has it registered."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from tests.support.broker import PATIENCE, Broker, LineClient, Peer

ROOT = Path(__file__).resolve().parents[2]


class Mini(Peer):
    def read(self, size):
        data = self.input.read(size)
        assert len(data) == size, "the broker closed the connection"
        return data

    def packet(self):
        return b"".join(iter(lambda: self.read(1), b"\0"))

    def ask(self, packet):
        self.send(packet + b"\0")
        return self.packet()


class MiniOverWebSocket(Mini):
    def __init__(self, port):
        super().__init__(port)
        super().send(
            "GET /mini HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
            "Sec-WebSocket-Protocol: other, mini\r\n\r\n"
        )
        self.response = list(iter(self.read_line, ""))
        assert " 101 " in self.response[0], self.response
        self._received = b""

    def send(self, data):
        super().send(bytes([0x82, 0x80 | len(data)]) + bytes(4) + data)  # A mask of zeros.

    def read(self, size):
        while len(self._received) < size:
            flags, length = super().read(2)
            assert flags == 0x82 and length < 126, "expected a short binary message"
            self._received += super().read(length)
        data, self._received = self._received[:size], self._received[size:]
        return data


class Example(unittest.TestCase):
    def start(self, *flags, **options):
        self.broker = Broker(*flags, **options)
        self.addCleanup(self.broker.stop)

    def connect(self, kind=Mini, port=None):
        client = kind(port or int(re.search(r"mini on \S+:(\d+)", self.broker.log())[1]))
        self.addCleanup(client.close)
        return client

    def cross_messages(self, mini):
        lines = self.connect(LineClient, self.broker.port)
        lines.run("SUBSCRIBE from.mini")
        self.assertEqual(mini.ask(b"sub from.lines"), b"ok")
        mini.send(b"pub from.m")  # A packet may come in pieces.
        self.assertEqual(mini.ask(b"ini hello there"), b"ok")
        self.assertEqual(lines.read_line(), "MESSAGE from.mini hello there")
        lines.do("PUBLISH from.lines hi")
        self.assertEqual((mini.packet(), mini.read(2)), (b"msg from.lines 2", b"hi"))

    def test_messages_cross_over_a_socket(self):
        self.start("--mini-port", "0")
        self.cross_messages(self.connect())

    def test_messages_cross_over_websocket_while_its_port_is_off(self):
        self.start()
        self.assertNotIn("mini on", self.broker.log())
        mini = self.connect(MiniOverWebSocket, self.broker.http_port)
        self.assertIn("Sec-WebSocket-Protocol: mini", mini.response)
        self.cross_messages(mini)

    def test_a_publish_to_a_queue_is_confirmed(self):
        self.start("--mini-port", "0")
        lines = self.connect(LineClient, self.broker.port)
        lines.run("QUEUE work jobs")
        self.assertEqual(self.connect().ask(b"pub jobs first"), b"ok")
        lines.run("CONSUME work")
        self.assertRegex(lines.read_line(), "^JOB.* first$")

    def test_the_broker_applies_rights_and_checks_topics(self):
        self.start("--mini-port", "0", config='[anonymous]\npublish = ["open.#"]')
        mini = self.connect()
        self.assertEqual(mini.ask(b"pub open.door x"), b"ok")
        self.assertEqual(mini.ask(b"pub closed x"), b"err denied")
        self.assertEqual(mini.ask(b"sub a..b"), b"err bad-topic")
        self.assertEqual(mini.ask(b"what"), b"err syntax")

    def test_its_settings_come_from_the_file_and_from_variables(self):
        self.start(config="[mini]\nmax_packet = 8", environment={"HOLLER_MINI_PORT": "0"})
        mini = self.connect()
        self.assertEqual(mini.ask(b"sub 5678"), b"ok")
        self.assertEqual(mini.ask(b"sub 56789"), b"err too-long")
        self.assertEqual(mini.input.read(), b"")

    def test_help_and_completions_have_its_flags(self):
        def output(*flags):
            command = [os.environ["HOLLERD"], *flags]
            return subprocess.check_output(command, text=True, timeout=PATIENCE)

        for text in (output("--help"), output("--completion", "bash")):
            self.assertIn("--mini-port", text)
            self.assertIn("--mini-max-packet", text)
        self.assertIn("amqp and mini speak TLS", " ".join(output("--help").split()))

    def test_the_page_shows_the_code_that_is_compiled(self):
        page = (ROOT / "docs/adding-a-protocol.md").read_text()
        shown = re.findall(r"```cpp\n(.*?)```", page, re.DOTALL)
        example, registration = "tests/example/mini/protocol.cpp", "broker/app/protocols.cpp"
        self.assertEqual(len(shown), 2)
        self.assertEqual(shown[0], (ROOT / example).read_text())
        self.assertLess(shown[0].count("\n"), 100)
        self.assertIn(re.sub(r".*mini.*\n", "", shown[1]), (ROOT / registration).read_text())
