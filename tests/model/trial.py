"""One seed's run: rounds of pipelined commands, each under another kind of trouble."""

import contextlib
import os
import random
import select
import tempfile
import time
import traceback
from functools import partial
from pathlib import Path
from unittest import mock

from tests.model import names
from tests.model import operations as ops
from tests.model.amqp_driver import AmqpDriver
from tests.model.disk import LOSS, SYNC
from tests.model.frame_driver import FrameDriver
from tests.model.generator import CONSUMED, Generator
from tests.model.http_driver import HttpDriver
from tests.model.line_driver import LineDriver
from tests.model.model import Model, places_of
from tests.model.websocket_driver import WebSocketDriver
from tests.support.broker import PATIENCE, Broker

KIB = 1024
MOST_PROBLEMS_SHOWN = 10  # Later ones mostly follow from the first.
FLAGS = (
    *("--amqp-port", "0", "--max-memory", "64MiB", "--max-payload", "1MiB"),
    *("--http-timeout", "10m"),
)
# The clients, each with the attribute of the broker that has its port.
CLIENTS = [
    (AmqpDriver, "amqp_port"),
    (AmqpDriver, "amqp_port"),
    (FrameDriver, "frame_port"),
    (FrameDriver, "frame_port"),
    (LineDriver, "port"),
    (WebSocketDriver, "http_port"),
    (HttpDriver, "http_port"),
]


def seeds(usual):
    """$HOLLER_MODEL_SEEDS is a seed, or a range such as 1-500."""
    first, _, last = os.environ.get("HOLLER_MODEL_SEEDS", usual).partition("-")
    return range(int(first), int(last or first) + 1)


def run_trial(seed, store_type):
    """Returns the operations, if the model accepts them."""
    with contextlib.ExitStack() as cleanup:
        directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="holler-model-"))
        store = cleanup.enter_context(contextlib.closing(store_type(Path(directory))))
        trial = cleanup.enter_context(contextlib.closing(Trial(seed, store)))
        problems = []
        try:
            trial.run()
        except Exception:  # What came before it may tell why, so the model still has its say.
            problems.append(traceback.format_exc())
            trial.record.give_up_on_answers()
        operations = trial.record.operations
        problems += Model(operations).problems() or find_untried(operations)
        assert not problems, "\n".join(
            ["", *map(repr, operations), "", *trial.logs, *problems[:MOST_PROBLEMS_SHOWN]]
            + [f"{len(problems)} problems; repeat with HOLLER_MODEL_SEEDS={seed}"]
        )
        return operations


def find_untried(operations):
    """A broker that refused nearly everything could fit the model too."""
    done = {(op.client.partition("-")[0], type(op)) for op in operations if op.outcome == ops.DONE}
    kinds = {kind for _, kind in done}
    lacking = {(driver.protocol, ops.Publish) for driver, _ in CLIENTS} - done
    lacking |= {ops.Delivery, ops.Settle, ops.Transaction, ops.Replay} - kinds
    return [f"none of these ever succeeded: {lacking}"] if lacking else []


class Trial:
    def __init__(self, seed, store):
        self.record = ops.Record()
        self.logs = []
        self._random = random.Random(f"rounds {seed}")
        self._generator = Generator(seed)
        self._store = store
        self._disk = store.disk
        self._clients = []
        self._operator = None
        self._everyone_allowed = dict.fromkeys([names.OPERATOR, *names.USERS], names.ALL_GRANTS)
        self.record.note(ops.Reload(self._everyone_allowed))
        threads = 1 if seed % 2 else 3
        with mock.patch.dict(os.environ, store.broker_environment):
            self._broker = Broker(
                *(*FLAGS, *store.broker_flags, "--threads", str(threads)),
                config=names.configuration(self._everyone_allowed),
            )

    def run(self):
        rounds = [self._plain, self._reload, self._hang_up] * 3
        rounds += [self._stall, self._fail, self._kill] * 2
        rounds += [self._stop, lambda: self._fill(names.MEMORY_FILLER)]
        if not self._store.is_shared:
            rounds += [self._lose_writes, lambda: self._fill(names.DISK_FILLER)]
        self._random.shuffle(rounds)
        try:
            self._connect_operator()
            self._set_up_dead_lettering()
            self._set_up()
            for play in rounds:
                play()
                self._await_answers()
            self._restart()
        finally:
            self.logs.append(self._broker.log())
        self._disconnect()
        self._broker.stop()

    def close(self):
        self._disk.heal()
        self._disconnect()
        self._broker.kill()

    # The rounds.

    def _plain(self):
        self._send_bursts()

    def _reload(self):
        self._send_bursts()
        self._set_rights(self._generator.rights())
        self._send_bursts()

    def _hang_up(self):
        self._send_bursts()
        index = self._random.randrange(len(CLIENTS))
        self._clients[index].close()
        self._clients[index] = self._connect(index)

    def _stall(self):
        """Commands pile up behind a commit, and their users lose rights meanwhile."""
        self._disturb(SYNC, stalls=True)
        waiting = self._send_bursts()
        self._set_rights(self._generator.rights())
        waiting += self._send_bursts()
        self._release(waiting)
        self._disk.heal()

    def _fail(self):
        call = self._random.choice(self._store.calls)
        stalls = self._random.random() < 0.5
        # PostgreSQL could not recover from more than one failure.
        failures = 1 if self._store.is_shared else self._random.choice([1, 3, 1_000_000])
        self.record.note(ops.Condition("store-failing", True))
        first = len(self.record.operations)
        self._disturb(call, stalls=stalls, failures=failures)
        waiting = self._send_bursts()
        self._release(waiting if stalls else [])
        self._await_answers()
        self._operate(ops.List())
        self._disk.heal()
        if self._store.is_shared:
            self._insist(self._probe)
        self._go_on_after_failure(first)
        if self._operate(self._probe()).outcome != ops.DONE or self._random.random() < 0.3:
            self._restart()

    def _lose_writes(self):
        """A sync fails, and unlike in the round above, the commit is not there after a restart."""
        self.record.note(ops.Condition("store-failing", True))
        first = len(self.record.operations)
        self._disturb(LOSS, failures=1_000_000)
        self._await_answers()
        self._go_on_after_failure(first)
        self._restart()

    def _kill(self):
        """In the middle of a commit."""
        self._disturb(self._random.choice(self._store.calls), stalls=True)
        self._send_bursts()
        self._restart()

    def _stop(self):
        self._send_bursts()
        self._restart(orderly=True)

    def _fill(self, filler):
        """An AMQP connection is blocked for want of room, and loses rights while it waits."""
        (topic,) = filler.topics
        client = self._clients[self._random.randrange(2)]
        consumed = self._random.choice([queue for queue in CONSUMED if not queue.by_amqp])
        self._set_rights(self._everyone_allowed)
        self._insist(lambda: ops.Declare(consumed.name, consumed.topics[0]))
        self.record.note(ops.Condition("store-failing" if filler.durable else "memory-full", True))
        for size in (256 * KIB, 16 * KIB):
            self._use_up_room(topic, size)

        (blocker,) = client.send([self._generator.publish(topic=topic, padding=192 * KIB)])
        self._wait(lambda: client.is_blocked or blocker not in client.unanswered)
        waiting = client.send([ops.Consume(consumed.name, prefetch=1000)])
        waiting += self._send_bursts()
        own = [op for op in waiting if op.client == client.name and op.grants()]
        revoked = [waiting[0], *self._random.choices(own, k=3)]
        self._operate(ops.List())  # Gives those commands time to arrive.
        self._set_rights(self._generator.rights(set().union(*(op.grants() for op in revoked))))
        self._operate(ops.List())
        if client.is_blocked and blocker in client.unanswered:
            for op in client.unanswered:
                if op.stream == blocker.stream:
                    op.parked_until = self.record.now()

        self._insist(lambda: ops.Purge(filler.name))
        self._await_answers()
        self._insist(lambda: ops.Purge(filler.name))
        self._insist(self._probe)
        self.record.note(ops.Condition("memory-full", False))
        # A consumer that has outlived its right would get some of these.
        self._operator.send([self._generator.publish(topic=consumed.topics[0]) for _ in range(8)])

    # What the rounds are made of.

    def _send_bursts(self):
        sent = []
        for client in self._clients:
            sent += client.send(self._generator.burst(client))
        self._exchange(0)
        return sent

    def _go_on_after_failure(self, first_operation):
        for client in self._clients:
            client.send(self._generator.repeats(client, self.record.operations[first_operation:]))
        self._send_bursts()
        self._await_answers()

    def _set_rights(self, rights):
        self._exchange(0)
        reload = self.record.begin(ops.Reload(rights))
        self._broker.reload(names.configuration(rights))
        self.record.finish(reload)

    def _probe(self):
        return self._generator.publish(topic=names.PROBE.topics[0])

    def _use_up_room(self, topic, size):
        for _ in range(100):
            if self._operate(self._generator.publish(topic=topic, padding=size)).codes:
                return
        raise AssertionError(f"there is no end to the room for {topic}")

    def _disturb(self, call, **how):
        """Returns when a commit, most often one with clients' commands in it, has met the fault."""
        spared = self._random.randint(0, 3 if call == SYNC else 40)
        self._disk.disturb(call, spared, **how)
        self._send_bursts()
        deadline = time.monotonic() + PATIENCE
        while not self._disk.was_disturbed():
            assert time.monotonic() < deadline, "the store does not write or sync"
            self._operator.send([self._probe()])
            self._wait(lambda: self._disk.was_disturbed() or not self._operator.unanswered)

    def _release(self, sent_while_stalled):
        self._exchange(0.02)  # A broker that confirms too early gets a chance to.
        now = self.record.now()
        for op in sent_while_stalled:
            for each in [op, *getattr(op, "steps", [])]:
                each.stalled_until = now
                # PostgreSQL may have stalled on a commit that no command waits for.
                if op.end > now and not self._store.is_shared:
                    each.parked_until = now
        self._disk.release()

    def _restart(self, orderly=False):
        process = self._broker.process
        assert process.poll() is None, "the broker has died"
        process.terminate() if orderly else process.kill()
        self._wait(lambda: not any(each.is_open for each in self._connections()), may_end=True)
        assert process.wait(PATIENCE) == 0 or not orderly, "the broker did not stop cleanly"
        self._clients = []
        self._disk.heal()
        self._store.forget_broker()
        self.record.give_up_on_answers()
        self.record.note(ops.Restart("stopped" if orderly else "killed"))
        self.logs.append(self._broker.log())
        with mock.patch.dict(os.environ, self._store.broker_environment):
            self._broker.start()
        self._connect_operator()
        self._audit()
        self._set_up()

    def _connect_operator(self):
        # On a busy machine, a broker may find its database too slow at any time.
        self.record.note(ops.Condition("store-failing", self._store.is_shared))
        self._operator = FrameDriver(self.record, self._broker.frame_port, names.OPERATOR)
        self._insist(lambda: ops.Declare(names.PROBE.name, *names.PROBE.topics))

    def _audit(self):
        """Reads all that is stored, while nothing else runs."""
        # In a shared store, the jobs that the last broker held come back a moment after the start.
        listing = self._insist(ops.List, lambda op: op.outcome == ops.DONE and op.held == 0)
        for queue in names.SHARED + [names.PROBE]:
            for place in places_of(queue.name):
                if place in listing.counts:
                    self._insist(partial(ops.Peek, place)).is_audit = True
        for topic in names.KEPT_TOPICS:
            self._insist(partial(ops.Replay, topic), lambda op: "storage" not in op.codes)

    def _set_up_dead_lettering(self):
        """As the operator, since dead letters move with the rights of their queue's declarer."""
        client = AmqpDriver(self.record, self._broker.amqp_port, names.OPERATOR)
        self._clients = [client]
        for queue in (names.OVERFLOW, names.ROLLING):
            self._insist(partial(ops.Declare, queue.name), client=client)
            for topic in queue.topics:
                self._insist(partial(ops.Bind, queue.name, topic), client=client)
        client.close()

    def _set_up(self):
        """Makes most of what can exist, so that most commands find something to work on."""
        self._clients = [self._connect(index) for index in range(len(CLIENTS))]
        for filler in (names.DISK_FILLER, names.MEMORY_FILLER):
            self._insist(partial(ops.Declare, filler.name, *filler.topics))
        wanted = [ops.Keep(topic) for topic in names.KEPT_TOPICS]
        for queue in names.SHARED:
            if queue.by_amqp:
                self._clients[0].send([ops.Declare(queue.name)])
            else:
                wanted += [ops.Declare(queue.name, topic) for topic in queue.topics]
        self._operator.send([op for op in wanted if self._random.random() < 0.7])
        self._await_answers()
        for client in self._clients:
            if ops.Consume in client.can:
                client.send([self._generator.consume()])
        self._await_answers()

    # Connections.

    def _connect(self, index):
        driver, port = CLIENTS[index]
        return driver(self.record, getattr(self._broker, port), names.USERS[index % 2])

    def _connections(self):
        return [*self._clients, self._operator] if self._operator else []

    def _disconnect(self):
        for connection in self._connections():
            connection.close()

    def _operate(self, op, client=None):
        client = client or self._operator
        client.send([op])
        self._wait(lambda: op not in client.unanswered)
        return op

    def _insist(self, make, is_good=lambda op: op.outcome == ops.DONE, client=None):
        deadline = time.monotonic() + PATIENCE
        while not is_good(op := self._operate(make(), client)):
            assert time.monotonic() < deadline, f"gave up repeating {op}"
            time.sleep(0.05)
        return op

    def _await_answers(self):
        self._wait(lambda: not any(each.unanswered for each in self._connections()))

    def _wait(self, condition, may_end=False):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            for each in self._connections():
                assert each.is_open or may_end, f"the broker closed {each.name}: {each.farewell}"
            waiting = [op for each in self._connections() for op in each.unanswered[:1]]
            assert time.monotonic() < deadline, f"gave up waiting, with no answer to {waiting}"
            self._exchange(0.005)

    def _exchange(self, seconds):
        connections = {each.socket: each for each in self._connections() if each.is_open}
        with_output = [socket for socket, each in connections.items() if each.output]
        readable, writable, _ = select.select(connections, with_output, [], seconds)
        for socket in writable:
            connections[socket].write()
        for socket in readable:
            connections[socket].read()
