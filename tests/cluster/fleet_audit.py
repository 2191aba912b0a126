"""Accounts for every message of a run against what docs/cluster.md promises."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

GAP = "(gap)"


@dataclass
class Publish:
    payload: str  # "STREAM/NUMBER"
    sent: float
    confirmed: bool | None = None  # None if the outcome is unknown.


@dataclass
class ReceivedLog:
    """What one connection got through its subscription."""

    endpoint: str
    since: float
    lines: list = field(default_factory=list)
    was_cut: bool = False


class Records:
    def __init__(self):
        self.streams = {}  # "KIND/ENDPOINT/SERIAL": the publishes of one connection.
        self.received_logs = []
        self.histories = {}  # Endpoint: (seq, payload), over all its connections.
        self.deliveries = []  # Of jobs.
        self.done = []  # (endpoint, payload) for each confirmed ACK.
        # Spells, as (start, end), that may cost live messages.
        self.outages = []
        self._serials = itertools.count()

    def add_stream(self, kind, endpoint, stream):
        name = f"{kind}/{endpoint}/{next(self._serials)}"
        self.streams[name] = stream
        return name

    def streams_of(self, prefix):
        return {name: each for name, each in self.streams.copy().items() if name.startswith(prefix)}

    def payloads(self, kind, *outcomes):
        publishes = itertools.chain(*self.streams_of(kind).values())
        return {each.payload for each in publishes if each.confirmed in outcomes}


class Audit:
    def __init__(self, records):
        self._records = records
        self.counts = Counter()
        self.faults = []
        self._check_jobs()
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
        for name, outcome in (
            ("confirmed", True),
            ("refused", False),
            ("of unknown outcome", None),
        ):
            self.counts[f"{kind}: {name}"] = len(records.payloads(kind, outcome))

    def _check_jobs(self):
        deliveries = self._records.deliveries
        self._check_stored("jobs", "the workers", deliveries)
        done = Counter(payload for _, payload in self._records.done)
        self._forbid("acknowledged twice", (job for job, times in done.items() if times > 1))
        self.counts["jobs: delivered again"] = len(deliveries) - len(set(deliveries))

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
