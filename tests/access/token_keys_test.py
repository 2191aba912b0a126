"""The keys that tokens are checked with, and the files that hold them."""

import base64
import hashlib
import hmac
import json

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from jwt.algorithms import get_default_algorithms

from tests.access.fixture import SECRET, AccessTest, hollerd, token


def new_keys():
    return {
        "RS256": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate(),
    }


KEYS = new_keys()
STRANGERS = new_keys()


def public_pem(key):
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_key().public_bytes(serialization.Encoding.PEM, form)


def web_key(algorithm, key, **members):
    return json.loads(get_default_algorithms()[algorithm].to_jwk(key)) | members


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class TokenKeys(AccessTest):
    def login_by(self, key, algorithm="HS256", **headers):
        signed = token(key=key, algorithm=algorithm, headers=headers, admin=True)
        return self.answer_to_login("ann", signed)

    def assert_takes_only_its_own_keys(self):
        for algorithm, key in KEYS.items():
            with self.subTest(algorithm):
                self.assertRegex(self.login_by(key, algorithm), r"^\+OK")
                self.assertRegex(self.login_by(STRANGERS[algorithm], algorithm), "auth .*signature")

    def test_public_keys_in_a_file_that_windows_has_saved(self):
        content = b"\xef\xbb\xbf" + b"".join(map(public_pem, KEYS.values())).replace(b"\n", b"\r\n")
        self.start("--tokens-public-keys", self.file("keys.pem", content))
        self.assert_takes_only_its_own_keys()

    def test_a_key_set_as_an_identity_provider_serves_it(self):
        keys = [web_key(name, key.public_key(), kid=name, use="sig") for name, key in KEYS.items()]
        keys.append(web_key("RS256", STRANGERS["RS256"].public_key(), use="enc", alg="RSA-OAEP"))
        self.start("--tokens-jwks-file", self.file("keys.json", json.dumps({"keys": keys})))
        self.assert_takes_only_its_own_keys()
        self.assertRegex(self.login_by(KEYS["ES256"], "ES256", kid="ES256"), r"^\+OK")
        self.assertRegex(self.login_by(KEYS["ES256"], "ES256", kid="RS256"), "auth .*no key for")

    def test_a_public_key_is_never_taken_for_a_secret(self):
        pem = public_pem(KEYS["RS256"])
        self.start(config=self.tokens_table + f'public_keys = "{self.file("key.pem", pem)}"')
        claims = token(admin=True).split(".")[1]
        for algorithm in ("HS256", "RS256"):
            signed = encoded(json.dumps({"alg": algorithm}).encode()) + "." + claims
            forged = signed + "." + encoded(hmac.digest(pem, signed.encode(), hashlib.sha256))
            self.assertRegex(self.answer_to_login("ann", forged), "^-ERR auth .*signature")

    def test_a_secret_works_with_and_without_its_line_end_and_may_be_any_bytes(self):
        binary = bytes(range(40)) + b" \n"
        self.start("--tokens-secret-file", self.file("key", f" \n{SECRET}\r\n"))
        for key in (SECRET, f" \n{SECRET}\r\n"):
            self.assertRegex(self.login_by(key), r"^\+OK")
        self.file("key", binary)
        self.broker.reload("")
        self.assertRegex(self.login_by(binary), r"^\+OK")

    def test_a_weak_or_misplaced_key_stops_the_start(self):
        private = KEYS["EdDSA"].private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        bare = public_pem(KEYS["RS256"]).split(b"-----")[2]
        rsa_key = web_key("RS256", KEYS["RS256"].public_key())
        for flag, content, cause in [
            ("secret-file", SECRET[:-1] + "\n", "a secret of 31 bytes"),
            ("secret-file", "", "a secret of 0 bytes"),
            ("secret-file", public_pem(KEYS["RS256"]), "has a key, and no secret"),
            ("secret-file", base64.b64decode(bare), "has a key, and no secret"),
            ("secret-file", bare, "has a key, and no secret"),
            ("secret-file", SECRET.encode("utf-16"), "is UTF-16"),
            ("public-keys", private, "has a private key"),
            ("public-keys", SECRET, "BEGIN PUBLIC KEY"),
            ("public-keys", public_pem(rsa.generate_private_key(65537, 1024)), "1024 bits"),
            ("public-keys", public_pem(ec.generate_private_key(ec.SECP384R1())), "not RSA, P-256"),
            ("jwks-file", "[]", "no JSON object"),
            ("jwks-file", '{"keys": []}', "has no key"),
            ("jwks-file", json.dumps({"keys": [web_key("ES256", KEYS["ES256"])]}), "private key"),
            ("jwks-file", json.dumps({"keys": [rsa_key | {"e": "AQ"}]}), "exponent"),
            ("jwks-file", '{"keys": [{"kty": "EC", "crv": "P-256", "x": "AQ"}]}', "damaged"),
        ]:
            with self.subTest(cause):
                done = hollerd("--check-config", f"--tokens-{flag}", self.file("key", content))
                self.assertEqual(done.returncode, 1)
                self.assertIn(cause, done.stderr)
                self.assertNotIn(SECRET[:16], done.stderr)

    def test_tokens_do_not_cross_a_network_in_the_clear(self):
        config = self.file("holler.toml", self.tokens_table)
        done = hollerd("--check-config", "--config", config, "--host", "0.0.0.0")
        self.assertEqual(done.returncode, 1)
        self.assertIn("--allow-plaintext-logins", done.stderr)
