"""At --max-connections, those without a login give way, and probes are answered."""

import resource
import select
import socket

from tests.promises.fixture import PromiseTest, user
from tests.support.broker import tls_config
from tests.support.protocol_clients import ALL, Frames, Http, Lines, Refused

RIGHTS = 'publish = ["t"]\nsubscribe = ["t"]'


class ConnectionsTest(PromiseTest):
    def silent_sockets(self, count, port, source="127.0.0.1"):
        address = ("127.0.0.1", port)
        sockets = [socket.create_connection(address, 30, (source, 0)) for _ in range(count)]
        for each in sockets:
            self.addCleanup(each.close)
        return sockets

    def assert_everyone_gets_in(self, **options):
        for path in ("/readyz", "/healthz"):
            self.connect(Http, **options).get(path)
        for kind in ALL:
            self.connect(kind, "ann", **options).publish("t", b"x")

    def test_sockets_that_never_log_in_keep_nobody_out(self):
        self.start("--max-connections", "20", config=user("ann", RIGHTS))
        early = self.connect(Lines, "ann")
        crowd = self.silent_sockets(400, self.broker.port)
        self.assert_everyone_gets_in()
        early.publish("t", b"x")
        self.assertRegex(crowd[0].recv(1000), b"^-ERR limit .*gives way")

    def test_nor_do_those_that_never_finish_a_tls_handshake(self):
        self.start(
            "--max-connections", "20", config=tls_config(self.enterContext) + user("ann", RIGHTS)
        )
        crowd = self.silent_sockets(400, self.broker.port)
        for each in crowd[-100:]:
            each.sendall(b"\x16\x03\x01")
        self.assert_everyone_gets_in(tls=True)
        self.assertEqual(crowd[0].recv(1000), b"")

    def test_nor_do_they_when_descriptors_run_out_first(self):
        self.start("--login-timeout", "1h", config=user("ann", RIGHTS))
        resource.prlimit(self.broker.process.pid, resource.RLIMIT_NOFILE, (300, 300))
        self.silent_sockets(400, self.broker.port)
        self.assert_everyone_gets_in()

    def test_nor_do_unfinished_handshakes_far_below_the_cap(self):
        config = tls_config(self.enterContext) + user("ann", RIGHTS)
        # This runs 9 handshakes at once, and the crowd alone would keep them busy for minutes.
        self.start("--max-memory", "16MiB", "--login-timeout", "1h", config=config)
        for each in self.silent_sockets(900, self.broker.port):
            each.sendall(b"\x16\x03\x01")
        self.connect(Lines, "ann", tls=True, source="127.0.0.2").publish("t", b"x")
        self.connect(Http, tls=True).get("/readyz")

    def test_nor_do_anonymous_clients_when_descriptors_run_out(self):
        self.start(config=user("ann", RIGHTS) + '[anonymous]\nsubscribe = ["t"]\n')
        resource.prlimit(self.broker.process.pid, resource.RLIMIT_NOFILE, (100, 100))
        for _ in range(120):
            self.connect()
        self.assert_everyone_gets_in()

    def test_the_address_that_has_most_gives_way_first(self):
        self.start("--max-connections", "20", config=user("ann", RIGHTS))
        (slow_typist,) = self.silent_sockets(1, self.broker.port, source="127.0.0.2")
        self.silent_sockets(400, self.broker.port)[0].recv(1000)
        slow_typist.sendall(b"AUTH ann ann\n")
        self.assertEqual(slow_typist.recv(1000), b"+OK logged in as ann\n")

    def test_anonymous_clients_give_way_to_a_login_and_not_to_each_other(self):
        config = user("ann", RIGHTS) + '[anonymous]\nsubscribe = ["t"]\n'
        self.start("--max-connections", "6", config=config)
        anonymous = [self.connect() for _ in range(6)]
        for kind in (Lines, Frames):
            with self.assertRaisesRegex(Refused, "^limit"):
                self.connect(kind)
        self.assertEqual(select.select([each.socket for each in anonymous], [], [], 0)[0], [])
        self.assert_everyone_gets_in()
        self.assertRegex(anonymous[0].next_line(), b"^-ERR limit .*gives way")

    def test_those_who_have_logged_in_never_give_way(self):
        self.start("--max-connections", "2", config=user("ann", RIGHTS))
        members = [self.connect(Lines, "ann") for _ in range(2)]
        for kind in ALL:
            with self.assertRaisesRegex(Refused, "--max-connections|429"):
                self.connect(kind, "ann").publish("t", b"x")
        self.connect(Http).get("/readyz")
        for member in members:
            member.publish("t", b"x")

    def test_a_full_broker_without_users_answers_probes_and_tells_every_newcomer(self):
        self.start("--max-connections", "1")
        only = self.connect()
        for each in self.silent_sockets(400, self.broker.port):
            self.assertRegex(each.recv(1000), b"^-ERR limit .*--max-connections")
        self.connect(Http).get("/readyz")
        only.publish("t", b"x")
