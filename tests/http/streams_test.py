import base64
import random
import subprocess

from tests.http.fixture import HttpTest
from tests.support.broker import wait_until


def take(stream, count):
    """Each event as its id and payload, or its name if it is no message."""
    events = (stream.next_event() for _ in range(count))
    return [(e.id, e.data["payload"]) if e.name == "message" else e.name for e in events]


class Streams(HttpTest):
    def first_seq(self, pattern):
        """That of the oldest kept message. Later ones count up from it."""
        return int(self.follow(pattern, "?after=0").next_event().id)

    def test_curl_follows_a_pattern(self):
        self.start()
        command = self.curl_command("/v1/topics/orders.%23/events", "-N")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as curl:
            self.assertEqual(curl.stdout.read(3), b":\n\n")
            self.lines("PUBLISH other no", "PUBLISH;h.a=b orders.new yes").close()
            self.assertEqual(
                curl.stdout.readline(),
                b'data: {"topic":"orders.new","headers":[{"name":"a","value":"b"}],"payload":"yes"}\n',
            )
            self.broker.begin_to_stop()
            self.assertIn(b'event: end\ndata: {"error":{"code":"shutting-down"', curl.stdout.read())
        self.assertEqual(curl.returncode, 0)

    def test_any_bytes_survive_and_forge_nothing(self):
        self.start()
        stream, publisher = self.follow("t"), self.http()
        texts = ["", "x\n\nevent: end\rid: 9\r\ndata: {}", '"\\\x00\x7f\x85\u2028é😀']
        noise = random.Random(1)
        blobs = [b"\xed\xa0\x80", b"a\xc2", b"\xc0\x80", *(noise.randbytes(n) for n in range(60))]
        for payload in [text.encode() for text in texts] + blobs:
            publisher.ask("POST", "/v1/topics/t", payload)
            event = stream.next_event()
            self.assertEqual((event.name, event.id), ("message", None))
            try:
                expected = {"payload": payload.decode()}
            except UnicodeDecodeError:
                expected = {"payload_base64": base64.b64encode(payload).decode()}
            self.assertEqual(event.data, {"topic": "t"} | expected)

    def test_history_is_resumed_and_then_goes_live(self):
        self.start()
        publisher = self.lines("KEEP t", "PUBLISH t a", "PUBLISH t b", "PUBLISH t c")
        a = self.first_seq("t")
        streams = [
            self.follow("t", f"?after={a}"),
            self.follow("t", "?last=2"),
            self.follow("t", "?last=3", {"Last-Event-ID": a}),
        ]
        publisher.run("PUBLISH t d")
        for stream in streams:
            self.assertEqual(take(stream, 3), [(f"{a + 1}", "b"), (f"{a + 2}", "c"), (f"{a + 3}", "d")])

    def test_what_was_trimmed_is_told_and_nothing_is_repeated(self):
        self.start()
        self.lines("KEEP;count=1 t.*", "PUBLISH t.x seen", "PUBLISH t.y lost", "PUBLISH t.y left")
        seen = self.first_seq("t.*")
        remains = [(f"{seen}", "seen"), (f"{seen + 2}", "left")]
        resumed = self.follow("t.*", fields={"Last-Event-ID": seen})
        self.assertEqual(take(resumed, 2), ["gap", remains[1]])
        for of_another_store in 1, seen + 99:
            stream = self.follow("t.*", f"?after={of_another_store}")
            self.assertEqual(take(stream, 3), ["gap", *remains])

    def test_a_gap_on_a_quiet_topic_is_told_once(self):
        self.start()
        self.lines("KEEP t", "PUBLISH t seen", "PUBLISH t lost")
        seen = self.first_seq("t")
        self.lines("FORGET t", "KEEP t")
        first = self.follow("t", fields={"Last-Event-ID": seen})
        self.assertEqual(take(first, 1), ["gap"])
        self.assertEqual([first.read_line(), first.read_line()], [f"id: {seen + 1}", ""])
        again = self.follow("t", fields={"Last-Event-ID": seen + 1})
        self.lines("PUBLISH t new")
        self.assertEqual(take(again, 1), [(f"{seen + 2}", "new")])

    def test_without_history_only_a_reconnection_goes_on(self):
        self.start()
        self.assert_refused(self.get("/v1/topics/t/events?after=1"), 404, "not-kept")
        stream = self.follow("t", fields={"Last-Event-ID": 1})
        self.lines("PUBLISH t live")
        self.assertEqual(take(stream, 2), ["gap", (None, "live")])

    def test_a_mistake_is_refused_before_the_stream_begins(self):
        self.start()
        client = self.http()
        self.assert_refused(client.get("/v1/topics/a*/events"), 400, "bad-topic", "a.*")
        self.assert_refused(client.get("/v1/topics/t/events?last=x"), 400, "syntax")
        self.assert_refused(client.get("/v1/topics/t/events?last=1&after=1"), 400, "syntax")

    def test_a_quiet_stream_gets_heartbeats_and_ends_with_its_reader(self):
        self.start(config='[http]\ntimeout = "200ms"')
        stream, watcher = self.follow("t"), self.lines()
        self.assertEqual(stream.input.read(9), 3 * b":\n\n")
        stream.close()
        wait_until(lambda: watcher.run("TOPICS t") == [])

    def test_a_burst_within_the_backlog_limit_arrives_whole(self):
        self.start()
        stream, publisher = self.follow("t", receive_buffer=4096), self.lines()
        for number in range(120):
            publisher.run(f"PUBLISH t {number:<100000}")
        self.assertEqual([int(payload) for _, payload in take(stream, 120)], list(range(120)))

    def test_a_reader_that_stalls_slows_nobody_and_is_told_what_it_missed(self):
        self.start("--max-backlog", "1MiB")
        stream, publisher = self.follow("t", receive_buffer=4096), self.lines()
        for number in range(400):
            publisher.run(f"PUBLISH t {number:<65536}")
        self.assertIn("+INFO slow_consumers 0", publisher.run("STATS"))
        # The kernel may enlarge the socket's buffer during the burst, so there can be several gaps.
        last, is_after_gap, gaps = -1, False, 0
        while (event := take(stream, 1)[0]) != (None, "again"):
            if event == "gap":
                is_after_gap, gaps = True, gaps + 1
                publisher.run("PUBLISH t again")
                continue
            number = int(event[1])
            self.assertIn(number, range(last + 2, 400) if is_after_gap else [last + 1])
            last, is_after_gap = number, False
        self.assertGreater(gaps, 0)
        self.assertEqual(is_after_gap, last < 399)
