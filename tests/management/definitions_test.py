"""Importing and exporting definitions."""

import base64
import json

from tests.management.fixture import ManagementTest


def queue(name, arguments=None):
    return {
        "name": name,
        "vhost": "shop",
        "durable": True,
        "auto_delete": False,
        "arguments": arguments or {},
    }


def binding(source, destination, key, arguments=None):
    names = {
        "source": source,
        "destination": destination,
        "destination_type": "queue",
        "vhost": "shop",
    }
    return names | {"routing_key": key, "arguments": arguments or {}}


ORDERS = {
    "x-consumer-timeout": 9000,
    "x-dead-letter-exchange": "later",
    "x-dead-letter-routing-key": "k",
    "x-dead-letter-strategy": "at-least-once",
    "x-delivery-limit": 3,
    "x-expires": 600_000,
    "x-max-length": 10,
    "x-max-length-bytes": 1000,
    "x-max-priority": 4,
    "x-message-ttl": 60_000,
    "x-overflow": "reject-publish",
    "x-queue-type": "quorum",
    "x-single-active-consumer": True,
}
LATER = {"alternate-exchange": "amq.fanout", "x-delayed-type": "topic"}
FILE = {
    "vhosts": [{"name": "/"}, {"name": "shop"}],
    "queues": [
        queue("new orders", ORDERS),
        queue("old", {"x-queue-mode": "lazy", "x-delivery-limit": -1}),
    ],
    "exchanges": [
        queue("later", LATER) | {"type": "x-delayed-message", "internal": False}
    ],
    "bindings": [
        binding(
            "amq.headers", "old", "", {"x-match": "any", "n": 1, "list": [True, "a"]}
        ),
        binding("amq.topic", "new orders", "orders.#"),
        binding("later", "new orders", "a.*"),
    ],
}


class Definitions(ManagementTest):
    def exported(self):
        file = self.api.get("definitions")
        return {section: file[section] for section in FILE}

    def test_a_file_round_trips_and_may_be_imported_again(self):
        imported = {section: len(entries) for section, entries in FILE.items()}
        for _ in range(2):
            self.assertEqual(
                self.api.do("POST", "definitions", FILE),
                {"imported": imported, "not_imported": []},
            )
            self.assertEqual(self.exported(), FILE)
        self.broker.await_log("admin: .* asked to import definitions")

    def test_a_form_into_one_virtual_host(self):
        form = f'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n{json.dumps(FILE)}\r\n--b--\r\n'
        answer = self.api.ask(
            "POST",
            "definitions/%2F",
            form,
            {"Content-Type": "multipart/form-data; boundary=b"},
        )
        self.assertEqual(answer.status, 200, answer.body)
        self.assertEqual(self.api.names("vhosts"), ["/"])
        self.assertEqual(self.api.names("queues/%2F"), ["new orders", "old"])

    def test_what_does_not_affect_messages_is_named_in_a_success(self):
        file = {
            "users": [{"name": "ada", "password_hash": "hush"}],
            "queues": [queue("q", {"x-odd": 1})],
        }
        left_out = self.api.do("POST", "definitions", file)["not_imported"]
        self.assertEqual(
            [(each["name"], each.get("argument")) for each in left_out],
            [("q", "x-odd"), ("ada", None)],
        )
        self.broker.await_log('could not import the user "ada"')
        self.assertNotIn("hush", self.broker.log())

    def test_anything_else_is_an_error_after_the_rest_is_imported(self):
        file = {
            "queues": [queue("log", {"x-queue-type": "stream"}), queue("fine")],
            "exchanges": [queue("hash") | {"type": "x-consistent-hash"}],
            "bindings": [binding("hash", "fine", "1")],
            "policies": [{"name": "ttl", "vhost": "shop"}],
        }
        answer = self.api.ask("POST", "definitions", file)
        for named in (
            'queue "log"',
            'exchange "hash"',
            'binding from "hash" to "fine"',
            'policy "ttl"',
        ):
            self.assert_error(answer, 400, f'the {named} in "shop"')
            self.broker.await_log(f"could not import the {named}")
        self.assertEqual(self.api.names("queues"), ["fine"])
        for other in ({}, {"queues": 1}):
            self.assert_error(self.api.ask("POST", "definitions", other), 400)

    def test_an_export_has_all_of_many_bindings(self):
        bindings = [binding("amq.direct", "q", str(number)) for number in range(1100)]
        self.api.do(
            "POST",
            "definitions",
            {"queues": [queue("q") | {"durable": False}], "bindings": bindings},
        )
        keys = [int(each["routing_key"]) for each in self.exported()["bindings"]]
        self.assertEqual(sorted(keys), list(range(1100)))

    def test_a_work_queue_is_exported_without_its_dead_letters(self):
        self.lines().run("QUEUE mail mail.*")
        file = self.api.get("definitions")
        self.assertEqual([each["name"] for each in file["queues"]], ["mail"])
        self.assertEqual(self.api.do("POST", "definitions", file)["not_imported"], [])

    def test_settings_of_a_virtual_host_and_types_of_queues_are_not_dropped_silently(self):
        plain = {"description": "", "tags": [], "default_queue_type": "undefined"}
        file = {
            "vhosts": [
                {"name": "/", "limits": [], "metadata": plain, "default_queue_type": "classic"},
                {"name": "shop", "limits": {"max-queues": 5}, "default_queue_type": "quorum"},
                {"name": "mall", "metadata": {"tags": ["live"]}},
            ],
            "queues": [queue("log") | {"type": "stream"}, queue("safe") | {"type": "quorum"}],
        }
        answer = self.api.ask("POST", "definitions", file)
        self.assert_error(answer, 400, 'the setting "limits" of the vhost "shop"')
        self.assertCountEqual(
            [(each["name"], each.get("setting")) for each in answer.json["not_imported"]],
            [
                ("shop", "limits"),
                ("shop", "default_queue_type"),
                ("mall", "metadata"),
                ("log", None),
            ],
        )
        self.assertEqual(self.api.get("queues/shop/safe")["type"], "quorum")

    def test_virtual_hosts_are_not_merged(self):
        file = {"queues": [queue("q"), queue("q") | {"vhost": "mall"}]}
        self.assert_error(self.api.ask("POST", "definitions/%2F", file), 400, "several")
        self.assertEqual(self.api.names("queues"), [])

    def test_names_that_are_not_utf8_round_trip(self):
        self.api.do("PUT", "queues/%2F/q%FF", {"durable": True})
        table = base64.b64encode(b"\1kS\0\0\0\1\xfd").decode()
        body = {"routing_key_base64": "/g==", "arguments_base64": table}
        self.api.do("POST", "bindings/%2F/e/amq.headers/q/q%FF", body)
        file = self.api.get("definitions")
        (bound,) = file["bindings"]
        self.assertEqual((bound["destination_base64"], bound["routing_key_base64"]), ("cf8=", "/g=="))
        self.assertEqual(bound["arguments_base64"], table)
        self.api.do("DELETE", "queues/%2F/q%FF")
        self.api.do("POST", "definitions", file)
        self.assertEqual(self.api.get("definitions"), file)
        self.assertEqual(len(self.api.get("queues/%2F/q%FF/bindings")), 2)
