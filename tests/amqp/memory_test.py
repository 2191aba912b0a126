"""What a session holds is counted, and is given back."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from pika import BasicProperties, frame, spec

from tests.amqp.fixture import AmqpTest
from tests.support.broker import wait_until

MIB = 1 << 20


def start_of_message(size):
    return (
        frame.Method(1, spec.Basic.Publish()).marshal() + frame.Header(1, size, BasicProperties()).marshal()
    )


def parts(size):
    return frame.Body(1, bytes(1 << 16)).marshal() * (size >> 16)


class Memory(AmqpTest):
    def setUp(self):
        # Or the address sanitizer would keep what is freed.
        self.enterContext(mock.patch.dict(os.environ, ASAN_OPTIONS="quarantine_size_mb=0"))
        self.start("--threads", "1", "--max-payload", "16MiB")
        self.monitor = self.lines()

    def counted(self, share):
        return int(re.search(rf"memory_{share} (\d+)", "\n".join(self.monitor.run("STATS")))[1])

    def test_a_body_takes_room_as_it_comes_and_not_as_it_is_announced(self):
        wire = self.wire().open()
        wire.send(start_of_message(16 * MIB) + parts(MIB))
        wait_until(lambda: self.counted("input") >= MIB)
        self.assertLess(self.counted("input"), 1.25 * MIB)
        wire.send(parts(14 * MIB))
        wait_until(lambda: self.counted("input") >= 15 * MIB)
        self.assertLess(self.counted("input"), 15.25 * MIB)
        wire.send(parts(MIB))
        wait_until(lambda: self.counted("input") == 0)

    def test_more_large_messages_than_fit_at_once_all_get_through(self):
        self.start("--max-memory", "128MiB", "--max-payload", "4MiB")
        wires = [self.wire().open() for _ in range(24)]
        message = start_of_message(4 * MIB) + parts(4 * MIB)

        def publish(wire):
            wire.call(spec.Confirm.Select())
            wire.send(message)
            return wire.read_method().NAME

        def commit(wire):
            wire.call(spec.Channel.Close(200, "", 0, 0))
            wire.call(spec.Channel.Open())
            wire.call(spec.Tx.Select())
            wire.send(message)
            return wire.call(spec.Tx.Commit()).NAME

        with ThreadPoolExecutor(len(wires)) as pool:
            self.assertEqual(set(pool.map(publish, wires)), {"Basic.Ack"})
            self.assertEqual(set(pool.map(commit, wires)), {"Tx.CommitOk"})

    def test_a_transaction_counts_until_it_ends(self):
        wire = self.wire().open()
        wire.call(spec.Tx.Select())
        for end in (spec.Tx.Commit(), spec.Tx.Rollback(), spec.Channel.Close(200, "", 0, 0)):
            wire.send((start_of_message(MIB) + parts(MIB)) * 3)
            wait_until(lambda: self.counted("input") >= 3 * MIB)
            wire.call(end)
            wait_until(lambda: self.counted("input") == 0)

    def test_consumers_and_unacknowledged_deliveries_count(self):
        wire = self.wire().open()
        wire.call(spec.Queue.Declare(queue="q"))
        before = self.counted("subscriptions")
        empty = frame.Header(1, 0, BasicProperties()).marshal()
        wire.send((frame.Method(1, spec.Basic.Publish(routing_key="q")).marshal() + empty) * 5000)
        wire.call(spec.Basic.Consume(queue="q"))
        for _ in range(5000):
            wire.read_method()
        wait_until(lambda: self.counted("subscriptions") > before + 5000 * 16)
        wire.cast(spec.Basic.Ack(0, multiple=True))
        wait_until(lambda: before < self.counted("subscriptions") < before + 4096)

    def test_a_connection_that_lingers_holds_no_body(self):
        """Each is closed for a bad frame, and keeps its socket open."""

        def peak():
            status = Path(f"/proc/{self.broker.process.pid}/status").read_text()
            return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024

        def leave_one():
            wire = self.wire().open()
            wire.send(start_of_message(16 * MIB) + parts(15 * MIB) + b"\xff" * 8)
            self.assertEqual(wire.next(), "connection 501 FRAME_ERROR")

        idle = peak()
        leave_one()
        cost_of_one = peak() - idle
        for _ in range(12):
            leave_one()
        self.assertLess(peak() - idle, 4 * cost_of_one)
