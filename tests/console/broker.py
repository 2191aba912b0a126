"""The built broker, and a client of its line protocol."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

HOLLERD = os.environ["HOLLERD"]
PATIENCE_SECONDS = 20


def wait_for(condition, describe):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {describe()}")
        time.sleep(0.03)
    return value


def hash_password(password):
    command = [HOLLERD, "hash-password"]
    return subprocess.check_output(command, input=password, encoding="utf-8").strip()


class Broker:
    def __init__(self, *flags, config=None):
        self._directory = tempfile.TemporaryDirectory(prefix="holler-console-")
        self._folder = Path(self._directory.name)
        self._flags = ["--data", self._folder / "data", "--frame-port", "off", *flags]
        if config is not None:
            self._write_config(config)
            self._flags += ["--config", self._folder / "holler.toml"]
        self.port = self.http_port = 0
        self.start()
        self.url = f"http://127.0.0.1:{self.http_port}/"

    def start(self):
        """Takes the same ports as the last time."""
        log = self._folder / "log"
        ports = ["--port", str(self.port), "--http-port", str(self.http_port)]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HOLLER_")}
        with log.open("w") as sink:
            command = [HOLLERD, *ports, *self._flags]
            self._process = subprocess.Popen(command, stderr=sink, env=environment)
        ready = wait_for(
            lambda: re.search(r"listening on \S+:(\d+) ", log.read_text()),
            lambda: f"the broker to start:\n{log.read_text()}",
        )
        self.port = int(ready[1])
        self.http_port = int(re.search(r"http on \S+:(\d+)", log.read_text())[1])

    def reload(self, config):
        self._write_config(config)
        self._process.send_signal(signal.SIGHUP)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.kill()
        self._directory.cleanup()

    def _write_config(self, config):
        (self._folder / "holler.toml").write_text(config, encoding="utf-8")


class LineClient:
    def __init__(self, broker):
        self.socket = socket.create_connection(("127.0.0.1", broker.port), PATIENCE_SECONDS)
        self._lines = self.socket.makefile("rb")

    def send(self, *lines):
        self.socket.sendall("".join(f"{line}\n" for line in lines).encode())

    def read(self):
        return self._lines.readline().decode().removesuffix("\n")

    def do(self, *commands):
        """Returns the lines that the commands caused. None may be an error."""
        self.send(*commands, "PING")
        lines = []
        while (line := self.read()) != "PONG":
            assert line and not line.startswith("-ERR"), f"the broker said {line!r}"
            lines.append(line)
        return lines

    def close(self):
        self._lines.close()
        self.socket.close()


@contextlib.contextmanager
def repeating(action, period_seconds):
    """Runs action() in the background, until the block ends or a socket is closed."""
    done = threading.Event()

    def run():
        with contextlib.suppress(ConnectionError):
            while not done.wait(period_seconds):
                action()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
