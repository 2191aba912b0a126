"""A namespace that is full is refused, and its neighbour is not."""

import contextlib
import re
import unittest
from pathlib import Path

from pika import spec

from tests.access.fixture import AccessTest
from tests.memory.trial import IS_SANITIZED
from tests.support.broker import wait_until
from tests.support.protocol_clients import ALL, Amqp, Frames, Lines, Refused


class AmqpToldOfBlocking(Amqp):
    capabilities = ("connection.blocked",)


class Caps(AccessTest):
    def start_capped(self, cap, *flags):
        config = f'[[namespaces]]\nname = "small"\n{cap}\n'
        self.start("--amqp-port", "0", *flags, config=config)
        return self.connect(namespace="small"), self.connect(namespace="other")

    def count_until_refused(self, pattern, action, most):
        with self.assertRaisesRegex(Refused, pattern):
            for count in range(most):
                action(count)
        return count

    def test_connections(self):
        first, _ = self.start_capped("max_connections = 1")
        for kind in ALL:
            with self.assertRaisesRegex(Refused, "may have 1 connections"):
                self.connect(kind, namespace="small").publish("t", b"x")
            self.connect(kind, namespace="other").publish("t", b"x")
        [listed] = self.get("/v1/connections?namespace=small").json["connections"]
        self.assertEqual(listed["protocol"], "lines")
        metrics = self.get("/metrics?namespace=small").body.decode().splitlines()
        self.assertIn("holler_connections 1", metrics)
        self.assertIn(f"holler_caps_reached_total {len(ALL)}", metrics)
        first.run("/namespace other")
        second = self.connect(Frames, namespace="small")
        second.close()

        def has_room():
            with contextlib.suppress(Refused):
                return self.connect(Amqp, namespace="small")

        wait_until(has_room)

    def test_a_full_root_does_not_keep_programs_from_the_others(self):
        self.start("--amqp-port", "0", config='[[namespaces]]\nname = "/"\nmax_connections = 1')
        self.connect()
        self.assert_raises_refusal("limit", self.connect)
        for kind in set(ALL) - {Lines} - set(Lines.__subclasses__()):
            self.connect(kind, namespace="other").publish("t", b"x")

    def test_queues(self):
        small, other = self.start_capped("max_queues = 2")
        self.assertEqual(self.count_until_refused("limit .*namespace", lambda n: small.run(f"QUEUE q{n} t"), 9), 2)
        for number in range(3):
            other.run(f"QUEUE q{number} t")
        self.broker.await_log('warning the namespace "small" has reached its max_queues')
        self.assertEqual([each.statistics()["caps_reached"] for each in (small, other)], [1, 0])
        small.run("DROP q0")
        small.run("QUEUE q2 t")

    def test_stored_bytes(self):
        small, other = self.start_capped('max_memory = "1MiB"\nmax_disk = "1MiB"')
        payload = b"x" * 50_000
        for setup, cleanup in [("QUEUE q t", "DROP q"), ("QUEUE;memory q t", "DROP q"), ("KEEP t", "FORGET t")]:
            with self.subTest(setup):
                for client in (small, other):
                    client.run(setup)
                taken = self.count_until_refused("namespace", lambda _: small.publish("t", payload), 40)
                self.assertIn(taken, range(15, 23))
                figure = "queue_memory" if "memory" in setup else "disk"
                wait_until(lambda name=figure: small.statistics()[name] > 750_000)
                for _ in range(40):
                    other.publish("t", payload)
                self.assertEqual(self.get("/healthz").status, 200)
                for client in (small, other):
                    client.run(cleanup)
                wait_until(lambda: small.statistics()["disk"] < 1000)

    def test_blocked_publishers_leave_the_memory_for_storage_to_others(self):
        small, other = self.start_capped('max_disk = "2MiB"', "--max-memory", "64MiB")
        for client in (small, other):
            client.run("QUEUE q t")
        payload = b"x" * 900_000
        self.count_until_refused("namespace", lambda _: small.publish("t", payload), 5)

        blocked = []

        def block_one_more(_):
            publisher = self.connect(AmqpToldOfBlocking, namespace="small")
            publisher.send(publisher.encode_publish("t", payload))
            publisher.expect(spec.Connection.Blocked)
            blocked.append(publisher)
            other.publish("t", payload)

        self.count_until_refused("Basic.Nack", block_one_more, 30)
        self.assertGreater(len(blocked), 1)
        self.assert_raises_refusal("storage .*max_disk", small.publish, "t", payload)
        other.publish("t", payload)

        small.run("DROP q")
        for publisher in blocked:
            publisher.expect(spec.Connection.Unblocked)
            publisher.await_confirm()
        small.run("QUEUE q t")
        small.publish("t", payload)

    @unittest.skipIf(IS_SANITIZED, "a sanitizer's memory hides the broker's")
    def test_a_namespace_takes_little_memory(self):
        count = 1000

        def resident_kib(namespaces):
            config = "".join(f'[[namespaces]]\nname = "n{n}"\n' for n in range(namespaces))
            for n in range(count):
                config += f'[[queues]]\nname = "q{n}"\npatterns = ["t"]\nnamespace = "n{n % namespaces}"\n'
            self.start("--threads", "2", "--max-queues", str(2 * count), config=config)
            self.connect(namespace="n0").publish("t", b"x")
            status = Path(f"/proc/{self.broker.process.pid}/status").read_text()
            return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

        self.assertLess(resident_kib(count) - resident_kib(1), 10 * count)

    def test_history_turns_over_under_a_cap_that_is_set_a_second_time(self):
        cap = 'max_disk = "1MiB"'
        small, _ = self.start_capped(cap)
        for command in ("QUEUE q t", "KEEP;count=1 h", "PUBLISH h x"):
            small.run(command)
        self.broker.reload('[[namespaces]]\nname = "small"')
        for _ in range(30):
            small.publish("t", b"x" * 100_000)
        self.broker.reload(f'[[namespaces]]\nname = "small"\n{cap}')
        self.assert_raises_refusal("storage", small.publish, "t", b"x")
        small.publish("h", b"y")

    def test_subscriptions(self):
        small, other = self.start_capped('max_memory = "64KiB"')
        taken = self.count_until_refused("limit .*namespace", lambda n: small.subscribe(f"t.{n}"), 2000)
        for number in range(2 * taken):
            other.subscribe(f"t.{number}")

    def test_a_stalled_subscriber_gets_only_its_namespaces_memory(self):
        small, _ = self.start_capped('max_memory = "1MiB"', "--slow-subscriber", "disconnect")
        self.connect(namespace="small").subscribe("t")
        for _ in range(100):
            small.publish("t", b"x" * 100_000)
        self.broker.await_log("slow-consumer: fell 512KiB behind")

    def test_a_worker_is_not_slow_for_holding_more_than_its_part_of_the_memory(self):
        small, _ = self.start_capped('max_memory = "64KiB"', "--slow-subscriber", "disconnect")
        small.run("QUEUE q t")
        for _ in range(40):
            small.publish("t", b"x" * 50_000)
        worker = self.connect(namespace="small")
        worker.run("CONSUME;prefetch=40 q")
        self.assertEqual({len(worker.receive()) for _ in range(40)}, {50_000})
