"""HTTP, with pipelined requests."""

import base64
import json
import re

from tests.model import operations as ops
from tests.model.driver import Driver
from tests.model.names import PASSWORD


def request_for(op):
    match op:
        case ops.Publish():
            return f"POST /v1/topics/{op.topic}{f'?id={op.id}' if op.id else ''}", op.payload()
        case ops.Purge():
            return f"DELETE /v1/queues/{op.queue}/jobs", ""
        case ops.Redrive():
            return f"POST /v1/queues/{op.queue}/redrive", ""
        case ops.Peek():
            return f"GET /v1/queues/{op.queue}/jobs?count=1000", ""
        case ops.List():
            return "GET /v1/queues", ""


class HttpDriver(Driver):
    protocol = "http"
    can = (ops.Publish, ops.Purge, ops.Redrive, ops.Peek, ops.List)

    def encode(self, operations):
        login = base64.b64encode(f"{self.user}:{PASSWORD}".encode()).decode()
        for op in operations:
            op.stream = self.name
            target, body = request_for(op)
            self.output += (
                f"{target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic {login}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}"
            ).encode()

    def parse(self):
        head, separator, rest = self.input.partition(b"\r\n\r\n")
        if not separator:
            return False
        size = int(re.search(rb"(?i)content-length: (\d+)", head)[1])
        if len(rest) < size:
            return False
        body = json.loads(self.take(len(head) + len(separator) + size)[-size:])
        error = body.get("error")
        assert head.startswith(b"HTTP/1.1 200") == (error is None), (head, body)
        if error and error["code"] == "shutting-down":
            self.farewell = error["text"]
            return True
        assert self.unanswered, f"{self.name} got an answer to nothing: {body}"
        op = self.unanswered[0]
        if error:
            self.refuse(op, [error["code"]], error["text"])
            return True
        match op:
            case ops.Publish():
                assert body["published"] == op.topic, f"{body} is no answer to {op}"
            case ops.Purge():
                op.count = body["purged"]
            case ops.Redrive():
                op.count = body["redriven"]
            case ops.Peek():
                op.messages = [ops.message_in(job["payload"]) for job in body["jobs"]]
            case ops.List():
                for row in body["queues"]:
                    op.counts[row["name"]] = row["waiting"] + row["delayed"] + row["held"]
        self.succeed(op)
        return True
