"""What the drivers of all protocols share. A driver sends operations and records their answers."""

import contextlib
import socket

from tests.model import operations as ops


class Driver:
    """One connection. A subclass has encode(), which is given operations, and parse()."""

    protocol = ""
    can = ()  # The kinds of operation that the protocol has.

    def __init__(self, record, port, user):
        self.record = record
        self.user = user
        self.name = f"{self.protocol}-{record.now()}({user})"
        self.unanswered = []
        self.held = []  # Deliveries that are yet to be settled.
        self.farewell = ""  # What the broker said before it closed.
        self.is_open = True
        self.input = bytearray()
        self.output = bytearray()
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setblocking(False)

    def send(self, operations):
        """They leave in one write, with no wait for answers between them."""
        for op in operations:
            for each in [op, *getattr(op, "steps", [])]:
                each.client, each.user = self.name, self.user
                self.record.begin(each)
            self.unanswered.append(op)
        self.encode(operations)
        return operations

    def succeed(self, op):
        self.unanswered.remove(op)
        self.record.finish(op)

    def refuse(self, op, codes, text):
        self.unanswered.remove(op)
        self.record.refuse(op, codes, text)

    def deliver(self, consume, payload, handle):
        delivery = self.record.begin(ops.Delivery(consume.queue, ops.message_in(payload), handle))
        self.record.finish(delivery)
        # It may have been on its way for any time since the consumer began.
        delivery.start, delivery.parked_until = consume.start, consume.parked_until
        delivery.client, delivery.user = self.name, self.user
        self.held.append(delivery)

    def take(self, size):
        taken = bytes(self.input[:size])
        del self.input[:size]
        return taken

    def write(self):
        try:
            del self.output[: self.socket.send(self.output)]
        except ConnectionError:
            self.output.clear()  # Reading tells of the end, after any answers before it.

    def read(self):
        data = b""
        with contextlib.suppress(ConnectionError):
            data = self.socket.recv(1 << 20)
        self.input += data
        while self.is_open and self.parse():
            pass
        if not data:
            self.close()

    def close(self):
        self.is_open = False
        self.socket.close()
