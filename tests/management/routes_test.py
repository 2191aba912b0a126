"""Declaring and listing, KEDA's polls, and malformed requests."""

from urllib.parse import quote_plus

import pika

from tests.management.fixture import ManagementTest
from tests.support.broker import wait_until


def keda_path(pattern, page_size=100):
    name = quote_plus(pattern)
    return f"queues/%2F?page=1&use_regex=true&pagination=false&name={name}&page_size={page_size}"


class Routes(ManagementTest):
    def test_a_queue_means_what_it_means_over_amqp(self):
        arguments = {
            "x-max-length": 5,
            "x-overflow": "reject-publish",
            "x-queue-type": "quorum",
        }
        body = {"durable": True, "arguments": arguments}
        statuses = [
            self.api.ask("PUT", "queues/%2F/a%20b", body).status for _ in range(2)
        ]
        self.assertEqual(statuses, [201, 204])
        self.channel().queue_declare("a b", durable=True, arguments=arguments)
        row = self.api.get("queues/%2F/a%20b")
        self.assertEqual(
            (row["name"], row["type"], row["arguments"]), ("a b", "quorum", arguments)
        )
        self.assert_error(
            self.api.ask("PUT", "queues/%2F/a%20b", {}),
            400,
            "inequivalent arg 'durable'",
        )
        self.api.publish("a b")
        self.assert_error(self.api.ask("DELETE", "queues/%2F/a%20b?if-empty=true"), 400)
        self.api.do("DELETE", "queues/%2F/a%20b/contents")
        self.api.do("DELETE", "queues/%2F/a%20b?if-empty=true")
        for method in ("GET", "DELETE"):
            self.assert_error(self.api.ask(method, "queues/%2F/a%20b"), 404)

    def test_exchanges_and_bindings(self):
        api = self.api
        statuses = [
            api.ask("PUT", "exchanges/%2F/h", {"type": "headers"}).status
            for _ in range(2)
        ]
        self.assertEqual(statuses, [201, 204])
        api.do("PUT", "queues/%2F/q")
        arguments = {"x-match": "all", "n": 1, "f": 0.5, "b": True}
        location = api.ask(
            "POST", "bindings/%2F/e/h/q/q", {"arguments": arguments}
        ).fields["Location"]
        api.do("POST", "bindings/%2F/e/amq.topic/e/h", {"routing_key": "a.#"})
        self.assertEqual(
            api.get(f"bindings/%2F/e/h/q/{location}")["arguments"], arguments
        )
        self.assertEqual(
            [row["source"] for row in api.get("queues/%2F/q/bindings")], ["", "h"]
        )
        self.assertEqual(len(api.get("exchanges/%2F/h/bindings/source")), 1)
        self.assertEqual(
            api.get("exchanges/%2F/h/bindings/destination")[0]["properties_key"],
            "a.%23",
        )
        self.assertTrue(
            api.publish("a.b", exchange="amq.topic", properties={"headers": arguments})
        )
        self.assertFalse(api.publish("a.b", exchange="amq.topic"))
        api.do("DELETE", f"bindings/%2F/e/h/q/{location}")
        api.do("DELETE", "bindings/%2F/e/amq.topic/e/h/a.%2523")
        self.assertEqual([row["source"] for row in api.get("bindings")], [""])
        api.do("DELETE", "exchanges/%2F/h")
        self.assert_error(api.ask("DELETE", "exchanges/%2F/h"), 404)
        self.assertEqual(api.get("exchanges/%2F/amq.default")["name"], "")

    def test_keda_reads_counts_and_rates(self):
        channel = self.channel()
        channel.confirm_delivery()
        channel.queue_declare("jobs")
        for _ in range(20):
            channel.basic_publish("", "jobs", b"x")
        channel.basic_qos(prefetch_count=4)
        channel.basic_consume("jobs", lambda *_: None)
        wait_until(lambda: self.api.counts("jobs") == (16, 4))
        page = self.api.get(keda_path("^jobs$"))
        self.assertEqual(page["page_count"], 1)
        for row in (self.api.get("queues/%2F/jobs"), *page["items"]):
            stats = row["message_stats"]
            figures = (
                row["messages"],
                row["consumers"],
                stats["publish"],
                stats["deliver_get"],
            )
            self.assertEqual(figures, (20, 1, 20, 4))
            self.assertTrue(2 <= stats["publish_details"]["rate"] <= 4, stats)
            self.assertTrue(0.4 <= stats["deliver_get_details"]["rate"] <= 0.8, stats)
        self.assertEqual(self.api.get("consumers")[0]["prefetch_count"], 4)
        self.assertEqual(self.api.get("overview")["queue_totals"]["messages"], 20)

    def test_filters_pages_and_columns(self):
        for name in ("mail.1", "mail.22", "Mail.dlq", "sms", "a" * 200):
            self.api.do("PUT", f"queues/%2F/{name}")
        for pattern, expected in {
            r"^mail\.\d+$": ["mail.1", "mail.22"],
            r"^mail\.((?!dlq).)*$": ["mail.1", "mail.22"],
            "sms|[c-e]LQ": ["Mail.dlq", "sms"],
            r"\.[^a-z]{2,}": ["mail.22"],
            "^(a*)*b": [],
        }.items():
            self.assertEqual(
                [row["name"] for row in self.api.get(keda_path(pattern))["items"]],
                expected,
            )
        self.assertEqual(self.api.get(keda_path("mail", page_size=2))["page_count"], 2)
        rows = self.api.get("queues?name=L.2&columns=name,message_stats.publish")
        self.assertEqual(rows, [{"name": "mail.22", "message_stats": {"publish": 0}}])
        self.assertEqual(
            self.api.names("queues//?sort=name&sort_reverse=true")[0], "sms"
        )
        for pattern in ("(", r"(a)\1", "a{2,1}"):
            self.assert_error(self.api.ask("GET", keda_path(pattern)), 400, "malformed")
        self.assert_error(
            self.api.ask("GET", keda_path("((.?){500}){500}")), 400, "too long"
        )

    def test_only_put_makes_a_virtual_host(self):
        self.start("--max-namespaces", "2")
        for method, path in (
            ("GET", "queues/new"),
            ("DELETE", "queues/new/q"),
            ("GET", "aliveness-test/new"),
        ):
            self.assert_error(self.api.ask(method, path), 404)
        self.assertEqual(self.api.names("vhosts"), ["/"])
        self.assertEqual(
            [self.api.ask("PUT", "vhosts/new").status for _ in range(2)], [201, 204]
        )
        self.assertEqual(self.api.get("aliveness-test/new"), {"status": "ok"})
        self.assert_error(self.api.ask("PUT", "vhosts/third"), 400, "--max-namespaces")

    def test_closing_a_connection(self):
        self.api.do("PUT", "vhosts/shop")
        channel = self.channel(virtual_host="shop")
        (row,) = [
            row
            for row in self.api.get("connections/")
            if row["protocol"] == "AMQP 0-9-1"
        ]
        self.assertEqual((row["vhost"], row["peer_host"]), ("shop", "127.0.0.1"))
        self.api.do("DELETE", "connections/" + row["name"].replace(" ", "%20"))
        with self.assertRaises(pika.exceptions.AMQPConnectionError):
            channel.queue_declare("q")
        self.broker.await_log('in the namespace "shop", asked to close the connection')

    def test_malformed_requests(self):
        for body, status in (
            ("{", 400),
            ("[]", 400),
            ('{"a":' * 100 + "1" + "}" * 100, 400),
            ({"durable": "perhaps"}, 400),
            ({"arguments": {"x-message-ttl": "soon"}}, 400),
            ({"pad": "x" * 300_000}, 413),
        ):
            self.assert_error(self.api.ask("PUT", "queues/%2F/q", body), status)
        self.assert_error(self.api.ask("GET", "queues/%zz"), 400)
        self.assert_error(self.api.ask("GET", "nothing"), 404)
        self.assertEqual(self.api.ask("POST", "overview").fields["Allow"], "GET")
        self.assertEqual(self.api.get("queues"), [])

    def test_other_sites_are_kept_out(self):
        for fields in (
            {"Origin": "http://a.example"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": "a.example"},
        ):
            self.assert_error(self.api.ask("PUT", "queues/%2F/q", fields=fields), 403)
        self.assertEqual(self.api.get("queues"), [])
