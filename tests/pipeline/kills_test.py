"""100,000 jobs go through two queues while the broker and the workers are killed."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from tests.support.broker import Broker, wait_until

JOBS = 100_000
KILLS = 9
WORKER = Path(os.environ["HOLLER"]).with_name("pipeline_worker")
QUEUES = "".join(
    f'[[queues]]\nname = "{name}"\npatterns = ["{name}"]\n'
    'attempts = 12\nbackoff = "0s"\ndeadline = "2s"\n'
    for name in ("first", "second")
)


class Kills(unittest.TestCase):
    def setUp(self):
        self.broker = Broker(config=QUEUES)
        self.addCleanup(self.broker.stop)
        self.url = f"holler://127.0.0.1:{self.broker.frame_port}"
        self.results = self.broker.directory / "results"

    def holler(self, *arguments, stdin=""):
        command = [os.environ["HOLLER"], "--url", self.url, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def queues(self):
        return {queue["name"]: queue for queue in self.holler("queue", "list", "--json")}

    def unfinished(self):
        stages = [self.queues()[name] for name in ("first", "second")]
        return sum(stage[state] for stage in stages for state in ("waiting", "delayed", "held"))

    def start_worker(self):
        with self.results.open("ab") as output:
            worker = subprocess.Popen([WORKER, self.url], stdout=output)
        self.addCleanup(worker.wait)
        self.addCleanup(worker.kill)
        return worker

    def await_results(self, count):
        def made():
            return self.results.read_bytes().count(b"\n")

        wait_until(lambda: made() >= count, lambda: f"{count} results, after {made()}", 60)

    def test_every_job_is_done_or_is_a_dead_letter_that_says_why(self):
        self.holler("pub", "first", stdin="".join(f"{number}\n" for number in range(JOBS)))
        workers = [self.start_worker() for _ in range(2)]
        for kill in range(1, KILLS + 1):
            self.await_results(kill * JOBS // (KILLS + 1))
            if kill % 3 == 0:
                # A worker that has never connected would give up.
                wait_until(lambda: self.queues()["second"]["consumers"] == len(workers))
                self.broker.kill()
                self.broker.start()
            else:
                workers.pop(0).kill()
                workers.append(self.start_worker())
        wait_until(lambda: self.unfinished() == 0, self.queues, 90)

        unlucky = set(range(13, JOBS, 1000))
        done = [int(line) for line in self.results.read_text().splitlines()]
        self.assertEqual(set(done), set(range(JOBS)) - unlucky)
        dead = self.holler("queue", "jobs", "first", "--state", "dead", "--json", "-n", "1000")
        self.assertCountEqual([int(job["payload"]) for job in dead], unlucky)
        # A kill can end a last attempt that runs alone.
        reasons = [job["last_error"] for job in dead]
        self.assertGreaterEqual(reasons.count("unlucky"), len(unlucky) - KILLS * len(workers))
        self.assertEqual(self.queues()["second.dead"]["waiting"], 0)
        # Only a job that was held at a kill may run again.
        repeats = len(done) - len(set(done))
        self.assertLessEqual(repeats, KILLS * len(workers) * 256)
        print(f"{len(set(done))} done, {len(dead)} dead, {repeats} repeats after {KILLS} kills")
