"""The queues and history that the file declares."""

import contextlib
import os
import subprocess
import tempfile
import unittest

from tests.support.broker import Broker, LineClient

FILE = """
[[queues]]
name = "mail"
patterns = ["mail.#", "alerts"]
attempts = 3
ttl = "1d"

[[history]]
pattern = "prices.*"
count = 2
"""


class Declared(unittest.TestCase):
    def start(self, config):
        self.broker = Broker(config=config)
        self.addCleanup(self.broker.stop)

    def connect(self):
        return self.enterContext(contextlib.closing(LineClient(self.broker.port)))

    def queue(self):
        return self.connect().run("QUEUES")[0]

    def test_they_are_there_for_the_very_first_publish(self):
        self.start(FILE)
        client = self.connect()
        client.do("PUBLISH alerts fire", "PUBLISH prices.tea 3")
        self.assertRegex(self.queue(), "mail waiting=1 .*attempts=3 ttl=1d takes ")
        client.run("SUBSCRIBE;last=1 prices.*")
        self.assertRegex(client.read_line(), "prices.tea 3$")

    def test_a_reload_changes_what_is_stated_and_deletes_nothing(self):
        self.start(FILE)
        self.connect().do("PUBLISH alerts fire", "/SET;backoff=7s;attempts=9 mail", "/PAUSE mail")
        self.broker.reload('[[queues]]\nname = "mail"\npatterns = ["new"]\nattempts = 4\nttl = "0s"')
        changed = self.queue()
        self.assertRegex(changed, "waiting=1 .*backoff=7s .*attempts=4 paused takes ")
        self.assertCountEqual(changed.split("takes ")[1].split(), ["mail.#", "alerts", "new"])
        self.broker.reload("")
        self.broker.kill()
        self.broker.start()
        self.assertEqual(self.queue().split("takes")[0], changed.split("takes")[0])

    def test_one_that_conflicts_is_logged_and_the_rest_are_made(self):
        self.start("")
        for declared, stated, place in ("QUEUE", "true", "on disk"), ("QUEUE;memory", "false", "in memory"):
            self.connect().do(f"{declared} mail old")
            before = self.queue()
            self.broker.reload(FILE.replace("attempts = 3", f"memory = {stated}"))
            self.assertRegex(self.broker.log(), f"holler.toml:2: not declared: .*{place}")
            self.assertEqual(self.queue(), before)
            self.connect().do("DROP mail")
        self.connect().run("SUBSCRIBE;last=1 prices.*")

    def test_a_mistake_names_its_line(self):
        for old, new, expected in [
            ("attempts = 3", "attempts = 0", ":2: attempts is from 1"),
            ("attempts = 3", "atempts = 3", ":5: unknown key .*did you mean attempts"),
            ('"1d"', "5", ":6: ttl takes a time with its unit"),
            ('"mail"', '"mail.dead"', ":2: a name that ends in .dead"),
            ('name = "mail"', "", ":2: this queue has no name"),
            ('["mail.#", "alerts"]', "[]", ":2: this queue takes no topic"),
            ("[[queues]]", "[queues]", r":2: start each queue with \[\[queues]]"),
            ("[[queues]]", "[[queue]]", r":2: unknown key .*did you mean \[\[queues]]"),
            ("prices.*", "prices*", ":8: "),
            ("count = 2", "count = 2" + FILE, ':11: line 2 has a queue "mail" too'),
        ]:
            with self.subTest(new), tempfile.NamedTemporaryFile("w") as file:
                file.write(FILE.replace(old, new))
                file.flush()
                command = [os.environ["HOLLERD"], "--config", file.name, "--check-config"]
                done = subprocess.run(command, capture_output=True, text=True, check=False)
                self.assertEqual(done.returncode, 1)
                self.assertRegex(done.stderr, expected)
