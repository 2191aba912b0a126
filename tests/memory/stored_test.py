"""Jobs and replays, which go out only as memory allows."""

from tests.memory.trial import MIB, MemoryTrial, at_once, for_each
from tests.support.protocol_clients import Amqp, Frames, Http, Lines, WebSocket


class StoredTest(MemoryTrial):
    @for_each(Frames, Lines, WebSocket, Amqp)
    def test_slow_workers_with_large_jobs_and_one_attempt(self):
        self.start()
        workers, payload = self.crowd(50), b"x" * 2 * MIB
        self.admin.run("QUEUE;attempts=1 jobs t")
        for _ in workers:
            self.admin.publish("t", payload)

        def work(worker):
            worker.link.rate = 1_300_000
            worker.consume("jobs")
            is_whole = worker.receive() == payload
            worker.finish("jobs")
            return is_whole

        self.assertTrue(all(at_once(work, workers)))
        for queue in self.admin.run("QUEUES"):
            self.assertIn("waiting=0 delayed=0 held=0", queue)
        self.assert_nobody_was_cut_off()

    @for_each(Lines, Frames, Http, WebSocket)
    def test_many_readers_replay_one_large_message(self):
        self.start()
        payload = b"x" * 4_000_000
        self.admin.run("KEEP t")
        self.admin.publish("t", payload)

        def replay(reader):
            reader.link.rate = 8_000_000
            reader.replay("t")
            return reader.receive() == payload

        self.assertTrue(all(at_once(replay, self.crowd(60))))
        self.assert_nobody_was_cut_off()

    @for_each(Lines)
    def test_readers_that_stall_do_not_keep_jobs_from_the_others(self):
        self.start("--max-stall", "1s")
        payload = b"x" * 4_000_000
        self.admin.run("KEEP t")
        self.admin.run("QUEUE jobs t")
        self.admin.publish("t", payload)
        for reader in self.crowd(20):
            reader.replay("t")
        worker = self.connect()
        worker.consume("jobs")
        self.assertTrue(worker.receive() == payload)
        self.broker.await_log("read too little")
