"""Choosing a namespace, and every route that might lead from one into another."""

import json
import os
import re
import subprocess

from pika import spec

from tests.access.fixture import CHEAP_HASH, EVERYTHING, AccessTest, bearer, token
from tests.http import contract
from tests.support.broker import wait_until
from tests.support.protocol_clients import ALL, Amqp, Frames, Http, Lines, Refused

TWO = '[[namespaces]]\nname = "red"\n[[namespaces]]\nname = "blue"\n'
MARK = "classified"  # In every name and payload of the namespace that is being kept apart.


def admin_of(*namespaces):
    # The same name everywhere, so that nothing is kept apart by the user alone.
    return ("ann", token(namespaces=list(namespaces), **EVERYTHING))


class Isolation(AccessTest):
    """An admin of `self.outside` tries to reach `self.inside`."""

    inside, outside = "red", "blue"

    def start_brokers(self):
        """Returns the broker of the insider. That of the outsider is self.broker."""
        self.start_with_tokens(TWO)
        return self.broker

    def setUp(self):
        super().setUp()
        self.home = self.start_brokers()
        self.owner = self.insider()
        self.as_outsider = bearer(admin_of(self.outside)[1])

    def insider(self, kind=Lines):
        return self.connect(kind, admin_of(self.inside), self.home, namespace=self.inside)

    def outsider(self, kind=Lines):
        return self.connect(kind, admin_of(self.outside), namespace=self.outside)

    def fill(self):
        for command in [
            f"CLIENT {MARK}",
            f"QUEUE {MARK} {MARK}.job",
            f"QUEUE;memory {MARK}.memory {MARK}.job",
            f"KEEP {MARK}.#",
            f"SUBSCRIBE {MARK}.heard",
            *3 * [f"PUBLISH {MARK}.job {MARK}"],
        ]:
            self.owner.run(command)
        amqp = self.insider(Amqp)
        amqp.call(spec.Exchange.Declare(0, MARK, "fanout", durable=True), spec.Exchange.DeclareOk)
        amqp.call(spec.Queue.Bind(0, MARK, MARK), spec.Queue.BindOk)
        amqp.call(spec.Queue.Bind(0, MARK, "amq.fanout"), spec.Queue.BindOk)

    def state_inside(self):
        http = self.insider(Http)
        listing = json.loads(http.get("/v1/queues"))
        for queue in listing["queues"]:
            del queue["oldest_age_ms"]
        return listing, http.get("/v1/exchanges")

    def test_no_protocol_lets_it_in_or_tells_it_whether_the_namespace_exists(self):
        for kind in ALL:
            refusals = []
            for name in (self.inside, "absent"):
                with self.assertRaisesRegex(Refused, "may not use the namespace") as caught:
                    self.connect(kind, admin_of(self.outside), namespace=name).publish("t", b"x")
                refusals.append(re.sub(rf'"{name}\\?"', "", str(caught.exception)))
            self.assertEqual(*refusals)
        early = self.lines(f"/namespace {self.inside}")
        early.send("AUTH {} {}\nPING\n".format(*admin_of(self.outside)))
        self.assertRegex(early.read_line(), "^-ERR denied .*may not use the namespace")
        self.assertRegex(early.read_line(), "^-ERR denied log in")

    def test_no_message_crosses_between_any_two_protocols(self):
        for client in (self.owner, self.outsider()):
            client.run("KEEP kept")
        for topic in ("live", "kept", "room"):
            listeners = [self.outsider(kind) for kind in ALL]
            witness = self.insider()
            for client in [*listeners, witness]:
                client.subscribe(topic)
            for kind in ALL:
                self.insider(kind).publish(topic, MARK.encode())
                self.assertEqual(witness.receive() if topic != "room" else witness.next_line(), MARK.encode())
            # From the insiders' broker, so that it cannot overtake what they have sent.
            self.connect(Lines, admin_of(self.outside), self.home).publish(topic, b"own")
            for client in listeners:
                is_chat = topic == "room" and isinstance(client, Lines)
                self.assertEqual(client.next_line() if is_chat else client.receive(), b"own")
        late = self.outsider()
        late.run("SUBSCRIBE;last=100 kept")
        self.assertEqual(late.receive(), b"own")

    def test_a_reply_topic_that_has_leaked_is_of_no_use(self):
        self.owner.subscribe("ask")
        asker = self.insider()
        asker.send(b"REQUEST;timeout=1m ask x\n")
        reply = re.search(rb"reply=(\S+)", self.owner.next_line())[1].decode()
        self.outsider().publish(reply, b"forged")
        self.owner.publish(reply, b"real")
        self.assertEqual(asker.next_line(), b"REPLY real")

    def test_the_same_names_and_ids_are_different_things(self):
        other = self.outsider()
        for options in ("", ";memory"):
            for client, text in ((self.owner, b"inside"), (other, b"outside")):
                client.run(f"QUEUE{options} q t")
                client.run(f"PUBLISH;id=same{len(options)} t {text.decode()}")
            for client, text in ((other, b"outside"), (self.owner, b"inside")):
                client.consume("q")
                self.assertEqual(client.receive(), text)
                client.finish("q")
                self.assertEqual(client.run("PEEK q"), [])
                client.run("DROP q")

    def test_no_http_route_shows_or_changes_anything(self):
        self.fill()
        http = self.insider(Http)
        http.send(http.encode_request("POST", f"/v1/queues/{MARK}/claim"))
        claimed = json.loads(http.await_confirm())["jobs"][0]
        connections = json.loads(http.get("/v1/connections"))["connections"]
        victim = next(each for each in connections if each["name"] == MARK)
        self.insider(Lines).subscribe(f"{MARK}.job")
        before = self.state_inside()
        values = {"receipt": claimed["receipt"], "job": claimed["id"], "id": victim["id"]}
        values |= {"name": MARK, "topic": f"{MARK}.job", "pattern": f"{MARK}.job"}
        queries = {
            "declareQueue": None,  # It would make a queue of that name outside.
            "events": "last=5",
            "request": "timeout=1ms",
            "changeQueue": "max=1",
            "kick": f"broker={victim['broker']}",
        } | dict.fromkeys(["listTopics", "listConnections", "listTraffic"], "broker=all")
        self.assertLessEqual(set(queries), {each["operationId"] for each in contract.OPERATIONS.values()})
        # Listings first, since the other routes put the mark into the outsider's own traffic.
        for (method, path), operation in sorted(contract.OPERATIONS.items(), key=lambda each: "{" in each[0][1]):
            query = queries.get(operation["operationId"], "")
            if query is None or not path.startswith(("/v1/", "/metrics")) or path == "/v1/batch":
                continue
            with self.subTest(f"{method} {path}"):
                target = f"{path.format(**values)}?{query}"
                answer = self.ask(method, target, fields=self.as_outsider)
                if "{" not in path:
                    self.assertEqual(answer.status, 200)
                    self.assertNotIn(MARK.encode(), answer.body)
                    self.assertNotRegex(answer.body, b'"red"' if self.inside == "red" else b'"/"')
                elif operation["operationId"] == "listSubscribers":
                    self.assertEqual(answer.json["subscribers"], [])
                elif operation["operationId"] != "publish":
                    self.assertGreaterEqual(answer.status, 400)
                named = self.ask(method, f"{target}&namespace={self.inside}", fields=self.as_outsider)
                self.assert_refused(named, 403, "denied")
        self.assertEqual(self.state_inside(), before)
        self.owner.run("TOPICS")  # It has not been closed.
        self.assertEqual(self.get("/v1/stats", self.as_outsider).json["queues"], 0)

    def test_no_command_or_method_shows_or_changes_anything(self):
        self.fill()
        before = self.state_inside()
        other = self.outsider()
        for listing in ("QUEUES", "TOPICS", "/namespace"):
            self.assertNotRegex(" ".join(other.run(listing)), f"{MARK}|INFO {self.inside}")
        self.assertEqual(other.statistics()["messages_in"], 0)
        self.assertNotRegex(" ".join(other.run("STATS cluster")), "messages_in=[1-9]")
        for name in (MARK, f"{MARK}.memory"):
            for verb in ("CONSUME", "PEEK", "PURGE", "DROP", "REDRIVE", "/JOBS", "/PAUSE"):
                self.assert_raises_refusal("no-queue", other.run, f"{verb} {name}")
            self.assert_raises_refusal("no-queue", self.outsider(Frames).consume, name)
            for method in (spec.Basic.Get(0, name), spec.Queue.Purge(0, name)):
                self.assert_raises_refusal("404", self.outsider(Amqp).call, method, spec.Basic.GetOk)
        self.assert_raises_refusal("not-kept", other.run, f"SUBSCRIBE;last=1 {MARK}.job")
        self.assert_raises_refusal("not-kept", other.run, f"FORGET {MARK}.#")
        amqp = self.outsider(Amqp)
        amqp.call(spec.Exchange.Delete(0, MARK), spec.Exchange.DeleteOk)
        amqp.call(spec.Queue.Delete(0, MARK), spec.Queue.DeleteOk)
        letters = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": MARK}
        declare = spec.Queue.Declare(0, "source", arguments=letters | {"x-max-length": 0})
        amqp.call(declare, spec.Queue.DeclareOk)
        for exchange, key in [("", MARK), ("amq.fanout", ""), ("amq.topic", f"{MARK}.job"), ("", "source")]:
            amqp.send(amqp.encode_publish(key, b"x", exchange))
            amqp.await_confirm()
        amqp.send(amqp.encode_publish("", b"x", MARK))
        self.assert_raises_refusal("404", amqp.await_confirm)
        self.assertEqual(self.state_inside(), before)


class RootIsolation(Isolation):
    inside, outside = "red", "/"


class IsolationOfTheRoot(Isolation):
    inside, outside = "/", "blue"


class Choosing(AccessTest):
    def test_a_broker_with_no_users_makes_them_up_to_its_limit_and_keeps_their_data(self):
        self.start("--amqp-port", "0", "--max-namespaces", str(len(ALL) + 1))
        for kind in ALL:
            name = f"{kind.__name__} team/é"
            self.connect(kind, namespace=name).publish("t", b"lost")
            self.connect(namespace=name).run("QUEUE q t")
            self.connect(kind, namespace=name).publish("t", name.encode())
        self.assert_raises_refusal("limit .*--max-namespaces", self.connect, namespace="one more")
        self.assert_raises_refusal("syntax .*zero-width", self.connect, namespace="a\u200b")
        self.assert_refused(self.get("/v1/queues?namespace="), 400, "syntax")
        self.broker.kill()
        self.broker.start()
        self.assertEqual(self.connect().run("QUEUES"), [])
        for kind in ALL:
            worker = self.connect(namespace=f"{kind.__name__} team/é")
            worker.consume("q")
            self.assertEqual(worker.receive().decode(), f"{kind.__name__} team/é")

    def test_a_person_who_moves_takes_nothing_along_and_is_in_the_new_room(self):
        self.start()
        mover = self.lines("SUBSCRIBE t", "QUEUE q job", "CONSUME q")
        stayer, host = self.lines(), self.lines("/namespace red")
        notices = mover.run("/namespace red")
        wait_until(lambda: notices.extend(mover.sync()) or len(notices) == 2)
        self.assertEqual([line.split()[:3] for line in notices], [["NOTICE", "denied", name] for name in "tq"])
        stayer.do("chat", "PUBLISH t x", "PUBLISH job x")
        host.do("welcome")
        self.assertEqual(mover.sync(), ["welcome"])
        self.assertEqual(mover.run("/namespace"), ["+INFO /", "+INFO red"])
        host.do("NAMESPACE is a word")
        self.assertEqual(mover.sync(), ["NAMESPACE is a word"])

    def test_each_request_on_one_connection_is_in_its_own_namespace(self):
        self.start_with_tokens(TWO)
        both, blue = bearer(admin_of("red", "blue")[1]), bearer(admin_of("blue")[1])
        client = self.http()
        for query in ("", "&namespace=blue"):
            client.ask("POST", f"/v1/queues/q/declare?pattern=t{query}", fields=both)
        for query, fields in [("", both), ("?namespace=blue", both), ("", both), ("", blue), ("", both)]:
            self.assertEqual(client.ask("POST", f"/v1/topics/t{query}", fields=fields).status, 200)
        counts = [len(client.get("/v1/queues/q/jobs", fields).json["jobs"]) for fields in (both, blue)]
        self.assertEqual(counts, [3, 2])

    def test_the_file_declares_in_a_namespace_and_a_reload_can_take_a_user_out_of_it(self):
        def config(namespaces):
            queues = "".join(f'[[queues]]\nname = "q"\npatterns = ["{name}"]\nnamespace = "{name}"\n' for name in ("red", "blue"))
            user = f'[[users]]\nname = "ann"\npassword_hash = "{CHEAP_HASH}"\nadmin = true\n'
            return queues + user + f"namespaces = {namespaces}\n" + TWO

        self.start(config=config(["red", "blue"]))
        red, blue = (self.connect(login=("ann", "secret"), namespace=name) for name in (None, "blue"))
        self.assertRegex(red.run("QUEUES")[0], " q .* red$")
        self.broker.reload(config(["blue"]))
        self.assert_raises_refusal("denied .*no longer belongs", red.receive)
        self.assertRegex(blue.run("QUEUES")[0], " q .* blue$")

    def test_only_a_member_of_all_gets_the_figures_and_the_backup_of_all(self):
        self.start_with_tokens(TWO)
        for name in ("/", "red", "blue"):
            client = self.connect(login=admin_of(name))
            for command in ("QUEUE q t", "KEEP t", f"PUBLISH t payload-of-{name}"):
                client.run(command)
        metrics = self.get("/metrics", bearer(admin_of("*")[1])).body.decode().splitlines()
        for line in [
            "holler_messages_received_total 3",
            'holler_namespace_messages_received_total{vhost="red"} 1',
            'holler_queue_jobs{queue="q",state="waiting"} 1',
            'holler_queue_jobs{queue="q",vhost="blue",state="waiting"} 1',
        ]:
            self.assertIn(line, metrics)
        for member_of, expected in [("*", {"/", "red", "blue"}), ("/", {"/"}), ("red", {"red"}), ("/", {"/"})]:
            copy = self.folder / "copy.db"
            copy.unlink(missing_ok=True)
            subprocess.run(
                [os.environ["HOLLER"], "backup", copy],
                env={"HOLLER_URL": f"holler://127.0.0.1:{self.broker.frame_port}"}
                | dict(zip(("HOLLER_USER", "HOLLER_PASSWORD"), admin_of(member_of), strict=True)),
                check=True,
                capture_output=True,
            )
            found = set(re.findall(rb"payload-of-(/|red|blue)", copy.read_bytes()))
            self.assertEqual({name.decode() for name in found}, expected)
            if member_of == "red":  # The data of those that leave the file is still not the root's.
                self.broker.reload(self.tokens_table)
