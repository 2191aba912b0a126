import contextlib
import unittest

from tests.amqp.scene import connect
from tests.support.broker import Broker, LineClient


class AmqpTest(unittest.TestCase):
    def setUp(self):
        self.start()

    def start(self, *flags, config=""):
        self.broker = Broker("--amqp-port", "0", *flags, config=config)
        self.addCleanup(self.broker.stop)
        self.url = f"amqp://guest:guest@127.0.0.1:{self.broker.amqp_port}"

    def channel(self, **parameters):
        connection = connect(self.broker.amqp_port, **parameters)
        self.addCleanup(lambda: connection.is_open and connection.close())
        return connection.channel()

    def lines(self):
        client = self.enterContext(contextlib.closing(LineClient(self.broker.port)))
        client.run("MODE raw")
        return client
