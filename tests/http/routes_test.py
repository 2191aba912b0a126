import json
import re

from tests.http import contract
from tests.http.fixture import HttpTest, request
from tests.support.broker import wait_until


class Routes(HttpTest):
    def test_every_answer_in_the_openapi_file_can_be_had(self):
        self.start("--max-payload", "1KiB")
        self.lines("QUEUE;max=1 q t", "SUBSCRIBE other")
        victim = next(
            c for c in self.get("/v1/connections").json["connections"] if c["subscriptions"]
        )
        self.follow("t")
        worker = self.lines("QUEUE;max=1 r u", "PUBLISH u dead", "CONSUME r")
        worker.run("NACK;dead " + re.search(r"id=(\d+)", worker.read_line())[1])
        worker.run("PUBLISH u held")
        held, dead = (
            self.get(f"/v1/queues/r/jobs?state={state}").json["jobs"][0]["id"]
            for state in ("held", "dead")
        )
        self.lines("QUEUE c c", "PUBLISH c x", "PUBLISH c x")
        failed, done = self.ask("POST", "/v1/queues/c/claim?count=2").json["jobs"]
        for topic in ("other", "bad topic"):
            self.ask("POST", "/v1/batch", json.dumps({"messages": [{"topic": topic, "payload": ""}]}).encode())
        asker, responder = self.http(), self.lines("SUBSCRIBE asked")
        for attribute in ("", ";h.holler-error=true"):
            asker.send(request("POST", "/v1/requests/asked?timeout=30s"))
            responder.run(f"PUBLISH{attribute} " + re.search(r"reply=(\S+)", responder.read_line())[1])
            asker.read_answer("POST", "/v1/requests/asked")
        for line in [
            *(f"POST /v1/requests/{topic}?timeout=1ms" for topic in ("asked", "nobody")),
            *(f"POST /v1/claims/{failed['receipt']}/{verb}" for verb in ("renew", "fail", "fail", "renew")),
            *2 * [f"POST /v1/claims/{done['receipt']}/ack"],
            "POST /v1/queues/x/claim",
            *(f"GET /v1/queues/{name}/consumers" for name in "rx"),
            *(f"GET /v1/exchanges{path}" for path in ("", "/amq.topic/bindings", "/x/bindings")),
            "GET /v1/traffic",
            "GET /v1/stats/history",
            *(f"POST /v1/queues/n/declare?pattern=n&attempts={attempts}" for attempts in (1, 2)),
            *(
                f"POST /v1/queues/{name}/{action}"
                for name in ("n", "x", "n.dead")
                for action in ("settings?max=5", "pause", "resume")
            ),
            *(f"POST /v1/queues/r/jobs/{job}/retry" for job in (held, dead, 999)),
            "POST /v1/queues/r/settings?max=0",
            *(f"GET /v1/queues/r/jobs/{job}" for job in (held, 999)),
            f"POST /v1/queues/r/jobs/{dead}/retry",
            *(f"DELETE /v1/queues/r/jobs/{job}" for job in (held, dead, 999)),
            "POST /v1/topics/t",
            "POST /v1/topics/t",
            "POST /v1/topics/other?delay=1s",
            "GET /v1/topics/t/events?last=1",
            "GET /v1/topics",
            "GET /v1/presence/t",
            *2 * [f"DELETE /v1/connections/{victim['id']}"],
            "GET /v1/queues",
            "GET /v1/brokers",
            *(f"{method} /v1/queues/{name}/jobs" for method in ("GET", "DELETE") for name in "qx"),
            *(f"POST /v1/queues/{name}/redrive" for name in ("q", "x", "q.dead")),
            *(f"POST /v1/queues/{name}/drop" for name in ("q.dead", "q", "x")),
            *(
                f"GET {path}"
                for path in ("/v1/stats", "/v1/me", "/healthz", "/readyz", "/metrics", "/", "/ws")
            ),
        ]:
            self.ask(*line.split())
        self.ask("POST", "/v1/topics/t", bytes(1025))
        self.assertEqual(self.get("/openapi.yaml").body, contract.FILE.read_bytes())
        for method, path in contract.OPERATIONS:
            self.ask(method, re.sub(r"{\w+}", "1", path), fields={"Sec-Fetch-Site": "cross-site"})

        listed = {
            (operation["operationId"], status)
            for operation in contract.OPERATIONS.values()
            for status in operation["responses"]
        }
        # These take more setting up, and have tests of their own.
        self.assertEqual(listed - self.seen, {("claim", "409"), ("health", "503"), ("webSocket", "101")})

    def test_me_names_the_ports_that_were_picked(self):
        self.start()
        ports = {p["service"]: (p["port"], p["tls"]) for p in self.get("/v1/me").json["ports"]}
        self.assertEqual(ports["lines"], (self.broker.port, False))
        self.assertEqual(ports["frames"], (self.broker.frame_port, False))
        self.assertEqual(ports["http"], (self.broker.http_port, False))

    def test_a_path_allows_the_methods_that_the_file_lists(self):
        self.start()
        for path in contract.SPEC["paths"]:
            methods = {method for method, each in contract.OPERATIONS if each == path}
            answer = self.ask("PUT", re.sub(r"{\w+}", "1", path))
            self.assertEqual(answer.status, 405)
            allowed = set(answer.fields["allow"].split(", "))
            self.assertEqual(allowed, methods | ({"HEAD"} if "GET" in methods else set()))
        for path in ("/v2/topics", "/v1/queues/q", "/console/nothing.js", "/console/../healthz"):
            self.assertEqual(self.get(path).status, 404)

    def test_a_publish_and_a_request_take_a_namespace(self):
        self.start()
        listener = self.lines("/NAMESPACE a", "SUBSCRIBE t")
        self.assertEqual(self.ask("POST", "/v1/topics/t?namespace=a", b"hi").status, 200)
        self.assertEqual(listener.sync(), ["MESSAGE t hi"])
        answer = self.ask("POST", "/v1/requests/t?namespace=b", b"hi")
        self.assertEqual(answer.json["error"]["code"], "no-responders")

    def test_curl_publishes_to_a_line_subscriber(self):
        self.start()
        listener = self.lines("SUBSCRIBE #")
        answer = self.curl("/v1/topics/orders.new", "--json", '{"pizzas":2}')
        self.assertEqual(json.loads(answer), {"published": "orders.new"})
        self.curl("/v1/topics/caf%C3%A9%2Fbar+x", "-H", "Content-Type:", "-d", "plain")
        self.curl("/v1/topics/room", "-H", "Content-Type:", "-d", "hello")
        self.assertEqual(
            listener.sync(),
            [
                'MESSAGE;h.content-type=application%2Fjson orders.new {"pizzas":2}',
                "MESSAGE café/bar+x plain",
                "hello",
            ],
        )

    def test_attributes_come_as_parameters_or_as_fields(self):
        self.start()
        self.lines("QUEUE q t")
        client = self.http()
        client.ask("POST", "/v1/topics/t?id=a&h.Trace=x+y%FF&reply=back", b"1")
        client.ask("POST", "/v1/topics/t", b"repeat", {"Holler-Id": "a"})
        client.ask("POST", "/v1/topics/t?delay=1h", b"later")
        fields = {"HOLLER-priority": 9, "Holler-Header-Trace": "z", "Content-Type": "a/b"}
        client.ask("POST", "/v1/topics/t?h.content-type=c/d", b"urgent", fields)

        urgent, first, later = client.get("/v1/queues/q/jobs").json["jobs"]
        self.assertEqual(
            urgent["headers"],
            [{"name": "trace", "value": "z"}, {"name": "content-type", "value": "c/d"}],
        )
        self.assertEqual(first["headers"], [{"name": "Trace", "value_base64": "eCB5/w=="}])
        self.assertEqual(
            (first["payload"], first["reply"], later["payload"]), ("1", "back", "later")
        )
        queue = client.get("/v1/queues").json["queues"][0]
        self.assertEqual((queue["waiting"], queue["delayed"]), (2, 1))

    def test_jobs_with_one_key_go_out_one_at_a_time(self):
        self.start()
        worker = self.lines("QUEUE q t")
        for key in "aab":
            self.ask("POST", f"/v1/topics/t?key={key}", key.encode())
        worker.run("CONSUME;prefetch=3 q")
        self.assertEqual([worker.read_line()[-1] for _ in range(2)], ["a", "b"])

    def test_a_mistake_is_named_and_publishes_nothing(self):
        self.start()
        listener = self.lines("SUBSCRIBE #")
        for target, fields, status, code, text in [
            ("a.*", {}, 400, "bad-topic", "wildcard"),
            ("", {}, 400, "bad-topic", "empty"),
            ("a%0Ab", {}, 400, "bad-topic", "control"),
            ("100%", {}, 400, "syntax", "%25"),
            ("a/", {}, 404, "not-found", "%2F"),
            ("/a", {}, 404, "not-found", "%2F"),
            ("a//b", {}, 404, "not-found", "%2F"),
            ("a/events", {}, 405, "syntax", "%2F"),
            ("a/b/events", {}, 405, "syntax", "%2F"),
            ("t?dealy=1s", {}, 400, "syntax", "delay"),
            ("t?delay=5", {}, 400, "syntax", "unit"),
            ("t?priority=10", {}, 400, "syntax", "0 to 9"),
            ("t?priority=high", {}, 400, "syntax", "0 to 9"),
            ("t?reply=a..b", {}, 400, "bad-topic", "empty"),
            ("t?h.=x", {}, 400, "syntax", "name"),
            ("t?h.a=" + 17000 * "x", {}, 413, "too-long", "16"),
            ("t?id=a&id=b", {}, 400, "syntax", "twice"),
            ("t?id=a", {"Holler-Id": "b"}, 400, "syntax", "twice"),
            ("t", {"Holler-Trace": "b"}, 400, "syntax", "Holler-Header-NAME"),
        ]:
            with self.subTest(target[:20]):
                answer = self.ask("POST", "/v1/topics/" + target, b"x", fields)
                self.assert_refused(answer, status, code, text)
        self.assertEqual(listener.sync(), [])

    def test_a_slash_in_a_name_needs_no_escape_where_it_is_unambiguous(self):
        self.start()
        for name in ("a/b", "a/b.c/d", "events/a", "a/jobs", "a/redrive", "a/events", "events"):
            with self.subTest(name):
                self.lines(f"QUEUE {name} {name}").close()
                stream = self.follow(name)
                topic = name.replace("/events", "%2Fevents")
                self.assertEqual(self.ask("POST", f"/v1/topics/{topic}").json, {"published": name})
                self.assertEqual(stream.next_event().data["topic"], name)
                queue = f"/v1/queues/{name}"
                self.assertEqual(self.get(f"{queue}/jobs").json["jobs"][0]["topic"], name)
                self.assertEqual(self.ask("POST", f"{queue}/redrive").json, {"redriven": 0})
                self.assertEqual(self.ask("DELETE", f"{queue}/jobs").json, {"purged": 1})
        self.assertEqual(self.ask("POST", "/v1/topics/%2Fa%2F%2F").json, {"published": "/a//"})
        for path in ("topics/a//events", "topics//a/events", "queues/a//b/jobs", "connections/1/2"):
            self.assert_refused(self.get(f"/v1/{path}"), 404, "not-found")

    def test_an_unencoded_hash_is_explained(self):
        self.start()
        for pattern in ("orders.#", "#"):
            self.assertIn(b"%23", self.curl(f"/v1/topics/{pattern}/events"))

    def test_topics_are_listed_and_filtered(self):
        self.start()
        self.lines("SUBSCRIBE a.b", 'SUBSCRIBE c."\\')
        self.follow("a.b")
        self.assertEqual(
            self.get("/v1/topics?filter=a.%23").json,
            {"topics": [{"pattern": "a.b", "subscribers": 2}], "omitted": 0},
        )
        self.assertIn('c."\\', [row["pattern"] for row in self.get("/v1/topics").json["topics"]])
        self.assert_refused(self.get("/v1/topics?filter=a*"), 400, "bad-topic")

    def test_dead_letters_are_shown_redriven_and_purged(self):
        self.start()
        worker = self.lines("QUEUE q t", "KEEP;count=5 h.#", "PUBLISH t bad", "CONSUME q")
        worker.run("NACK;dead " + re.search(r"id=(\d+)", worker.read_line())[1])
        worker.run("CANCEL q")
        [dead] = self.get("/v1/queues/q.dead/jobs?count=5").json["jobs"]
        self.assertEqual(dead["headers"], [{"name": "dead-reason", "value": "rejected"}])
        self.assertEqual(self.ask("POST", "/v1/queues/q/redrive", b"{}").json, {"redriven": 1})
        wait_until(lambda: self.get("/v1/queues").json["queues"][0]["oldest_age_ms"] > 20)
        self.assertEqual(self.ask("DELETE", "/v1/queues/q/jobs").json, {"purged": 1})
        listing = self.get("/v1/queues").json
        self.assertEqual([q["waiting"] + q["oldest_age_ms"] for q in listing["queues"]], [0, 0])
        self.assertEqual(listing["history"], [{"pattern": "h.#", "count": 5, "age_ms": 0}])
        self.assert_refused(self.get("/v1/queues/q/jobs?count=all"), 400, "syntax", "1 to 1000")

    def test_a_queue_is_made_changed_and_listed_in_pages(self):
        self.start()
        queue = "/v1/queues/q"
        self.assertEqual(self.ask("POST", f"{queue}/declare?pattern=t&memory").status, 200)
        self.ask("POST", f"{queue}/settings?attempts=4&ttl=1h")
        self.ask("POST", f"{queue}/pause")
        listed = self.get("/v1/queues").json["queues"][0]
        self.assertEqual(
            [listed[name] for name in ("lifetime", "attempts", "ttl_ms", "paused")],
            ["memory", 4, 3_600_000, True],
        )
        self.assert_refused(self.ask("POST", f"{queue}/settings?ttl=5"), 400, "syntax", "unit")

        for payload in (b"1", b"2", b"3"):
            self.ask("POST", "/v1/topics/t?key=k", payload)
        first = self.get(f"{queue}/jobs?state=all&count=2").json
        rest = self.get(f"{queue}/jobs?state=all&page={first['next']}").json
        jobs = first["jobs"] + rest["jobs"]
        self.assertEqual(
            [(job["message"]["payload"], job["state"], job.get("behind")) for job in jobs],
            [("1", "ready", None), *((payload, "blocked", jobs[0]["id"]) for payload in "23")],
        )
        self.assertIsNone(rest["next"])

    def test_a_connection_is_listed_and_closed(self):
        self.start()
        victim = self.lines("CLIENT victim")
        rows = {row["name"]: row for row in self.get("/v1/connections").json["connections"]}
        self.assertEqual(rows["victim"]["peer"], "%s:%d" % victim.socket.getsockname())
        self.assertEqual(self.ask("DELETE", "/v1/connections/" + rows["victim"]["id"]).status, 200)
        self.assertRegex(victim.read_line(), "^-ERR denied")
        self.assert_refused(self.ask("DELETE", "/v1/connections/victim"), 400, "syntax")

    def test_a_caller_that_closes_its_own_connection_gets_no_answer(self):
        self.start()
        client = self.http()
        [itself] = client.get("/v1/connections").json["connections"]
        client.send(f"DELETE /v1/connections/{itself['id']} HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertTrue(client.is_at_end())

    def test_health_fails_while_storage_is_full(self):
        self.start("--max-disk", "4MiB")
        self.lines("QUEUE q t")
        client = self.http()
        for size in (256 * 1024, 16 * 1024):
            while (answer := client.ask("POST", "/v1/topics/t", bytes(size))).status == 200:
                pass
            self.assertIn(answer.code, ("storage", "queue-full"))
        self.assert_refused(client.get("/healthz"), 503, "storage")
        self.assertEqual(client.get("/readyz").status, 200)
        self.assertIn(b"holler_storage_healthy 0", client.get("/metrics").body)
        client.ask("DELETE", "/v1/queues/q/jobs")
        wait_until(lambda: client.get("/healthz").status == 200)

    def test_health_fails_once_the_broker_is_stopping(self):
        self.start()
        client = self.http()
        self.assertEqual(client.get("/healthz?from=probe").status, 200)
        self.broker.begin_to_stop()
        self.assert_refused(client.read_answer("GET", "/healthz"), 503, "shutting-down")
