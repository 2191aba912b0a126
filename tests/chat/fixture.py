"""People on the line protocol, on one broker or spread over a cluster."""

import itertools

from tests.access.fixture import AccessTest
from tests.support.broker import LineClient, wait_until


class Person(LineClient):
    def ask(self, command):
        """Returns the lines up to and with the command's +OK or -ERR."""
        self.send(command + "\n")
        lines = [self.read_line()]
        while not lines[-1].startswith(("+OK", "-ERR")):
            lines.append(self.read_line())
        return lines

    def listing(self, command):
        return [line.removeprefix("+INFO ") for line in self.ask(command) if line.startswith("+INFO")]

    def read_until(self, wanted):
        """Returns the lines before it."""
        return list(iter(self.read_line, wanted))


class ChatTest(AccessTest):
    """Each new connection goes to the next thread, or to the next broker."""

    def start_brokers(self, config="", *flags):
        self.start("--amqp-port", "0", *flags, config=config)
        self.ports = itertools.repeat(self.broker.port)

    def visitor(self, *commands, port=None):
        client = self._closed_afterwards(Person(port or next(self.ports)))
        client.do(*commands)
        return client

    def people(self, *names, room=None):
        """They have all heard of each other when this returns."""
        everyone = []
        for name in names:
            newcomer = self.visitor(f"/nick {name}", *([f"/join {room}"] if room else []))
            for other in everyone:
                other.read_until(f"-- {name} has joined {room or 'the room'}")
            everyone.append(newcomer)
        for each in everyone:
            self.await_listing(each, "/who", sorted(names))
        return everyone

    def await_listing(self, client, command, expected):
        wait_until(lambda: client.listing(command) == expected, lambda: f"{command}: {client.listing(command)}")

    def assert_error(self, client, command, code):
        self.assertRegex(client.ask(command)[-1], f"^-ERR {code} ", command)
