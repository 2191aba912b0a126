"""An HTTP client on a raw socket, whose every answer is held to the OpenAPI file."""

import base64
import json
import subprocess
import unittest
from dataclasses import dataclass

from tests.http import contract
from tests.support.broker import PATIENCE, Broker, LineClient, Peer


@dataclass
class Answer:
    status: int
    fields: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def code(self):
        return self.json["error"]["code"]

    @property
    def text(self):
        return self.json["error"]["text"]


@dataclass
class Event:
    name: str
    id: str | None
    data: dict


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def head(method, target, fields=None):
    fields = {"Host": "localhost"} | (fields or {})
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def request(method, target, body=b"", fields=None):
    return head(method, target, {"Content-Length": len(body)} | (fields or {})) + body


class HttpClient(Peer):
    def __init__(self, port, seen, receive_buffer=None):
        super().__init__(port, receive_buffer)
        self.seen = seen

    def ask(self, method, target, body=b"", fields=None):
        self.send(request(method, target, body, fields))
        return self.read_answer(method, target)

    def get(self, target, fields=None):
        return self.ask("GET", target, fields=fields)

    def read_answer(self, method="POST", target="/v1/topics/t"):
        status = int(self.read_line().split()[1])
        pairs = (line.split(": ", 1) for line in iter(self.read_line, ""))
        fields = {name.lower(): value for name, value in pairs}
        size = 0 if method == "HEAD" else int(fields.get("content-length", 0))
        answer = Answer(status, fields, self.input.read(size))
        self.seen.add(contract.check(method, target, answer))
        return answer

    def next_event(self):
        while True:
            lines = [line for line in iter(self.read_line, "") if not line.startswith(":")]
            if any(line.startswith("data:") for line in lines):
                break
        fields = dict(line.split(": ", 1) for line in lines)
        assert len(fields) == len(lines) and set(fields) <= {"event", "id", "data"}, lines
        event = Event(fields.get("event", "message"), fields.get("id"), json.loads(fields["data"]))
        contract.validate(event.data, "Message" if event.name == "message" else "Error")
        return event

    def is_at_end(self):
        return self.input.read(1) == b""


class HttpTest(unittest.TestCase):
    def start(self, *flags, config=""):
        self.broker = Broker(*flags, config=config)
        self.addCleanup(self.broker.stop)
        self.seen = set()

    def _closed_afterwards(self, client):
        self.addCleanup(client.close)
        return client

    def http(self, **options):
        return self._closed_afterwards(HttpClient(self.broker.http_port, self.seen, **options))

    def lines(self, *commands, **options):
        client = self._closed_afterwards(LineClient(self.broker.port, **options))
        for command in commands:
            client.run(command)
        return client

    def ask(self, method, target, body=b"", fields=None):
        """On a connection of its own."""
        client = self.http()
        answer = client.ask(method, target, body, fields)
        client.close()
        return answer

    def get(self, target, fields=None):
        return self.ask("GET", target, fields=fields)

    def follow(self, pattern, query="", fields=None, **options):
        stream = self.http(**options)
        self.assertEqual(stream.get(f"/v1/topics/{pattern}/events{query}", fields).status, 200)
        return stream

    def curl_command(self, path, *arguments):
        url = f"http://127.0.0.1:{self.broker.http_port}{path}"
        return ["curl", "-q", "-sS", "--noproxy", "*", "-m", str(PATIENCE), *arguments, url]

    def curl(self, path, *arguments, stdin=b""):
        command = self.curl_command(path, *arguments)
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    def assert_refused(self, answer, status, code, text=""):
        self.assertEqual((answer.status, answer.code), (status, code), answer.body)
        self.assertIn(text, answer.text)
