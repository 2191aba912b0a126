"""The queues, topics and users that a trial works with. They are few, so that commands collide."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Queue:
    name: str
    topics: tuple  # Those that it may be bound to.
    durable: bool = True
    limit: int = 0
    by_amqp: bool = False  # Only AMQP declares it, and it has no dead letters.
    consumed: bool = False  # The others keep their jobs, so the model knows exactly what they hold.


# Everyone uses these.
SHARED = [
    Queue("jobs", ("t.a", "t.b"), consumed=True),
    Queue("mail", ("t.b", "t.c"), consumed=True),
    Queue("archive", ("t.a", "t.c", "t.small", "t.tiny")),
    Queue("small", ("t.small",), limit=2),
    Queue("extra1", ("t.a", "t.d")),
    Queue("extra2", ("t.c", "t.d")),
    Queue("cache", ("t.b", "t.memory"), durable=False, consumed=True),
    Queue("tiny", ("t.tiny",), durable=False, limit=2),
    Queue("classic", ("t.c", "t.d"), by_amqp=True, consumed=True),
    Queue("capped", ("t.capped",), by_amqp=True, limit=2),
    Queue("transient", ("t.memory",), durable=False, by_amqp=True),
]
# The operator makes the store write with the first, and uses up all room with the others.
PROBE = Queue("probe", ("t.probe",))
DISK_FILLER = Queue("disk-filler", ("t.disk-filler",))
MEMORY_FILLER = Queue("memory-filler", ("t.memory-filler",), durable=False)
# The oldest jobs of the first become dead letters in the second, so together they lose none.
ROLLING = Queue("rolling", ("t.b", "t.d"), by_amqp=True)
OVERFLOW = Queue("overflow", (), by_amqp=True)

QUEUES = {
    queue.name: queue for queue in [*SHARED, PROBE, DISK_FILLER, MEMORY_FILLER, ROLLING, OVERFLOW]
}
TOPICS = sorted({topic for queue in SHARED for topic in queue.topics})
KEPT_TOPICS = ["t.a", "t.d", "t.small"]
ATTEMPTS = KEPT_COUNT = 1_000_000  # Never reached.

OPERATOR = "operator"  # Never loses a right.
USERS = ["ann", "bob"]
PASSWORD = "secret"
# With Argon2's lowest costs, as there are logins after each restart.
PASSWORD_HASH = "$argon2id$v=19$m=8,t=1,p=1$VlWdF1y2JL8RJ0NmjiHpWA$vC+a157e3zqPSknAqfZPVaLJ/jjcNXSoeadJ/OU+2lI"

ADMIN = ("admin", "")
ALL_GRANTS = frozenset(
    [ADMIN]
    + [("queues", queue.name) for queue in QUEUES.values()]
    + [("publish", topic) for queue in QUEUES.values() for topic in queue.topics]
)


def configuration(rights):
    """The broker's file for a table from each user to a set of grants."""
    lines = []
    for user, grants in rights.items():
        lines += ["[[users]]", f'name = "{user}"', f'password_hash = "{PASSWORD_HASH}"']
        lines += ['subscribe = ["#"]', f"admin = {json.dumps(ADMIN in grants)}"]
        for right in ("publish", "queues"):
            names = sorted(name for kind, name in grants if kind == right)
            lines.append(f"{right} = {json.dumps(names)}")
    return "\n".join(lines) + "\n"
