"""How a connection begins and ends."""

import select

from pika import data, spec

from tests.amqp.fixture import AmqpTest, users
from tests.support.broker import wait_until


def amqplain(**fields):
    pieces = []
    data.encode_table(pieces, fields)
    return b"".join(pieces)[4:]


class Handshake(AmqpTest):
    def setUp(self):
        self.start("--threads", "1", config=users(ann='queues = ["#"]'))

    def log_in(self, mechanism, response):
        wire = self.wire().greet()
        wire.cast(spec.Connection.StartOk({}, mechanism, response), 0)
        return wire

    def await_log(self, cause):
        wait_until(lambda: cause in self.broker.log(), self.broker.log)
        self.broker.await_log(rf"refused 127\.0\.0\.1:\d+: .*{cause}")
        self.assertNotRegex(self.broker.log(), "hunter2|secret")

    def test_a_refused_login_is_logged_with_its_cause_and_without_the_password(self):
        for mechanism, response, due, cause in (
            (
                "AMQPLAIN",
                amqplain(LOGIN="ann", PASSWORD="hunter2"),
                "403 ACCESS_REFUSED",
                "password is wrong",
            ),
            ("AMQPLAIN", amqplain(PASSWORD="hunter2"), "502 SYNTAX_ERROR", "LOGIN and PASSWORD"),
            ("CRAM-MD5\nwarn", b"hunter2", "503 COMMAND_INVALID", "CRAM-MD5"),
        ):
            self.assertEqual(self.log_in(mechanism, response).next(), f"connection {due}")
            self.await_log(cause)
        self.assertNotIn("\nwarn", self.broker.log())

    def test_the_later_steps_are_logged_too(self):
        for frame_max, host, cause in ((100, "/", "frame_max is from"), (4096, "shop", "vhost")):
            wire = self.log_in("AMQPLAIN", amqplain(LOGIN="ann", PASSWORD="secret"))
            self.assertEqual(wire.next(), "Connection.Tune")
            wire.cast(spec.Connection.TuneOk(1, frame_max, 0), 0)
            wire.cast(spec.Connection.Open(host), 0)
            self.assertEqual(wire.next(), "connection 530 NOT_ALLOWED")
            self.await_log(cause)

    def test_so_are_other_protocols_and_a_client_that_likes_no_mechanism(self):
        for opening, cause in (
            (b"AMQP\0\1\0\0", "other than 0-9-1"),
            (b"\x16\x03\x01\x02\x00", "has no TLS"),
            (b"AUTH ann hunter2\n", "is not AMQP"),
        ):
            self.wire().send(opening)
            self.await_log(cause)
        self.wire().greet().close()
        self.await_log("it was offered PLAIN AMQPLAIN")

    def test_refusals_cannot_fill_the_log(self):
        for _ in range(100):
            wire = self.log_in("NONE", b"")
            self.assertEqual(wire.next(), "connection 503 COMMAND_INVALID")
            wire.close()
        self.assertIn(self.broker.log().count("refused 127"), range(1, 50))

    def test_a_new_secret_is_accepted_and_changes_nothing(self):
        wire = self.wire().open(login="ann\0secret")
        wire.send(b"\1\0\0\0\0\0\x0e" + b"\0\x0a\0\x46" + b"\0\0\0\3new\2ok" + b"\xce")
        self.assertEqual(wire.input.read(12), b"\1\0\0\0\0\0\4\0\x0a\0\x47\xce")
        self.assertEqual(wire.call(spec.Queue.Declare(queue="q")).NAME, "Queue.DeclareOk")

    def test_after_close_ok_the_client_may_hang_up_first_and_need_not(self):
        wire, other = (self.wire().open(login="ann\0secret") for _ in range(2))
        self.assertEqual(wire.call(spec.Connection.Close(200, "", 0, 0), 0).NAME, "Connection.CloseOk")
        other.call(spec.Basic.Qos())  # The broker's only thread has finished that turn.
        self.assertEqual(select.select([wire.socket], [], [], 0)[0], [])
        self.assertEqual(wire.next(), "closed")
