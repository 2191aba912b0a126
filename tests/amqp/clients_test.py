"""The six classic patterns with pika, and amqp-tools."""

import subprocess

from tests.amqp.fixture import AmqpTest
from tests.amqp.scene import Consumer, await_ready, brief, counts, drain, publish, sync
from tests.support.broker import PATIENCE, wait_until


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


class Tools(AmqpTest):
    def command(self, tool, *arguments):
        return [f"amqp-{tool}", "--url", self.url, *arguments]

    def run_tool(self, *arguments, stdin="", status=0):
        done = subprocess.run(
            self.command(*arguments), input=stdin, text=True, capture_output=True, timeout=PATIENCE
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr

    def test_a_queue_from_declare_to_delete(self):
        self.assertEqual(self.run_tool("declare-queue", "--durable", "--queue", "jobs"), "jobs\n")
        self.run_tool(
            "publish", "--routing-key", "jobs", "--persistent", "--line-buffered", stdin="a\nb\nc\nd\n"
        )
        await_ready(self.channel(), "jobs", 4)
        self.assertEqual(self.run_tool("get", "--queue", "jobs"), "a\n")
        self.assertEqual(self.run_tool("consume", "--queue", "jobs", "--count", "2", "cat"), "b\nc\n")
        await_ready(self.channel(), "jobs", 1)
        self.assertEqual(self.run_tool("delete-queue", "--queue", "jobs"), "1\n")
        self.assertIn("404", self.run_tool("get", "--queue", "jobs", status=1))

    def test_a_consumer_of_the_topic_space(self):
        channel = self.channel()
        channel.queue_declare("tap", auto_delete=True)
        command = self.command(
            "consume", "-q", "tap", "-e", "amq.topic", "-r", "orders.*", "--count", "2", "cat"
        )
        consumer = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(consumer.kill)
        wait_until(lambda: counts(channel, "tap")[1])
        self.lines().run("PUBLISH orders.new typed,")
        self.run_tool("publish", "-e", "amq.topic", "-r", "orders.new", "--body", "and sent")
        self.assertEqual(consumer.communicate(timeout=PATIENCE)[0], "typed,and sent")
