"""Accounts for every message of a run against what docs/cluster.md promises."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field

GAP = "(gap)"


@dataclass
class Publish:
    payload: str  # "STREAM/NUMBER"
    sent: float
    confirmed: bool | None = None  # None if the outcome is unknown.
    answered: float = math.inf
    queues: tuple = ()  # Those in memory that take it.
    # Whether it would have been refused, had no queue taken it.
    is_mandatory: bool = False

    def overlaps(self, start, end):
        return start <= self.answered and self.sent <= end


@dataclass
class ReceivedLog:
    """What one connection got through its subscription."""

    endpoint: str
    since: float
    lines: list = field(default_factory=list)
    was_cut: bool = False


@dataclass
class Delivery:
    payload: str
    acknowledged: bool | None = False  # None if the outcome is unknown.


@dataclass
class Consumer:
    """What one connection got from a queue in memory."""

    endpoint: str
    queue: str
    since: float
    deliveries: list = field(default_factory=list)
    until: float = math.inf
    was_told: bool = False  # It ended with the notice that the queue is gone.


@dataclass
class Absence:
    """A spell in which a queue in memory may be missing, as its home was killed or cut off."""

    queue: str
    witnesses: tuple  # The other brokers.
    start: float
    end: float = math.inf
    killed: float | None = None  # By when its home was dead.


class Records:
    def __init__(self):
        self.streams = {}  # "KIND/ENDPOINT/SERIAL": the publishes of one connection.
        self.received_logs = []
        self.histories = {}  # Endpoint: (seq, payload), over all its connections.
        self.deliveries = []  # Of jobs.
        self.done = []  # (endpoint, payload) for each confirmed ACK.
        # Spells, as (start, end), that may cost live messages.
        self.outages = []
        self.consumers = []
        self.absences = []
        self.not_found = []  # (queue, time) for each command that was refused for lack of it.
        self._serials = itertools.count()

    def add_stream(self, kind, endpoint, stream):
        name = f"{kind}/{endpoint}/{next(self._serials)}"
        self.streams[name] = stream
        return name

    def streams_of(self, prefix):
        return {name: each for name, each in self.streams.copy().items() if name.startswith(prefix)}

    def publishes(self, kind):
        return list(itertools.chain(*self.streams_of(kind).values()))

    def payloads(self, kind, *outcomes):
        return {each.payload for each in self.publishes(kind) if each.confirmed in outcomes}

    def copies(self, *outcomes):
        """(queue, payload) for each delivery from memory whose ACK had such an outcome."""
        return [
            (consumer.queue, each.payload)
            for consumer in list(self.consumers)
            for each in list(consumer.deliveries)
            if each.acknowledged in outcomes
        ]

    def unfinished_copies(self):
        """(queue, publish) for each confirmed job in memory that no ACK can have removed."""
        finished = set(self.copies(True, None))
        return [
            (queue, each)
            for each in self.publishes("memory")
            for queue in each.queues
            if each.confirmed and (queue, each.payload) not in finished
        ]

    def absences_of(self, queue):
        return [each for each in self.absences if each.queue == queue]

    def excuse(self, queue, publish):
        """Why that queue need not deliver a confirmed job, or None."""
        for absence in self.absences_of(queue):
            if absence.killed is not None and publish.overlaps(absence.start, absence.killed):
                return "lost with a killed home"
            if not publish.is_mandatory and publish.overlaps(absence.start, absence.end):
                return "not taken by an absent queue"
        return None


class Audit:
    def __init__(self, records):
        self._records = records
        self.counts = Counter()
        self.faults = []
        self._check_jobs()
        self._check_memory_jobs()
        self._check_absences()
        self._check_history()
        for hearing in records.received_logs:
            self._check_hearing(hearing)

    def _forbid(self, what, culprits):
        if culprits := sorted(culprits):
            self.faults.append(f"{len(culprits)} {what}: {culprits[:3]} to {culprits[-1]}")

    def _check_stored(self, kind, reader, got):
        records = self._records
        self._forbid(f"confirmed, and lost to {reader}", records.payloads(kind, True) - set(got))
        self._forbid(
            f"refused, yet seen by {reader}", set(got) - records.payloads(kind, True, None)
        )
        self._count_outcomes(kind)

    def _count_outcomes(self, kind):
        for name, outcome in (
            ("confirmed", True),
            ("refused", False),
            ("of unknown outcome", None),
        ):
            self.counts[f"{kind}: {name}"] = len(self._records.payloads(kind, outcome))

    def _check_jobs(self):
        deliveries = self._records.deliveries
        self._check_stored("jobs", "the workers", deliveries)
        done = Counter(payload for _, payload in self._records.done)
        self._forbid("acknowledged twice", (job for job, times in done.items() if times > 1))
        self.counts["jobs: delivered again"] = len(deliveries) - len(set(deliveries))

    def _check_memory_jobs(self):
        records = self._records
        lost = []
        for queue, publish in records.unfinished_copies():
            if excuse := records.excuse(queue, publish):
                self.counts[f"memory: {excuse}"] += 1
            else:
                lost.append((queue, publish.payload))
        self._forbid("confirmed, and lost from memory", lost)

        delivered = records.copies(True, False, None)
        allowed = {
            (queue, each.payload)
            for each in records.publishes("memory")
            for queue in each.queues
            if each.confirmed is not False
        }
        self._forbid("refused, yet delivered from memory", set(delivered) - allowed)
        done = Counter(records.copies(True))
        self._forbid("acknowledged twice", (job for job, times in done.items() if times > 1))
        self._count_outcomes("memory")
        self.counts["memory: delivered"] = len(set(delivered))
        self.counts["memory: delivered again"] = len(delivered) - len(set(delivered))

    def _check_absences(self):
        records = self._records
        told = [(each.queue, each.until) for each in records.consumers if each.was_told]
        self._forbid(
            "times a queue was missing for no reason",
            (
                (queue, time)
                for queue, time in told + records.not_found
                if not any(each.start <= time <= each.end for each in records.absences_of(queue))
            ),
        )
        self._forbid(
            "consumers not told that their queue was gone",
            (
                (each.queue, each.endpoint)
                for absence in records.absences
                for each in records.consumers
                if each.queue == absence.queue
                and each.endpoint in absence.witnesses
                and each.since < absence.start < each.until
                and not each.was_told
            ),
        )
        self.counts["memory: consumers told"] = len(told)

    def _check_history(self):
        histories = self._records.histories
        for endpoint, history in histories.items():
            self._check_stored("kept", endpoint, [payload for _, payload in history])
            pairs = itertools.pairwise(seq for seq, _ in history)
            self._forbid(f"out of order at {endpoint}", (b for a, b in pairs if b <= a))
            self._check_order(endpoint, [payload for _, payload in history])
        differing = {frozenset(each) for each in histories.values()}
        self._forbid(
            "kept, but not alike for all",
            set().union(*differing) - frozenset.intersection(*differing),
        )

    def _check_order(self, endpoint, payloads):
        last = {}
        for payload in payloads:
            stream, number = payload.rsplit("/", 1)
            if int(number) <= last.get(stream, -1):
                self.faults.append(f"{payload} is late or a repeat at {endpoint}")
            last[stream] = int(number)

    def _check_hearing(self, hearing):
        lines = list(hearing.lines)
        heard = [line for line in lines if line != GAP]
        self._check_order(hearing.endpoint, heard)
        self._forbid("never sent", set(heard) - self._records.payloads("live", True, None))
        self.counts["live: delivered"] += len(heard)
        self.counts["live: gap notices"] += len(lines) - len(heard)
        self.counts["live: subscribers disconnected"] += hearing.was_cut

        places = {line: place for place, line in enumerate(lines)}
        for stream in self._records.streams_of("live").values():
            start, hole = 0, []
            for publish in stream:
                if (place := places.get(publish.payload)) is not None:
                    self._explain(hearing, hole, lines[start:place])
                    start, hole = place, []
                elif publish.confirmed and publish.sent > hearing.since:
                    hole.append(publish)
            if not hearing.was_cut:
                self._explain(hearing, hole, lines[start:])

    def _explain(self, hearing, hole, meanwhile):
        if not hole:
            return
        outages = self._records.outages
        if GAP in meanwhile and any(a <= hole[0].sent and hole[-1].sent <= b for a, b in outages):
            self.counts["live: missed, with a gap notice"] += len(hole)
        else:
            why = "for no reason" if GAP in meanwhile else "in silence"
            self._forbid(f"missed {why} at {hearing.endpoint}", (each.payload for each in hole))
