"""Outcomes, batches and requests."""

import json
import re
import threading
from unittest.mock import ANY

from tests.http.fixture import HttpTest, request
from tests.support.broker import wait_until

UNSTORED = {"queues": 0, "duplicate": False}
DUPLICATE = {"queues": 0, "duplicate": True}


def stored(queues):
    return {"queues": queues, "duplicate": False}


class Outcomes:
    """For one broker, and for a cluster in which each connection is to the next broker."""

    def begin(self):
        self.start()

    def batch(self, *messages):
        return self.ask("POST", "/v1/batch", json.dumps({"messages": messages}).encode())

    def test_an_outcome_counts_the_queues_that_have_stored_the_message(self):
        self.begin()
        for declaration in ("QUEUE a all", "QUEUE;memory b all", "QUEUE;memory c all", "QUEUE;memory d one"):
            self.lines(declaration)
        for number in range(3):
            for topic, queues in (("all", 3), ("one", 1)):
                message = {"topic": topic, "payload": "x", "id": number, "require_queue": True}
                results = self.batch(message, message, {"topic": "none", "payload": "x"}).json["results"]
                self.assertEqual(results, [stored(queues), DUPLICATE, UNSTORED])
                self.assertEqual(self.batch(message).json["results"], [DUPLICATE])
            self.assertEqual(self.ask("POST", "/v1/topics/one?outcome").json, {"published": "one"} | stored(1))
            self.get("/healthz")  # So that the next round begins on another broker.

    def test_a_repeat_is_a_duplicate_also_behind_a_durable_message(self):
        self.begin()
        self.lines("QUEUE a durable", "QUEUE;memory b memory")
        for number in range(3):
            repeated = {"topic": "memory", "payload": "x", "id": number}
            results = self.batch({"topic": "durable", "payload": '"[[[[[[\\'}, repeated, repeated).json["results"]
            self.assertEqual(results, [stored(1), stored(1), DUPLICATE])

    def test_an_outcome_has_the_seq_that_subscribers_see(self):
        self.begin()
        listener = self.lines("KEEP kept", "SUBSCRIBE kept")
        told = []
        for _ in range(2):
            told += [each["seq"] for each in self.batch(*3 * [{"topic": "kept", "payload": "x"}]).json["results"]]
        self.assertEqual(told, [re.search(r"seq=(\d+)", listener.read_line())[1] for _ in told])

    def test_a_message_that_requires_a_queue_reaches_nobody_without_one(self):
        self.begin()
        listener = self.lines("SUBSCRIBE typo")
        self.assert_refused(self.ask("POST", "/v1/topics/typo?require_queue"), 404, "no-queue", "typo")
        self.assert_refused(self.ask("POST", "/v1/topics/typo", b"", {"Holler-Require-Queue": "Yes"}), 404, "no-queue")
        self.ask("POST", "/v1/topics/typo?require_queue=false", b"last")
        self.assertEqual(listener.read_line(), "MESSAGE typo last")


class OneBroker(Outcomes, HttpTest):
    def test_lines_tell_outcomes_in_order_also_when_quiet(self):
        self.begin()
        client = self.lines("QUEUE q t", "KEEP t")
        client.send(
            "MODE quiet\nPUBLISH;outcome;id=1 t a\nPUBLISH;outcome;id=1 t a\nPUBLISH t b\n"
            "PUBLISH;outcome u c\nPUBLISH;require-queue u d\nPUBLISH;Require-Queue t e\n"
        )
        self.assertRegex(
            "\n".join(client.sync()),
            r"^\+OK published to t queues=1 seq=\d+\n\+OK published to t duplicate\n"
            r"\+OK published to u queues=0\n-ERR no-queue .*$",
        )

    def test_each_message_of_a_batch_has_its_own_fate(self):
        self.begin()
        listener = self.lines("QUEUE;max=1 q jobs", "SUBSCRIBE t")
        answer = self.batch(
            {"topic": "t", "payload_base64": "AP8=", "headers": {"n": 1}, "reply": "r"},
            {"topic": "bad topic", "payload": ""},
            {"topic": "jobs", "payload": "x", "delay": "1h", "key": "k", "priority": 9},
            {"topic": "jobs", "payload": "x"},
            {"topic": "t", "payload": "é", "headers": [{"name": "a", "value_base64": "Yg=="}], "id": None},
        )
        refused = [{"error": {"code": code, "text": ANY}} for code in ("bad-topic", "queue-full")]
        self.assertEqual(answer.status, 207)
        self.assertEqual(answer.json, {"refused": 2, "results": [UNSTORED, refused[0], stored(1), refused[1], UNSTORED]})
        self.assertEqual(listener.read_line(), r"MESSAGE;escaped;reply=r;h.n=1 t \x00\xff")
        self.assertEqual(listener.read_line(), "MESSAGE;h.a=b t é")
        [job] = self.get("/v1/queues/q/jobs?state=delayed").json["jobs"]
        self.assertEqual((job["key"], job["priority"]), ("k", 9))

    def test_a_malformed_batch_publishes_nothing_and_says_where(self):
        self.begin()
        listener = self.lines("SUBSCRIBE t")
        good = {"topic": "t", "payload": "x"}
        for bad, text in [
            ({"payload": "x"}, "topic"),
            ({"topic": "t"}, "payload"),
            ({"topic": "t", "payload": {"a": 1}}, "string"),
            ({"topic": "t", "payload_base64": "A=A="}, "base64"),
            (good | {"dealy": "1s"}, "dealy"),
            (good | {"delay": 5}, "unit"),
            (good | {"headers": ["a"]}, "header"),
            (good | {"id": 10**20 + 1}, "as a string"),
            (7, "object"),
        ]:
            answer = self.batch(good, bad)
            self.assert_refused(answer, 400, "syntax", "messages[1]: ")
            self.assertIn(text, answer.text)
        for body in (b"", b"[]", b'{"messages":1}', b"[" * 100_000, b'{"messages":[1e999]}', b'"\xff"'):
            self.assert_refused(self.ask("POST", "/v1/batch", body), 400, "syntax")
        options = {"Holler-Require-Queue": "true"}
        self.assert_refused(self.ask("POST", "/v1/batch", json.dumps({"messages": [good]}).encode(), options), 400, "syntax")
        self.assert_refused(self.batch(*100_000 * [{}]), 400, "syntax", "too many values")
        self.assert_refused(self.batch(*1001 * [good]), 413, "too-long")
        self.assertEqual(listener.sync(), [])
        saved = b"\xef\xbb\xbf" + json.dumps({"messages": 1000 * [good]}, indent=1).replace("\n", "\r\n").encode()
        self.assertEqual(self.ask("POST", "/v1/batch", saved).json["results"], 1000 * [UNSTORED])

    def test_a_batch_for_many_subscribers_cuts_none_off(self):
        self.start("--max-memory", "64MiB")
        listeners = [self.lines("SUBSCRIBE *", receive_buffer=4096) for _ in range(200)]
        messages = [{"topic": "ab"[number % 2], "payload": f"{number:0900}"} for number in range(1000)]
        publisher = self.http()
        publisher.send(request("POST", "/v1/batch", json.dumps({"messages": messages}).encode()))
        for message in messages:
            self.assertEqual({each.read_line() for each in listeners}, {"MESSAGE {topic} {payload}".format(**message)})
        self.assertEqual(publisher.read_answer("POST", "/v1/batch").json["refused"], 0)

    def test_small_messages_for_many_subscribers_of_another_thread_cut_none_off(self):
        self.start("--max-memory", "64MiB")
        # The broker gives connections to its two threads in turn.
        publisher, *others = [self.lines(receive_buffer=4096) for _ in range(400)]
        listeners = others[::2]
        for each in listeners:
            each.run("SUBSCRIBE *")
        lines = [f"{'ab'[number % 2]} {number:0900}" for number in range(500)]
        text = "MODE quiet\n" + "".join(f"PUBLISH {line}\n" for line in lines)
        sender = threading.Thread(target=publisher.send, args=[text])
        sender.start()
        for line in lines:
            self.assertEqual({each.read_line() for each in listeners}, {f"MESSAGE {line}"})
        sender.join()

    def test_a_stop_in_the_middle_of_a_batch_tells_which_messages_were_stored(self):
        self.start("--max-memory", "64MiB", "--shutdown-timeout", "1s")
        self.lines("QUEUE q *")
        for _ in range(100):
            self.lines("SUBSCRIBE *", receive_buffer=4096)
        messages = [{"topic": "ab"[number % 2], "payload": "x" * 1900} for number in range(1000)]
        publisher = self.http()
        publisher.send(request("POST", "/v1/batch", json.dumps({"messages": messages}).encode()))
        wait_until(lambda: self.get("/v1/stats").json["paused_publishers"])
        self.broker.begin_to_stop()
        results = publisher.read_answer("POST", "/v1/batch").json["results"]
        self.assertEqual(self.broker.process.wait(), 0)
        self.broker.start()
        count = self.get("/v1/queues").json["queues"][0]["waiting"]
        rest = {"error": {"code": "shutting-down", "text": ANY}}
        self.assertEqual(results, count * [stored(1)] + (1000 - count) * [rest])

    def test_a_request_whose_caller_has_gone_ends(self):
        self.start("--http-timeout", "500ms")
        responder, asker = self.lines("SUBSCRIBE quote"), self.http()
        asker.send(request("POST", "/v1/requests/quote?timeout=1h"))
        responder.read_line()
        asker.close()
        wait_until(lambda: self.get("/v1/stats").json["connections"] == 2)

    def test_a_request_gets_its_reply_or_the_reason_for_none(self):
        self.begin()
        self.assert_refused(self.ask("POST", "/v1/requests/quote"), 503, "no-responders")
        responder, asker = self.lines("SUBSCRIBE quote"), self.http()

        def answered_with(reply):
            asker.send(request("POST", "/v1/requests/quote?h.a=b&timeout=30s", b"AAPL"))
            topic = re.fullmatch(r"MESSAGE;reply=(\S+);h.a=b quote AAPL", responder.read_line())[1]
            responder.run(reply.format(topic))
            return asker.read_answer("POST", "/v1/requests/quote")

        reply = {"headers": [{"name": "c", "value": "d"}], "payload": "187"}
        self.assertEqual(answered_with("PUBLISH;h.c=d {} 187").json, reply)
        self.assert_refused(answered_with("PUBLISH;h.holler-error=true {} closed"), 502, "responder", "closed")
        self.assert_refused(asker.ask("POST", "/v1/requests/quote?timeout=1ms"), 504, "timeout")
        self.assert_refused(asker.ask("POST", "/v1/requests/quote", b"", {"Holler-Delay": "1s"}), 400, "syntax")

    def test_a_request_is_served_by_a_worker_that_claims_it(self):
        self.begin()
        self.lines("QUEUE;memory q quote")
        asker = self.http()
        asker.send(request("POST", "/v1/requests/quote?timeout=30s", b"AAPL"))
        [job] = self.ask("POST", "/v1/queues/q/claim?wait=20s").json["jobs"]
        self.ask("POST", f"/v1/topics/{job['message']['reply']}", b"187")
        self.ask("POST", f"/v1/claims/{job['receipt']}/ack")
        self.assertEqual(asker.read_answer("POST", "/v1/requests/quote").json, {"payload": "187"})
