"""The real rabbitmqadmin and Flower."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import quote

from tests.management.fixture import EVERYTHING, ManagementTest, accounts, secret
from tests.support.broker import PATIENCE, LineClient, wait_until

CELERY_PYTHON = Path(__file__).resolve().parents[2] / "build/celery/bin/python"


class Tools(ManagementTest):
    def setUp(self):
        self.start(config=accounts(root=EVERYTHING, watch="monitor = true"))

    def admin(self, words, *more, status=0):
        login = [
            "-H",
            "127.0.0.1",
            "-P",
            str(self.broker.http_port),
            "-u",
            "root",
            f"--password={secret()[0]}",
        ]
        command = [
            "/usr/bin/python3",
            "/usr/bin/rabbitmqadmin",
            *login,
            "-f",
            "tsv",
            *words.split(),
            *more,
        ]
        environment = {"HOME": str(self.broker.directory)}
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, check=False
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr

    def test_rabbitmqadmin(self):
        file = self.broker.directory / "definitions.json"
        self.admin('declare queue name=q arguments={"x-max-length":9}')
        self.admin("declare exchange name=e type=topic")
        self.admin("declare binding source=e destination=q routing_key=a.*")
        self.assertEqual(
            self.admin("publish exchange=e routing_key=a.b payload=soup"),
            "Message published\n",
        )
        self.assertIn("q\t1", self.admin("list queues"))
        self.assertIn("e\tq\ta.*", self.admin("list bindings"))
        self.assertIn("queue_totals.messages", self.admin("show overview"))
        self.assertIn("soup", self.admin("get queue=q"))
        self.admin(f"export {file}")
        self.admin("purge queue name=q")
        self.admin(
            "delete binding source=e destination_type=queue destination=q properties_key=a.*"
        )
        self.admin("delete exchange name=e")
        self.admin("delete queue name=q")
        self.admin(f"import {file}")
        self.assertEqual(
            self.api_of("root").get("definitions"), json.loads(file.read_text())
        )
        file.write_text('{"policies": [{"name": "ttl"}]}')
        self.assertIn(
            'the policy "ttl": Holler has no policies',
            self.admin(f"import {file}", status=1),
        )

        lines = self.enterContext(contextlib.closing(LineClient(self.broker.port)))
        lines.run(f"AUTH watch {secret()[0]}")
        (row,) = [
            row
            for row in self.admin("list connections").splitlines()
            if "\twatch" in row
        ]
        self.admin("close connection", "name=" + row.split("\t")[0])
        self.assertIn("-ERR", lines.read_line())

    def test_flower_shows_the_length_of_a_queue(self):
        self.assertTrue(CELERY_PYTHON.exists(), "./dev test installs it")
        root = self.api_of("root")
        root.do("PUT", "queues/%2F/celery", {"durable": True})
        root.publish("celery")
        path = self.broker.directory / "flower"
        password = quote(secret()[0], safe="")
        command = [
            *(CELERY_PYTHON, "-B", "-m", "celery"),
            f"--broker=amqp://root:{password}@127.0.0.1:{self.broker.amqp_port}//",
            *("flower", f"--unix-socket={path}", "--logging=error"),
            f"--broker-api=http://watch:{password}@127.0.0.1:{self.broker.http_port}/api/",
        ]
        flower = self.enterContext(
            subprocess.Popen(
                command, env=os.environ | {"FLOWER_UNAUTHENTICATED_API": "1"}
            )
        )
        self.addCleanup(flower.kill)
        wait_until(path.exists, patience=3 * PATIENCE)
        curl = [
            "curl",
            "-q",
            "-sSf",
            "--noproxy",
            "*",
            "--unix-socket",
            path,
            "http://localhost/api/queues/length",
        ]
        queues = json.loads(subprocess.check_output(curl, timeout=PATIENCE))[
            "active_queues"
        ]
        self.assertEqual(
            [(each["name"], each["messages"]) for each in queues], [("celery", 1)]
        )
