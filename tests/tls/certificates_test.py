"""Which certificates the broker will serve, and which it accepts from clients."""

import signal
import ssl

from tests.support.broker import wait_until
from tests.tls.pki import AUTHORITY, DAY, NAMES, TlsCase, date_of

CLIENT = "extendedKeyUsage=clientAuth"


class OwnCertificate(TlsCase):
    def assert_refused(self, flags, cause):
        for action in "--check-config", "--port=0":
            with self.subTest(cause=cause, action=action):
                outcome = self.hollerd(action, "--data", self.directory / "data", *flags)
                self.assertEqual(outcome.returncode, 1)
                self.assertIn("cannot use the TLS certificate", outcome.stderr)
                self.assertIn(cause, outcome.stderr)

    def warnings(self, *flags):
        outcome = self.hollerd("--check-config", *flags)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return outcome.stderr

    def test_wrong_dates_are_named(self):
        old = self.issue("old", self.root, start=-2 * DAY, end=-DAY)
        self.assert_refused(self.serving(old), f'"CN=old" expired on {date_of(old.end)}')
        early = self.issue("early", self.root, start=DAY)
        cause = f'"CN=early" is not valid until {date_of(early.start)}'
        self.assert_refused(self.serving(early), cause)
        middle = self.issue("middle", self.root, AUTHORITY, start=-2 * DAY, end=-DAY)
        flags = self.serving(self.issue("leaf", middle), middle)
        self.assert_refused(flags, f'"CN=middle" expired on {date_of(middle.end)}')

    def test_a_chain_in_the_wrong_order_or_cut_short(self):
        leaf = self.issue("leaf", self.root)
        flags = ["--tls-key", leaf.key, "--tls-certificate"]
        self.assert_refused([*flags, self.bundle(self.root, leaf)], "wrong order")
        cut = self.bundle(leaf, self.root)
        cut.write_text(cut.read_text()[:-100])
        self.assert_refused([*flags, cut], "number 2 is cut short")

    def test_what_no_client_takes(self):
        no_authority = self.issue("plain", self.root, "basicConstraints=CA:FALSE")
        for_clients = self.issue("clients", self.root, f"{AUTHORITY}\n{CLIENT}")
        limited = f"{AUTHORITY}\nnameConstraints=permitted;DNS:example.org"
        elsewhere = self.issue("elsewhere", self.root, limited)
        for chain, cause in (
            ([self.issue("a", self.root, f"{NAMES}\n{CLIENT}")], '"CN=a" is not for server use'),
            ([self.issue("a", self.root, key="rsa:1024")], "1024 bits, which is too weak"),
            ([self.issue("a", self.root, digest="sha1")], "SHA1, which is too weak"),
            ([self.issue("a", self.root, f"{NAMES}\n1.2.3=critical,DER:0500")], "critical"),
            ([self.issue("a", no_authority), no_authority], '"CN=plain"'),
            ([self.issue("a", for_clients), for_clients], '"CN=clients" is not for server use'),
            ([self.issue("a", elsewhere), elsewhere], "permitted subtree violation"),
        ):
            self.assert_refused(self.serving(*chain), cause)

    def test_what_some_clients_take_is_a_warning(self):
        leaf = self.issue("leaf", self.root)
        old = self.issue("old", None, AUTHORITY, start=-2 * DAY, end=-DAY)
        rare = "ec -pkeyopt ec_paramgen_curve:secp256k1"
        for flags, warning in (
            (self.serving(self.issue("a", self.root, "keyUsage=keyAgreement")), "digitalSignature"),
            (self.serving(self.issue("a", None, "basicConstraints=CA:FALSE")), "no subjectAltName"),
            (self.serving(self.issue("a", self.root, key=rare)), "secp256k1"),
            (self.serving(leaf, old), 'without its issuer, "CN=root"'),
            ([*self.serving(leaf), "--tls-client-ca", old.path], '"CN=old" expired on'),
        ):
            self.assertIn(warning, self.warnings(*flags))

    def test_good_files_get_no_warning(self):
        old_root = self.issue("old", None, AUTHORITY, start=-2 * DAY, end=-DAY)
        upper = self.issue("upper", self.root, AUTHORITY)
        lower = self.issue("lower", upper, AUTHORITY)
        for chain in (
            [self.issue("self-signed", None, end=3000 * 365 * DAY, key="ed25519")],
            [self.issue("a", self.root)],
            [self.issue("a", lower), upper, self.root, lower],
            [self.issue("a", old_root), old_root],
        ):
            self.assertEqual(self.warnings(*self.serving(*chain)), "")
        leaf = self.issue("a", self.root)
        both = self.directory / "both.pem"
        text = "\ufeff" + leaf.key.read_text() + leaf.path.read_text()
        both.write_text(text, encoding="utf-8", newline="\r\n")
        self.assertEqual(self.warnings("--tls-certificate", both, "--tls-key", both), "")

    def test_a_reload_keeps_the_old_one(self):
        def table(leaf):
            return f"[tls]\ncertificate = '{leaf.path}'\nkey = '{leaf.key}'\n"

        broker = self.broker(config=table(self.issue("good", self.root)))
        broker.configure(table(self.issue("old", self.root, start=-2 * DAY, end=-DAY)))
        broker.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reload" in broker.log(), broker.log)
        broker.await_log('reload failed.*"CN=old" expired')
        self.assertEqual(self.name_served(broker), "good")

    def test_the_earliest_expiry_in_the_chain_is_a_metric(self):
        middle = self.issue("middle", self.root, AUTHORITY, end=2 * DAY)
        unused = self.issue("unused", None, AUTHORITY, end=DAY)
        broker = self.broker(*self.serving(self.issue("leaf", middle), middle, unused))
        self.assertEqual(self.expiry_metric(broker), middle.end)


class ClientAuthorities(TlsCase):
    def test_who_is_trusted(self):
        ours = self.issue("ours", self.root, AUTHORITY)
        other = self.issue("other", self.root, AUTHORITY)
        below = self.issue("below", ours, AUTHORITY)
        impostor = self.issue("ours", None, AUTHORITY)
        clients = {
            "ours": [self.issue("ann", ours, CLIENT), ours],
            "ours, alone": [self.issue("ann", ours, CLIENT)],
            "below": [self.issue("ann", below, CLIENT), below, ours],
            "other": [self.issue("ann", other, CLIENT), other],
            "other, padded": [self.issue("ann", other, CLIENT), ours, other, self.root],
            "root": [self.issue("ann", self.root, CLIENT)],
            "impostor": [self.issue("ann", impostor, CLIENT), impostor],
            "expired": [self.issue("ann", ours, CLIENT, start=-2 * DAY, end=-DAY), ours],
        }
        flags = [*self.serving(self.issue("a", self.root)), "--tls-client-certificates=required"]
        for listed, admitted in (
            ([ours], {"ours", "ours, alone", "below"}),
            ([self.root], {"ours", "below", "other", "other, padded", "root"}),
            ([self.root, ours], {"ours", "ours, alone", "below", "root"}),
            ([ours, below], {"ours", "ours, alone", "below"}),
        ):
            broker = self.broker(*flags, "--tls-client-ca", self.bundle(*listed))
            for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
                with self.subTest(listed=[each.name for each in listed], version=version):
                    found = {
                        name
                        for name, chain in clients.items()
                        if self.is_admitted(broker, *chain, version=version)
                    }
                    self.assertEqual(found, admitted)

    def test_the_log_names_an_unlisted_intermediate(self):
        ours, other = (self.issue(name, self.root, AUTHORITY) for name in ("ours", "other"))
        listed = self.bundle(self.root, ours)
        broker = self.broker(*self.serving(self.issue("a", self.root)), "--tls-client-ca", listed)
        self.assertFalse(self.is_admitted(broker, self.issue("ann", other, CLIENT), other))
        line = 'the intermediate "CN=other", which client_ca does not list'
        wait_until(lambda: line in broker.log(), broker.log)
