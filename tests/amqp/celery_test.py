import os
import subprocess
import sys
from unittest import mock

from tests.amqp import tasks
from tests.amqp.fixture import AmqpTest
from tests.support.broker import PATIENCE, wait_until

CELERY = [sys.executable, "-B", "-m", "celery", "--app", "tests.amqp.tasks"]


class Celery(AmqpTest):
    def check_the_connections(self):
        """For a subclass, while the worker and its client are connected."""

    def test_a_worker_runs_tasks_retries_one_and_answers_a_ping(self):
        self.enterContext(mock.patch.dict(os.environ, CELERY_BROKER_URL=self.url))
        log = self.broker.directory / "worker"
        flags = "--hostname one@test --concurrency 2 --task-events --loglevel info --logfile".split()
        worker = self.enterContext(subprocess.Popen([*CELERY, "--quiet", "worker", *flags, log]))
        self.addCleanup(worker.terminate)
        self.addCleanup(tasks.app.close)
        wait_until(lambda: log.exists() and "one@test ready" in log.read_text(), patience=3 * PATIENCE)

        sums = [tasks.add.delay(n, n) for n in range(20)]
        self.assertEqual([result.get(PATIENCE) for result in sums], list(range(0, 40, 2)))
        self.assertEqual(tasks.succeed_at_last.delay().get(PATIENCE), "after 2 retries")
        ping = [*CELERY, "inspect", "ping", "--destination", "one@test", "--timeout", str(PATIENCE)]
        self.assertRegex(subprocess.check_output(ping, text=True), r"one@test: OK\s+pong")
        self.check_the_connections()

        worker.terminate()
        self.assertEqual(worker.wait(PATIENCE), 0)
        self.assertNotRegex(log.read_text(), "WARNING|ERROR|CRITICAL")
