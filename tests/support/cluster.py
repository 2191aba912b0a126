"""Several brokers that are joined by a real Valkey, and share a real PostgreSQL if they are asked to."""

from tests.support.broker import Broker, LineClient, wait_until
from tests.support.postgres import Postgres, url_of
from tests.support.valkey import Valkey


class Cluster:
    """It runs until the test's cleanups do."""

    def __init__(self, test, *flags, size=3, has_store=False, config=""):
        self._test = test
        self._config = config
        self.valkey = Valkey(test)
        self._flags = ["--cluster", self.valkey.url, "--amqp-port", "0", *flags]
        if has_store:
            self.postgres = Postgres()
            test.addCleanup(self.postgres.remove)
            self.postgres.start()
            self._flags += ["--store", url_of(self.postgres)]
        self.brokers = []
        for _ in range(size):
            self.add()

    def add(self):
        broker = Broker(*self._flags, config=self._config)
        self._test.addCleanup(lambda: broker.process.returncode == -9 or broker.stop())
        self.brokers.append(broker)
        wait_until(lambda: is_ready(broker))
        return broker

    @property
    def amqp_ports(self):
        return [broker.amqp_port for broker in self.brokers]


def is_ready(broker):
    client = LineClient(broker.http_port)
    client.send("GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    status = client.read_line()
    client.close()
    return " 200 " in status
