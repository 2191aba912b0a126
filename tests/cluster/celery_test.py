"""Celery through HAProxy, with the compose file's configuration, in front of three brokers."""

import json
import os
import re
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

from tests.amqp import celery_test
from tests.support.cluster import Cluster

CONFIG = Path(__file__).parents[2] / "broker/app/haproxy.cfg"
PROXY = "127.0.0.2"


def with_addresses_of(brokers, listeners):
    """The configuration with only its addresses changed. `listeners` has a socket for each bind."""

    def server(match):
        broker = brokers[int(match[1]) - 1]
        ports = {
            "4655": broker.port,
            "4656": broker.frame_port,
            "4657": broker.http_port,
            "5672": broker.amqp_port,
        }
        return f"127.0.0.1:{ports[match[2]]} source {PROXY}"

    text = re.sub(r'"\$\{HOLLER_SUBNET\}\.1(\d):(\d+)"', server, CONFIG.read_text())
    return re.sub(r"bind \S*:(\d+)", lambda match: f"bind fd@{listeners[int(match[1])].fileno()}", text)


class BehindHAProxy(celery_test.Celery):
    def setUp(self):
        flags = "--trusted-proxies", PROXY, "--drain-time", "0s"
        self.cluster = Cluster(self, *flags, has_store=True)
        self.broker = self.cluster.brokers[0]
        listeners = {
            int(port): self.enterContext(socket.create_server(("127.0.0.1", 0)))
            for port in re.findall(r"bind \S*:(\d+)", CONFIG.read_text())
        }
        config = self.broker.directory / "haproxy.cfg"
        config.write_text(with_addresses_of(self.cluster.brokers, listeners))
        program = shutil.which("haproxy", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
        self.assertTrue(program, "haproxy is not installed")
        command = [program, "-db", "-n", "100", "-f", config]
        descriptors = [each.fileno() for each in listeners.values()]
        haproxy = self.enterContext(subprocess.Popen(command, pass_fds=descriptors))
        self.addCleanup(haproxy.terminate)
        self.url = f"amqp://guest:guest@127.0.0.1:{listeners[5672].getsockname()[1]}"

    def check_the_connections(self):
        for broker in self.cluster.brokers:
            with urllib.request.urlopen(f"http://127.0.0.1:{broker.http_port}/v1/connections") as answer:
                self.assertIn("amqp", [row["protocol"] for row in json.load(answer)["connections"]])
