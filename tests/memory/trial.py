"""What the scenarios of the memory trial share.

HOLLER_MEMORY_SCALE multiplies the budget and the crowds: 4 gives the default settings. Each
scenario prints the broker's peak.
"""

import contextlib
import os
import re
import resource
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import protocol_clients
from tests.support.broker import Broker, tls_config

KIB, MIB = 1024, 1024 * 1024
SCALE = int(os.environ.get("HOLLER_MEMORY_SCALE", "1"))
# A sanitizer's own memory dwarfs the budget. The rest of each scenario still holds.
IS_SANITIZED = "BROKER_IS_SANITIZED" in os.environ

# As docs/operations.md states them.
IDLE_COST = {
    protocol_clients.Lines: 2 * KIB,
    protocol_clients.Frames: 2.5 * KIB,
    protocol_clients.Http: 2.5 * KIB,
    protocol_clients.Amqp: 4 * KIB,
    protocol_clients.WebSocket: 2.5 * KIB,
}
IDLE_COST_OF_TLS = 20 * KIB

resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])


def for_each(*kinds):
    """Runs a scenario once for each protocol, on a broker of its own."""

    def decorate(scenario):
        def test(self):
            for kind in kinds[:1] if IS_SANITIZED else kinds:
                with self.subTest(kind.__name__), contextlib.ExitStack() as self.cleanup:
                    self.kind = kind
                    scenario(self)
                    self.check_peak()

        return test

    return decorate


def at_once(action, items):
    """Returns what action(item) gives for each, with a thread for each."""
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(action, items))


class MemoryTrial(unittest.TestCase):
    def start(self, *flags, budget=128 * MIB, tls=False, environment=None):
        self.budget, self.tls, self.idle_costs = budget * SCALE, tls, 0
        self.broker = Broker(
            *("--amqp-port", "0", "--max-memory", f"{self.budget // KIB}KiB", *flags),
            config=tls_config(self.cleanup.enter_context) if tls else "",
            environment=environment,
        )
        self.cleanup.callback(self.broker.stop)
        self.admin = self.connect(protocol_clients.Lines)

    def connect(self, kind=None):
        client = (kind or self.kind)(self.broker, tls=self.tls)
        self.cleanup.callback(client.close)
        self.idle_costs += IDLE_COST[type(client)] + (IDLE_COST_OF_TLS if self.tls else 0)
        return client

    def crowd(self, count, kind=None):
        return [self.connect(kind) for _ in range(count * SCALE)]

    def resident(self, field="VmRSS"):
        status = Path(f"/proc/{self.broker.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * KIB

    def check_peak(self):
        self.assertEqual(self.admin.statistics()["storage_healthy"], 1)
        if IS_SANITIZED:
            return
        peak, allowed = self.resident("VmHWM"), self.budget * 11 // 10 + self.idle_costs
        name = f"{self._testMethodName[5:]}, {self.kind.__name__}"
        print(f"{name}: {peak // MIB} MiB of {allowed // MIB:.0f}", flush=True)
        self.assertLessEqual(peak, allowed)

    def assert_nobody_was_cut_off(self):
        self.assertNotIn("cut off", self.broker.log())
