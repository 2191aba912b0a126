"""Secrets, and passwords that wait their turn."""

import select

from tests.access.fixture import CHEAP_HASH, AccessTest, bearer, hollerd, token
from tests.http.fixture import basic
from tests.support.broker import hash_password
from tests.support.protocol_clients import ALL, Amqp, Refused


def new_secret():
    return hollerd("secret").stdout.splitlines()


def user(name, credential):
    return f'[[users]]\nname = "{name}"\n{credential}\npublish = ["t"]\n'


class Logins(AccessTest):
    def test_a_secret_lets_in_its_user_alone_until_it_is_replaced(self):
        (secret, line), (other_secret, other_line) = new_secret(), new_secret()
        self.start("--amqp-port", "0", config=user("pump", line) + user("valve", other_line))
        for kind in ALL:
            self.connect(kind, ("pump", secret)).publish("t", b"x")
            for wrong in [("valve", secret), ("nobody", secret), ("pump", line.split('"')[1])]:
                with self.assertRaisesRegex(Refused, "the user or the password is wrong"):
                    self.connect(kind, wrong).publish("t", b"x")
        pump, valve = self.connect(login=("pump", secret)), self.connect(login=("valve", other_secret))
        self.broker.reload(user("pump", new_secret()[1]) + user("valve", other_line))
        self.assert_raises_refusal("auth", pump.receive)
        valve.publish("t", b"x")
        self.assertNotIn(secret, self.broker.log())

    def test_right_passwords_outwait_the_login_timeout_and_hold_up_nobody_else(self):
        secret, line = new_secret()
        slow = f'password_hash = "{hash_password("right")}"'
        users = "".join(user(f"u{number}", slow) for number in range(8))
        users += user("pump", line) + user("known", f'password_hash = "{CHEAP_HASH}"')
        self.start_with_tokens(users, "--login-timeout", "1s")
        self.connect(login=("known", "secret"))
        # These delay their address's next hashes by 3.1 s in all.
        typists = [self.lines() for _ in range(5)]
        for number, client in enumerate(typists):
            client.send(f"AUTH u0 typo{number}\n")
        self.broker.await_log("login failed")
        waiting = [self.lines() for _ in range(7)]
        for number, client in enumerate(waiting):
            client.send(f"AUTH u{number} right\n")

        for login in [("pump", secret), ("ann", token(publish="t")), ("known", "secret")]:
            self.connect(login=login).publish("t", b"x")
        self.assertEqual(select.select([waiting[-1].socket], [], [], 0)[0], [])
        self.connect(Amqp, ("u7", "right")).publish("t", b"x")
        for number, client in enumerate(waiting):
            self.assertEqual(client.read_line(), f"+OK logged in as u{number}")
        for client in typists:
            self.assertRegex(client.read_line(), "^-ERR auth")
            self.assertRegex(client.read_line(), "^-ERR timeout")

    def test_a_password_is_answered_although_the_last_requests_token_ends_meanwhile(self):
        self.start_with_tokens(user("bob", f'password_hash = "{CHEAP_HASH}"'))
        client = self.http()
        self.assertEqual(client.get("/v1/me", bearer(token(lifetime=2, publish="t"))).status, 200)
        typists = [self.lines() for _ in range(5)]
        for number, each in enumerate(typists):
            each.send(f"AUTH bob typo{number}\n")
        self.broker.await_log("(?s)login failed.*login failed")
        self.assertEqual(client.get("/v1/me", basic("bob", "secret")).json["user"], "bob")

    def test_guessers_who_have_hung_up_keep_nobody_waiting(self):
        self.start(config=user("bob", f'password_hash = "{CHEAP_HASH}"'))
        for number in range(30):
            guesser = self.lines()
            guesser.send(f"AUTH bob guess{number}\nPING\n")
            guesser.close()
        self.broker.await_log("(?s)login failed.*login failed")
        self.lines("AUTH bob secret")
        self.assertLess(self.broker.log().count("login failed"), 10)

    def test_failing_again_and_again_does_not_put_off_the_deadline(self):
        self.start("--login-timeout", "200ms", config=user("bob", f'password_hash = "{CHEAP_HASH}"'))
        client = self.lines()
        client.send(50 * "AUTH bob wrong\n")
        answers = [line.split()[1] for line in client.input]
        self.assertEqual(answers[-1], b"timeout")
        self.assertLess(len(answers), 5)
