"""Chooses the commands that clients send, and the rights that users have."""

import dataclasses
import itertools
import random

from tests.model import names
from tests.model import operations as ops

WEIGHTS = {
    ops.Publish: 30,
    ops.Settle: 16,
    ops.Transaction: 10,
    ops.Declare: 8,
    ops.Bind: 5,
    ops.Consume: 3,
    ops.List: 3,
    ops.Peek: 2,
    ops.Unbind: 2,
    ops.Keep: 1,
    ops.Purge: 1,
    ops.Drop: 1,
    ops.Redrive: 1,
    ops.Forget: 0.2,
}
REPEATABLE = (ops.Declare, ops.Bind, ops.Unbind, ops.Drop, ops.Keep, ops.Forget)
CONSUMED = [queue for queue in names.SHARED if queue.consumed]
# Queues with a limit are nearly always full, so most publishes go elsewhere.
LIMITED_TOPICS = {topic for queue in names.SHARED if queue.limit for topic in queue.topics}
TOPICS = names.TOPICS + 2 * [topic for topic in names.TOPICS if topic not in LIMITED_TOPICS]
TARGETS = names.SHARED + 2 * [queue for queue in names.SHARED if not queue.limit]


class Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        # Timing decides which jobs a client holds, so choices among them must not shift the rest.
        self._late_random = random.Random(seed)
        self._messages = (f"m{number}" for number in itertools.count(1))
        self._with_ids = []

    def burst(self, client):
        kinds = [kind for kind in WEIGHTS if kind in client.can]
        count = self._random.randint(1, 14)
        chosen = self._random.choices(kinds, [WEIGHTS[kind] for kind in kinds], k=count)
        return [op for kind in chosen if (op := self._make(kind, client))]

    def repeats(self, client, operations):
        """The client's changes to what exists that storage has failed, for another try."""
        return [
            dataclasses.replace(op)
            for op in operations
            if op.client == client.name and "storage" in op.codes and isinstance(op, REPEATABLE)
        ]

    def publish(self, **arguments):
        return ops.Publish(next(self._messages), **arguments)

    def consume(self):
        return ops.Consume(self._random.choice(CONSUMED).name, self._random.randint(1, 6))

    def rights(self, revoked=frozenset()):
        """Each user lacks a few grants, and those that are `revoked`."""
        table = {names.OPERATOR: names.ALL_GRANTS}
        for user in names.USERS:
            lacking = self._random.sample(sorted(names.ALL_GRANTS), self._random.randint(0, 4))
            table[user] = names.ALL_GRANTS - set(lacking) - revoked
        return table

    def _make(self, kind, client):
        choice = self._random.choice
        is_amqp = client.protocol == "amqp"
        queue = choice(names.SHARED)
        match kind:
            case ops.Publish:
                return self._amqp_publish() if is_amqp else self._publish_with_options(client)
            case ops.Settle:
                return self._settle(client)
            case ops.Transaction:
                return self._transaction(client)
            case ops.Declare:
                queue = choice([each for each in names.SHARED if each.by_amqp == is_amqp])
                return kind(queue.name, None if is_amqp else choice(queue.topics))
            case ops.Bind | ops.Unbind:
                return kind(queue.name, choice(queue.topics))
            case ops.Consume:
                return self.consume()
            case ops.Redrive:
                return kind(choice([each for each in CONSUMED if not each.by_amqp]).name)
            case ops.Keep | ops.Forget:
                return kind(choice(names.KEPT_TOPICS))
            case ops.List:
                return kind()
        return kind(queue.name)

    def _amqp_publish(self):
        if self._random.random() < 0.4:
            return self.publish(queue=self._random.choice(TARGETS).name)
        return self.publish(topic=self._random.choice(TOPICS))

    def _publish_with_options(self, client):
        publish = self.publish(topic=self._random.choice(TOPICS))
        if self._random.random() < 0.7:
            return publish
        publish.id = publish.message
        # A publish that was refused is stored nowhere, so its id must not count as a repeat.
        for earlier in self._with_ids:
            if earlier.outcome == ops.REFUSED and earlier.user == client.user:
                publish.id, publish.topic = earlier.id, earlier.topic
                self._with_ids.remove(earlier)
                break
        self._with_ids.append(publish)
        return publish

    def _settle(self, client, in_transaction=False):
        held, verdicts = client.held, ["ack", "ack", "ack", "nack"]
        if client.protocol == "amqp":
            held = [each for each in held if client.needs_transaction(each) == in_transaction]
        if not held:
            may_invent = client.protocol != "amqp" and self._late_random.random() < 0.4
            return ops.Settle("ack") if may_invent else None
        delivery = self._late_random.choice(held)
        client.held.remove(delivery)
        if client.protocol != "amqp" and not names.QUEUES[delivery.queue].by_amqp:
            verdicts.append("dead")
        verdict = self._late_random.choice(verdicts)
        return ops.Settle(verdict, delivery.queue, delivery.message, delivery.handle)

    def _transaction(self, client):
        steps = [self._amqp_publish() for _ in range(self._random.randint(1, 4))]
        for _ in range(self._random.randint(0, 2)):
            if settle := self._settle(client, in_transaction=True):
                steps.insert(self._late_random.randint(0, len(steps)), settle)
        return ops.Transaction(steps)
