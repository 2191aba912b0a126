"""Any broker shows the whole cluster."""

import json
import os
import signal
import subprocess

from tests.http.fixture import HttpTest, basic
from tests.support.broker import Broker, LineClient, hash_password, wait_until
from tests.support.valkey import Valkey


class OneView(HttpTest):
    def start_cluster(self, *flags_of_other, config=""):
        flags = ("--cluster", Valkey(self).url, "--shutdown-timeout", "0s")
        self.start(*flags, config=config)
        self.other = Broker(*flags, *flags_of_other, config=config)
        self.addCleanup(self.other.stop)

    def connect(self, broker, *commands):
        client = LineClient(broker.port)
        self.addCleanup(client.close)
        client.do(*commands)
        return client

    def brokers(self, fields=None):
        """By line port."""
        rows = self.get("/v1/brokers", fields).json["brokers"]
        return {int(row["name"].rpartition(":")[2]): row for row in rows}

    def await_state(self, broker, state, fields=None):
        wait_until(lambda: self.brokers(fields).get(broker.port, {}).get("state") == state)
        return self.brokers(fields)[broker.port]

    def test_a_broker_is_listed_with_its_figures_until_it_stops(self):
        self.start_cluster("--drain-time", "4s")
        for _ in range(3):
            self.connect(self.other, "PUBLISH t x")
        self.await_state(self.other, "serving")
        wait_until(lambda: self.brokers()[self.other.port]["stats"]["messages_in"] == 3)
        self.assertEqual(list(self.brokers()), [self.broker.port, self.other.port])
        own, other = self.lines().run("STATS Cluster")
        self.assertRegex(own, rf"^\+INFO \S+:{self.broker.port} state=serving .* messages_in=0 ")
        self.assertRegex(other, rf"^\+INFO \S+:{self.other.port} state=serving .* messages_in=3 ")
        url = f"holler://127.0.0.1:{self.broker.frame_port}"
        command = [os.environ["HOLLER"], "--url", url, "stats", "--cluster"]
        printed = subprocess.check_output(command, text=True).splitlines()
        self.assertRegex(printed[1], rf"^\S+:{self.other.port} state=serving .* messages_in=3 ")
        rows = map(json.loads, subprocess.check_output([*command, "--json"]).splitlines())
        self.assertEqual([row["stats"]["messages_in"] for row in rows], [0, 3])

        self.other.process.terminate()
        self.await_state(self.other, "draining")
        wait_until(lambda: self.other.port not in self.brokers())
        self.assertEqual(self.get("/v1/stats").json["cluster_gaps"], 0)

    def test_connections_and_topics_of_all_brokers_are_listed_and_kicked(self):
        self.start_cluster()
        self.connect(self.broker, "CLIENT near", "SUBSCRIBE a.#")
        far = self.connect(self.other, "CLIENT far", "SUBSCRIBE a.#", "SUBSCRIBE a.b", "SUBSCRIBE z")
        other = self.await_state(self.other, "serving")["id"]

        def named(query):
            listing = self.get(f"/v1/connections{query}").json
            self.assertEqual(listing.get("unanswered", []), [])
            return {row["name"]: row for row in listing["connections"] if row["name"]}

        self.assertEqual(set(named("")), {"near"})
        self.assertEqual(set(named(f"?broker={other}")), {"far"})
        rows = named("?broker=ALL")
        self.assertEqual((rows["far"]["broker"], rows["far"]["subscriptions"]), (other, 4))
        self.assertEqual(rows["near"]["broker"], self.brokers()[self.broker.port]["id"])
        self.assertEqual(
            self.get("/v1/topics?broker=all&filter=a.%23").json["topics"],
            [{"pattern": "a.#", "subscribers": 2}, {"pattern": "a.b", "subscribers": 1}],
        )

        target = f"/v1/connections/{rows['far']['id']}"
        self.assert_refused(self.ask("DELETE", f"{target}?broker=all"), 400, "syntax", "name one")
        self.assert_refused(self.ask("DELETE", f"{target}?broker=5"), 404, "not-found", "no broker")
        self.assertEqual(self.ask("DELETE", f"{target}?broker={other}").status, 200)
        self.assertIn("an admin has closed", far.read_line())
        again = self.ask("DELETE", f"{target}?broker={other}")
        self.assert_refused(again, 404, "not-found", "no connection")
        self.assertEqual(set(named("?broker=all")), {"near"})
        self.assert_refused(self.get("/v1/connections?broker=holler2"), 400, "syntax", "an id from")

    def test_a_long_listing_is_cut_where_its_sums_would_be_wrong(self):
        self.start_cluster()
        patterns = [f"t.{number:04}.{'x' * 200}" for number in range(2000)]
        for broker in (self.broker, self.other):
            for part in range(4):
                self.connect(broker, *(f"SUBSCRIBE {each}" for each in patterns[part::4]))
        self.await_state(self.other, "serving")
        listing = self.get("/v1/topics?broker=all&filter=t.%23").json
        shown = len(listing["topics"])
        self.assertGreater(shown, 1000)
        self.assertGreater(listing["omitted"], 0)
        self.assertEqual(listing["omitted"], len(patterns) - shown)
        self.assertEqual(
            listing["topics"], [{"pattern": each, "subscribers": 2} for each in patterns[:shown]]
        )

    def test_a_broker_that_does_not_answer_is_named_and_then_silent(self):
        self.start_cluster()
        self.connect(self.broker, "CLIENT near")
        other = self.await_state(self.other, "serving")["id"]
        self.other.process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.other.process.send_signal, signal.SIGCONT)
        for is_known_to_be_silent in (False, True):
            if is_known_to_be_silent:
                self.await_state(self.other, "silent")
            listing = self.get("/v1/connections?broker=all").json
            self.assertEqual(listing["unanswered"], [other])
            self.assertIn("near", [row["name"] for row in listing["connections"]])
        self.assert_refused(self.ask("DELETE", f"/v1/connections/1?broker={other}"), 408, "timeout")

        self.other.kill()
        self.other.start()
        wait_until(lambda: other not in [row["id"] for row in self.get("/v1/brokers").json["brokers"]])
        self.await_state(self.other, "serving")

    def test_only_an_admin_may_look_beyond_its_broker(self):
        user = f'[[users]]\nname = "u"\npassword_hash = "{hash_password("p")}"\n'
        self.start_cluster(config=user + 'subscribe = ["#"]\n')
        login = basic("u", "p")
        self.assertEqual(self.get("/v1/topics", login).status, 200)
        for target in ("/v1/brokers", "/v1/topics?broker=all", "/v1/connections?broker=all"):
            self.assert_refused(self.get(target, login), 403, "denied")
        client = self.lines("AUTH u p")
        client.send("STATS cluster\n")
        self.assertRegex(client.read_line(), "^-ERR denied")

    def test_a_single_broker_is_a_cluster_of_one(self):
        self.start()
        self.assertEqual(list(self.brokers()), [self.broker.port])
        listing = self.get("/v1/connections?broker=all").json
        self.assertEqual(listing["unanswered"], [])
        self.assertIn("http", [row["protocol"] for row in listing["connections"]])
