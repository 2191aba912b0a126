"""The image in a container with limits, set up as a pod is.

compose_test.sh runs it, with the image as $HOLLER_IMAGE.
"""

import contextlib
import itertools
import json
import os
import re
import ssl
import subprocess
import tempfile
import types
import unittest
from pathlib import Path

import yaml

from tests.cluster.fleet_containers import run
from tests.memory.trial import at_once
from tests.support.broker import wait_until
from tests.support.protocol_clients import Lines, Refused

MANIFEST = re.search(r"```yaml\n(.*?)```", Path("docs/kubernetes.md").read_text(), re.DOTALL)[1]
LIMITS = ("--memory", "128m", "--memory-swap", "128m", "--cpus", "1")


def mount_as_secret(folder, files):
    """As the kubelet does it: a new folder, and one link that is swapped."""
    version = Path(tempfile.mkdtemp(dir=folder, prefix=".."))
    for name, text in files.items():
        (version / name).write_text(text)
        with contextlib.suppress(FileExistsError):
            (folder / name).symlink_to(f"..data/{name}")
    for each in folder, version:
        each.chmod(0o755)
    (folder / "..new").symlink_to(version.name)
    (folder / "..new").rename(folder / "..data")


def new_certificate():
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=holler"
    both = run("openssl", *request.split(), "-keyout", "-", "-addext", "subjectAltName=DNS:holler")
    key, start, rest = both.partition("-----BEGIN CERTIFICATE")
    return {"tls.key": key, "tls.crt": start + rest + "\n"}


class Container(unittest.TestCase):
    def start(self, variables, *options):
        variables |= {"HOLLER_PORT": "tcp://10.0.0.1:4655", "HOLLER_SERVICE_HOST": "10.0.0.1"}
        options += tuple(f"--env={name}={value}" for name, value in variables.items())
        confined = ("--read-only", "--cap-drop=ALL", "--publish=127.0.0.1::4655", *LIMITS)
        self.container = run("docker", "run", "-d", *confined, *options, os.environ["HOLLER_IMAGE"])
        self.addCleanup(run, "docker", "rm", "--force", "--volumes", self.container)
        wait_until(lambda: "connect with" in self.log(), self.log)
        port = run("docker", "port", self.container, "4655").split(":")[1]
        self.broker = types.SimpleNamespace(port=int(port))

    def log(self):
        command = ["docker", "logs", self.container]
        return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)

    def connect(self, **options):
        client = Lines(self.broker, **options)
        self.addCleanup(client.close)
        return client

    def fill_all_memory(self, largest, **options):
        admin = self.connect(**options)
        admin.run("QUEUE orders.stored orders.stored")
        admin.run("QUEUE;memory orders.unread orders.unread")
        for _ in range(200_000_000 // largest):
            admin.publish("orders.stored", b"x" * largest)
        with self.assertRaisesRegex(Refused, "^queue-full"):
            while True:
                admin.publish("orders.unread", b"x" * 50_000)
        for number in range(40):
            self.connect(**options).subscribe(f"orders.{number}")
        with self.assertRaisesRegex(Refused, "memory for subscriptions"):
            for number in itertools.count():
                admin.subscribe(f"orders.{number}.{'x' * 200}")

        def flood(client):
            with contextlib.suppress(ConnectionError, Refused, ssl.SSLError):
                for number in range(40):
                    client.publish(f"orders.{number}", b"x" * (largest // 4))
                client.send(b"PUBLISH orders.unfinished " + b"x" * largest)

        at_once(flood, [self.connect(**options) for _ in range(40)])
        wait_until(lambda: "cut off" in self.log(), self.log)

    def assert_alive(self):
        state = json.loads(run("docker", "inspect", self.container))[0]["State"]
        self.assertEqual((state["Running"], state["OOMKilled"]), (True, False), self.log())

    def test_the_defaults_fit_its_memory_and_cpus(self):
        self.start({"HOLLER_ALLOW_ANONYMOUS": "true", "HOLLER_THREADS": "auto"})
        self.assertEqual(self.connect().statistics()["threads"], 1)
        self.fill_all_memory(1_500_000)
        self.connect().publish("orders.stored", b"still there")
        self.assert_alive()

    def test_the_pod_of_the_docs_logs_in_under_load_and_renews_its_certificate(self):
        objects = {each["kind"]: each for each in yaml.safe_load_all(MANIFEST)}
        (container,) = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
        paths = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
        folders = {name: Path(self.enterContext(tempfile.TemporaryDirectory())) for name in paths}
        del folders["data"]
        image = os.environ["HOLLER_IMAGE"]
        hashed = run("docker", "run", "--rm", "-i", image, "hash-password", input="secret\n")
        users = objects["Secret"]["stringData"]["holler.toml"].replace("$argon2id$...", hashed)
        mount_as_secret(folders["config"], {"holler.toml": users})
        mount_as_secret(folders["tls"], new_certificate())
        self.start(
            objects["ConfigMap"]["data"] | {e["name"]: e["value"] for e in container["env"]},
            *(f"--volume={folder}:{paths[name]}:ro" for name, folder in folders.items()),
        )

        self.fill_all_memory(500_000, tls=True, login=("shop", "secret"))
        with self.assertRaisesRegex(Refused, "^auth"):
            self.connect(tls=True, login=("shop", "checking this takes 64 MiB"))
        renewed = new_certificate()
        mount_as_secret(folders["tls"], renewed)
        address = ("127.0.0.1", self.broker.port)
        wait_until(lambda: ssl.get_server_certificate(address) == renewed["tls.crt"], self.log)
        self.assert_alive()
