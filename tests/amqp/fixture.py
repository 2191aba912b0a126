import contextlib
import functools
import unittest

import pika

from tests.amqp.scenario_context import Clients
from tests.support.broker import Broker, LineClient, hash_password

secret_hash = functools.cache(lambda: hash_password("secret"))


def users(**rights):
    """A configuration in which each user has the password "secret"."""
    return "".join(
        f'[[users]]\nname = "{name}"\npassword_hash = "{secret_hash()}"\n{granted}\n'
        for name, granted in rights.items()
    )


class AmqpTest(unittest.TestCase):
    def setUp(self):
        self.start()

    def start(self, *flags, config=""):
        self.broker = Broker("--amqp-port", "0", *flags, config=config)
        self.addCleanup(self.broker.stop)
        self.url = f"amqp://guest:guest@127.0.0.1:{self.broker.amqp_port}"

    @property
    def clients(self):
        """Made anew each time, since a broker that restarts has another port."""
        return Clients(self.broker.amqp_port)

    def channel(self, **parameters):
        connection = self.clients.connect(**parameters)
        self.addCleanup(lambda: connection.is_open and connection.close())
        return connection.channel()

    def channel_of(self, user, password="secret"):
        """With confirms."""
        channel = self.channel(credentials=pika.PlainCredentials(user, password))
        channel.confirm_delivery()
        return channel

    def wire(self):
        return self.enterContext(contextlib.closing(self.clients.wire()))

    def lines(self):
        client = self.enterContext(contextlib.closing(LineClient(self.broker.port)))
        client.run("MODE raw")
        return client
