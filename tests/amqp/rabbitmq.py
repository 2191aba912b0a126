"""A running RabbitMQ, on a free loopback port and with directories of its own."""

import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.broker import wait_until

PROGRAM = "/usr/lib/rabbitmq/bin/rabbitmq-server"
PATHS = (
    "MNESIA_BASE LOG_BASE CONF_ENV_FILE CONFIG_FILE CONFIG_FILES ADVANCED_CONFIG_FILE ENABLED_PLUGINS_FILE"
)


class RabbitMq:
    """Started as in tests/bench/contestant.cpp, which gives the reasons."""

    def __init__(self, port=0, has_management=False):
        self._scratch = tempfile.TemporaryDirectory(prefix="rabbitmq-")
        home = self._scratch.name
        self._log = Path(home) / "log"
        # Bound but not listening, it keeps others off the port.
        self._reservation = socket.socket()
        self._reservation.bind(("127.0.0.1", port))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.amqp_port = self._reservation.getsockname()[1]
        self._http_reservation = socket.socket()
        self.http_port = None
        environment = {f"RABBITMQ_{name}": f"{home}/{name}" for name in PATHS.split()} | {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": home,
            "ERL_EPMD_PORT": str(self.amqp_port),
            "ERL_CRASH_DUMP_SECONDS": "0",
            "RABBITMQ_ALLOW_INPUT": "1",
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(self.amqp_port),
        }
        if has_management:
            self._serve_management(environment)
        flags = (
            f"-noinput -sname test@localhost -start_epmd false -dist_listen false -erl_epmd_port {self.amqp_port} "
            "-syslog protocol {rfc3164,udp,[{ip,{127,0,0,1}}]} "
            "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none"  # Other tests need the cores too.
        )
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                [PROGRAM, *flags.split()], env=environment, cwd=home, stdout=log, stderr=log
            )

    def _serve_management(self, environment):
        self._http_reservation.bind(("127.0.0.1", 0))
        self._http_reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.http_port = self._http_reservation.getsockname()[1]
        Path(environment["RABBITMQ_ENABLED_PLUGINS_FILE"]).write_text("[rabbitmq_management].\n")
        environment["RABBITMQ_CONFIG_FILE"] += ".config"
        Path(environment["RABBITMQ_CONFIG_FILE"]).write_text(
            f'[{{rabbitmq_management, [{{tcp_config, [{{ip, "127.0.0.1"}}, {{port, {self.http_port}}}]}}]}}].\n'
        )

    def await_start(self):
        wait_until(
            lambda: "startup complete" in self._log.read_text() or self._process.poll() is not None,
            patience=100,
        )
        assert self._process.poll() is None, self._log.read_text()

    def stop(self):
        with self._scratch, self._reservation, self._http_reservation:
            self._process.kill()
            self._process.wait()
