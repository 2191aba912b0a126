"""Puts the cluster of docker-compose.yml through failures, and accounts for every message.

tests/compose/compose_test.sh runs it, with the Compose program as its arguments, $HOLLER_IMAGE,
$HOLLER_BASE_IMAGE, and the command as $HOLLER. HOLLER_FLEET_ROUNDS=3 makes the long form.
"""

import contextlib
import functools
import http.client
import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time

from tests.cluster.fleet_audit import GAP, Absence, Audit
from tests.cluster.fleet_containers import BROKERS, Fleet
from tests.cluster.fleet_load import Broken, Lines, Load, MemoryLoad, parse_delivery

ENDPOINTS = (*BROKERS, "haproxy")
PATIENCE = 60
HANDOVER = 15  # Seconds within which the jobs of a lost broker are promised to go to others.
GAP_WITHIN = 5  # Seconds within which a lost broker is promised to cause a gap.
IN_FLIGHT = 2  # A fault can cost a live message that was sent this long before it.
STARTED = time.monotonic()

STATE_OF_STANDBY = "SELECT state FROM pg_stat_replication WHERE application_name = 'walreceiver'"
# It polls in the server, because a commit waits only a moment for a standby that is there.
AWAIT_WAITING_COMMIT = f"""SET statement_timeout = '{PATIENCE}s';
DO $$ BEGIN
  WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep') LOOP
    PERFORM pg_sleep(0.001), pg_stat_clear_snapshot();
  END LOOP;
END $$"""


def progress(text):
    print(f"[{time.monotonic() - STARTED:.0f} s] {text}", flush=True)


def wait_for(lacking):
    """Polls until `lacking` lists nothing."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            lack = lacking()
        except (Broken, OSError) as error:
            lack = repr(error)
        if not lack:
            return
        assert time.monotonic() < deadline, f"still lacking: {lack}"
        time.sleep(0.1)


def get(address, path):
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=5)) as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def payloads_since(streams, since):
    tails = (itertools.takewhile(lambda p: p.sent > since, reversed(s)) for s in streams.values())
    return {publish.payload for publish in itertools.chain(*tails)}


def check_what_is_published(fleet):
    for service in fleet.containers:
        ports = fleet.docker("port", service).splitlines()
        assert len(ports) == (4 if service == "haproxy" else 0), ports
        assert all("-> 127.0.0.1:" in port for port in ports), ports

    site = fleet.address("haproxy", 4657)
    assert "<title>" in get(site, "/")[1]
    rows = json.loads(get(site, "/v1/connections")[1])["connections"]
    networks = fleet.inspect("haproxy")["NetworkSettings"]["Networks"]
    host = networks[f"{fleet.project}_default"]["Gateway"]
    assert any(row["peer"].startswith(f"{host}:") for row in rows), (host, rows)

    def brokers():
        return {row["name"] for row in json.loads(get(site, "/v1/brokers")[1])["brokers"]}

    wait_for(lambda: brokers() ^ {f"{each}:4655" for each in BROKERS})
    with socket.create_connection(fleet.address("haproxy", 5672), PATIENCE) as amqp:
        amqp.sendall(b"AMQP\0\0\x09\x01")
        assert amqp.recv(11, socket.MSG_WAITALL)[7:] == b"\0\x0a\0\x0a", "no connection.start"


class HeldJobCheck:
    """A job that is held at one broker, and must come to a worker at another."""

    def __init__(self, holder, rescuer):
        self._holder, self._rescuer = holder, rescuer
        holder.run("PUBLISH hostages help")
        holder.run("CONSUME hostages")
        self._job, _ = parse_delivery(holder.read())
        holder.run("CANCEL hostages")
        rescuer.run("CONSUME hostages")

    def start_clock(self):
        self._since = time.monotonic()

    def await_rescue(self, attempt):
        self._rescued, _ = parse_delivery(self._rescuer.read())
        self._seconds = time.monotonic() - self._since
        assert self._seconds <= HANDOVER, f"the job came after {self._seconds} s"
        assert int(self._rescued["attempt"]) == attempt, self._rescued

    def check_late_acknowledgement_is_refused(self):
        answer = self._holder.ask(f"ACK {self._job['id']}")
        assert answer.startswith("-ERR no-job"), answer

    def release(self):
        """Returns how long the rescue took."""
        self._rescuer.run(f"ACK {self._rescued['id']}")
        return self._seconds


class Trial:
    def __init__(self, fleet):
        self.fleet = fleet
        self.endpoints = {endpoint: fleet.address(endpoint, 4655) for endpoint in ENDPOINTS}
        wait_for(lambda: [b for b in BROKERS if get(fleet.address(b, 4657), "/readyz")[0] != 200])
        with self.connect("haproxy") as admin:
            admin.run("QUEUE hostages hostages")
        self.load = Load(self.endpoints)
        self.records = self.load.records
        self.memory = None
        self.handovers = []
        self.gap_delays = []

    def connect(self, endpoint):
        return Lines(self.endpoints[endpoint], PATIENCE)

    def statistic(self, broker, name):
        return json.loads(get(self.fleet.address(broker, 4657), "/v1/stats")[1])[name]

    def states_seen_by(self, broker):
        rows = json.loads(get(self.fleet.address(broker, 4657), "/v1/brokers")[1])["brokers"]
        return [row["state"] for row in rows]

    def await_traffic(self, *kinds):
        """Until what each endpoint publishes from now on has reached all who are due it."""
        records, since, done_before = self.records, time.monotonic(), len(self.records.done)

        def lacking():
            latest = {each.endpoint: each.lines for each in list(records.received_logs)}
            readers = {
                "live": latest,
                "kept": {d: [p for _, p in list(h)] for d, h in records.histories.copy().items()},
                "jobs": dict.fromkeys(ENDPOINTS, records.deliveries),
            }
            for kind in readers.keys() & kinds:
                for source in ENDPOINTS:
                    fresh = payloads_since(records.streams_of(f"{kind}/{source}/"), since)
                    for endpoint in ENDPOINTS:
                        if fresh.isdisjoint(reversed(readers[kind].get(endpoint, ()))):
                            yield f"{kind} from {source} at {endpoint}"
            if "jobs" in kinds:
                yield from set(ENDPOINTS) - {endpoint for endpoint, _ in records.done[done_before:]}
            if "memory" in kinds:
                yield from self.lacking_memory_traffic(since)

        wait_for(lambda: list(lacking()))

    def lacking_memory_traffic(self, since):
        """Each queue must take a job from each endpoint, and each worker do one from elsewhere."""
        records = self.records
        fresh = payloads_since(records.streams_of("memory/"), since)
        routes = {
            (consumer.queue, each.payload.split("/")[1], consumer.endpoint)
            for consumer in list(records.consumers)
            if consumer.until > time.monotonic()
            for each in list(consumer.deliveries)
            if each.acknowledged and each.payload in fresh
        }
        for queue, endpoint in itertools.product(self.memory.homes, ENDPOINTS):
            if not any((queue, endpoint, worker) in routes for worker in ENDPOINTS):
                yield f"{queue} from {endpoint}"
            if not any((queue, each, endpoint) in routes for each in BROKERS if each != endpoint):
                yield f"{queue} at {endpoint}"

    def await_memory_jobs(self):
        """Until all that have been confirmed so far are done, and returns that time."""
        records, now = self.records, time.monotonic()
        wait_for(
            lambda: [
                (queue, publish)
                for queue, publish in records.unfinished_copies()
                if publish.answered < now and not records.excuse(queue, publish)
            ]
        )
        return now

    def renew_memory_queues(self, name):
        """Nothing shows where a queue was handed over to, so each round has queues of its own."""
        if self.memory:
            self.memory.stop_publishing()
            wait_for(lambda: [q for q in self.unfinished_jobs() if q["name"] in self.memory.homes])
            self.memory.stop_working()
        self.memory = MemoryLoad(self.records, self.endpoints, BROKERS, name)

    def await_recovery(self):
        for name in ("cluster_connected", "storage_healthy"):
            wait_for(lambda name=name: [(b, name) for b in BROKERS if not self.statistic(b, name)])
        # A killed broker's second gap comes when the others replace it with its successor.
        wait_for(lambda: [b for b in BROKERS if self.states_seen_by(b) != ["serving"] * len(BROKERS)])
        self.await_traffic("live", "jobs", "kept", "memory")

        def answer_at(endpoint):
            with self.connect(endpoint) as lines:
                return lines.ask("REQUEST;timeout=1s quote ?")

        wait_for(lambda: [each for each in ENDPOINTS if answer_at(each) != "REPLY twelve"])

    def await_outage(self, statistic):
        wait_for(lambda: [broker for broker in BROKERS if self.statistic(broker, statistic)])
        for broker in BROKERS:
            assert get(self.fleet.address(broker, 4657), "/readyz")[0] == 200

    @contextlib.contextmanager
    def fault(self, name, spells=None):
        progress(name)
        start = time.monotonic()
        yield
        self.await_recovery()
        if spells is not None:
            spells.append((start - IN_FLIGHT, time.monotonic()))

    @contextlib.contextmanager
    def hostage(self, broker):
        other = BROKERS[BROKERS.index(broker) - 1]
        with self.connect(broker) as holder, self.connect(other) as rescuer:
            hostage = HeldJobCheck(holder, rescuer)
            yield hostage
            self.handovers.append(hostage.release())

    @contextlib.contextmanager
    def expecting_gaps(self, lost_broker):
        """The subscribers of the other brokers must be told soon after the block."""
        latest = {each.endpoint: each.lines for each in list(self.records.received_logs)}
        starts = {each: len(latest[each]) for each in BROKERS if each != lost_broker}
        yield
        since = time.monotonic()
        wait_for(lambda: [each for each, at in starts.items() if GAP not in latest[each][at:]])
        self.gap_delays.append(time.monotonic() - since)
        assert self.gap_delays[-1] <= GAP_WITHIN, f"the gap came after {self.gap_delays[-1]} s"

    @contextlib.contextmanager
    def absence_of(self, broker):
        """Its queues in memory may be missing during the block."""
        start = self.await_memory_jobs()
        witnesses = tuple(each for each in BROKERS if each != broker)
        queues = [queue for queue, home in self.memory.homes.items() if home == broker]
        absences = [Absence(queue, witnesses, start) for queue in queues]
        self.records.absences += absences
        yield absences
        for absence in absences:
            absence.end = time.monotonic()

    def declare_again(self, absence, broker):
        def unaware():
            consumers = [each for each in self.records.consumers if each.queue == absence.queue]
            told = {c.endpoint for c in consumers if c.was_told and c.until > absence.start}
            return [f"a notice at {each}" for each in absence.witnesses if each not in told]

        wait_for(unaware)
        self.memory.declare(absence.queue, broker)

    def kill_broker(self, broker, heir):
        """The heir becomes the home of its queues in memory."""
        name = f"killing {broker}"
        with self.absence_of(broker) as absences, self.fault(name, self.records.outages):
            with self.hostage(broker) as hostage:
                with self.expecting_gaps(broker):
                    self.fleet.docker("kill", broker)
                    hostage.start_clock()
                    for absence in absences:
                        absence.killed = time.monotonic()
                hostage.await_rescue(attempt=2)
            for absence in absences:
                self.declare_again(absence, heir)
            self.fleet.docker("start", broker)

    def restart_broker(self, broker):
        turned_away = f"readiness/{broker} is stopping"
        before = self.fleet.log("haproxy").count(turned_away)
        gaps = {each: self.statistic(each, "cluster_gaps") for each in BROKERS if each != broker}
        with self.fault(f"restarting {broker}"):
            with self.hostage(broker) as hostage:
                stopping = threading.Thread(target=self.fleet.docker, args=("stop", broker))
                stopping.start()
                hostage.start_clock()
                hostage.await_rescue(attempt=1)
            stopping.join()
            assert self.fleet.docker("wait", broker) == "0"
            assert self.fleet.log("haproxy").count(turned_away) > before
            self.fleet.docker("start", broker)
        assert gaps == {each: self.statistic(each, "cluster_gaps") for each in gaps}

    def cut_off_broker(self, broker, networks, heir):
        """One of its queues in memory is declared again at the heir, and any other must return."""
        name = f"cutting {broker} off from {' and '.join(networks)}"
        with (
            self.absence_of(broker) as absences,
            self.fault(name, self.records.outages),
            self.hostage(broker) as hostage,
        ):
            with self.expecting_gaps(broker):
                for network in networks:
                    self.fleet.disconnect(broker, network)
                hostage.start_clock()
            hostage.await_rescue(attempt=2)
            self.declare_again(absences[0], heir)
            for network in networks:
                self.fleet.reconnect(broker, network)
            wait_for(lambda: not self.statistic(broker, "storage_healthy"))
            hostage.check_late_acknowledgement_is_refused()

    def restart_valkey(self, how, outlasts_timeout=False):
        keeps_all = how == "stop"
        with self.fault(f"Valkey: {how}", None if keeps_all else self.records.outages):
            refused = self.records.payloads("memory", False)
            if how == "wipe":
                self.fleet.docker("exec", "valkey", "rm", "-f", "/data/dump.rdb")
            self.fleet.docker("stop" if keeps_all else "kill", "valkey")
            self.await_outage("cluster_connected")
            self.await_traffic("jobs", "kept")
            if outlasts_timeout:
                wait_for(lambda: self.brokers_without_refusal(refused))
            self.fleet.docker("start", "valkey")

    def brokers_without_refusal(self, earlier):
        refused = self.records.payloads("memory", False) - earlier
        return set(BROKERS) - {payload.split("/")[1] for payload in refused}

    def restart_postgres(self, how):
        with self.fault(f"PostgreSQL: {how}"):
            refused = len(self.records.payloads("jobs", False))
            self.fleet.docker(how, "postgres")
            self.await_outage("storage_healthy")
            wait_for(lambda: len(self.records.payloads("jobs", False)) == refused)
            self.await_traffic("live", "memory")
            self.fleet.docker("start", "postgres")

    def fail_over(self):
        """The primary dies with a commit that its synchronous standby has not got."""
        sql = functools.partial(self.fleet.sql, "postgres")
        with self.fault("PostgreSQL: failover"):
            wait_for(lambda: {"streaming"} - {sql(STATE_OF_STANDBY)})
            sql("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
            sql(AWAIT_WAITING_COMMIT)
            self.await_traffic("jobs", "kept")
            self.fleet.disconnect("standby", "engines")
            sql(AWAIT_WAITING_COMMIT)
            self.fleet.docker("kill", "postgres")
            self.fleet.promote_standby()

    def run_round(self, number, is_long):
        first, second, third = (BROKERS[(number + step) % 3] for step in range(3))
        self.renew_memory_queues(f"round{number}")
        self.await_recovery()
        # These come first, while the home of each queue in memory is known.
        self.kill_broker(first, heir=second)
        self.cut_off_broker(second, ("engines", "front"), heir=first)
        if is_long:
            self.cut_off_broker(third, ("engines",), heir=second)
        for broker in BROKERS:
            self.restart_broker(broker)
        self.fleet.add_standby()
        self.restart_valkey("stop", outlasts_timeout=True)
        self.restart_valkey("wipe")
        self.fail_over()
        self.restart_postgres("stop")
        if is_long:
            self.restart_valkey("stop")
            self.restart_valkey("kill")  # It comes back with the older data of that stop.
            self.restart_postgres("kill")

    def unfinished_jobs(self):
        queues = json.loads(get(self.fleet.address(BROKERS[0], 4657), "/v1/queues")[1])["queues"]
        return [queue for queue in queues if queue["waiting"] + queue["delayed"] + queue["held"]]

    def stop(self):
        self.load.stop()
        if self.memory:
            self.memory.stop()

    def audit(self):
        progress("auditing")
        self.load.stop_publishing()
        self.memory.stop_publishing()
        wait_for(self.unfinished_jobs)
        wait_for(lambda: Audit(self.records).faults)
        self.stop()
        for name, count in sorted(Audit(self.records).counts.items()):
            print(f"{count:8} {name}")
        print(f"A held job came to another broker within {max(self.handovers):.1f} s.")
        print(f"A lost broker caused a gap within {max(self.gap_delays):.1f} s.")


def main():
    rounds = os.environ.get("HOLLER_FLEET_ROUNDS")
    fleet = Fleet(sys.argv[1:])
    progress("making the stand-ins")
    fleet.build_stand_ins()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(fleet.down)
        cleanup.push(lambda failure, *_: failure and print(fleet.all_logs()))
        progress("starting the cluster")
        fleet.up()
        check_what_is_published(fleet)

        # One client of the library must follow the balancer from broker to broker.
        url = "holler://{}:{}".format(*fleet.address("haproxy", 4656))
        command = [os.environ["HOLLER"], "--url", url, "reply", "quote", "twelve"]
        service = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        cleanup.callback(service.kill)

        trial = Trial(fleet)
        cleanup.callback(trial.stop)
        for number in range(int(rounds or 1)):
            trial.run_round(number, is_long=rounds is not None)
        trial.audit()
        for name in fleet.containers:
            assert fleet.inspect(name)["RestartCount"] == 0, f"{name} has crashed"


if __name__ == "__main__":
    main()
