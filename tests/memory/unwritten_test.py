"""Messages that wait for storage."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pika import spec

from tests.memory.trial import MemoryTrial, at_once, for_each
from tests.model.disk import SYNC, Disk
from tests.support.broker import wait_until
from tests.support.protocol_clients import ALL, Amqp, Lines

LARGE = b"x" * 4_000_000


class UnwrittenTest(MemoryTrial):
    @for_each(*ALL)
    def test_publishers_wait_for_a_disk_that_stalls(self):
        disk = Disk(Path(self.cleanup.enter_context(tempfile.TemporaryDirectory())))
        self.start(environment=disk.environment)
        self.cleanup.callback(disk.heal)
        self.admin.run("QUEUE jobs t")
        publishers = self.crowd(40)
        disk.disturb(SYNC, stalls=True)
        with ThreadPoolExecutor() as pool:
            done = pool.submit(at_once, lambda each: each.publish("t", LARGE), publishers)
            try:
                wait_until(disk.was_disturbed)
                wait_until(
                    lambda: self.admin.statistics()["paused_publishers"] > len(publishers) * 3 // 4
                )
            finally:
                disk.heal()
            done.result()
        self.assertIn(f"jobs waiting={len(publishers)} ", self.admin.run("QUEUES")[0])

    @for_each(Amqp)
    def test_publishers_wait_for_room_in_a_queue_in_memory(self):
        self.start()
        reader, publishers = self.connect(), self.crowd(40)
        reader.subscribe("t")
        with ThreadPoolExecutor() as pool:
            whole = pool.submit(lambda: all(reader.receive() == LARGE for _ in publishers))
            at_once(lambda client: client.publish("t", LARGE), publishers)
            self.assertTrue(whole.result())

    @for_each(Amqp)
    def test_publishes_that_stay_blocked_are_bounded_and_hold_up_nobody_else(self):
        self.start("--max-stall", "300ms")
        self.connect().call(spec.Queue.Declare(queue="unread"), spec.Queue.DeclareOk)
        publishers = self.crowd(40)
        message = publishers[0].encode_publish("unread", LARGE, exchange="")
        at_once(lambda client: client.send(message), publishers)
        self.connect(Lines).publish("elsewhere", LARGE)
        wait_until(lambda: self.admin.statistics()["paused_publishers"] == 0)
        for client in publishers:
            client.close()
