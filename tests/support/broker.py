"""A running hollerd for tests in Python, as broker.h has for those in C++."""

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

PATIENCE = 30  # Seconds. Only a failing test waits this long.


def wait_until(condition, describe=lambda: "a condition", patience=PATIENCE):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {describe()}"
        time.sleep(0.01)
    return result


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


def hash_password(password):
    command = [os.environ["HOLLERD"], "hash-password"]
    done = subprocess.run(command, input=password, encoding="utf-8", capture_output=True, check=True)
    return done.stdout.strip()


def tls_config(enter_context):
    """A [tls] table with a new certificate, whose files last as long as that context."""
    folder = enter_context(tempfile.TemporaryDirectory())
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=x"
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([*command.split(), *files], cwd=folder, check=True, capture_output=True)
    return f'[tls]\ncertificate = "{folder}/cert.pem"\nkey = "{folder}/key.pem"\n'


class Broker:
    """The program that $HOLLERD names, on free ports and with a data directory of its own."""

    def __init__(self, *flags, config="", environment=None):
        self._scratch = tempfile.TemporaryDirectory(prefix="holler-")
        self.directory = Path(self._scratch.name)
        self._config = self.directory / "holler.toml"
        self._config.touch(mode=0o600)
        self.configure(config)
        self._flags = flags
        self._environment = environment or {}
        self.port = self.frame_port = self.http_port = 0
        self.start()

    def start(self):
        """Takes the same ports as the last time."""
        defaults = {
            "HOLLER_PORT": str(self.port),
            "HOLLER_FRAME_PORT": str(self.frame_port),
            "HOLLER_HTTP_PORT": str(self.http_port),
            "HOLLER_THREADS": "2",
            "HOLLER_MEMORY_LIMIT": "off",  # Or defaults would depend on the machine.
            "HOLLER_DATA": f"{self.directory}/data",
        }

        def launch():
            with open(self.directory / "log", "wb") as log:
                self.process = subprocess.Popen(
                    [os.environ["HOLLERD"], "--config", self._config, *self._flags],
                    env=defaults | dict(os.environ) | self._environment,
                    stderr=log,
                )
            wait_until(lambda: "connect with" in self.log() or self.process.poll() is not None)
            # Another test may have been given one of the ports meanwhile, and will give it up.
            return "Address already in use" not in self.log()

        wait_until(launch, self.log)
        assert self.process.poll() is None, self.log()
        self.port, self.frame_port, self.http_port = (
            int(re.search(rf"{label} on \S+:(\d+)", self.log())[1])
            for label in ("listening", "frames", "http")
        )
        amqp = re.search(r"amqp on \S+:(\d+)", self.log())  # With the flags `--amqp-port 0`.
        self.amqp_port = amqp and int(amqp[1])

    def log(self):
        return (self.directory / "log").read_text()

    def await_log(self, pattern):
        """A thread of its own writes the log, so a line may come after what it tells of."""
        wait_until(lambda: re.search(pattern, self.log()), lambda: f"{pattern} in:\n{self.log()}")

    def configure(self, config):
        self._config.write_text(config, encoding="utf-8")

    def reload(self, config):
        before = self.log().count("reloaded:")
        self.configure(config)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log().count("reloaded:") > before, self.log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def begin_to_stop(self):
        if "info stopping" not in self.log():
            self.process.terminate()
            wait_until(lambda: "info stopping" in self.log() or self.process.poll() is not None)

    def stop(self):
        """Fails on a status other than 0, which is also how a sanitizer reports."""
        with self._scratch:
            try:
                self.begin_to_stop()
                assert self.process.wait(PATIENCE) == 0, self.log()
            finally:
                self.process.kill()


class Peer:
    """A blocking connection to a broker."""

    def __init__(self, port, receive_buffer=None):
        self.socket = socket.socket()
        self.socket.settimeout(PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.socket.connect(("127.0.0.1", port))
        self.input = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(data.encode() if isinstance(data, str) else data)

    def read_line(self):
        line = self.input.readline()
        assert line.endswith(b"\n"), "the broker closed the connection"
        return line.decode().rstrip("\r\n")

    def close(self):
        self.input.close()
        self.socket.close()


class LineClient(Peer):
    def run(self, command):
        """Returns the lines before the command's +OK."""
        self.send(command + "\n")
        lines = []
        while not (line := self.read_line()).startswith("+OK"):
            assert not line.startswith("-ERR"), f"{command}: {line}"
            lines.append(line)
        return lines

    def sync(self):
        """Returns the lines that have come so far."""
        self.send("PING\n")
        return list(iter(self.read_line, "PONG"))

    def do(self, *commands):
        """Like sync, after lines that need get no +OK. None may get an error."""
        self.send("".join(f"{command}\n" for command in commands))
        lines = self.sync()
        assert not any(line.startswith("-ERR") for line in lines), lines
        return lines
