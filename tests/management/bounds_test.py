"""What requests may cost in memory, work and lines of the log."""

import base64
import contextlib
import json
import socket
import struct
from urllib.parse import quote

from tests.http.fixture import request
from tests.management.fixture import Api, ManagementTest
from tests.memory.trial import MIB, MemoryTrial, at_once
from tests.support import protocol_clients
from tests.support.broker import Peer, wait_until


def reset(client):
    client.socket.setsockopt(
        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
    )
    client.close()


def queues(count):
    return {"queues": [{"name": f"q{number}"} for number in range(count)]}


class Memory(MemoryTrial):
    def setUp(self):
        self.cleanup = contextlib.ExitStack()
        self.addCleanup(self.cleanup.close)
        self.kind = protocol_clients.Http
        self.start("--threads", "1", budget=48 * MIB)
        self.api = Api(self.broker.http_port)

    def send_from_crowd(self, path, count):
        crowd = [Peer(self.broker.http_port, receive_buffer=4096) for _ in range(count)]
        for client in crowd:
            self.cleanup.callback(client.close)
            client.send(request("GET", f"/api/{path}"))
        return crowd

    def test_many_reads_wait_their_turns(self):
        self.api.do("POST", "definitions/%2F", queues(2000))
        for path in ("overview", "queues/%2F/q1/bindings"):
            for client in self.send_from_crowd(path, 100):
                self.assertIn("200", client.read_line())
        self.check_peak()

    def test_clients_that_go_away_free_their_turns(self):
        self.api.do("POST", "definitions/%2F", queues(500))
        for client in self.send_from_crowd("overview", 20):
            reset(client)
        self.assertEqual(self.api.get("overview")["object_totals"]["queues"], 500)

    def test_listings_that_nobody_reads(self):
        self.api.do("PUT", "queues/%2F/q")
        for number in range(12):
            body = {"arguments": {str(number): "\1" * 12_000}}
            self.api.do("POST", "bindings/%2F/e/amq.headers/q/q", body)
        crowd = self.send_from_crowd("bindings", 60)
        self.assertIn("200", crowd[0].read_line())
        self.assertEqual(len(self.api.get("bindings")), 13)
        self.check_peak()

    def test_an_import_of_empty_entries(self):
        answer = self.api.ask("POST", "definitions", {"users": [{}] * 140_000})
        self.assertEqual(answer.status, 400)
        self.assertIn("--max-memory", answer.json["reason"])
        report = self.api.do("POST", "definitions", {"users": [{}] * 20_000})
        self.assertEqual(
            (len(report["not_imported"]), report["more_not_imported"]), (5000, 15_000)
        )
        self.broker.await_log("could not import 15000 more")
        self.assertLess(self.broker.log().count("could not import"), 110)
        self.check_peak()

    def test_gets_of_zero_bytes(self):
        payload = base64.b64encode(bytes(500_000)).decode()
        names = [f"q{number}" for number in range(12)]
        for name in names:
            self.api.do("PUT", f"queues/%2F/{name}", {"durable": True})
            self.api.publish(name, payload, payload_encoding="base64")
        for (message,) in at_once(self.api.take, names):
            self.assertEqual(message["payload_encoding"], "base64")
            self.assertEqual(message["payload"], payload)
        self.check_peak()


class Work(ManagementTest):
    def test_thousands_of_users_are_all_named(self):
        users = [{"name": f"user{number}"} for number in range(3000)]
        report = self.api.do("POST", "definitions", {"users": users})
        self.assertEqual(
            [{"name": each["name"]} for each in report["not_imported"]], users
        )
        self.broker.await_log('could not import .* "user2999"')
        self.assertLess(self.broker.log().count("could not import"), 100)

    def test_an_import_names_a_client_that_has_gone(self):
        client = Peer(self.broker.http_port)
        address = f"127.0.0.1:{client.socket.getsockname()[1]}"
        client.send(
            request("POST", "/api/definitions/%2F", json.dumps(queues(3000)).encode())
        )
        self.broker.await_log("asked to import")
        reset(client)
        self.broker.await_log(f"at {address}.* imported 3000 queue")

    def test_an_import_that_an_admin_ends_logs_how_far_it_got(self):
        client = Peer(self.broker.http_port)
        self.addCleanup(client.close)
        binding = {"source": "amq.direct", "destination": "q0", "destination_type": "queue"}
        bindings = [binding | {"routing_key": str(number)} for number in range(40_000)]
        file = json.dumps(queues(1) | {"bindings": bindings}).encode()
        [listed] = wait_until(
            lambda: [each for each in self.api.get("connections") if each["peer_port"] == client.socket.getsockname()[1]]
        )
        client.send(request("POST", "/api/definitions/%2F", file))
        self.broker.await_log("asked to import")
        self.api.do("DELETE", "connections/" + quote(listed["name"]))
        self.broker.await_log("was cut off, having imported")

    def test_costly_parameters(self):
        self.api.do("POST", "definitions/%2F", queues(20))
        dead_ends = quote("((x" + "a" * 480 + ")?){255}^q1$")
        self.assertEqual(
            self.api.names(f"queues?use_regex=true&name={dead_ends}"), ["q1"]
        )
        repeated = ",".join(["name"] * 200)
        page = self.api.get(
            f"queues?name=Q1&page=2&page_size=10&sort=name&columns={repeated}"
        )
        self.assertEqual(
            (page["items"], page["filtered_count"]), ([{"name": "q19"}], 11)
        )
        distinct = ",".join(map(str, range(65)))
        self.assert_error(
            self.api.ask("GET", f"queues?columns={distinct}"), 400, "64 names"
        )
