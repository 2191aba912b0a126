"""The six classic patterns with pika."""


from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import Consumer, brief, drain, publish, sync


class Patterns(AmqpTest):
    def listen(self, exchange, kind, *keys):
        channel = self.channel()
        channel.exchange_declare(exchange, kind)
        queue = channel.queue_declare("", exclusive=True).method.queue
        for key in keys:
            channel.queue_bind(queue, exchange, key)
        return Consumer(channel, queue, auto_ack=True)

    def send(self, exchange, *keys):
        sender = self.channel()
        for key in keys:
            publish(sender, key, key, exchange=exchange)
        sender.connection.close()

    def test_hello(self):
        self.channel().queue_declare("hello")
        self.send("", "hello")
        self.assertEqual(brief(Consumer(self.channel(), "hello", auto_ack=True).take(1)), ["hello"])

    def test_work_queue(self):
        sender, slow, quick = self.channel(), self.channel(), self.channel()
        for channel in (sender, slow, quick):
            channel.queue_declare("tasks", durable=True)
            channel.basic_qos(prefetch_count=1)
        publish(sender, "tasks", *"abc", delivery_mode=2)
        self.assertEqual(brief(Consumer(slow, "tasks").take(1)), ["a"])
        worker = Consumer(quick, "tasks")
        for tag, due in enumerate(("b", "c", "a*"), 1):
            if due == "a*":
                slow.connection.close()
            self.assertEqual(brief(worker.take(1)), [due])
            quick.basic_ack(tag)
        quick.connection.close()
        self.assertEqual(drain(sender, "tasks"), [])

    def test_publish_and_subscribe(self):
        listeners = [self.listen("logs", "fanout", "") for _ in range(2)]
        self.send("logs", "one", "two")
        for listener in listeners:
            self.assertEqual(brief(listener.take(2)), ["one", "two"])

    def test_routing(self):
        disk, screen = self.listen("logs", "direct", "error"), self.listen("logs", "direct", "info", "error")
        self.send("logs", "debug", "info", "error")
        self.assertEqual(brief(disk.take(1)), ["error"])
        self.assertEqual(brief(screen.take(2)), ["info", "error"])

    def test_topics(self):
        kernel, both = (
            self.listen("logs", "topic", "kern.#"),
            self.listen("logs", "topic", "*.error", "kern.*"),
        )
        self.send("logs", "cron.info", "kern", "cron.error", "kern.error")
        self.assertEqual(brief(kernel.take(2)), ["kern", "kern.error"])
        self.assertEqual(brief(both.take(2)), ["cron.error", "kern.error"])

    def test_rpc(self):
        server, client = self.channel(), self.channel()
        server.queue_declare("squares")
        answers = client.queue_declare("", exclusive=True).method.queue
        replies = Consumer(client, answers, auto_ack=True)
        for number in "34":
            publish(client, "squares", number, reply_to=answers, correlation_id=f"call {number}")
        sync(client)
        for method, request, body in Consumer(server, "squares").take(2):
            publish(server, request.reply_to, str(int(body) ** 2), correlation_id=request.correlation_id)
            server.basic_ack(method.delivery_tag)
        self.assertEqual(
            {p.correlation_id: body for _, p, body in replies.take(2)}, {"call 3": b"9", "call 4": b"16"}
        )
