"""What the tests of the built broker on PostgreSQL have in common."""

import os
import re
import subprocess
import unittest

from tests.support.broker import PATIENCE, Broker, LineClient, wait_until
from tests.support.postgres import Postgres


class Client(LineClient):
    def answer(self, command):
        self.send(command + "\n")
        return self.read_line()

    def is_healthy(self):
        return any(re.search(r"storage_healthy\W+1", line) for line in self.run("STATS"))

    def counts(self, queue):
        """Empty if there is no such queue."""
        for line in self.run("QUEUES"):
            if queue in line.split():
                return re.search(r"waiting=\d+ delayed=\d+ held=\d+", line)[0]
        return ""

    def read_message(self):
        """Returns its seq and its payload."""
        line = self.read_line()
        found = re.fullmatch(r"MESSAGE;seq=(\d+) \S+ (.*)", line)
        assert found, line[:200]
        return int(found[1]), found[2]

    def read_until(self, last):
        """Returns the payloads up to this one, with "gap" for each such notice."""
        heard = []
        while last not in heard:
            line = self.read_line()
            heard.append("gap" if line.startswith("NOTICE gap") else line.split()[-1])
        return heard


class PostgresCase(unittest.TestCase):
    def server(self, **options):
        server = Postgres(**options)
        self.addCleanup(server.remove)
        return server

    def broker(self, url, *flags):
        broker = Broker("--store", url, *flags)
        self.addCleanup(broker.stop)
        return broker

    def client(self, broker, *commands):
        client = Client(broker.port)
        self.addCleanup(client.close)
        for command in ("MODE raw", *commands):
            client.run(command)
        return client

    def halt(self, broker):
        """Stops it so that it can be started again."""
        broker.begin_to_stop()
        self.assertEqual(broker.process.wait(PATIENCE), 0, broker.log())

    def publish(self, broker, payload):
        """To the kept topic `t`, as soon as the store is there. Returns the message's seq."""
        client = self.client(broker)
        wait_until(lambda: client.answer(f"PUBLISH;id={payload} t {payload}").startswith("+OK"), broker.log)
        client.run("SUBSCRIBE;last=1 t")
        seq, kept = client.read_message()
        self.assertEqual(kept, payload)
        client.close()
        return seq

    def resume(self, broker, after, last):
        """What a reader gets up to the payload `last`, or the code of its error."""
        client = self.client(broker)
        answer = client.answer(f"SUBSCRIBE;after={after} t")
        heard = client.read_until(last) if answer.startswith("+OK") else answer.split()[1]
        client.close()
        return heard

    def refusal_to_start(self, url):
        ports = ["--port=0", "--frame-port=0", "--http-port=0"]
        command = [os.environ["HOLLERD"], *ports, "--store", url]
        done = subprocess.run(command, text=True, capture_output=True, timeout=PATIENCE, check=False)
        self.assertEqual(done.returncode, 1, done.stderr)
        return done.stderr
