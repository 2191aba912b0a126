import unittest

from tests.support.broker import Broker, hash_password
from tests.support.protocol_clients import Lines


def user(name, rights=""):
    """Its password is its name."""
    return f'[[users]]\nname = "{name}"\npassword_hash = "{hash_password(name)}"\n{rights}\n'


class PromiseTest(unittest.TestCase):
    def start(self, *flags, config="", environment=None):
        self.broker = Broker("--amqp-port", "0", *flags, config=config, environment=environment)
        self.addCleanup(self.broker.stop)
        return self.broker

    def connect(self, kind=Lines, name=None, broker=None, **options):
        client = kind(broker or self.broker, login=name and (name, name), **options)
        self.addCleanup(client.close)
        return client
