"""Workers that have nothing but HTTP. Each request has a connection of its own."""

import json
import re
import subprocess
from pathlib import Path

from tests.amqp.fixture import users
from tests.amqp.scenario_context import connect
from tests.http.fixture import HttpTest, basic, request
from tests.support.broker import wait_until


class Claims:
    """For any place that the queue "q", and the brokers that a worker reaches, may be in."""

    lifetime = ""

    def begin(self, config=""):
        self.start("--shutdown-timeout", "0s", config=config)

    def declare(self, settings="", fields=None):
        target = f"/v1/queues/q/declare?pattern=t&backoff=0s{self.lifetime}{settings}"
        self.assertEqual(self.ask("POST", target, fields=fields).status, 200)

    def fill(self, *payloads, query=""):
        for payload in payloads:
            self.assertEqual(self.ask("POST", f"/v1/topics/t{query}", payload.encode()).status, 200)

    def claim(self, query="wait=20s", fields=None):
        return self.ask("POST", f"/v1/queues/q/claim?{query}", fields=fields).json["jobs"]

    def settle(self, job, verb, body=b"", fields=None):
        return self.ask("POST", f"/v1/claims/{job['receipt']}/{verb}", body, fields)

    def jobs(self, state="all"):
        return self.get(f"/v1/queues/q/jobs?state={state}").json["jobs"]

    def consumers(self):
        return self.get("/v1/queues/q/consumers").json

    def begin_to_wait(self):
        waiter = self.http()
        waiter.send(request("POST", "/v1/queues/q/claim?wait=5m"))
        wait_until(lambda: self.consumers()["consumers"])
        return waiter

    def test_a_job_outlasts_the_connection_that_claimed_it_and_is_acknowledged_once(self):
        self.begin()
        self.declare()
        self.assertEqual(self.claim(""), [])
        self.fill("soup", query="?h.table=4")
        [job] = self.claim("")
        message = {"topic": "t", "headers": [{"name": "table", "value": "4"}], "payload": "soup"}
        self.assertEqual((job["message"], job["attempt"], job["deadline_ms"]), (message, 1, 1_800_000))
        self.assertEqual(self.claim("wait=200ms"), [])
        [held] = self.jobs()
        self.assertEqual((held["id"], held["state"]), (job["id"], "held"))
        self.assertIn("http from 127.0.0.1", held["holder"])

        self.assertEqual(self.settle(job, "ack").status, 200)
        self.assertEqual(self.jobs(), [])
        self.assert_refused(self.settle(job, "ack"), 404, "no-job")
        self.assertIn("since_poll_ms", self.consumers())
        self.assertEqual(self.consumers()["totals"], {"delivered": 1, "acknowledged": 1, "failed": 0})

    def test_a_failure_keeps_its_reason_and_the_last_one_makes_a_dead_letter(self):
        self.begin()
        self.declare("&attempts=2")
        self.fill("a")
        for attempt in (1, 2):
            [job] = self.claim()
            self.assertEqual(job["attempt"], attempt)
            self.assertEqual(self.settle(job, "fail", b"no oven").status, 200)
        self.fill("b", "c")
        self.settle(self.claim()[0], "fail?dead", b"no such dish")
        self.settle(self.claim()[0], "fail?delay=1h")
        dead = [(job["dead_reason"], job["last_error"]) for job in self.jobs("dead")]
        self.assertEqual(dead, [("attempts", "no oven"), ("rejected", "no such dish")])
        self.assertEqual([job["state"] for job in self.jobs()], ["delayed"])

    def test_a_job_goes_back_at_its_deadline_unless_it_is_renewed(self):
        self.begin()
        self.declare()
        self.fill("renewed", "forgotten")
        [renewed], [forgotten] = self.claim("deadline=2s"), self.claim("deadline=2s")

        def renew_and_claim():
            self.assertEqual(self.settle(renewed, "renew").status, 200)
            return self.claim("wait=100ms&count=2")

        [again] = wait_until(renew_and_claim)
        self.assertEqual((again["id"], again["attempt"]), (forgotten["id"], 2))
        self.assert_refused(self.settle(forgotten, "ack"), 404, "no-job")
        self.assertEqual(self.settle(renewed, "ack").status, 200)

    def test_a_claim_waits_and_one_that_is_given_up_takes_nothing(self):
        self.begin()
        self.declare()
        self.begin_to_wait().close()
        wait_until(lambda: not self.consumers()["consumers"])
        untidy = self.begin_to_wait()
        untidy.send(b"\r\n")
        untidy.close()
        wait_until(lambda: not self.consumers()["consumers"])
        waiter = self.begin_to_wait()
        self.fill("late")
        [job] = waiter.read_answer("POST", "/v1/queues/q/claim").json["jobs"]
        self.assertEqual((job["message"]["payload"], job["attempt"]), ("late", 1))

    def test_one_connection_claims_many_times_and_keys_keep_their_order(self):
        self.begin()
        self.declare()
        self.fill("1", "2", query="?key=k")
        self.fill(*"abc")
        worker = self.http()
        seen = []
        while len(seen) < 5:
            jobs = worker.ask("POST", "/v1/queues/q/claim?count=3&wait=20s").json["jobs"]
            self.assertTrue(jobs)
            payloads = [job["message"]["payload"] for job in jobs]
            self.assertFalse(len(jobs) > 3 or {"1", "2"} <= set(payloads), payloads)
            seen += [(payload, job["attempt"]) for payload, job in zip(payloads, jobs)]
            for job in jobs:
                self.assertEqual(worker.ask("POST", f"/v1/claims/{job['receipt']}/ack").status, 200)
        self.assertCountEqual(seen, [(payload, 1) for payload in "12abc"])
        self.assertLess(seen.index(("1", 1)), seen.index(("2", 1)))

    def test_a_receipt_is_of_no_use_without_the_right_to_its_queue(self):
        self.begin(users(cook='queues = ["q"]\nsubscribe = ["t"]\npublish = ["t"]', guest='queues = ["other"]'))
        cook, guest = basic("cook", "secret"), basic("guest", "secret")
        self.declare(fields=cook)
        self.ask("POST", "/v1/topics/t", b"x", cook)
        self.assert_refused(self.ask("POST", "/v1/queues/q/claim", fields=guest), 403, "denied")
        self.assert_refused(self.get("/v1/queues/q/consumers", guest), 403, "denied")
        [job] = self.claim(fields=cook)
        for verb in ("ack", "fail", "renew"):
            self.assert_refused(self.settle(job, verb, fields=guest), 403, "denied")
        self.assertEqual(self.settle(job, "ack", fields=cook).status, 200)


class InMemory(Claims, HttpTest):
    lifetime = "&memory"


class Durable(Claims, HttpTest):
    def test_the_manual_runs_as_written(self):
        self.begin()
        [script] = re.findall(r"```bash\n(.*?)```", (Path(__file__).parents[2] / "docs/http.md").read_text(), re.DOTALL)
        script = script.replace("localhost:4657", f"127.0.0.1:{self.broker.http_port}").replace("curl ", "curl -q --noproxy '*' ")
        printed = subprocess.run(["bash", "-ec", script], capture_output=True, check=True).stdout
        _, _, claimed, settled = map(json.loads, printed.splitlines())
        self.assertEqual(claimed["jobs"][0]["message"]["payload"], "ada@example.com")
        self.assertEqual(settled, {"receipt": claimed["jobs"][0]["receipt"]})

    def test_what_is_refused(self):
        self.begin()
        self.declare()
        self.assert_refused(self.ask("POST", "/v1/queues/nothing/claim"), 404, "no-queue")
        for query in ("wait=5", "wait=6m", "count=0", "count=101", "deadline=0s", "deadline=61m"):
            self.assert_refused(self.ask("POST", f"/v1/queues/q/claim?{query}"), 400, "syntax", query.partition("=")[0])
        for receipt in ("1", "0-1-2-3", "0-1-x"):
            self.assert_refused(self.settle({"receipt": receipt}, "ack"), 400, "syntax")
        as_json = {"Content-Type": "application/json"}
        self.assert_refused(self.ask("POST", "/v1/queues/q/claim", b'{"wait":"2s"}', as_json), 400, "syntax", "query")
        self.assertEqual(self.ask("POST", "/v1/queues/q/claim", b"{}", as_json).json, {"jobs": []})
        waiter = self.begin_to_wait()
        self.lines("DROP q")
        self.assert_refused(waiter.read_answer("POST", "/v1/queues/q/claim"), 404, "no-queue")

    def test_a_queue_that_needs_a_lasting_consumer_is_not_claimed_from(self):
        self.start("--amqp-port", "0")
        with connect(self.broker.amqp_port) as connection:
            channel = connection.channel()
            channel.queue_declare("brief", auto_delete=True)
            channel.queue_declare("single", arguments={"x-single-active-consumer": True})
            for queue in ("brief", "single"):
                self.assert_refused(self.ask("POST", f"/v1/queues/{queue}/claim"), 409, "conflict", "stays connected")
                channel.queue_declare(queue, passive=True)

    def test_a_claimed_job_can_be_retried_or_deleted(self):
        self.begin()
        self.declare()
        self.fill("retried", "deleted")
        retried, deleted = self.claim("count=2")
        self.lines(f"/RETRY q {retried['id']}", f"/DELETE q {deleted['id']}")
        self.assert_refused(self.settle(retried, "ack"), 404, "no-job")
        self.assertEqual([(job["id"], job["attempt"]) for job in self.claim("count=2")], [(retried["id"], 1)])

    def test_a_job_whose_response_never_left_goes_back(self):
        self.begin()
        self.declare()
        self.fill(*12 * ["\1" * 1_000_000])
        worker = self.http(receive_buffer=4096)
        worker.send(12 * request("POST", "/v1/queues/q/claim"))
        wait_until(lambda: len(self.jobs("held")) >= 2)
        worker.close()
        wait_until(lambda: len(self.jobs("held")) < 2)

    def test_the_job_of_another_protocol_has_no_receipt(self):
        self.begin()
        self.declare()
        self.fill("x")
        delivery = int(re.search(r"id=(\d+)", self.lines("CONSUME q").read_line())[1])
        client = int(self.consumers()["consumers"][0]["id"].split("-")[1])
        self.assert_refused(self.settle({"receipt": f"0-{client:x}-{delivery:x}"}, "ack"), 404, "no-job")

    def test_a_stop_waits_for_claimed_jobs_and_the_rest_cost_no_attempt(self):
        self.start("--shutdown-timeout", "60s")
        self.declare("&attempts=1")
        self.fill("finished", "unfinished")
        finished, unfinished = self.claim("count=2")
        waiter = self.begin_to_wait()
        self.broker.begin_to_stop()
        self.broker.await_log("waiting up to")
        self.assertEqual((self.get("/readyz").status, self.get("/healthz").status), (503, 503))
        self.assertEqual(waiter.read_answer("POST", "/v1/queues/q/claim").json, {"jobs": []})
        self.assertEqual(self.claim("wait=5m"), [])
        self.assertEqual(self.settle(finished, "ack").status, 200)
        self.broker.process.terminate()
        self.assertEqual(self.broker.process.wait(), 0)

        self.broker.start()
        self.assert_refused(self.settle(unfinished, "ack"), 404, "no-job")
        [job] = self.claim("count=2")
        self.assertEqual((job["id"], job["attempt"]), (unfinished["id"], 1))
        self.settle(job, "ack")

    def test_an_acknowledgement_outlasts_a_kill(self):
        self.begin()
        self.declare()
        self.fill("done", "held")
        done, held = json.loads(self.curl("/v1/queues/q/claim?count=2", "-X", "POST"))["jobs"]
        self.curl(f"/v1/claims/{done['receipt']}/ack", "-f", "-X", "POST")
        self.broker.kill()
        self.broker.start()
        self.assertEqual([(job["id"], job["state"]) for job in self.jobs()], [(held["id"], "ready")])
        self.lines("/SET;attempts=1 q")
        self.assertEqual(self.claim(""), [])
        self.assertIn("the broker stopped", self.jobs("dead")[0]["last_error"])
