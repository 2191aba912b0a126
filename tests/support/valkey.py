"""A running redis-server for tests in Python, as valkey.h has for those in C++."""

import socket
import subprocess
import tempfile

from tests.support.broker import wait_until


class Valkey:
    """It runs until the test's cleanups do."""

    def __init__(self, test):
        # A socket that is bound and does not listen keeps others off the port.
        reservation = test.enterContext(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self.port = reservation.getsockname()[1]
        self.url = f"valkey://127.0.0.1:{self.port}"
        folder = test.enterContext(tempfile.TemporaryDirectory())
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = test.enterContext(
            subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        )
        test.addCleanup(self.process.terminate)
        wait_until(lambda: self.run("PING") == "PONG\n")

    def run(self, *words):
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *words]
        return subprocess.run(command, capture_output=True, text=True).stdout
