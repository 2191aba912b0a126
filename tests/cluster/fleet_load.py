"""Clients that keep a cluster busy, come back when they are cut off, and record all they see."""

import socket
import threading
import time
from collections import deque

from tests.cluster.fleet_audit import GAP, Consumer, Delivery, Publish, ReceivedLog, Records

PACE = 0.02  # Seconds between one publisher's messages.
SILENCE = 8  # After this many, a client takes its connection for dead.
WORK = 0.1  # How long a worker holds a job.
MEMORY_PACE = 0.05  # The same as PACE, for queues in memory.
DELAY = "300ms"


class Broken(Exception):
    pass


class Lines:
    """A connection in raw mode."""

    def __init__(self, address, timeout=SILENCE):
        self._socket = socket.create_connection(address, 2)
        self._socket.settimeout(timeout)
        self._input = self._socket.makefile("r", encoding="utf-8")

    def __enter__(self):
        try:
            self.run("MODE raw")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._input.close()
        self._socket.close()

    def send(self, line):
        self._socket.sendall(line.encode() + b"\n")

    def read(self):
        while (line := self._input.readline()).startswith("NOTICE draining"):
            pass
        if not line.endswith("\n") or line.startswith("-ERR shutting-down"):
            raise Broken(line)
        return line[:-1]

    def ask(self, command):
        self.send(command)
        return self.read()

    def run(self, command):
        if not (answer := self.ask(command)).startswith("+OK"):
            raise Broken(f"{command}: {answer}")


def parse_delivery(line):
    """The attributes and the payload of a MESSAGE or a JOB."""
    head, _topic, payload = line.split(" ", 2)
    return dict(each.split("=") for each in head.split(";")[1:]), payload


def outcome_of(answer):
    return None if "the outcome is unknown" in answer else answer.startswith("+OK")


class Clients:
    """Each has a thread, and connects again whenever its connection ends."""

    def __init__(self, records):
        self.records = records
        self._crashes = []
        self._publishing = self._running = True
        self._publishers, self._others = [], []

    def stop_publishing(self):
        self._publishing = False
        for thread in self._publishers:
            thread.join()

    def stop(self):
        self._publishing = self._running = False
        assert not self._crashes, self._crashes

    def _start(self, goes_on, address, role, *arguments):
        def persist():
            while goes_on():
                try:
                    with Lines(address) as lines:
                        role(lines, *arguments)
                except (Broken, OSError):
                    time.sleep(0.1)
                except Exception as crash:
                    self._crashes.append(crash)
                    raise

        thread = threading.Thread(target=persist, daemon=True)
        thread.start()
        return thread


class Load(Clients):
    """At each endpoint: three publishers, a subscriber, a reader of history, and a worker."""

    def __init__(self, endpoints):
        super().__init__(Records())
        with Lines(next(iter(endpoints.values()))) as admin:
            admin.run("QUEUE;attempts=1000 work jobs.#")
            admin.run("KEEP;count=1000000 kept.#")
        self._publishers = [
            self._start(lambda: self._publishing, address, self._publish, endpoint, kind)
            for endpoint, address in endpoints.items()
            for kind in ("live", "jobs", "kept")
        ]
        self._others = [
            self._start(lambda: self._running, address, role, endpoint)
            for endpoint, address in endpoints.items()
            for role in (self._listen, self._read_history, self._work)
        ]

    def _publish(self, lines, endpoint, kind):
        stream = []
        name = self.records.add_stream(kind, endpoint, stream)
        while self._publishing:
            publish = Publish(f"{name}/{len(stream)}", time.monotonic())
            stream.append(publish)
            answer = lines.ask(f"PUBLISH {kind}.{endpoint} {publish.payload}")
            publish.confirmed = outcome_of(answer)
            time.sleep(PACE)

    def _listen(self, lines, endpoint):
        lines.run("SUBSCRIBE live.#")
        hearing = ReceivedLog(endpoint, time.monotonic())
        self.records.received_logs.append(hearing)
        try:
            while self._running:
                line = lines.read()
                hearing.lines.append(
                    GAP if line.startswith("NOTICE gap") else parse_delivery(line)[1]
                )
        except (Broken, OSError):
            hearing.was_cut = self._publishing
            raise

    def _read_history(self, lines, endpoint):
        history = self.records.histories.setdefault(endpoint, [])
        lines.run(f"SUBSCRIBE;after={history[-1][0] if history else 0} kept.#")
        while self._running:
            if not (line := lines.read()).startswith("NOTICE"):
                attributes, payload = parse_delivery(line)
                history.append((int(attributes["seq"]), payload))

    # Each PONG is a tick of its clock, so that it always holds some jobs when a fault comes.
    def _work(self, lines, endpoint):
        lines.run("CONSUME;prefetch=50 work")
        held, acknowledged = [], deque()
        lines.send("PING")
        while self._running:
            line = lines.read()
            if line.startswith("JOB"):
                attributes, payload = parse_delivery(line)
                held.append((attributes["id"], payload))
                self.records.deliveries.append(payload)
            elif line == "PONG":
                time.sleep(WORK)
                acknowledged.extend(payload for _, payload in held)
                lines.send("".join(f"ACK {job}\n" for job, _ in held) + "PING")
                held.clear()
            elif line.startswith("+OK"):
                self.records.done.append((endpoint, acknowledged.popleft()))
            elif line.startswith("-ERR"):
                acknowledged.popleft()


class MemoryLoad(Clients):
    """A queue in memory at each broker, with a publisher and a worker at each endpoint.

    One more publisher at each endpoint has a topic that all the queues take. No client declares a
    queue, so its home is known until a broker stops and hands it over.
    """

    def __init__(self, records, endpoints, brokers, name):
        super().__init__(records)
        self._endpoints, self._common_topic = endpoints, name
        self.homes = {}
        for number, broker in enumerate(brokers, 1):
            self.declare(f"{name}.{number}", broker)
        queues = tuple(self.homes)
        self._publishers = [
            self._start(lambda: self._publishing, address, self._publish, endpoint, targets)
            for endpoint, address in endpoints.items()
            for targets in (*zip(queues), queues)
        ]
        self._others = [
            self._start(lambda: self._running, address, self._work, endpoint, queue)
            for endpoint, address in endpoints.items()
            for queue in queues
        ]

    def declare(self, queue, broker):
        with Lines(self._endpoints[broker]) as admin:
            for pattern in (queue, self._common_topic):
                admin.run(f"QUEUE;memory;attempts=1000 {queue} {pattern}")
        self.homes[queue] = broker

    def stop_working(self):
        self.stop()
        for thread in self._others:
            thread.join()

    # A publish with a delay is refused if no queue takes it, so its confirm shows that the queue
    # was there. The delay also leaves jobs in the queue, which no worker has seen, at every fault.
    def _publish(self, lines, endpoint, queues):
        is_mandatory = len(queues) == 1
        verb = f"PUBLISH;delay={DELAY} {queues[0]}"
        if not is_mandatory:
            verb = f"PUBLISH {self._common_topic}"
        stream = []
        name = self.records.add_stream("memory", endpoint, stream)
        while self._publishing:
            payload = f"{name}/{len(stream)}"
            publish = Publish(payload, time.monotonic(), queues=queues, is_mandatory=is_mandatory)
            stream.append(publish)
            answer = lines.ask(f"{verb} {payload}")
            publish.answered = time.monotonic()
            publish.confirmed = outcome_of(answer)
            if answer.startswith("-ERR no-queue"):
                self.records.not_found.append((queues[0], publish.answered))
            time.sleep(MEMORY_PACE)

    def _work(self, lines, endpoint, queue):
        answer = lines.ask(f"CONSUME;prefetch=50 {queue}")
        if answer.startswith("-ERR no-queue"):
            self.records.not_found.append((queue, time.monotonic()))
        if not answer.startswith("+OK"):
            raise Broken(answer)
        consumer = Consumer(endpoint, queue, time.monotonic())
        self.records.consumers.append(consumer)
        try:
            self._consume(lines, consumer)
        finally:
            consumer.until = time.monotonic()

    def _consume(self, lines, consumer):
        held, acknowledged = {}, deque()
        lines.send("PING")
        while self._running:
            line = lines.read()
            if line.startswith("JOB"):
                attributes, payload = parse_delivery(line)
                held[attributes["id"]] = delivery = Delivery(payload)
                consumer.deliveries.append(delivery)
            elif line == "PONG":
                time.sleep(WORK)
                for delivery in held.values():
                    delivery.acknowledged = None
                    acknowledged.append(delivery)
                lines.send("".join(f"ACK {job}\n" for job in held) + "PING")
                held.clear()
            elif line.startswith("NOTICE no-queue"):
                consumer.was_told = True
                return
            elif line.startswith(("+OK", "-ERR")):
                acknowledged.popleft().acknowledged = outcome_of(line)
