"""The frame protocol for tests in Python. Its types are compiled from frames.proto on import."""

import subprocess
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory


def _load_types():
    command = ["protoc", "--descriptor_set_out=/dev/stdout", "holler/v1/frames.proto"]
    compiled = subprocess.check_output(command, cwd=Path(__file__).parents[2] / "proto")
    types = message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)
    return types["holler.v1.ClientFrame"], types["holler.v1.ServerFrame"]


ClientFrame, ServerFrame = _load_types()


def encode(**fields):
    """A ClientFrame, after its size."""
    body = ClientFrame(**fields).SerializeToString()
    prefix, size = bytearray(), len(body)
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + body


def read_frame(stream):
    size = shift = 0
    while True:
        byte = stream.read(1)
        if not byte:
            raise ConnectionError("the broker closed the connection")
        size |= (byte[0] & 0x7F) << shift
        shift += 7
        if byte[0] < 0x80:
            return ServerFrame.FromString(stream.read(size))
