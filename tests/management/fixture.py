"""A client of the management routes, and users with secrets, which are quick to check."""

import contextlib
import functools
import http.client
import json
import os
import subprocess

from tests.amqp.fixture import AmqpTest
from tests.http.fixture import Answer, basic
from tests.support.broker import PATIENCE

EVERYTHING = 'admin = true\npublish = ["#"]\nsubscribe = ["#"]\nqueues = ["#"]'


@functools.cache
def secret():
    """The secret, and the line of the configuration that has its hash."""
    return subprocess.check_output(
        [os.environ["HOLLERD"], "secret"], text=True
    ).splitlines()


def accounts(**rights):
    return "".join(
        f'[[users]]\nname = "{name}"\n{secret()[1]}\n{granted}\n'
        for name, granted in rights.items()
    )


class Api:
    def __init__(self, port, fields=None):
        self.port = port
        self.fields = fields or {}

    def ask(self, method, path, body=None, fields=None):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        ) as link:
            data = json.dumps(body) if isinstance(body, dict) else body
            link.request(method, f"/api/{path}", data, self.fields | (fields or {}))
            response = link.getresponse()
            return Answer(response.status, dict(response.getheaders()), response.read())

    def do(self, method, path, body=None):
        answer = self.ask(method, path, body)
        assert answer.status < 300, f"{method} {path}: {answer}"
        return answer.json if answer.body else None

    def get(self, path):
        return self.do("GET", path)

    def names(self, path):
        return [row["name"] for row in self.get(path)]

    def publish(self, key, payload="x", exchange="amq.default", vhost="%2F", **more):
        body = {
            "routing_key": key,
            "payload": payload,
            "payload_encoding": "string",
            "properties": {},
        }
        return self.do("POST", f"exchanges/{vhost}/{exchange}/publish", body | more)[
            "routed"
        ]

    def take(self, queue, ackmode="ack_requeue_false", vhost="%2F", **more):
        body = {"count": 10, "ackmode": ackmode, "encoding": "auto"}
        return self.do("POST", f"queues/{vhost}/{queue}/get", body | more)

    def counts(self, queue, vhost="%2F"):
        row = self.get(f"queues/{vhost}/{queue}")
        return row["messages_ready"], row["messages_unacknowledged"]


class ManagementTest(AmqpTest):
    maxDiff = None

    @property
    def api(self):
        return Api(self.broker.http_port)

    def api_of(self, user):
        return Api(self.broker.http_port, basic(user, secret()[0]))

    def assert_error(self, answer, status, reason=""):
        names = {
            400: "bad_request",
            401: "not_authorised",
            403: "not_authorised",
            404: "Object Not Found",
        }
        self.assertEqual(answer.status, status, answer.body)
        self.assertEqual(answer.json["error"], names.get(status, answer.json["error"]))
        self.assertIn(reason, answer.json["reason"])
