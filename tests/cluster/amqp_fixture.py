"""AMQP clients whose connections, and queues, are on different brokers."""

import contextlib
import functools
import itertools
import types

import pika
from pika import spec

from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import Clients, connect
from tests.support.broker import LineClient
from tests.support.cluster import Cluster


class ClientsOfRemoteQueues(Clients):
    """A queue in memory lives on the broker that first declares it.

    So whenever one of these clients declares one, other than an exclusive or server-named one, it
    has just been declared through another broker. Those take turns.
    """

    def __init__(self, *ports):
        super().__init__(*ports)
        self._homes = itertools.cycle(reversed(ports))

    def connect(self, **parameters):
        connection = super().connect(**parameters)
        open_channel = connection.channel
        port, login = connection._impl.params.port, connection._impl.params.credentials

        def channel():
            opened = open_channel()
            declare = opened.queue_declare

            def queue_declare(queue, **options):
                self._declare_elsewhere(port, login, spec.Queue.Declare(queue=queue, **options))
                return declare(queue, **options)

            opened.queue_declare = queue_declare
            return opened

        connection.channel = channel
        return connection

    def wire(self):
        wire = super().wire()
        send, port = wire.cast, wire.socket.getpeername()[1]

        def cast(method, channel=1):
            if isinstance(method, spec.Queue.Declare):
                self._declare_elsewhere(port, pika.PlainCredentials(*wire.login.split("\0")), method)
            send(method, channel)

        wire.cast = cast
        return wire

    def _declare_elsewhere(self, port, login, method):
        if not method.queue or method.passive or method.durable or method.exclusive:
            return
        home = next(each for each in self._homes if each != port)
        # Whatever is refused here is refused again when the client itself asks.
        with contextlib.suppress(pika.exceptions.ChannelClosedByBroker, pika.exceptions.ConnectionClosedByBroker):
            with connect(home, credentials=login) as connection:
                connection.channel().queue_declare(
                    method.queue, auto_delete=method.auto_delete, arguments=method.arguments
                )


class ClusterTest(AmqpTest):
    """`broker` is a cluster, which starts when a test first needs it."""

    has_store = False
    shares_a_cluster = False  # Among the tests of the class, unless they give settings.
    _shared = None

    def start(self, *flags, config=""):
        self._flags, self._config = flags, config
        for name in ("broker", "clients"):
            vars(self).pop(name, None)

    @functools.cached_property
    def broker(self):
        if self._flags or self._config or not self.shares_a_cluster:
            return Cluster(self, *self._flags, has_store=self.has_store, config=self._config)
        cls = type(self)
        if not cls._shared:
            owner = types.SimpleNamespace(addCleanup=cls.addClassCleanup, enterContext=cls.enterClassContext)
            cls._shared = Cluster(owner, has_store=self.has_store)
        return cls._shared

    @functools.cached_property
    def clients(self):
        return ClientsOfRemoteQueues(*self.broker.amqp_ports)

    def lines(self):
        """On the last broker, which the first two connections are not."""
        client = self.enterContext(contextlib.closing(LineClient(self.broker.brokers[-1].port)))
        client.run("MODE raw")
        return client
