"""The line protocol."""

import re

from tests.model import operations as ops
from tests.model.driver import Driver
from tests.model.names import ATTEMPTS, KEPT_COUNT, PASSWORD, QUEUES

VERDICTS = {"ack": "ACK", "nack": "NACK", "dead": "NACK;dead"}


def line_for(op):
    match op:
        case ops.Declare():
            queue = QUEUES[op.queue]
            settings = f";attempts={ATTEMPTS};backoff=0s" + ("" if queue.durable else ";memory")
            settings += f";max={queue.limit}" if queue.limit else ""
            return f"QUEUE{settings} {op.queue} {op.topic}"
        case ops.Unbind():
            return f"UNBIND {op.queue} {op.topic}"
        case ops.Drop():
            return f"DROP {op.queue}"
        case ops.Purge():
            return f"PURGE {op.queue}"
        case ops.Redrive():
            return f"REDRIVE {op.queue}"
        case ops.Consume():
            return f"CONSUME;prefetch={op.prefetch} {op.queue}"
        case ops.Peek():
            return f"PEEK {op.queue} 1000"
        case ops.List():
            return "QUEUES"
        case ops.Keep():
            return f"KEEP;count={KEPT_COUNT} {op.topic}"
        case ops.Forget():
            return f"FORGET {op.topic}"
        case ops.Publish():
            return f"PUBLISH{f';id={op.id}' if op.id else ''} {op.topic} {op.payload()}"
        case ops.Settle():
            return f"{VERDICTS[op.verdict]} {op.handle}"


def is_answer_to(op, text):
    """The text is for people, but it shows when answers have changed places."""
    match op:
        case ops.Publish() | ops.Keep() | ops.Forget():
            return op.topic in text
        case ops.Declare() | ops.Unbind() | ops.Drop() | ops.Consume():
            return op.queue in text
        case ops.Settle():
            return text == ("done" if op.verdict == "ack" else "given back")
    return text[0].isdigit()


class LineDriver(Driver):
    protocol = "lines"
    can = (
        *(ops.Declare, ops.Unbind, ops.Drop, ops.Purge, ops.Consume, ops.Peek, ops.List),
        *(ops.Keep, ops.Forget, ops.Publish, ops.Settle, ops.Redrive),
    )

    def __init__(self, record, port, user):
        super().__init__(record, port, user)
        self._consumers = {}
        self._is_logged_in = False
        self.log_in()

    def log_in(self):
        self.send_line(f"AUTH {self.user} {PASSWORD}")

    def send_line(self, line):
        self.output += f"{line}\n".encode()

    def next_line(self):
        return self.take(self.input.find(b"\n") + 1).decode().removesuffix("\n")

    def encode(self, operations):
        for op in operations:
            op.stream = self.name
            if isinstance(op, ops.Consume):
                self._consumers.setdefault(op.queue, op)
            self.send_line(line_for(op))

    def parse(self):
        if not (line := self.next_line()):
            return False
        word, _, rest = line.partition(" ")
        if line.startswith("-ERR shutting-down"):
            self.farewell = line
        elif not self._is_logged_in:
            assert word == "+OK", line
            self._is_logged_in = True
        elif word.startswith("JOB;"):
            attributes = dict(each.split("=") for each in word.split(";")[1:])
            self.deliver(self._consumers[attributes["queue"]], rest.split()[1], attributes["id"])
        elif word != "NOTICE":
            assert self.unanswered, f"{self.name} got an answer to nothing: {line}"
            self._take_answer(self.unanswered[0], word, rest)
        return True

    def _take_answer(self, op, word, rest):
        match word, op:
            case "-ERR", _:
                code, _, text = rest.partition(" ")
                self.refuse(op, [code], text)
            case "+INFO", ops.Peek():
                op.messages.append(ops.message_in(rest.split()[2]))
            case "+INFO", ops.List():
                counts = re.findall(r" (?:waiting|delayed|held)=(\d+)", rest)
                op.counts[rest.split()[0]] = sum(map(int, counts))
            case "+OK", _ if is_answer_to(op, rest):
                if isinstance(op, (ops.Purge, ops.Redrive)):
                    op.count = int(rest.split()[0])
                self.succeed(op)
            case _:
                raise AssertionError(f"{word} {rest} is no answer to {op}")
