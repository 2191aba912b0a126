import select
import socket
import subprocess

from tests.http.fixture import HttpTest, head, request
from tests.support.broker import wait_until

MIB = 1024 * 1024
QUICK = '[http]\ntimeout = "300ms"'


class Wire(HttpTest):
    def test_curl_at_the_port_for_lines_shows_where_to_go(self):
        self.start()
        command = [*self.curl_command("/")[:-1], f"http://127.0.0.1:{self.broker.port}/"]
        said = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        self.assertIn(f"HTTP goes to port {self.broker.http_port}", said)

    def test_pipelined_requests_are_answered_in_order_after_a_half_close(self):
        self.start()
        self.lines("QUEUE q stored")
        calls = 20 * [
            ("POST", "/v1/topics/stored", 200),
            ("POST", "/v1/topics/live", 200),
            ("GET", "/v1/connections", 200),
            ("HEAD", "/v1/queues", 200),
            ("GET", "/nothing", 404),
        ]
        client = self.http()
        client.send(b"".join(request(method, target) for method, target, _ in calls))
        client.socket.shutdown(socket.SHUT_WR)
        for method, target, status in calls:
            answer = client.read_answer(method, target)
            self.assertEqual(answer.status, status)
            if method == "POST":
                self.assertEqual(answer.json["published"], target.rpartition("/")[2])
        self.assertTrue(client.is_at_end())

    def test_head_has_the_length_of_get(self):
        self.start()
        client = self.http()
        length = client.ask("HEAD", "/").fields["content-length"]
        self.assertEqual(int(length), len(client.get("/").body))
        self.assertEqual(client.ask("HEAD", "/v1/topics/t/events").status, 200)
        self.assertTrue(client.is_at_end())

    def test_a_connection_ends_when_its_request_says_so(self):
        self.start()
        for text in ("HTTP/1.0\r\n", "HTTP/1.1\r\nHost: localhost\r\nConnection: Close\r\n"):
            client = self.http()
            client.send(f"GET /healthz {text}\r\n")
            self.assertEqual(client.read_answer("GET", "/healthz").fields["connection"], "close")
            self.assertTrue(client.is_at_end())

    def test_curl_sends_the_largest_payload_whole_or_in_chunks(self):
        self.start()
        stream = self.follow("t")
        payload = b"0123456789abcdef" * MIB
        for arguments in (["--data-binary", "@-"], ["-X", "POST", "-T", "-"]):
            self.assertIn(b"published", self.curl("/v1/topics/t", *arguments, stdin=payload))
            self.assertEqual(stream.next_event().data["payload"].encode(), payload)
            self.assertIn(b"too-long", self.curl("/v1/topics/t", *arguments, stdin=payload + b"x"))

    def test_a_body_is_asked_for_only_if_it_fits(self):
        self.start()
        client = self.http()
        client.send(head("POST", "/v1/topics/t", {"Expect": "100-Continue", "Content-Length": 2}))
        self.assertEqual([client.read_line(), client.read_line()], ["HTTP/1.1 100 Continue", ""])
        client.send("hi")
        self.assertEqual(client.read_answer().status, 200)
        client.send(
            head("POST", "/v1/topics/t", {"Expect": "100-continue", "Content-Length": 2**40})
        )
        self.assert_refused(client.read_answer(), 413, "too-long", "--max-payload")
        self.assertTrue(client.is_at_end())

    def test_no_body_is_taken_for_a_request(self):
        self.start()
        listener = self.lines("SUBSCRIBE #")
        inner = request("POST", "/v1/topics/t", b"hidden")
        for target, fields in [
            ("/nothing", {"Content-Length": len(inner)}),
            ("/v1/topics/t", {"Transfer-Encoding": "gzip"}),
            ("/v1/topics/t", {"Transfer-Encoding": "chunked", "Content-Length": 0}),
            ("/v1/topics/t", {"Content-Length": "0, 5"}),
        ]:
            client = self.http()
            client.send(head("POST", target, fields) + inner)
            self.assertIn(client.read_answer("POST", target).status, (400, 404))
            self.assertTrue(client.is_at_end())
        self.assertEqual(listener.sync(), [])

    def test_a_request_that_stops_short_is_not_run(self):
        self.start()
        listener, client = self.lines("SUBSCRIBE #"), self.http()
        client.send(request("POST", "/v1/topics/t", b"whole")[:-1])
        client.socket.shutdown(socket.SHUT_WR)
        self.assert_refused(client.read_answer(), 400, "syntax", "not run")
        self.assertEqual(listener.sync(), [])

    def test_an_oversized_head_is_refused(self):
        self.start()
        self.assert_refused(self.get("/", {"Cookie": 33000 * "x"}), 431, "too-long", "32KiB")

    def test_slow_and_idle_connections_are_closed(self):
        self.start(config=QUICK)
        silent, idle, in_head, in_body = (self.http() for _ in range(4))
        idle.get("/healthz")
        in_head.send("POST /v1/topics/t HTTP/1.1\r\n")
        in_body.send(request("POST", "/v1/topics/t", b"whole")[:-1])
        for client in (in_head, in_body):
            self.assert_refused(client.read_answer(), 408, "timeout")
        for client in (silent, idle, in_head, in_body):
            self.assertTrue(client.is_at_end())

    def test_a_trickle_does_not_put_off_the_deadline(self):
        self.start(config=QUICK)
        for start in (b"GET /", head("POST", "/v1/topics/t", {"Content-Length": MIB})):
            client = self.http()
            client.send(start)

            def is_answered(client=client):
                client.send("x")
                return select.select([client.socket], [], [], 0)[0]

            wait_until(is_answered)
            self.assert_refused(client.read_answer(), 408, "timeout")

    def test_a_caller_that_does_not_read_its_answers_is_dropped(self):
        self.start(config=QUICK)
        watcher = self.lines("QUEUE q t", "PUBLISH t " + 3 * MIB * "x")
        client = self.http(receive_buffer=4096)
        client.send(3 * request("GET", "/v1/queues/q/jobs"))
        self.assertEqual(client.read_line(), "HTTP/1.1 200 OK")
        wait_until(lambda: "+INFO connections 1" in watcher.run("STATS"))

    def test_a_slow_subscriber_delays_the_answer_and_no_deadline_runs_meanwhile(self):
        self.start("--threads", "1", "--max-backlog", "1MiB", config=QUICK)
        watcher, slow = self.lines(), self.lines("SUBSCRIBE t", receive_buffer=4096)

        def is_paused():
            return "+INFO paused_publishers 1" in watcher.run("STATS")

        def is_answered():
            return select.select([publisher.socket], [], [], 0)[0]

        for _ in range(100):
            publisher = self.http()
            publisher.send(request("POST", "/v1/topics/t", MIB * b"x"))
            wait_until(lambda: is_answered() or is_paused())
            if not is_answered():
                break
        self.assertTrue(self.http().is_at_end())  # So a whole timeout has passed.
        self.assertTrue(is_paused())
        self.assertFalse(is_answered())
        slow.close()
        self.assertEqual(publisher.read_answer().status, 200)

    def test_clients_of_another_port_are_told_which(self):
        self.start()
        for opening, hint in [
            (b"SUBSCRIBE orders.#\r\n", f"lines go to port {self.broker.port}"),
            (b"\x0d\x1a\x0b\x0a\x09holler.v1", f"frames go to port {self.broker.frame_port}"),
            (b"\x16\x03\x01\x02\x00", "not TLS"),
        ]:
            client = self.http()
            client.send(opening)
            self.assertRegex(client.read_line(), f"^-ERR wrong-protocol .*{hint}$")
            self.assertTrue(client.is_at_end())
