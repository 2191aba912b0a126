"""Logging in with a token: its claims, its end, its renewal and reloads."""

import struct
import time

from tests.access.fixture import CHEAP_HASH, EVERYTHING, AccessTest, bearer, hollerd, token
from tests.support.broker import wait_until
from tests.support.protocol_clients import ALL, Amqp, Frames, Http, Lines, Refused, WebSocket

MEMBER = '[[roles]]\nname = "member"\npublish = ["user.{user}.#"]\nsubscribe = ["user.{user}.#"]\n'
UPDATE_SECRET_OK = struct.pack(">HH", 10, 71)


def update_secret(client, secret):
    """Debian's pika lacks this method. Returns the answer's payload."""
    payload = struct.pack(">HHI", 10, 70, len(secret)) + secret.encode() + b"\0"
    client.send(struct.pack(">BHI", 1, 0, len(payload)) + payload + b"\xce")
    return client.read(int.from_bytes(client.read(7)[3:], "big") + 1)[:-1]


class Claims(AccessTest):
    def test_it_goes_wherever_a_password_does_and_is_never_logged(self):
        self.start_with_tokens(MEMBER)
        good = token(role="member", padding="x" * 4000)
        for kind in ALL:
            with self.subTest(kind.__name__):
                listener = self.connect(kind, ("ann", good))
                listener.subscribe("user.ann.news")
                self.connect(kind, ("ann", good)).publish("user.ann.news", b"hello")
                self.assertEqual(listener.receive(), b"hello")
                with self.assertRaisesRegex(Refused, "for another user"):
                    self.connect(kind, ("bob", good)).publish("user.bob.news", b"x")
        stream = self.follow("user.ann.*", f"?access_token={good}")
        self.assertEqual(self.ask("POST", "/v1/topics/user.ann.x", b"1", bearer(good)).status, 200)
        self.assertEqual(stream.next_event().data["payload"], "1")
        refused = self.get(f"/v1/topics/user.ann.x/events?access_token={good[:-3]}")
        self.assertEqual(refused.status, 401)
        self.assertNotIn("www-authenticate", refused.fields)  # A browser would ask for a password.
        for typo in (f"/ws&access_token={good}", f"/v1/topics/t/events?{good}"):
            self.assertNotIn("eyJ", self.get(typo).text)
        self.assertEqual(self.answer_to_login("", token("a b", role="member")), "+OK logged in as a b")
        self.broker.await_log('login failed from 127.0.0.1 for "ann": the token is for another user')
        for part in good.split("."):
            self.assertNotIn(part[:20], self.broker.log())

    def test_each_refusal_names_its_cause(self):
        self.start_with_tokens('issuer = "shop"\naudience = "broker"\n' + MEMBER)
        good = {"role": "member", "iss": "shop", "aud": ["web", "broker"]}
        self.assertEqual(self.answer_to_login("ann", token(**good)), "+OK logged in as ann")
        for change, cause in [
            ({"lifetime": -1}, "has expired"),
            ({"exp": None}, "has no exp"),
            ({"exp": "tomorrow"}, "needs exp as a number"),
            ({"exp": time.time() * 1000}, "seconds since 1970"),
            ({"nbf": time.time() + 600}, "not valid yet"),
            ({"sub": None}, "needs sub"),
            ({"sub": "ann\u200b"}, "needs sub"),
            ({"iss": "other"}, "issuer"),
            ({"iss": None}, "issuer"),
            ({"aud": "web"}, "audience"),
            ({"aud": None}, "audience"),
            ({"role": "boss"}, 'the role "boss"'),
            ({"role": None}, "names no role"),
            ({"admin": "false"}, "needs admin as true or false"),
            ({"deny": [7]}, "needs deny as"),
            ({"deny": "a*"}, "bad pattern in deny"),
            ({"namespaces": ["gone"]}, "no namespace that the broker has"),
            ({"namespaces": []}, "empty list of namespaces"),
            ({"key": "another secret, as long as the right one"}, "signature"),
            ({"key": None, "algorithm": "none"}, "is not signed"),
            ({"algorithm": "HS512"}, "no key for"),
            ({"headers": {"crit": ["b64"]}}, "crit"),
            ({"padding": "x" * 5000}, "more than 6KiB"),
        ]:
            with self.subTest(cause):
                answer = self.answer_to_login("ann", token(**good | change))
                self.assertRegex(answer, f"^-ERR auth the token .*{cause}")

    def test_grants_come_from_roles_claims_or_the_default_role(self):
        guest = '[[roles]]\nname = "guest"\nsubscribe = ["news"]\n'
        self.start_with_tokens('default_role = "guest"\n' + MEMBER + guest)
        for claims, expected in [
            ({}, ["news"]),
            ({"role": ["guest", "member"]}, ["news", "user.a%2E%23.#"]),
            ({"role": "member", "subscribe": "to.{user}"}, ["to.a%2E%23", "user.a%2E%23.#"]),
            ({"publish": ["x"]}, []),
        ]:
            me = self.get("/v1/me", bearer(token("a.#", **claims))).json
            self.assertEqual((me["user"], me["rights"]["subscribe"]), ("a.#", expected))

    def test_a_wildcard_subscriber_is_spared_what_is_denied(self):
        self.start_with_tokens()
        boss = self.connect(login=("boss", token("boss", **EVERYTHING)))
        boss.run("KEEP kept.#")
        login = ("ann", token(subscribe="#", deny="*.secret"))
        boss.publish("kept.secret", b"hidden")
        boss.publish("kept.open", b"old")
        for kind in (Lines, Frames, Http, WebSocket):
            with self.subTest(kind.__name__):
                live, replaying = self.connect(kind, login), self.connect(kind, login)
                live.subscribe("live.*")
                replaying.replay("kept.*")
                self.assertEqual(replaying.receive(), b"old")
                for prefix, client in (("live", live), ("kept", replaying)):
                    boss.publish(f"{prefix}.secret", b"hidden")
                    boss.publish(f"{prefix}.open", b"old")
                    self.assertEqual(client.receive(), b"old")
        self.assert_raises_refusal("ACCESS_REFUSED", self.connect(Amqp, login).subscribe, "live.*")

    def test_a_cap_counts_all_the_tokens_of_a_user(self):
        self.start_with_tokens(MEMBER + "max_connections = 1\n")
        first = self.connect(login=("ann", token(role="member")))
        second = token(role="member", lifetime=900)
        self.assertRegex(self.answer_to_login("ann", second), "^-ERR limit")
        first.run(f"AUTH ann {second}")
        first.close()
        wait_until(lambda: self.answer_to_login("ann", second).startswith("+OK"))

    def test_the_command_makes_only_tokens_that_the_broker_takes(self):
        config = 'issuer = "shop"\naudience = "a"\n' + MEMBER + '[[namespaces]]\nname = "team"\n'
        self.start_with_tokens(config)
        file = ["--config", self.broker.directory / "holler.toml"]
        flags = ["--role", "member", "--queues", "q", "--namespace", "team", "--expires", "2m"]
        me = self.get("/v1/me", bearer(hollerd("token", "ann", *flags, *file).stdout.strip())).json
        self.assertEqual((me["namespace"], me["rights"]["queues"]), ("team", ["q"]))
        self.assertAlmostEqual(me["token_time_left_ms"], 120_000, delta=30_000)
        for arguments, cause in [
            (["ann", *file], "names no role"),
            (["ann", "--admin", "--namespace", "team", "--namespace", "x", *file], "no namespace"),
            (["ann", "--admin", "--expires", "5", *file], "--expires takes"),
            (["ann", "--admin"], "no secret to sign with"),
        ]:
            done = hollerd("token", *arguments)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn(cause, done.stderr)


class Ending(AccessTest):
    def test_a_connection_ends_with_its_token_unless_it_has_shown_a_new_one(self):
        self.start_with_tokens()
        brief, lasting = token(lifetime=3, **EVERYTHING), token(**EVERYTHING)
        ending = [self.connect(kind, ("ann", brief)) for kind in ALL]
        renewing = [self.connect(kind, ("ann", brief)) for kind in (Lines, WebSocket, Frames, Amqp)]
        for client in ending + renewing:
            client.subscribe("t")
        idle = self.http()
        self.assertEqual(idle.get("/v1/me", bearer(brief)).status, 200)
        for client in renewing[:2]:
            client.run(f"AUTH ann {lasting}")
        renewing[2].run(renew_token={"id": 1, "token": lasting.encode()})
        self.assertEqual(update_secret(renewing[3], lasting), UPDATE_SECRET_OK)

        for client in ending:
            self.assert_raises_refusal("the token has expired", client.receive)
        self.assert_refused(idle.get("/v1/me", bearer(brief)), 401, "auth", "has expired")
        self.assertEqual(idle.ask("POST", "/v1/topics/t", b"later", bearer(lasting)).status, 200)
        self.assertEqual([client.receive() for client in renewing], 4 * [b"later"])

    def test_a_job_that_is_held_when_a_token_ends_loses_no_attempt(self):
        self.start_with_tokens()
        boss = self.connect(login=("ann", token(**EVERYTHING)))
        boss.run("QUEUE;attempts=1 q t")
        boss.publish("t", b"job")
        worker = self.connect(login=("ann", token(lifetime=2, queues="q")))
        worker.consume("q")
        self.assertEqual(worker.receive(), b"job")
        boss.consume("q")
        self.assertEqual(boss.receive(), b"job")

    def test_a_new_token_brings_its_own_rights_and_no_other_user_or_namespace(self):
        self.start_with_tokens('[[namespaces]]\nname = "team"\n')
        client = self.connect(Frames, ("", token(publish="a")))
        for refused, cause in [
            (token("bob", publish="a"), "for another user"),
            (token(publish="a", namespaces="team"), "not for this connection's namespace"),
            (token(publish="a", lifetime=-1), "has expired"),
        ]:
            self.assert_raises_refusal(cause, client.run, renew_token={"token": refused.encode()})
            client.publish("a", b"x")
        client.run(renew_token={"token": token(publish="b").encode()})
        client.publish("b", b"x")
        self.assert_raises_refusal("denied", client.publish, "a", b"x")

    def test_an_amqp_client_is_closed_for_a_bad_new_secret(self):
        self.start_with_tokens()
        client = self.connect(Amqp, ("", token(publish="a")))
        answer = update_secret(client, token(publish="a", lifetime=-1))
        self.assertEqual(struct.unpack(">HHH", answer[:6]), (10, 50, 530))
        self.assertIn(b"has expired", answer)

    def test_a_reload_applies_roles_and_keys_to_those_who_are_connected(self):
        role = '[[roles]]\nname = "r"\npublish = ["t"]\nsubscribe = ["t"]\nqueues = ["q"]\n'
        # A user of the file has the same name, and none of the rights.
        namesake = f'[[users]]\nname = "ann"\npassword_hash = "{CHEAP_HASH}"\n'
        self.start_with_tokens(role + namesake)
        worker, listener = (self.connect(login=("ann", token(role="r"))) for _ in range(2))
        worker.run("QUEUE q t")
        worker.consume("q")
        listener.subscribe("t")
        self.broker.reload(self.tokens_table + role.replace("subscribe", "manage") + namesake)
        self.assert_raises_refusal("NOTICE denied t", listener.receive)
        listener.publish("t", b"job")
        self.assertEqual(worker.receive(), b"job")
        self.file("secret", "a new secret, which is just as long")
        self.broker.reload(self.tokens_table + role + namesake)
        self.assert_raises_refusal("auth .*key that the broker no longer has", worker.receive)
