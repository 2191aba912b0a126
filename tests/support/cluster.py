"""Several brokers that are joined by a real Valkey, and share a real PostgreSQL if they are asked to."""

import atexit
import functools
import itertools

from tests.support.broker import Broker, LineClient, wait_until
from tests.support.postgres import Postgres, url_of
from tests.support.valkey import Valkey

_database_numbers = itertools.count()


@functools.cache
def _shared_postgres():
    postgres = Postgres()
    atexit.register(postgres.remove)
    return postgres.start()


def _new_database():
    name = f"cluster{next(_database_numbers)}"
    _shared_postgres().sql(f"CREATE DATABASE {name} OWNER holler")
    return url_of(_shared_postgres(), database=name)


class Cluster:
    """It runs until the test's cleanups do."""

    def __init__(self, test, *flags, size=3, has_store=False, config=""):
        self._test = test
        self._config = config
        self.valkey = Valkey(test)
        self._flags = ["--cluster", self.valkey.url, "--amqp-port", "0", *flags]
        if has_store:
            self._flags += ["--store", _new_database()]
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

    def reload(self, config):
        self._config = config
        for broker in self.brokers:
            broker.reload(config)

    def log(self):
        return "".join(broker.log() for broker in self.brokers)

    await_log = Broker.await_log


def is_ready(broker):
    client = LineClient(broker.http_port)
    client.send("GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    status = client.read_line()
    client.close()
    return " 200 " in status
