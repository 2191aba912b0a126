"""A current Celery, whose countdowns on quorum queues are chains of expiring dead letters."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

from tests.amqp.fixture import AmqpTest
from tests.support.broker import PATIENCE, wait_until

PYTHON = Path(__file__).resolve().parents[2] / "build/celery/bin/python"
TASKS = "tests.amqp.quorum_tasks"


class CeleryOnQuorumQueues(AmqpTest):
    def test_a_countdown_a_retry_and_a_large_task(self):
        self.assertTrue(PYTHON.exists(), "./dev test installs it")
        self.enterContext(mock.patch.dict(os.environ, CELERY_BROKER_URL=self.url))
        log = self.broker.directory / "worker"
        flags = (
            f"-B -m celery --app {TASKS} --quiet worker --hostname one@test --concurrency 1 --loglevel info"
        )
        worker = self.enterContext(subprocess.Popen([PYTHON, *flags.split(), "--logfile", log]))
        self.addCleanup(worker.terminate)
        wait_until(lambda: log.exists() and "one@test ready" in log.read_text(), patience=3 * PATIENCE)
        self.assertNotRegex(log.read_text(), "WARNING|ERROR|CRITICAL")

        results = json.loads(subprocess.check_output([PYTHON, "-B", "-m", TASKS], timeout=3 * PATIENCE))
        self.assertGreater(results["countdown"]["time"], results["start"] + 2.9)
        self.assertEqual(results["countdown"]["waited_in"], "celery_delayed_0")
        self.assertEqual((results["retry"], results["large"]), ("after 2 retries", 5_000_000))

        worker.terminate()
        self.assertEqual(worker.wait(PATIENCE), 0)
        self.assertNotRegex(log.read_text(), "WARNING|ERROR|CRITICAL")
