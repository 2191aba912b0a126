"""The cluster of docker-compose.yml, unedited, as a project of its own on stand-in images."""

import ipaddress
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

from tests.support.broker import wait_until

BROKERS = ("holler1", "holler2", "holler3")
STAND_INS = ("haproxy", "valkey", "postgres")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{' '.join(command)}:\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def unused_subnet():
    """Its first three numbers. No route of this machine but the default leads there."""
    rows = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]
    routes = [
        ipaddress.ip_network(
            (int(row[1], 16).to_bytes(4, sys.byteorder), int(row[7], 16).bit_count())
        )
        for row in rows
        if int(row[7], 16)
    ]
    # Neither is among the ranges from which Docker gives out subnets by itself.
    prefixes = [f"{start}.{third}" for start in ("10.46", "198.18") for third in range(100, 250)]
    free = [p for p in prefixes if not any(map(ipaddress.ip_network(f"{p}.0/24").overlaps, routes))]
    return secrets.choice(free)


class Fleet:
    """The images that it builds inherit the labels of $HOLLER_BASE_IMAGE, and go with that."""

    def __init__(self, compose_program):
        self.project = f"holler-fleet-{secrets.token_hex(4)}"
        self.subnet = unused_subnet()
        self._compose = [*compose_program, "--file", "docker-compose.yml"]
        self._compose += ["--project-name", self.project, "--profile", "cluster"]
        self._environment = os.environ | {
            "HOLLER_SUBNET": self.subnet,
            "HOLLER_ENGINE_PASSWORD": secrets.token_hex(8),
            **{f"HOLLER_CLUSTER_{kind}PORT": "0" for kind in ("", "FRAME_", "HTTP_", "AMQP_")},
        }
        self.containers = {}
        self._standbys = []

    def compose(self, *arguments):
        return run(*self._compose, *arguments, env=self._environment)

    def build_stand_ins(self):
        for name in STAND_INS:
            base = f"BASE_IMAGE={os.environ['HOLLER_BASE_IMAGE']}"
            build = ["docker", "build", "--quiet", "--build-arg", base, "--target", name]
            image = run(*build, "tests/compose/stand_ins")
            self._environment[f"HOLLER_{name.upper()}_IMAGE"] = image

    def up(self):
        self.compose("up", "--detach", "--no-build", "haproxy")
        format_ = '{{.Label "com.docker.compose.service"}} {{.ID}}'
        own = f"label=com.docker.compose.project={self.project}"
        listing = run("docker", "ps", "--all", "--filter", own, "--format", format_)
        self.containers = dict(line.split() for line in listing.splitlines())
        assert set(self.containers) == {*BROKERS, *STAND_INS}, listing
        for service in self.containers:
            wait_until(lambda service=service: self.health(service) == "healthy")

    def down(self):
        if self._standbys:
            run("docker", "rm", "--force", "--volumes", *self._standbys)
        self.compose("down", "--volumes", "--timeout", "0")

    def docker(self, verb, service, *arguments):
        return run("docker", verb, self.containers[service], *arguments)

    def inspect(self, service):
        return json.loads(self.docker("inspect", service))[0]

    def health(self, service):
        return self.inspect(service)["State"]["Health"]["Status"]

    def log(self, service):
        return self._log_of(self.containers[service])

    def _log_of(self, container):
        command = ["docker", "logs", container]
        return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)

    def all_logs(self):
        standbys = (self._log_of(each) for each in self._standbys)
        return "\n".join((self.compose("logs", "--no-color", "-t"), *standbys))

    def address(self, endpoint, port):
        """Where the host reaches that port of a broker, or of HAProxy."""
        if endpoint in BROKERS:
            return f"{self.subnet}.{11 + BROKERS.index(endpoint)}", port
        host, published = self.docker("port", endpoint, str(port)).split(":")
        return host, int(published)

    def disconnect(self, service, network):
        name = f"{self.project}_{network}"
        run("docker", "network", "disconnect", name, self.containers[service])

    def reconnect(self, broker, network):
        fixed = ["--ip", self.address(broker, 0)[0]] if network == "front" else []
        name = f"{self.project}_{network}"
        run("docker", "network", "connect", *fixed, name, self.containers[broker])

    def sql(self, service, *statements):
        commands = (f"--command={each}" for each in statements)
        return self.docker("exec", service, "psql", "-qAt", "--username=holler", *commands)

    def add_standby(self):
        """Starts a server that copies `postgres` and then follows it, as the service `standby`."""
        rule = "host replication all all scram-sha-256"
        self.docker("exec", "postgres", "sh", "-c", f'echo {rule} >>"$PGDATA/pg_hba.conf"')
        self.sql("postgres", "ALTER SYSTEM SET wal_keep_size = '256MB'", "SELECT pg_reload_conf()")
        password = self._environment["HOLLER_ENGINE_PASSWORD"]
        self.containers["standby"] = run(
            *("docker", "create", f"--network={self.project}_engines"),
            "--env=PGDATA=/var/lib/postgresql/data",
            *(self._environment["HOLLER_POSTGRES_IMAGE"], "postgres-standby.sh"),
            f"host=postgres user=holler password={password}",
        )
        self._standbys.append(self.containers["standby"])
        self.docker("start", "standby")

    def promote_standby(self):
        """It must be off the network, and comes back under the name of the dead primary."""
        assert self.sql("standby", "SELECT pg_promote()") == "t"
        self.containers[f"primary {len(self._standbys)}"] = self.containers["postgres"]
        self.containers["postgres"] = standby = self.containers.pop("standby")
        run("docker", "network", "connect", "--alias=postgres", f"{self.project}_engines", standby)
