"""RabbitMQ's clients for PHP and Go, from Debian's packages."""

import os
import subprocess
from pathlib import Path

from tests.amqp.fixture import AmqpTest, users
from tests.support.broker import PATIENCE

HERE = Path(__file__).resolve().parent


def run(*command, **environment):
    return subprocess.run(
        command, env=os.environ | environment, text=True, capture_output=True, timeout=4 * PATIENCE
    )


class Php(AmqpTest):
    def setUp(self):
        self.start(config=users(ann='queues = ["#"]'))

    def round_trip(self, password):
        return run("php", HERE / "round_trip.php", str(self.broker.amqp_port), "ann", password)

    def test_php_amqplib_works_with_its_defaults(self):
        done = self.round_trip("secret")
        self.assertEqual((done.returncode, done.stdout), (0, "two pizzas"), done.stderr)

    def test_its_password_is_checked(self):
        done = self.round_trip("guess")
        self.assertIn("ACCESS_REFUSED", done.stdout + done.stderr)


class Go(AmqpTest):
    def test_no_close_is_reported_as_an_error(self):
        cache = str(HERE.parents[1] / "build/go-cache")
        program = HERE / "close_often.go"
        settings = {"CGO_ENABLED": "0", "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
        done = run("go", "run", program, self.url, GOCACHE=cache, **settings)
        self.assertEqual(done.stdout, "500 clean closes\n", done.stderr)
