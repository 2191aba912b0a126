"""The broker's promises, as checks on the record of a trial.

Clients run at once, so the record does not say in which order overlapping commands ran, nor whether
those with an unknown outcome did. The model therefore works out, for each command, what may have
been true while it ran. An answer is wrong if it fits none of that. No check depends on timing.

A *place* is a queue, its dead letters, or the history of one topic. The place ROLLING includes its
OVERFLOW.
"""

import bisect
import copy
import itertools
from collections import Counter, defaultdict

from tests.model import operations as ops
from tests.model.facts import Change, Facts, possible
from tests.model.names import ADMIN, KEPT_TOPICS, OVERFLOW, QUEUES, ROLLING
from tests.model.operations import DONE, REFUSED, UNKNOWN

# A peek stops at 1,000 jobs or about 256 KiB.
LARGEST_WHOLE_PEEK = 1000
LARGEST_PEEKED_PADDING = 100_000


def history(topic):
    return f"the history of {topic}"


def places_of(queue):
    return [queue] if QUEUES[queue].by_amqp else [queue, f"{queue}.dead"]


def place_of(op):
    return history(op.topic) if isinstance(op, (ops.Keep, ops.Forget, ops.Replay)) else op.queue


def is_durable(place):
    queue = QUEUES.get(place.removesuffix(".dead"))
    return queue is None or queue.durable


def topics_of(place):
    return QUEUES[place].topics if place in QUEUES else ()


def during(op, start):
    """The part of `op` that is after `start`."""
    part = copy.copy(op)
    part.start = max(op.start, start)
    return part


class Model:
    def __init__(self, operations):
        self._operations = operations
        self._facts = Facts()
        self._messages = defaultdict(set)  # For each place, all that may ever have been in it.
        self._routes = {}  # For each publish, whether it was certainly due in each place.
        self._problems = []
        self._publishes = {op.message: op for op in self._all(ops.Publish)}
        self._restarts = [op.start for op in self._all(ops.Restart)]
        self._consumers = [op for op in self._all(ops.Consume) if op.outcome != REFUSED]
        self._seen = set()  # The publishes and transactions of which some message was seen.
        self._note_sightings()
        for op in operations:
            self._apply_to_catalog(op)
        for op in operations:
            self._apply_to_messages(op)
        for op in self._all(ops.Redrive):
            self._apply_redrive(op)

    def problems(self):
        """Returns a sentence for each broken promise, with the operations that show it."""
        for op in self._operations:
            if op.codes and getattr(op, "transaction", None) is None:
                self._check_error(op)
            if op.outcome == DONE:
                self._check_success(op)
        self._check_acks()
        self._check_seqs()
        return self._problems

    def _all(self, kind):
        return [op for op in self._operations if isinstance(op, kind)]

    def _report(self, sentence, *involved):
        self._problems.append("\n    ".join([sentence, *map(repr, involved)]))

    # What each operation changes.

    def _note_sightings(self):
        for op in self._all((ops.Delivery, ops.Peek, ops.Replay)):
            for message in [op.message] if isinstance(op, ops.Delivery) else op.messages:
                if publish := self._publishes.get(message):
                    self._seen.add(publish.transaction or publish)
                    publish.end = min(publish.end, op.end)  # Its answer may be read later.

    def _apply_to_catalog(self, op):
        change = self._facts.change
        match op:
            case ops.Declare():
                for place in places_of(op.queue):
                    change(("exists", place), op, True)
                change(("bound", op.queue, op.topic), op, True)
            case ops.Bind() | ops.Unbind():
                change(("bound", op.queue, op.topic), op, isinstance(op, ops.Bind))
            case ops.Keep():
                change(("exists", place_of(op)), op, True)
            case ops.Forget():
                self._remove(op, [place_of(op)])
            case ops.Drop():
                self._remove(op, places_of(op.queue))
            case ops.Restart():
                for queue in QUEUES.values():
                    if not queue.durable:
                        self._remove(op, places_of(queue.name))
            case ops.Purge():
                change(("holds", op.queue), op, False, not self._may_be_consumed(op.queue, op))
            case ops.Reload():
                for user, grants in op.rights.items():
                    change(("rights", user), op, grants)
            case ops.Condition():
                change(op.name, op, op.holds)

    def _remove(self, op, places):
        for place in places:
            self._facts.change(("exists", place), op, False)
            self._facts.change(("holds", place), op, False)
            for topic in topics_of(place):
                self._facts.change(("bound", place, topic), op, False)

    def _apply_to_messages(self, op):
        match op:
            case ops.Publish():
                self._routes[op] = self._route(op)
                if True in self._permitted(op, op.parked_until):
                    for place, is_certain in self._routes[op].items():
                        self._put(op, place, op.message, is_certain)
            case ops.Settle(verdict="ack" | "dead") if op.queue:
                self._facts.change(("holds", op.queue, op.message), op, False)
                if op.verdict == "dead":
                    self._put(op, f"{op.queue}.dead", op.message)
            case ops.Peek(is_audit=True) | ops.Replay() if self._shows_all(op):
                # From here on, nothing about this place is unknown.
                place, shown = place_of(op), set(op.messages)
                for message in self._messages[place]:
                    self._facts.change(("holds", place, message), op, message in shown)

    def _apply_redrive(self, op):
        dead = f"{op.queue}.dead"
        must, may = self._contents(dead, op)
        for message in may:
            self._facts.change(("holds", dead, message), op, False, message in must)
            self._put(op, op.queue, message, message in must)

    def _put(self, op, place, message, is_certain=True):
        if op.outcome != REFUSED:
            self._messages[place].add(message)
            self._facts.change(("holds", place, message), op, True, is_certain)

    def _route(self, publish):
        if publish.queue:
            keys = {publish.queue: ("exists", publish.queue)}
        else:
            takers = [queue.name for queue in QUEUES.values() if publish.topic in queue.topics]
            keys = {name: ("bound", name, publish.topic) for name in takers}
            if publish.topic in KEPT_TOPICS:
                keys[history(publish.topic)] = ("exists", history(publish.topic))
        found = {place: self._facts.possible(key, publish) for place, key in keys.items()}
        return {place: values == {True} for place, values in found.items() if True in values}

    # What may have been true while an operation ran.

    def _may(self, key, op, value=True):
        return value in self._facts.possible(key, op)

    def _possible_grants(self, op):
        return self._facts.possible(("rights", op.user), op)

    def _permitted(self, op, not_before=0):
        if not op.grants():
            return {True}
        return {bool(each & op.grants()) for each in self._possible_grants(during(op, not_before))}

    def _may_be_consumed(self, queue, op):
        run = bisect.bisect(self._restarts, op.start)
        return any(
            each.queue == queue
            and bisect.bisect(self._restarts, each.start) == run
            and not op.precedes(each)
            for each in self._consumers
        )

    def _shows_all(self, op):
        if op.outcome != DONE or isinstance(op, ops.Replay):
            return op.outcome == DONE
        shown = [self._publishes[each] for each in op.messages if each in self._publishes]
        return (
            len(shown) < LARGEST_WHOLE_PEEK
            and sum(each.padding for each in shown) < LARGEST_PEEKED_PADDING
            and not self._may_be_consumed(op.queue, op)
        )

    def _holds(self, place, message, op):
        changes = self._facts.changes(("holds", place), ("holds", place, message))
        if getattr(op, "is_audit", False):
            changes += [
                Change(each.op, each.value, is_certain=True)
                for each in changes
                if each.op.outcome == UNKNOWN and self._is_proven(each.op, place)
            ]
        return possible(changes, op)

    def _is_proven(self, op, place):
        """A publish or a transaction is all or none, so if a part was seen, the rest happened."""
        if isinstance(op, ops.Publish):
            return (op.transaction or op) in self._seen and self._routes[op].get(place)
        return isinstance(op, ops.Settle) and op.transaction in self._seen

    def _contents(self, place, op):
        """The messages that must have been there, and those that may have been."""
        found = {
            message: self._holds(place, message, op)
            for message in self._messages[place]
            if self._publishes[message].start < op.end
        }
        return (
            {message for message, values in found.items() if values == {True}},
            {message for message, values in found.items() if True in values},
        )

    def _may_be_full(self, place, op):
        if not is_durable(place) and self._may("memory-full", op):
            return True
        limit = QUEUES[place].limit if place in QUEUES else 0
        # A transaction's own messages count, although they are refused.
        own = sum(place in self._routes.get(step, ()) for step in getattr(op, "steps", [])[:-1])
        return limit > 0 and len(self._contents(place, op)[1]) + own >= limit

    def _reasons_to_refuse(self, op, whole=None):
        """The error codes that could be true of `op`, which may be a step of `whole`."""
        reasons = {"denied"} if False in self._permitted(op) else set()
        is_failing = self._may("store-failing", op)
        if is_failing:
            reasons.add("storage")

        # A failed commit undoes commands that others in it were refused for.
        def add(code, is_possible):
            if is_failing or is_possible:
                reasons.add(code)

        match op:
            case ops.Transaction():
                reasons.update(*(self._reasons_to_refuse(step, op) for step in op.steps))
            case ops.Publish():
                routes = self._routes[op]
                add("queue-full", any(self._may_be_full(each, whole or op) for each in routes))
            case ops.Settle():
                add("no-job", op.queue is None or False in self._holds(op.queue, op.message, op))
            case ops.Forget() | ops.Replay():
                add("not-kept", self._may(("exists", place_of(op)), op, False))
            case ops.Declare():
                pass
            case ops.OnQueue():
                add("no-queue", self._may(("exists", op.queue), op, False))
        if isinstance(op, ops.Unbind):
            add("not-subscribed", self._may(("bound", op.queue, op.topic), op, False))
        return reasons

    # The checks.

    def _check_error(self, op):
        if not op.codes & self._reasons_to_refuse(op):
            self._report("this command had no cause for this error:", op, *getattr(op, "steps", []))

    def _check_success(self, op):
        self._check_rights(op)
        match op:
            case ops.Publish():
                self._check_synced(op, [place for place, due in self._routes[op].items() if due])
            case ops.Settle(queue=None):
                self._report("a job that was never delivered was settled:", op)
            case ops.Settle(verdict="ack" | "dead") if op.transaction is None:
                self._check_synced(op, [op.queue])
            case ops.Delivery():
                self._check_shown(op, op.queue, [op.message])
            case ops.Peek() | ops.Replay():
                self._check_listed_messages(op, place_of(op))
            case ops.Purge():
                self._check_exists(op, op.queue)
                self._check_count(op, op.queue, op.count, not self._may_be_consumed(op.queue, op))
            case ops.Redrive():
                self._check_exists(op, op.queue)
                self._check_count(op, f"{op.queue}.dead", op.count)
            case ops.List():
                self._check_listed_queues(op)

    def _check_rights(self, op):
        not_before = op.parked_until
        if isinstance(op, ops.Delivery) and op.message in self._publishes:
            not_before = max(not_before, self._publishes[op.message].start)
        if isinstance(op, ops.Publish) and not any(self._routes[op].values()):
            if op.queue:
                return  # It takes no right to send to a queue that does not exist.
            not_before = 0  # If nothing stores it, only its answer has waited.
        if True not in self._permitted(op, not_before):
            self._report(f"{op.user} had no right to this, which ran after {not_before}:", op)

    def _check_synced(self, op, places):
        if op.end < op.stalled_until and any(map(is_durable, places)):
            self._report("this was confirmed while the disk was stalled:", op)

    def _check_exists(self, op, place):
        if not self._may(("exists", place), op):
            self._report(f"{place} should not exist:", op)

    def _check_shown(self, op, place, messages):
        for message in messages:
            if True not in self._holds(place, message, op):
                self._report(f"{message} should not be in {place}:", *self._trace(message), op)

    def _check_listed_messages(self, op, place):
        self._check_exists(op, place)
        self._check_shown(op, place, op.messages)
        if len(set(op.messages)) < len(op.messages):
            self._report(f"a message is twice in {place}:", op)
        if self._shows_all(op):
            for message in sorted(self._contents(place, op)[0] - set(op.messages)):
                self._report(f"{message} is missing from {place}:", *self._trace(message), op)
        # Dead letters are in the order of their deaths, and a redrive puts them last.
        dead = self._messages[place.removesuffix(".dead") + ".dead"]
        shown = [self._publishes.get(each) for each in op.messages if each not in dead]
        for first, second in itertools.pairwise(filter(None, shown)):
            if second.precedes(first):
                self._report(f"these are out of order in {place}:", second, first, op)

    def _check_listed_queues(self, op):
        all_grants = self._possible_grants(op)
        for queue in QUEUES.values():
            may_see = {bool(grants & {ADMIN, ("queues", queue.name)}) for grants in all_grants}
            for place in places_of(queue.name):
                if place not in op.counts:
                    if may_see == {True} and not self._may(("exists", place), op, False):
                        self._report(f"{place} is not listed:", op)
                    continue
                if may_see == {False}:
                    self._report(f"{op.user} had no right to see {place}:", op)
                self._check_exists(op, place)
                if queue not in (ROLLING, OVERFLOW):
                    self._check_count(op, place, op.counts[place])
        counts = [op.counts.get(queue.name) for queue in (ROLLING, OVERFLOW)]
        if None not in counts:
            self._check_count(op, ROLLING.name, sum(counts))

    def _check_count(self, op, place, count, counts_all=True):
        must, may = self._contents(place, op)
        least, most = len(must) if counts_all else 0, len(may)
        if place in QUEUES and QUEUES[place].limit:
            most = min(most, QUEUES[place].limit)
        if not least <= count <= most:
            self._report(f"the count for {place} should be {least} to {most}, not {count}:", op)

    def _check_acks(self):
        finishing = [op for op in self._all(ops.Settle) if op.verdict == "ack" and op.queue]
        times = Counter((op.queue, op.message) for op in finishing if op.outcome == DONE)
        for (queue, message), count in times.items():
            if count > 1:
                self._report(f"{message} was finished twice in {queue}:", *self._trace(message))

    def _check_seqs(self):
        message_at, seq_of = {}, {}
        for op in self._all(ops.Replay):
            if op.seqs != sorted(set(op.seqs)):
                self._report("the seqs of a replay do not rise:", op)
            for seq, message in zip(op.seqs, op.messages, strict=True):
                if message_at.setdefault(seq, message) != message:
                    self._report(f"seq {seq} is used for both {message_at[seq]} and {message}:", op)
                if seq_of.setdefault(message, seq) != seq:
                    self._report(f"the seq of {message} has changed from {seq_of[message]}:", op)

    def _trace(self, message):
        return [op for op in self._operations if getattr(op, "message", None) == message]
