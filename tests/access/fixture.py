"""Brokers that take tokens, which PyJWT makes as an application's back end would."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import jwt

from tests.http.fixture import HttpTest
from tests.support.broker import LineClient
from tests.support.protocol_clients import Lines, Refused

SECRET = "0123456789abcdef0123456789abcdef"
EVERYTHING = {"publish": ["#", "room"], "subscribe": ["#", "room"], "queues": ["#"], "admin": True}
# Argon2id at its cheapest, of "secret".
CHEAP_HASH = (
    "$argon2id$v=19$m=8,t=1,p=1$ty3zQwWgai4wVE4BTCS7tA$mz0j54KAAs8mRvXoSwu1NyikWIJ3eo82ZLtgVVvH0qo"
)


def token(user="ann", lifetime=600, key=SECRET, algorithm="HS256", headers=None, **claims):
    claims = {"sub": user, "exp": time.time() + lifetime} | claims
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm, headers)


def bearer(text):
    return {"Authorization": f"Bearer {text}"}


def hollerd(*arguments):
    command = [os.environ["HOLLERD"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class AccessTest(HttpTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.tokens_table = f'[tokens]\nsecret_file = "{self.file("secret", SECRET)}"\n'

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def start_with_tokens(self, config="", *flags):
        self.start("--amqp-port", "0", *flags, config=self.tokens_table + config)

    def connect(self, kind=Lines, login=None, broker=None, **options):
        return self._closed_afterwards(kind(broker or self.broker, login=login, **options))

    def answer_to_login(self, user, password):
        client = LineClient(self.broker.port)
        client.send(f"AUTH {user} {password}\n")
        answer = client.read_line()
        client.close()
        return answer

    def assert_raises_refusal(self, pattern, action, *arguments, **options):
        with self.assertRaisesRegex(Refused, pattern):
            action(*arguments, **options)
