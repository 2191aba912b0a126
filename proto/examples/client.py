"""Greets on greetings.python, then prints every greeting until one says "bye".

Usage: client.py [HOST PORT]. docs/frame-protocol.md shows how to generate frames_pb2.
"""

import socket
import sys
from collections.abc import Iterator

from holler.v1 import frames_pb2 as pb


def send(connection: socket.socket, frame: pb.ClientFrame) -> None:
    body = frame.SerializeToString()
    prefix, size = bytearray(), len(body)
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    connection.sendall(bytes([*prefix, size]) + body)


def receive(connection: socket.socket) -> Iterator[tuple[pb.ServerFrame, int]]:
    """Yields each frame with its size on the wire."""
    stream = connection.makefile("rb")

    def read(count: int) -> bytes:
        data = stream.read(count)
        if len(data) < count:
            sys.exit("the connection ended without a goodbye; is this the frame port?")
        return data

    while True:
        prefix = read(1)
        while prefix[-1] >= 0x80:
            prefix += read(1)
        size = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(prefix))
        frame = pb.ServerFrame()
        frame.ParseFromString(read(size))
        yield frame, len(prefix) + size


def payloads(batch: pb.Batch) -> Iterator[bytes]:
    joined, start = batch.payloads, 0
    for size in batch.sizes or [len(joined)]:
        yield joined[start : start + size]
        start += size


def main(host: str = "localhost", port: str = "4656") -> None:
    with socket.create_connection((host, int(port))) as connection:
        hello = pb.Hello(version="holler.v1", name="example", window=256 * 1024)
        send(connection, pb.ClientFrame(hello=hello))
        subscribe = pb.Subscribe(id=1, subscription=1, pattern="greetings.*")
        send(connection, pb.ClientFrame(subscribe=subscribe))

        for frame, size in receive(connection):
            match frame.WhichOneof("kind"):
                case "welcome":
                    # Any credit is enough for one frame. A second would have to count it.
                    greeting = pb.Batch(
                        topic="greetings.python", payloads=b"helloworld", sizes=[5, 5]
                    )
                    publish = pb.Publish(id=2, batches=[greeting])
                    send(connection, pb.ClientFrame(publish=publish))
                case "delivery":
                    for batch in frame.delivery.batches:
                        for payload in payloads(batch):
                            # The repr keeps control bytes off the terminal.
                            print(f"{batch.topic}: {repr(payload)[2:-1]}", flush=True)
                            if payload == b"bye":
                                return
                    send(connection, pb.ClientFrame(window=pb.Window(bytes=size)))
                case "result" if frame.result.HasField("error") or frame.result.refusals:
                    sys.exit(f"refused: {frame.result}")
                case "goodbye":
                    sys.exit(f"{frame.goodbye.code}: {frame.goodbye.text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
