"""Small publishes that each become a job in very many durable queues."""

import re

from tests.memory.trial import MIB, SCALE, MemoryTrial, for_each
from tests.support.protocol_clients import Http, Lines

MAX_JOBS_IN_COMMIT = 65_536  # The publish that reaches it is still finished.


class FanOutTest(MemoryTrial):
    def run_all(self, commands):
        self.admin.send("".join(f"{command}\n" for command in commands).encode())
        for _ in commands:
            self.admin.await_confirm()

    def commits(self):
        metrics = self.connect(Http).get("/metrics")
        return int(re.search(rb"holler_commit_duration_seconds_count (\d+)", metrics)[1])

    @for_each(Lines)
    def test_a_commit_is_bounded_by_its_jobs(self):
        self.start(budget=64 * MIB)
        queues, publishes = 400 * SCALE, 1000
        self.run_all([f"QUEUE q{number} t" for number in range(queues)])
        before = self.commits()
        self.run_all(["PUBLISH t x"] * publishes)
        # Enough jobs to exceed the budget in one commit would take too long, so count the commits.
        jobs_in_commit = queues * publishes / (self.commits() - before)
        self.assertLess(jobs_in_commit, MAX_JOBS_IN_COMMIT + queues)
        filled = [line for line in self.admin.run("QUEUES") if f" waiting={publishes} " in line]
        self.assertEqual(len(filled), queues)
