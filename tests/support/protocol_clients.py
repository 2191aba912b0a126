"""A small blocking client for each protocol, all with the same methods.

A method that needs an answer raises Refused if the broker says no, and ConnectionError if it closes.
"""

import base64
import io
import json
import socket
import ssl
import struct
import time
from urllib.parse import quote

import pika.frame
from pika import spec

from tests.support import frames

PATIENCE = 150  # Seconds. In a large crowd, one client's turn can be long in coming.


class Refused(Exception):
    pass


class SlowLink(io.RawIOBase):
    """Reads from a socket no faster than `rate` bytes a second, if that is set."""

    def __init__(self, connection):
        self._socket = connection
        self.rate = None

    def readable(self):
        return True

    def readinto(self, buffer):
        size = self._socket.recv_into(buffer, min(len(buffer), 65536))
        if self.rate:
            time.sleep(size / self.rate)
        return size


class ProtocolClient:
    port = ""  # The Broker's attribute that has it.

    def __init__(self, broker, tls=False, login=None, source="127.0.0.1", **options):
        self.socket = socket.socket()
        try:
            self.socket.settimeout(PATIENCE)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Or the kernel would read megabytes ahead.
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
            self.socket.bind((source, 0))
            self.socket.connect(("127.0.0.1", getattr(broker, self.port)))
            if tls:
                self.socket = TLS.wrap_socket(self.socket)
            self.link = SlowLink(self.socket)
            self.input = io.BufferedReader(self.link, 65536)
            self.open(login, **options)
        except BaseException:
            self.close()
            raise

    def send(self, data):
        self.socket.sendall(data)

    def read(self, size):
        data = self.input.read(size)
        if len(data) < size:
            raise ConnectionError("the broker closed the connection")
        return data

    def read_line(self):
        line = self.input.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the broker closed the connection")
        return line.rstrip(b"\r\n")

    def publish(self, topic, payload):
        self.send(self.encode_publish(topic, payload))
        self.await_confirm()

    def close(self):
        self.socket.close()


TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TLS.check_hostname = False
TLS.verify_mode = ssl.CERT_NONE


class Lines(ProtocolClient):
    port = "port"

    def open(self, login, namespace=None):
        if login:
            self.run("AUTH {} {}".format(*login))
        if namespace:
            self.run(f"/namespace {namespace}")
        self.run("MODE raw")

    def encode(self, line):
        return line + b"\n"

    def next_line(self):
        return self.read_line()

    def run(self, command):
        self.send(self.encode(command.encode()))
        return self.await_confirm()

    def await_confirm(self):
        """Returns the lines before the next +OK."""
        lines = []
        while not (line := self.next_line()).startswith(b"+OK"):
            if line.startswith(b"-ERR"):
                raise Refused(line.decode()[5:])
            lines.append(line.decode())
        return lines

    def encode_publish(self, topic, payload):
        return self.encode(f"PUBLISH {topic} ".encode() + payload)

    def encode_question(self):
        return self.encode(b"HELP")

    def subscribe(self, topic):
        self.run(f"SUBSCRIBE {topic}")

    def replay(self, topic):
        self.run(f"SUBSCRIBE;last=1 {topic}")

    def consume(self, queue):
        self.run(f"CONSUME {queue}")

    def receive(self):
        line = self.next_line()
        if not line.startswith((b"MESSAGE", b"JOB")):
            raise Refused(line[:200].decode())
        self._head, _, payload = line.split(b" ", 2)
        return payload

    def finish(self, queue):
        """Acknowledges the last job, and takes no more."""
        self.run(f"CANCEL {queue}")
        self.run("ACK " + self._head.decode().split(";")[1].removeprefix("id="))

    def say_goodbye(self):
        self.send(self.encode(b"QUIT"))

    def statistics(self):
        return {line.split()[1]: int(line.split()[2]) for line in self.run("STATS")}


def basic_authorization(login):
    if not login:
        return ""
    return f"Authorization: Basic {base64.b64encode(':'.join(login).encode()).decode()}\r\n"


class WebSocket(Lines):
    port = "http_port"

    def open(self, login, namespace=None):
        self.send(
            b"GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        status, *_ = iter(self.read_line, b"")
        if b" 101 " not in status:
            raise Refused(status.decode())
        super().open(login, namespace)

    def encode(self, line):
        if len(line) < 126:
            size = struct.pack(">B", 0x80 | len(line))
        elif len(line) < 65536:
            size = struct.pack(">BH", 0x80 | 126, len(line))
        else:
            size = struct.pack(">BQ", 0x80 | 127, len(line))
        return b"\x81" + size + bytes(4) + line  # A mask of zeros changes nothing.

    def next_line(self):
        pieces = []
        while True:
            flags, size = self.read(2)
            if size >= 126:
                size = int.from_bytes(self.read(2 if size == 126 else 8), "big")
            payload = self.read(size)
            if flags == 0x89:  # A ping.
                continue
            pieces.append(payload)
            if flags & 0x80:
                return b"".join(pieces)


class Http(ProtocolClient):
    port = "http_port"

    def open(self, login, namespace=None):
        self._namespace = namespace
        self._fields = "Host: localhost\r\n" + basic_authorization(login)

    def encode_request(self, method, target, body=b""):
        if self._namespace:
            target += ("&" if "?" in target else "?") + f"namespace={quote(self._namespace)}"
        head = f"{method} {target} HTTP/1.1\r\n{self._fields}Content-Length: {len(body)}\r\n\r\n"
        return head.encode() + body

    def encode_publish(self, topic, payload):
        return self.encode_request("POST", f"/v1/topics/{topic}", payload)

    def encode_question(self):
        return self.encode_request("GET", "/")

    def await_confirm(self):
        status, *fields = iter(self.read_line, b"")
        size = dict(field.lower().split(b": ", 1) for field in fields).get(b"content-length", 0)
        body = self.read(int(size))
        if b" 200 " not in status:
            raise Refused(body.decode())
        return body

    def get(self, target):
        self.send(self.encode_request("GET", target))
        return self.await_confirm()

    def subscribe(self, topic):
        self.get(f"/v1/topics/{topic}/events")

    def replay(self, topic):
        self.get(f"/v1/topics/{topic}/events?last=1")

    def receive(self):
        while not (line := self.read_line()).startswith(b"data: "):
            pass
        event = json.loads(line[6:])
        if "error" in event:
            raise Refused(line.decode())
        return event["payload"].encode()

    def say_goodbye(self):
        self.socket.shutdown(socket.SHUT_WR)


class Frames(ProtocolClient):
    port = "frame_port"

    def open(self, login, namespace=None, **hello):
        user, password = login or ("", "")
        hello |= {"version": "holler.v1", "user": user, "password": password.encode()}
        self.send(frames.encode(hello=hello | {"namespace_name": namespace or ""}))
        self._credit = self.next_frame("welcome").credit
        self._payloads = []

    def next_frame(self, kind):
        while True:
            frame = frames.read_frame(self.input)
            if frame.HasField("goodbye"):
                raise Refused(f"{frame.goodbye.code} {frame.goodbye.text}")
            if frame.HasField("credit"):
                self._credit += frame.credit.bytes
            if frame.HasField(kind):
                return getattr(frame, kind)

    def run(self, **fields):
        self.send(frames.encode(**fields))
        self.await_confirm()

    def await_confirm(self):
        result = self.next_frame("result")
        for error in (result.error, *(refusal.error for refusal in result.refusals)):
            if error.code:
                raise Refused(f"{error.code} {error.text}")

    def encode_publish(self, topic, payload):
        while self._credit <= 0:
            self.next_frame("credit")
        data = frames.encode(publish={"id": 1, "batches": [{"topic": topic, "payloads": payload}]})
        self._credit -= len(data)
        return data

    def encode_question(self):
        return frames.encode(get_stats={"id": 1})

    def subscribe(self, topic):
        self.run(subscribe={"id": 1, "subscription": 1, "pattern": topic})

    def replay(self, topic):
        self.run(subscribe={"id": 1, "subscription": 1, "pattern": topic, "last": 1})

    def consume(self, queue):
        self.run(consume={"id": 1, "subscription": 1, "queue": queue, "prefetch": 1})

    def receive(self):
        while not self._payloads:
            delivery = self.next_frame("delivery")
            for job in delivery.jobs:
                self._job = job.id
                self._payloads.append(job.payload)
            for batch in delivery.batches:
                joined = io.BytesIO(batch.payloads)
                self._payloads += [joined.read(size) for size in batch.sizes or [-1]]
        return self._payloads.pop(0)

    def finish(self, queue):
        self.run(unsubscribe={"id": 1, "subscription": 1})
        self.run(settle={"id": 1, "jobs": [self._job]})

    def say_goodbye(self):
        self.send(frames.encode(goodbye={}))


class Amqp(ProtocolClient):
    port = "amqp_port"
    FRAME_MAX = 131072
    capabilities = ()

    def open(self, login, namespace=None):
        self.send(b"AMQP\0\0\x09\x01")
        self.expect(spec.Connection.Start)
        response = "\0{}\0{}".format(*login or ("guest", "guest"))
        properties = {"capabilities": dict.fromkeys(self.capabilities, True)}
        self.call(spec.Connection.StartOk(properties, "PLAIN", response), spec.Connection.Tune, 0)
        self.send(self.encode(spec.Connection.TuneOk(1, self.FRAME_MAX, 0), 0))
        self.call(spec.Connection.Open(namespace or "/"), spec.Connection.OpenOk, 0)
        self.call(spec.Channel.Open(), spec.Channel.OpenOk)
        self.call(spec.Confirm.Select(), spec.Confirm.SelectOk)

    def encode(self, method, channel=1):
        return pika.frame.Method(channel, method).marshal()

    def next_frame(self):
        while True:
            head = self.read(7)
            rest = self.read(int.from_bytes(head[3:], "big") + 1)
            if head[0] != spec.FRAME_HEARTBEAT:
                return pika.frame.decode_frame(head + rest)[1]

    def expect(self, kind):
        method = self.next_frame().method
        if not isinstance(method, kind):
            raise Refused(str(method))
        return method

    def call(self, method, answer, channel=1):
        self.send(self.encode(method, channel))
        return self.expect(answer)

    def encode_publish(
        self, topic, payload, exchange="amq.topic", properties=None, mandatory=False
    ):
        step = self.FRAME_MAX - 8
        parts = [pika.frame.Header(1, len(payload), properties or spec.BasicProperties())]
        parts += [
            pika.frame.Body(1, payload[at : at + step]) for at in range(0, len(payload), step)
        ]
        method = spec.Basic.Publish(exchange=exchange, routing_key=topic, mandatory=mandatory)
        return self.encode(method) + b"".join(part.marshal() for part in parts)

    def await_confirm(self):
        self.expect(spec.Basic.Ack)

    def encode_question(self):
        return self.encode(spec.Basic.Qos())

    def subscribe(self, topic):
        declare = spec.Queue.Declare(exclusive=True)
        queue = self.call(declare, spec.Queue.DeclareOk).queue
        self.call(spec.Queue.Bind(0, queue, "amq.topic", topic), spec.Queue.BindOk)
        self.call(spec.Basic.Consume(0, queue, "c", no_ack=True), spec.Basic.ConsumeOk)

    def consume(self, queue):
        self.call(spec.Basic.Qos(prefetch_count=1), spec.Basic.QosOk)
        self.call(spec.Basic.Consume(0, queue, "c"), spec.Basic.ConsumeOk)

    def receive(self):
        self._tag = self.expect(spec.Basic.Deliver).delivery_tag
        size, body = self.next_frame().body_size, bytearray()
        while len(body) < size:
            body += self.next_frame().fragment
        return body

    def finish(self, queue):
        self.call(spec.Basic.Cancel("c"), spec.Basic.CancelOk)
        self.send(self.encode(spec.Basic.Ack(self._tag)))
        self.call(spec.Basic.Qos(), spec.Basic.QosOk)

    def say_goodbye(self):
        self.send(self.encode(spec.Connection.Close(200, "", 0, 0), 0))


ALL = (Lines, Frames, Http, WebSocket, Amqp)
