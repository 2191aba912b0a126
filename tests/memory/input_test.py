"""Bytes on their way in."""

import contextlib
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.memory.trial import IDLE_COST, IDLE_COST_OF_TLS, IS_SANITIZED, KIB, MIB, MemoryTrial
from tests.memory.trial import SCALE, at_once, for_each
from tests.support.broker import wait_until
from tests.support.protocol_clients import ALL, Amqp, Frames, Http, Lines, WebSocket

LARGE = b"x" * 4_000_000


class InputTest(MemoryTrial):
    @for_each(Frames, Lines, Http, WebSocket, Amqp)
    def test_messages_that_are_never_finished(self):
        self.start()
        most = memoryview(self.connect().encode_publish("t", LARGE))[:-100_000]

        def send_most(client):
            with contextlib.suppress(ConnectionError):
                client.send(most)

        def is_all_read():
            still_held = self.admin.statistics()["memory_input"] // (len(most) * 9 // 10)
            return self.broker.log().count("unfinished input is full") + still_held >= len(crowd)

        crowd = self.crowd(100)
        at_once(send_most, crowd)
        wait_until(is_all_read)
        self.connect().publish("t", LARGE)

    @for_each(*ALL)
    def test_a_burst_of_large_messages_only_slows_their_publishers(self):
        self.start()
        reader, publishers = self.connect(Lines), self.crowd(50)
        reader.subscribe("t")
        with ThreadPoolExecutor() as pool:
            whole = pool.submit(lambda: all(reader.receive() == LARGE for _ in publishers))
            at_once(lambda client: client.publish("t", LARGE), publishers)
            self.assertTrue(whole.result())
        self.assert_nobody_was_cut_off()

    @for_each(Frames)
    def test_modest_messages_pass_while_large_ones_wait(self):
        self.start()
        message = self.connect().encode_publish("t", LARGE)
        uploads, modest = self.crowd(5), self.connect()

        def upload(client):
            client.send(message[:2_000_000])
            for at in range(2_000_000, len(message), 50_000):
                client.send(message[at : at + 50_000])
                if not passed.is_set():
                    time.sleep(0.05)  # A slow link.
            client.await_confirm()

        passed = threading.Event()
        with ThreadPoolExecutor() as pool:
            done = pool.submit(at_once, upload, uploads)
            wait_until(lambda: self.admin.statistics()["paused_publishers"] > 2)
            modest.publish("t", b"x" * 30_000)
            finished = self.admin.statistics()["messages_in"]
            passed.set()
            done.result()
        self.assertLess(finished, 3)

    @for_each(Lines, WebSocket)
    def test_tls_records_that_are_never_finished(self):
        self.start(budget=32 * MIB, tls=True)
        most_of_a_record = b"\x17\x03\x03\x40\x00" + os.urandom(16_000)
        for client in self.crowd(1200):
            socket.socket.sendall(client.socket, most_of_a_record)
        wait_until(lambda: "unfinished input is full" in self.broker.log())
        # Input counts as stalled after 100 ms. Until then, the largest is closed first.
        # A slow broker goes on reading records, and closing connections, after the first log line.
        first_seen = {}

        def all_have_stalled():
            count = self.admin.statistics()["connections"]
            return time.monotonic() > first_seen.setdefault(count, time.monotonic()) + 0.2

        wait_until(all_have_stalled)
        self.connect().publish("t", b"x" * 100 * KIB)

    @for_each(*ALL)
    def test_an_idle_connection_costs_what_is_stated(self):
        for tls in (False, True):
            self.start(tls=tls)

            def connect(count):
                for client in self.crowd(count):
                    client.publish("t", b"x")
                return self.resident()

            before = connect(50)
            each = (connect(200) - before) / (200 * SCALE)
            print(f"{self.kind.__name__}, idle{' with TLS' if tls else ''}: {each:.0f} B")
            if not IS_SANITIZED:
                self.assertLess(each, IDLE_COST[self.kind] + (IDLE_COST_OF_TLS if tls else 0))
