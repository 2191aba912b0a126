"""A broker whose data directory a test damages, copies and puts back."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import unittest

from tests.support.broker import PATIENCE, Broker, LineClient


class StoreTest(unittest.TestCase):
    def setUp(self):
        self.clients = []
        self.start_new()

    def start_new(self):
        """With the queue `q`, and history, on the topic `t`."""
        # The limit keeps the files small.
        self.broker = Broker("--max-disk", "8MiB")
        self.addCleanup(self.end, self.broker)
        self.data = self.broker.directory / "data"
        self.file = self.data / "holler.db"
        self.log = self.data / "holler.db-wal"
        self.state = self.data / "holler.state"
        self.declare()

    def end(self, broker):
        self.hang_up()
        if broker.process.poll() == -signal.SIGKILL:
            shutil.rmtree(broker.directory / "data")
            broker.start()  # Only an orderly stop cleans up.
        broker.stop()

    def hang_up(self):
        """Or a stop would wait for the clients."""
        while self.clients:
            self.clients.pop().close()

    def declare(self):
        self.client().do("QUEUE q t", "KEEP t")

    def client(self):
        self.clients.append(LineClient(self.broker.port))
        return self.clients[-1]

    def ask(self, command):
        client = self.client()
        client.send(command + "\n")
        return client.read_line()

    def publish(self, *payloads):
        """Each in a commit of its own. Returns their seqs."""
        listener, publisher = self.client(), self.client()
        listener.run("SUBSCRIBE t")
        for payload in payloads:
            publisher.run(f"PUBLISH t {payload}")
        return [int(re.match(r"MESSAGE;seq=(\d+)", listener.read_line())[1]) for _ in payloads]

    def replay(self, after):
        """The payloads, with `gap` for each gap; or `refused`."""
        reader = self.client()
        reader.send(f"SUBSCRIBE;after={after} t\n")
        if reader.read_line().startswith("-ERR gap"):
            return "refused"
        lines = reader.run("QUEUES")
        words = [
            line.split()[-1] if "MESSAGE" in line else "gap" for line in lines if line[0] != "+"
        ]
        return " ".join(words)

    def stop(self):
        self.hang_up()
        self.broker.begin_to_stop()
        self.assertEqual(self.broker.process.wait(PATIENCE), 0)

    def copy(self):
        place = self.broker.directory / f"copy{len(os.listdir(self.broker.directory))}"
        return shutil.copytree(self.data, place)

    def put_back(self, copy):
        shutil.rmtree(self.data)
        shutil.copytree(copy, self.data)

    def database(self):
        """The store as another program opens it."""
        return contextlib.closing(sqlite3.connect(self.file, isolation_level=None))

    def back_up(self):
        file = self.broker.directory / "backup"
        url = f"--url=127.0.0.1:{self.broker.frame_port}"
        subprocess.run([os.environ["HOLLER"], url, "backup", file], check=True, capture_output=True)
        return file

    def hollerd(self, *words):
        command = [os.environ["HOLLERD"], *words, "--data", self.data, "--max-disk", "8MiB"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            said = ""
            for line in process.stdout:
                said += line
                if "connect with" in line:
                    process.terminate()
        return process.returncode, said

    def contents(self):
        return {file.name: file.read_bytes() for file in self.data.iterdir() if file.stat().st_size}

    def assert_refused(self, fault):
        """A refusal changes nothing, so the next start is refused too."""
        before = self.contents()
        status, said = self.hollerd("--port", "0")
        self.assertEqual(status, 1, said)
        self.assertRegex(said, f"{re.escape(str(self.file))}.*{fault}.*backup.*hollerd accept-loss")
        self.assertTrue(self.contents() == before)

    def accept_loss_and_start(self):
        status, said = self.hollerd("accept-loss")
        self.assertEqual(status, 0, said)
        self.assertIn("what is left", said)
        self.broker.start()
