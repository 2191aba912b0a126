"""The frame protocol."""

import collections
import itertools

from tests.model import operations as ops
from tests.model.driver import Driver
from tests.model.names import ATTEMPTS, KEPT_COUNT, PASSWORD, QUEUES
from tests.support.frames import ServerFrame, encode

MOST_IN_A_FRAME = 3


def in_frames(operations):
    """Neighbouring publishes share a frame, as do neighbouring settlements of one verdict."""

    def kind(op):
        return getattr(op, "verdict", "publish" if isinstance(op, ops.Publish) else op)

    for _, run in itertools.groupby(operations, kind):
        while group := list(itertools.islice(run, MOST_IN_A_FRAME)):
            yield group


def batch_for(publish):
    batch = {"topic": publish.topic, "payloads": publish.payload().encode()}
    return batch | ({"options": {"id": publish.id.encode()}} if publish.id else {})


def frame_for(group, number):
    """`number` is the frame's id, and that of any subscription that it starts."""
    match op := group[0]:
        case ops.Publish():
            kind, body = "publish", {"batches": [batch_for(each) for each in group]}
        case ops.Settle():
            jobs = [each.handle for each in group]
            kind, body = "settle", {"jobs": jobs, "verdict": op.verdict.upper()}
        case ops.Declare():
            queue = QUEUES[op.queue]
            settings = {"attempts": ATTEMPTS, "backoff_ms": 0, "memory": not queue.durable}
            settings["max"] = queue.limit or None
            kind, body = "declare_queue", {"name": op.queue, "pattern": op.topic}
            body["settings"] = settings
        case ops.Consume():
            kind, body = "consume", {"subscription": number, "queue": op.queue}
            body["prefetch"] = op.prefetch
        case ops.List():
            kind, body = "list_queues", {}
        case ops.Keep():
            kind, body = "keep", {"rule": {"pattern": op.topic, "count": KEPT_COUNT}}
        case ops.Forget():
            kind, body = "forget", {"pattern": op.topic}
        case ops.Replay():
            kind, body = "subscribe", {"subscription": number, "pattern": op.topic, "after": 0}
            body["tell_resume_after"] = True
        case ops.Peek() | ops.Purge() | ops.Redrive() | ops.Unbind() | ops.Drop():
            kind, body = "manage_queue", {"name": op.queue, "action": type(op).__name__.upper()}
            body |= {"pattern": getattr(op, "topic", ""), "count": 1000}
    return encode(**{kind: {"id": number, **body}})


class FrameDriver(Driver):
    protocol = "frames"
    can = (
        *(ops.Declare, ops.Unbind, ops.Drop, ops.Purge, ops.Consume, ops.Peek, ops.List),
        *(ops.Keep, ops.Forget, ops.Publish, ops.Settle, ops.Redrive),
    )

    def __init__(self, record, port, user):
        super().__init__(record, port, user)
        self._numbers = itertools.count(1)
        self._groups = {}  # The operations of each frame that has had no result.
        self._ordered = collections.deque()  # Of those, the ones whose results come in order.
        self._consumers = {}
        self._replays = {}  # Each with the seq that ends it.
        self._unsent = collections.deque()  # Frames, each with whether it needs credit.
        self._credit = 0
        hello = {"version": "holler.v1", "user": user, "password": PASSWORD.encode()}
        self.output += encode(hello=hello)

    def encode(self, operations):
        for group in in_frames(operations):
            number = next(self._numbers)
            self._groups[number] = group
            self._unsent.append((frame_for(group, number), isinstance(group[0], ops.Publish)))
            if isinstance(group[0], (ops.Publish, ops.Settle)):
                self._ordered.append(number)
            if isinstance(group[0], ops.Publish):
                for op in group:
                    op.stream = self.name
        self._spend_credit()

    def _spend_credit(self):
        while self._unsent and (self._credit > 0 or not self._unsent[0][1]):
            frame, needs_credit = self._unsent.popleft()
            self._credit -= len(frame) if needs_credit else 0
            self.output += frame

    def _next_frame(self):
        size = 0
        for index, byte in enumerate(self.input[:5]):
            size |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                if len(self.input) <= index + size:
                    break
                return ServerFrame.FromString(self.take(index + 1 + size)[index + 1 :])
        return None

    def parse(self):
        if (frame := self._next_frame()) is None:
            return False
        match frame.WhichOneof("kind"):
            case "welcome" | "credit":
                self._credit += frame.welcome.credit + frame.credit.bytes
                self._spend_credit()
            case "result":
                self._take_result(frame.result)
            case "delivery":
                self._take_delivery(frame.delivery)
            case "goodbye":
                self.farewell = str(frame.goodbye)
        return True

    def _take_result(self, result):
        assert result.id in self._groups, f"{self.name} got an answer to nothing: {result}"
        group = self._groups.pop(result.id)
        if isinstance(group[0], (ops.Publish, ops.Settle)):
            assert self._ordered.popleft() == result.id, f"{group} was answered out of turn"
        errors = dict.fromkeys(group, result.error) if result.HasField("error") else {}
        for refusal in result.refusals:
            assert refusal.first + refusal.count <= len(group), f"{result} is no answer to {group}"
            errors |= dict.fromkeys(group[refusal.first :][: refusal.count], refusal.error)
        for op in group:
            if op in errors:
                self.refuse(op, [errors[op].code], errors[op].text)
            elif isinstance(op, ops.Replay) and result.first_seq != 0:
                self._replays[result.id] = op, result.number
            else:
                self._take_findings(op, result)
                self.succeed(op)

    def _take_findings(self, op, result):
        match op:
            case ops.Consume():
                self._consumers[result.id] = op
            case ops.Purge() | ops.Redrive():
                op.count = result.number
            case ops.Peek():
                op.messages = [ops.message_in(job.payload) for job in result.jobs]
            case ops.List():
                for row in result.queues:
                    op.counts[row.name] = row.waiting + row.delayed + row.held
                    op.held += row.held

    def _take_delivery(self, delivery):
        for job in delivery.jobs:
            self.deliver(self._consumers[delivery.subscription], job.payload, job.id)
        if delivery.subscription not in self._replays:
            return
        op, newest = self._replays[delivery.subscription]
        assert not delivery.gap, f"there is a gap in {op}"
        for batch in delivery.batches:
            ends = list(itertools.accumulate(batch.sizes or [len(batch.payloads)]))
            op.messages += [ops.message_in(batch.payloads[a:b]) for a, b in zip([0, *ends], ends)]
            op.seqs += batch.seqs
        if delivery.resume_after or op.seqs and op.seqs[-1] >= newest:
            del self._replays[delivery.subscription]
            self.succeed(op)
