"""amqp-tools, and so librabbitmq."""

import subprocess

from tests.amqp.fixture import AmqpTest
from tests.amqp.scenario_context import await_ready, counts
from tests.support.broker import PATIENCE, wait_until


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
