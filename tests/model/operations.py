"""What happens in a trial, in no protocol's terms, and the record of it."""

import itertools
import math
from dataclasses import dataclass, field, fields

from tests.model.names import ADMIN

DONE, REFUSED, UNKNOWN = "done", "refused", "unknown"

operation = dataclass(eq=False, repr=False)


@operation
class Operation:
    """Something that took effect, if at all, at one moment between `start` and `end`.

    Times are ticks of the record's clock: when the test sent a command and when it read the answer.
    """

    start = 0
    end = math.inf
    client = ""
    user = None
    stream = None  # The protocol promises to run operations of one stream in the order sent.
    outcome = UNKNOWN
    codes = frozenset()  # An error means one of these. AMQP's are less exact than the others.
    text = ""
    parked_until = 0  # The test knows that it could not run before then,
    stalled_until = 0  # and that nothing could be synced before then.

    def precedes(self, other):
        if self.end < other.start:
            return True
        return self.stream is not None and self.stream == other.stream and self.start < other.start

    def grants(self):
        """It is allowed if its user has any of these, or if there are none."""
        return set()

    def __repr__(self):
        values = " ".join(f"{each.name}={getattr(self, each.name)}" for each in fields(self))
        error = f" {'|'.join(sorted(self.codes))} {self.text}".rstrip()
        name = type(self).__name__
        return f"[{self.start}..{self.end}] {self.client} {name} {values} -> {self.outcome}{error}"


@operation
class OnQueue(Operation):
    queue: str

    def grants(self):
        return {("queues", self.queue.removesuffix(".dead"))}


@operation
class Declare(OnQueue):
    topic: str | None = None  # AMQP binds in a step of its own.


@operation
class Bind(OnQueue):
    topic: str


@operation
class Unbind(OnQueue):
    topic: str
    admin_may = True  # Not through AMQP.

    def grants(self):
        return super().grants() | ({ADMIN} if self.admin_may else set())


@operation
class Drop(OnQueue):
    def grants(self):
        return {ADMIN}


@operation
class Purge(OnQueue):
    count: int | None = None

    def grants(self):
        return {ADMIN}


@operation
class Redrive(OnQueue):
    count: int | None = None

    def grants(self):
        return super().grants() | {ADMIN}


@operation
class Consume(OnQueue):
    prefetch: int


@operation
class Peek(OnQueue):
    messages: list = field(default_factory=list)
    is_audit = False  # It runs alone, after a restart.


@operation
class List(Operation):
    counts: dict = field(default_factory=dict)  # The number of jobs in each queue.
    held = 0


@operation
class Keep(Operation):
    topic: str

    def grants(self):
        return {ADMIN}


@operation
class Forget(Operation):
    topic: str

    def grants(self):
        return {ADMIN}


@operation
class Replay(Operation):
    topic: str
    messages: list = field(default_factory=list)
    seqs: list = field(default_factory=list)
    is_audit = True


@operation
class Publish(Operation):
    message: str  # No two publishes have the same.
    topic: str | None = None
    queue: str | None = None  # By AMQP's default exchange.
    id: str | None = None
    padding: int = 0
    transaction = None

    def grants(self):
        return {("publish", self.topic)} if self.topic else {("queues", self.queue)}

    def payload(self):
        return self.message + "." * self.padding


def message_in(payload):
    return (payload if isinstance(payload, str) else payload.decode()).rstrip(".")


@operation
class Delivery(OnQueue):
    message: str
    handle: object  # What the protocol settles it by.


@operation
class Settle(Operation):
    verdict: str  # ack, nack or dead
    queue: str | None = None  # None for a job that was never delivered.
    message: str | None = None
    handle: object = 1
    transaction = None


@operation
class Transaction(Operation):
    steps: list  # Publishes and settlements, which share its outcome.

    def __post_init__(self):
        for step in self.steps:
            step.transaction = self

    def __repr__(self):
        return f"[{self.start}..{self.end}] {self.client} Transaction of the next {len(self.steps)}"


@operation
class Reload(Operation):
    rights: dict

    def __repr__(self):
        everything = frozenset().union(*self.rights.values())
        lacks = {user: sorted(everything - grants) for user, grants in self.rights.items()}
        return f"[{self.start}..{self.end}] Reload without {lacks}"


@operation
class Restart(Operation):
    how: str


@operation
class Condition(Operation):
    """The test has begun or ceased to give the broker a reason for refusals."""

    name: str  # store-failing or memory-full
    holds: bool


class Record:
    """All operations of a trial, in the order of their starts."""

    def __init__(self):
        self.operations = []
        self._clock = itertools.count(1)

    def now(self):
        return next(self._clock)

    def begin(self, op):
        op.start = self.now()
        self.operations.append(op)
        return op

    def finish(self, op, outcome=DONE, codes=(), text=""):
        end = self.now()
        for each in [op, *getattr(op, "steps", [])]:
            each.end, each.outcome, each.codes, each.text = end, outcome, frozenset(codes), text

    def refuse(self, op, codes, text):
        """Only the error's text tells that a failed command may have had an effect."""
        is_unknown = "unknown" in text or "partly done" in text
        self.finish(op, UNKNOWN if is_unknown else REFUSED, codes, text)

    def note(self, op):
        self.finish(self.begin(op))

    def give_up_on_answers(self):
        for op in self.operations:
            if op.end == math.inf:
                self.finish(op, UNKNOWN)
