"""Rights, and that no route leads from one namespace into another."""

import os
import re
import subprocess
from pathlib import Path

import pika

from tests.management.fixture import EVERYTHING, Api, ManagementTest, accounts, secret

ROUTES_FILE = (
    Path(__file__).resolve().parents[2] / "broker/protocols/http/management/routes.cpp"
)
ROUTES = re.findall(r'\{"(GET|PUT|POST|DELETE)", "([^"]+)"', ROUTES_FILE.read_text())
BODY = {
    "routing_key": "q",
    "payload": "x",
    "ackmode": "ack_requeue_false",
    "queues": [{"name": "q2"}],
}
CONFIG = (
    '[[namespaces]]\nname = "red"\n[[namespaces]]\nname = "blue"\nmax_connections = 1\n'
)


def path_of(route, vhost):
    return route.format(
        vhost=vhost, name="q", exchange="e", kind="q", destination="q", key="q"
    )


class Rights(ManagementTest):
    def setUp(self):
        both = '\nnamespaces = ["red", "blue"]'
        users = accounts(
            root=EVERYTHING + both,
            red=EVERYTHING + '\nnamespaces = ["red"]',
            watch="monitor = true" + both,
            worker='queues = ["mine"]' + both,
        )
        self.start(config=CONFIG + users)
        self.root = self.api_of("root")
        for vhost in ("red", "blue"):
            self.root.do("PUT", f"queues/{vhost}/q")
            self.root.do("PUT", f"exchanges/{vhost}/e")
            self.root.do("POST", f"bindings/{vhost}/e/e/q/q", {"routing_key": "q"})
        self.root.do("PUT", "queues/blue/blue-only")
        self.root.publish("q", "confidential", vhost="red")

    def fill_blue(self):
        channel = self.channel(
            credentials=pika.PlainCredentials("root", secret()[0]), virtual_host="blue"
        )
        channel.confirm_delivery()
        channel.basic_publish("", "q", b"confidential")
        return channel

    def test_every_route_needs_a_login(self):
        self.assertGreater(len(ROUTES), 40)
        for method, route in ROUTES:
            self.assert_error(self.api.ask(method, path_of(route, "red")), 401)

    def test_no_route_leads_into_another_namespace(self):
        channel = self.fill_blue()
        channel.basic_consume("blue-only", lambda *_: None)
        before = self.root.get("definitions/blue")
        red = self.api_of("red")
        for method, route in ROUTES:
            with self.subTest(f"{method} {route}"):
                body = None if method == "GET" else BODY
                foreign = red.ask(method, path_of(route, "blue"), body)
                self.assertNotIn(b"blue", foreign.body)
                if "{vhost}" in route:
                    missing = red.ask(method, path_of(route, "green"), body)
                    self.assertEqual(
                        (foreign.status, foreign.body), (404, missing.body)
                    )
                    self.assertIn('its own is "red"', foreign.json["reason"])
        for name in ("blue", "green"):
            self.assert_error(red.ask("PUT", f"vhosts/{name}"), 400, "[[namespaces]]")
            file = {
                "vhosts": [{"name": name}],
                "queues": [{"name": "q3", "vhost": name}],
            }
            self.assert_error(
                red.ask("POST", "definitions", file), 400, "[[namespaces]]"
            )
        self.assertEqual(red.ask("PUT", "vhosts/red").status, 204)
        (connection,) = self.root.names("vhosts/blue/connections")
        for method in ("GET", "DELETE"):
            self.assert_error(
                red.ask(method, "connections/" + connection.replace(" ", "%20")), 404
            )
        self.assertEqual(self.root.get("definitions/blue"), before)
        self.assertEqual(
            channel.queue_declare("q", passive=True).method.message_count, 1
        )

    def test_a_monitor_polls_a_full_namespace_but_changes_nothing_and_sees_no_payload(
        self,
    ):
        self.fill_blue()
        watch = self.api_of("watch")
        rows = [
            (row["vhost"], row["name"], row["messages"]) for row in watch.get("queues/")
        ]
        self.assertEqual(
            rows, [("blue", "blue-only", 0), ("blue", "q", 1), ("red", "q", 1)]
        )
        for method, route in ROUTES:
            if route in ("vhosts/{name}", "connections/{name}") or (method, route) == (
                "DELETE",
                "vhosts/{vhost}",
            ):
                continue
            with self.subTest(f"{method} {route}"):
                answer = watch.ask(
                    method, path_of(route, "red"), None if method == "GET" else BODY
                )
                self.assertEqual(
                    answer.status, 200 if method == "GET" else 401, answer.body
                )
                self.assertNotIn(b"confidential", answer.body)
        self.assert_error(watch.ask("DELETE", "connections/any"), 401)
        self.assertEqual(self.root.counts("q", "red"), (1, 0))

    def test_a_worker_has_only_its_own_queues(self):
        worker = self.api_of("worker")
        worker.do("PUT", "queues/red/mine")
        self.assertTrue(worker.publish("mine", vhost="red"))
        self.assertEqual(len(worker.take("mine", vhost="red")), 1)
        self.assertEqual(worker.names("queues"), ["mine"])
        self.assertEqual(
            worker.get("whoami"), {"name": "worker", "tags": ["management"]}
        )
        self.assert_error(worker.ask("GET", "queues/red/q"), 404)
        for method, path in (
            ("POST", "queues/red/q/get"),
            ("POST", "exchanges/red/amq.default/publish"),
            ("DELETE", "queues/red/mine"),
            ("GET", "definitions"),
            ("GET", "connections"),
        ):
            self.assert_error(worker.ask(method, path, BODY), 401)

    def test_the_log_names_the_namespace_of_an_act(self):
        self.root.do("DELETE", "queues/blue/q/contents")
        self.broker.await_log(
            'the user "root" at .*, in the namespace "blue", asked to purge the queue "q"'
        )

    def test_a_bearer_token(self):
        key = self.broker.directory / "key"
        key.touch(mode=0o600)
        key.write_text(secret()[0] * 2)
        self.start(
            config=f'[tokens]\nsecret_file = "{key}"\n[[roles]]\nname = "watch"\nmonitor = true\n'
        )
        config = self.broker.directory / "holler.toml"
        command = [
            os.environ["HOLLERD"],
            "token",
            "--config",
            config,
            "--role",
            "watch",
            "keda",
        ]
        token = subprocess.check_output(command, text=True).strip()
        api = Api(self.broker.http_port, {"Authorization": f"Bearer {token}"})
        self.assertEqual(
            api.get("whoami"), {"name": "keda", "tags": ["management", "monitoring"]}
        )
