"""An event stream, such as the console's, changes nothing for anyone else."""

from pika import spec

from tests.promises.fixture import PromiseTest
from tests.support.broker import wait_until
from tests.support.protocol_clients import Amqp, Frames, Http, Lines, Refused


class WatchingTest(PromiseTest):
    def setUp(self):
        self.start()
        self.stream = self.connect(Http)
        self.stream.subscribe("%23")

    def assert_no_responders(self):
        # Two of each, since connections are dealt to the threads in turn.
        for _ in range(2):
            with self.assertRaisesRegex(Refused, "^no-responders"):
                self.connect(Lines).run("REQUEST nobody x")
        for _ in range(2):
            with self.assertRaisesRegex(Refused, "^no-responders"):
                self.connect(Frames).run(request={"id": 1, "topic": "nobody"})

    def test_it_is_no_responder(self):
        self.assert_no_responders()

    def test_it_hides_no_responder_while_it_lasts_or_afterwards(self):
        responder = self.connect(Lines)
        responder.subscribe("#")
        for _ in range(2):
            for _ in range(2):
                with self.assertRaisesRegex(Refused, "^timeout"):
                    self.connect(Lines).run("REQUEST;timeout=1ms somebody x")
            self.stream.close()
            wait_until(lambda: responder.run("TOPICS #") == ["+INFO # 1"])
        responder.run("UNSUBSCRIBE #")
        self.assert_no_responders()

    def test_a_mandatory_message_that_only_it_sees_is_returned(self):
        publisher = self.connect(Amqp)
        publisher.send(publisher.encode_publish("nobody", b"x", mandatory=True))
        publisher.expect(spec.Basic.Return)
        self.assertEqual(self.stream.receive(), b"x")
