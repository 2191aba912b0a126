"""What a scenario acts through: clients of one broker, and a record of what they see."""

import contextlib
import itertools
import re
import time

import pika
from pika import frame, spec
from pika.exceptions import AMQPConnectionError, ChannelClosedByBroker, ConnectionClosedByBroker, NackError

from tests.support.broker import PATIENCE, Peer, wait_until

SCENARIOS = {}


def scenario(function):
    assert function.__name__ not in SCENARIOS
    SCENARIOS[function.__name__] = function
    return function


def connect(port, **parameters):
    return pika.BlockingConnection(
        pika.ConnectionParameters(
            "127.0.0.1", port, socket_timeout=PATIENCE, stack_timeout=2 * PATIENCE, **parameters
        )
    )


def refusal(scope, code, text):
    """As in "channel 404 NOT_FOUND". The rest of a reply's text is each broker's own."""
    return f"{scope} {code} {text.split(' ')[0]}"


def outcome(action):
    try:
        action()
    except ChannelClosedByBroker as error:
        return refusal("channel", error.reply_code, error.reply_text)
    except ConnectionClosedByBroker as error:
        return refusal("connection", error.reply_code, error.reply_text)
    except NackError:
        return "nack"
    except AMQPConnectionError as error:  # Before the connection is open, pika gives only a text.
        return refusal("login", *re.search(r"\((\d+)\) ['\"](\w+)", str(error)).groups())
    return "ok"


def publish(channel, key, *bodies, exchange="", **properties):
    for body in bodies:
        channel.basic_publish(exchange, key, body, pika.BasicProperties(**properties))


def get_all(channel, queue, auto_ack=True):
    return list(iter(lambda: channel.basic_get(queue, auto_ack), (None, None, None)))


def brief(messages):
    """The bodies, with a star for a redelivery."""
    return [body.decode() + "*" * method.redelivered for method, _, body in messages]


def drain(channel, queue):
    return brief(get_all(channel, queue))


def counts(channel, queue):
    method = channel.queue_declare(queue, passive=True).method
    return method.message_count, method.consumer_count


def await_ready(channel, queue, count):
    wait_until(lambda: counts(channel, queue)[0] == count)


def sync(channel):
    """A round trip, which brings out any refusal of what was sent before."""
    channel.exchange_declare("amq.direct", passive=True)


class Consumer:
    def __init__(self, channel, queue, **options):
        self.channel = channel
        self._came = []
        self.tag = channel.basic_consume(queue, lambda _, *message: self._came.append(message), **options)

    def take(self, count):
        """Waits for `count` messages, and returns all that have come since the last call."""

        def enough():
            self.channel.connection.process_data_events()
            return len(self._came) >= count

        wait_until(enough)
        sync(self.channel)
        enough()
        came, self._came[:] = self._came[:], []
        return came


class Wire(Peer):
    """Frames in pika's codec, for what its connections hide or will not send."""

    def greet(self):
        self.send(frame.ProtocolHeader().marshal())
        self.start = self.read().method
        return self

    def open(self, capabilities=None, channel_max=100, frame_max=131072, heartbeat=0, login="guest\0guest"):
        self.greet()
        self.login = login
        properties = {"capabilities": capabilities or {}}
        self.tune = self.call(spec.Connection.StartOk(properties, "PLAIN", "\0" + login), 0)
        self.cast(spec.Connection.TuneOk(channel_max, frame_max, heartbeat), 0)
        self.call(spec.Connection.Open(), 0)
        assert self.call(spec.Channel.Open()).NAME == "Channel.OpenOk"
        return self

    def cast(self, method, channel=1):
        self.send(frame.Method(channel, method).marshal())

    def call(self, method, channel=1):
        self.cast(method, channel)
        return self.read_method()

    def publish(self, key, body, exchange="", **flags):
        self.cast(spec.Basic.Publish(exchange=exchange, routing_key=key, **flags))
        self.send(frame.Header(1, len(body), pika.BasicProperties()).marshal())
        for start in range(0, len(body), 4000):
            self.send(frame.Body(1, body[start : start + 4000]).marshal())

    def read(self):
        """None once the broker has closed."""
        with contextlib.suppress(ConnectionResetError):
            if head := self.input.read(7):
                return frame.decode_frame(head + self.input.read(int.from_bytes(head[3:]) + 1))[1]
        return None

    def read_method(self):
        """Passes over heartbeats and content."""
        deadline = time.monotonic() + PATIENCE
        while not isinstance(came := self.read(), frame.Method):
            assert came, "the broker closed the connection"
            assert time.monotonic() < deadline, "no method came"
        return came.method

    def next(self):
        """The next frame in a few words."""
        match came := self.read():
            case None:
                return "closed"
            case frame.Method(method=spec.Channel.Close() | spec.Connection.Close() as close):
                return refusal(close.NAME.split(".")[0].lower(), close.reply_code, close.reply_text)
            case frame.Method():
                return came.method.NAME
        return came.NAME

    def until(self, last):
        return list(iter(self.next, last))


class Clients:
    """Opens each connection on the next of these ports."""

    def __init__(self, *ports):
        self._ports = itertools.cycle(ports)

    def connect(self, **parameters):
        return connect(next(self._ports), **parameters)

    def wire(self):
        return Wire(next(self._ports))


class ScenarioContext(contextlib.ExitStack):
    def __init__(self, name, clients):
        super().__init__()
        self._prefix = name
        self._clients = clients
        self.record = {}
        self._spare = None

    def name(self, word):
        return f"{self._prefix}.{word}"

    def connect(self, **parameters):
        connection = self._clients.connect(**parameters)
        self.callback(lambda: connection.is_open and connection.close())
        return connection

    def channel(self, connection=None):
        """With confirms, so that a message is in its queues when a publish returns."""
        channel = (connection or self.connect()).channel()
        channel.confirm_delivery()
        return channel

    def wire(self):
        return self.enter_context(contextlib.closing(self._clients.wire()))

    def queue(self, channel, word="q", arguments=None, **flags):
        return channel.queue_declare(self.name(word), arguments=arguments, **flags).method.queue

    def exchange(self, channel, kind, word="x", **options):
        channel.exchange_declare(self.name(word), kind, **options)
        return self.name(word)

    def see(self, label, value):
        assert label not in self.record, label
        self.record[label] = value

    def outcome(self, action):
        """Of `action` on a new channel, which is not on any connection of the scenario's."""
        if not (self._spare and self._spare.is_open):
            self._spare = self.connect()
        channel = self._spare.channel()
        return outcome(lambda: (action(channel), sync(channel), channel.close()))

    def attempt(self, label, action):
        self.see(label, self.outcome(action))

    def await_end(self, queue):
        wait_until(lambda: "404" in self.outcome(lambda c: c.queue_declare(queue, passive=True)))


def play(name, clients):
    with ScenarioContext(name, clients) as context:
        SCENARIOS[name](context)
        return context.record
