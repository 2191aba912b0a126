"""The busiest topics, past figures, consumers and bindings."""

import re

import pika

from tests.amqp.fixture import users
from tests.amqp.scenario_context import connect
from tests.http.fixture import HttpTest, basic
from tests.support.broker import wait_until


class Listings:
    """For one broker, and for a cluster in which each connection is to the next broker."""

    def begin(self, config=""):
        self.start("--amqp-port", "0", config=config)

    def test_the_busiest_topics_are_counted_whatever_way_their_messages_take(self):
        self.begin()
        self.lines("KEEP kept", "QUEUE q queued")
        for topic, count in (("live", 5), ("kept", 3), ("queued", 2), ("live", 4)):
            self.lines(*count * [f"PUBLISH {topic} 1234"])
        with connect(self.broker.amqp_port) as connection:
            channel = connection.channel()
            channel.tx_select()
            channel.basic_publish("amq.topic", "by.engine", b"1234")
            channel.tx_commit()
        rows = self.get("/v1/traffic?broker=all").json["topics"]
        expected = [("live", 9), ("kept", 3), ("queued", 2), ("by.engine", 1)]
        self.assertEqual(rows, [{"topic": topic, "messages": count, "bytes": 4 * count} for topic, count in expected])

    def test_each_consumer_is_listed_with_what_it_has_done(self):
        self.begin()
        for lifetime in ("", ";memory"):
            name = "q" + lifetime.lstrip(";")
            self.lines(f"QUEUE;backoff=1h{lifetime} {name} {name}", *3 * [f"PUBLISH {name} x"])
            worker = self.lines("CLIENT oven", f"CONSUME;prefetch=3 {name}")
            ids = [re.search(r"id=(\d+)", worker.read_line())[1] for _ in range(3)]
            worker.do(f"ACK {ids[0]}", f"NACK {ids[1]}")
            self.lines("CLIENT idle", f"CONSUME {name}")
            for _ in range(3):
                listing = self.get(f"/v1/queues/{name}/consumers").json
                rows = {row["holder"].split()[0]: (row["prefetch"], row["held"], *row["totals"].values()) for row in listing["consumers"]}
                self.assertEqual(rows, {"oven": (3, 1, 3, 1, 1), "idle": (1, 0, 0, 0, 0)})
                self.assertEqual(listing["totals"], {"delivered": 3, "acknowledged": 1, "failed": 1})
            worker.do(f"ACK {ids[2]}")

    def test_bindings_are_listed_as_far_as_the_user_may_use_them(self):
        self.begin(users(boss='admin = true\nqueues = ["#"]\nsubscribe = ["#"]', shop='queues = ["shop.#"]\nsubscribe = ["orders.#"]'))
        boss, shop = basic("boss", "secret"), basic("shop", "secret")
        with connect(self.broker.amqp_port, credentials=pika.PlainCredentials("boss", "secret")) as connection:
            channel = connection.channel()
            channel.exchange_declare("shop.x", "headers", arguments={"alternate-exchange": "other.x"})
            channel.exchange_declare("other.x", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
            channel.exchange_bind("other.x", "shop.x")
            for queue in ("shop.q", "other.q"):
                channel.queue_declare(queue)
                channel.queue_bind(queue, "shop.x", "k", {"size": 5, "kind": "a", "any": None})
                for pattern in ("orders.*", "secret"):
                    channel.queue_bind(queue, "amq.topic", pattern)

        def bound(exchange, user):
            rows = self.get(f"/v1/exchanges/{exchange}/bindings", user).json["bindings"]
            return sorted((row["destination_type"], row["destination"], row["key"]) for row in rows)

        def exchanges(user):
            return {row["name"]: row for row in self.get("/v1/exchanges", user).json["exchanges"]}

        self.assertEqual(bound("shop.x", boss), [("exchange", "other.x", ""), ("queue", "other.q", "k"), ("queue", "shop.q", "k")])
        self.assertEqual(len(bound("amq.topic", boss)), 4)
        self.assertEqual(bound("amq.topic", shop), [("queue", "shop.q", "orders.*")])
        [own] = self.get("/v1/exchanges/shop.x/bindings", shop).json["bindings"]
        self.assertEqual(own["arguments"], [{"name": "any"}, {"name": "kind", "value": "a"}, {"name": "size", "value": "5"}])
        self.assertEqual({name: row["bindings"] for name, row in exchanges(shop).items()}, {"amq.topic": 1, "shop.x": 1})
        self.assertEqual((exchanges(boss)["other.x"]["type"], exchanges(boss)["other.x"]["delays"]), ("fanout", True))
        for path in ("/v1/exchanges/other.x/bindings", "/v1/exchanges/none/bindings", "/v1/traffic", "/v1/stats/history"):
            self.assert_refused(self.get(path, shop), 403, "denied")


class OneBroker(Listings, HttpTest):
    def test_figures_are_recorded_while_nobody_looks(self):
        self.begin()
        self.lines("PUBLISH t 1234")
        first, second, *_ = wait_until(lambda: (past := self.get("/v1/stats/history").json["samples"])[1:] and past)
        self.assertEqual([sample["stats"]["bytes_in"] for sample in (first, second)], [0, 4])
        self.assertGreaterEqual(first["age_ms"] - second["age_ms"], 9_900)
