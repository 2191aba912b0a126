"""Who is subscribed to a topic. cluster_test.py runs the same tests on a cluster."""

import os
import random
import re
import signal
import subprocess
from pathlib import Path

from tests.access.fixture import token
from tests.chat.fixture import ChatTest
from tests.memory.trial import IS_SANITIZED
from tests.support.broker import wait_until


class Watcher:
    """Keeps the list that the events of a topic describe."""

    def __init__(self, client, topic):
        self.client, self.members = client, {}
        self._apply(client.do("MODE raw", f"SUBSCRIBE _presence.{topic}"))

    def _apply(self, lines):
        for line in lines:
            if line.endswith(" reset"):
                self.members = {}
            elif line.startswith("MESSAGE"):
                event, name, connection = line.split()[2:]
                assert (connection in self.members) == (event != "join"), line
                self.members[connection] = name
                if event == "leave":
                    del self.members[connection]

    def await_names(self, expected):
        def has_them():
            self._apply(self.client.sync())
            return sorted(self.members.values()) == sorted(expected)

        wait_until(has_them, lambda: f"{expected}, not {self.members}")


class Presence(ChatTest):
    def test_the_list_is_the_same_in_every_protocol(self):
        self.start_brokers()
        self.visitor("/nick ann", "SUBSCRIBE orders.*", "SUBSCRIBE #")
        self.visitor("CLIENT till;1", "SUBSCRIBE orders.new")
        self.visitor("SUBSCRIBE orders.old")
        rows = self.ask("GET", "/v1/presence/orders.new").json["subscribers"]
        ann, till = (row["connection"] for row in rows)
        expected = [("ann", ann, ""), (f"guest~{till}", till, "till;1")]
        self.assertEqual([tuple(row.values()) for row in rows], expected)
        lines = [f"ann connection={ann}", f"guest~{till} connection={till} client=till%3B1"]
        asker = self.visitor()
        self.assertEqual(asker.listing("/presence orders.new"), lines)
        command = [os.environ["HOLLER"], "--url", f"127.0.0.1:{self.broker.frame_port}", "who", "orders.new"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.assertEqual(printed.splitlines(), [line.replace("%3B", ";") for line in lines])
        for command in ["/presence orders.*", "SUBSCRIBE _presence.orders.*", "/presence _private.ann", "SUBSCRIBE _presence._private.ann"]:
            self.assert_error(asker, command, "bad-topic")

        stream = self.follow("_presence.orders.new")
        self.assertEqual(stream.next_event().data["payload"], "reset")
        joins = {stream.next_event().data["payload"] for _ in range(2)}
        self.assertEqual(joins, {f"join ann {ann}", f"join guest~{till} {till}"})

    def test_many_who_ask_at_once_all_get_the_whole_list(self):
        self.start_brokers()
        for _ in range(3):
            self.visitor("SUBSCRIBE #")
        askers = [self.visitor() for _ in range(150)]
        for number, each in enumerate(askers):
            each.send(f"/presence t{number % 100}\n")
        for each in askers:
            self.assertEqual(len(each.read_until("+OK 3 listed")), 3)

    def test_watchers_follow_random_comings_and_goings(self):
        self.start_brokers()
        chance = random.Random(1)
        matching = ["a.b", "a.*", "#", "*.b", "a.b.#"]
        clients = {f"p{number}": (self.visitor("MODE raw", f"/nick p{number}"), set()) for number in range(6)}
        watchers = []
        for step in range(300):
            name = chance.choice(list(clients))
            client, patterns = clients[name]
            pattern = chance.choice([*matching, "a", "a.bc", "b.#"])
            if step % 60 == 0:
                watchers = [*watchers[-1:], Watcher(self.visitor(), "a.b")]
            elif step % 25 == 0:
                client.do(f"/nick p{step}")
                clients[f"p{step}"] = clients.pop(name)
            elif step % 35 == 0:
                client.close()
                del clients[name]
                clients[f"p{step}"] = (self.visitor("MODE raw", f"/nick p{step}"), set())
            else:
                client.do(f"{'UNSUBSCRIBE' if pattern in patterns else 'SUBSCRIBE'} {pattern}")
                patterns ^= {pattern}
            for watcher in watchers if step % 10 == 0 else []:
                watcher.await_names([name for name, (_, own) in clients.items() if own & set(matching)])

    def test_it_needs_its_right_and_leaves_out_those_who_are_denied(self):
        self.start_brokers(self.tokens_table)

        def user(name, *commands, **rights):
            return self.visitor(f"AUTH {token(name, **rights)}", *commands)

        user("ann", "SUBSCRIBE #", subscribe=["#"])
        bob = user("bob", "SUBSCRIBE #", subscribe=["#"])
        user("cy", "SUBSCRIBE #", subscribe=["#"], deny=["a.b"])
        allowed = user("dan", presence=["a.*"], deny=["a.secret"])
        other = user("eve", subscribe=["#"], monitor=True)
        for client, topic in [(allowed, "b"), (allowed, "a.secret"), (other, "a.b")]:
            self.assert_error(client, f"/presence {topic}", "denied")
            self.assert_error(client, f"SUBSCRIBE _presence.{topic}", "denied")
        self.assertEqual([row.split()[0] for row in allowed.listing("/presence a.b")], ["ann", "bob"])
        watcher = Watcher(allowed, "a.b")
        watcher.await_names(["ann", "bob"])
        bob.do(f"AUTH {token('bob', subscribe=['#'], deny=['a.#'])}")
        watcher.await_names(["ann"])
        self.assertRegex(allowed.ask(f"AUTH {token('dan', presence=['b'])}")[0], "^NOTICE denied _presence.a.b ")


class Costs(ChatTest):
    def memory(self):
        return self.ask("GET", "/v1/stats").json["memory_subscriptions"]

    def peak_memory(self):
        status = Path(f"/proc/{self.broker.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])

    def test_nothing_is_kept_where_nobody_asks(self):
        self.start_brokers("", "--threads", "1")
        for _ in range(50):
            self.visitor("MODE raw", "SUBSCRIBE t")
        unwatched = self.memory()
        watcher = Watcher(self.visitor(), "t")
        wait_until(lambda: self.memory() > unwatched + 50 * 500)
        watcher.client.close()
        wait_until(lambda: self.memory() == unwatched)

    def test_a_crowded_room_announces_nobody(self):
        self.start_brokers()
        (first,) = self.people("first")
        for number in range(250):
            self.visitor(f"/nick p{number}")
        self.assertEqual(len(first.sync()), 199)
        self.assertEqual(len(first.listing("/who")), 251)

    def test_watched_topics_and_wildcards_do_not_multiply_beyond_the_budget(self):
        self.start_brokers("", "--max-memory", "64MiB", "--threads", "1")
        for _ in range(300):
            self.visitor("MODE raw", "SUBSCRIBE #")
        watcher = self.visitor("MODE raw")
        watcher.send("".join(f"SUBSCRIBE _presence.t{number}\n" for number in range(1000)))
        watcher.sync()
        self.assertLess(self.memory(), 0.4 * 64 * 2**20)
        self.assert_error(watcher, "SUBSCRIBE _presence.more", "limit")

    def test_presence_counts_toward_the_cap_of_its_namespace(self):
        self.start_brokers('[[namespaces]]\nname = "small"\nmax_memory = "1MiB"\n', "--max-memory", "64MiB")
        for _ in range(100):
            self.visitor("/namespace small", "SUBSCRIBE #")
        watcher = self.visitor("/namespace small")
        watcher.send("".join(f"SUBSCRIBE _presence.t{number}\n" for number in range(400)))
        watcher.sync()
        self.assert_error(watcher, "/nick ann", "limit")
        self.assertLess(self.memory(), 2 * 2**20)

    def test_watchers_who_come_at_once_get_the_list_as_memory_allows(self):
        self.start_brokers("", "--max-memory", "32MiB", "--threads", "1")
        topic = 200 * "t"
        for _ in range(500):
            self.visitor("MODE raw", f"SUBSCRIBE {topic}")
        Watcher(self.visitor(), topic)
        watchers = [self.lines("MODE raw", receive_buffer=4096) for _ in range(300)]
        before = self.peak_memory()
        self.broker.process.send_signal(signal.SIGSTOP)  # So that it finds all of them at once.
        for each in watchers:
            each.send(f"SUBSCRIBE _presence.{topic}\n")
        self.broker.process.send_signal(signal.SIGCONT)
        for each in watchers:
            lines = [each.read_line() for _ in range(502)]
            self.assertEqual(sum(" join " in line for line in lines), 500)
        if not IS_SANITIZED:
            self.assertLess(self.peak_memory() - before, 16 * 2**20)

    def test_a_slow_watcher_starts_over_and_loses_nothing_else(self):
        self.start_brokers("", "--max-backlog", "64KiB", "--threads", "1", "--max-stall", "10m")
        topic = 200 * "t"
        watcher = self.lines("MODE raw", "SUBSCRIBE orders", f"SUBSCRIBE _presence.{topic}", receive_buffer=4096)
        restless = self.visitor("MODE raw", "/nick ann")
        for _ in range(40):
            restless.do(*500 * [f"SUBSCRIBE {topic}", f"UNSUBSCRIBE {topic}"])
        restless.do("/nick last", f"SUBSCRIBE {topic}")
        lines = [watcher.read_line()]
        while " join last " not in lines[-1]:
            lines.append(watcher.read_line())
        self.assertGreater(sum(line.endswith(" reset") for line in lines), 1)
        self.assertEqual([line for line in lines if not line.startswith("MESSAGE")], [])
