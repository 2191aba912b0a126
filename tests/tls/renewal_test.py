"""New certificates come into force without a signal."""

import shutil

from tests.support.broker import wait_until
from tests.tls.pki import AUTHORITY, DAY, TlsCase, date_of

RENEWED = "now serving"
KEPT = "the old ones stay in force"


def table(folder):
    return f"[tls]\ncertificate = '{folder}/certificate'\nkey = '{folder}/key'\n"


def point(link, target):
    """In one step, as the kubelet does."""
    fresh = link.with_name("fresh")
    fresh.symlink_to(target)
    fresh.replace(link)


class Renewal(TlsCase):
    def await_line(self, broker, text):
        wait_until(lambda: text in broker.log(), broker.log)

    def test_links_as_kubernetes_and_certbot_make_them(self):
        first, second, third = (self.issue(f"n{n}", self.root, end=n * DAY) for n in (1, 2, 3))
        data = self.directory / "..data"
        point(data, first.path.parent)
        for name in "certificate", "key":
            point(self.directory / name, f"..data/{name}")
        broker = self.broker(config=table(self.directory))
        early = self.enterContext(self.connect(broker.port))
        broker.configure(table(self.directory) + "[anonymous]\n")

        point(data, second.path.parent)
        self.await_line(broker, f'{RENEWED} "CN=n2", valid until {date_of(second.end)}')
        self.assertEqual(self.name_served(broker), "n2")
        # This needs a right that the edited file would have taken away.
        self.assertEqual(self.expiry_metric(broker), second.end)

        point(self.directory / "certificate", third.path)
        point(self.directory / "key", third.key)
        wait_until(lambda: self.name_served(broker) == "n3", broker.log)
        early.sendall(b"PING\n")
        self.assertEqual(early.recv(100).strip(), b"PONG")

    def test_half_a_pair_and_an_expiry_are_each_logged_once(self):
        old = self.issue("old", self.root, end=3)
        broker = self.broker(config=table(old.path.parent))
        new = self.issue("new", self.root)
        shutil.copy(new.path, old.path)
        self.await_line(broker, KEPT)
        self.await_line(broker, f'"CN=old" expired on {date_of(old.end)}')
        shutil.copy(new.key, old.key)
        self.await_line(broker, RENEWED)
        self.assertEqual(self.name_served(broker), "new")
        self.assertEqual([broker.log().count(text) for text in (KEPT, "expired on")], [1, 1])

    def test_one_that_is_not_valid_yet_is_taken_when_it_is(self):
        old = self.issue("old", self.root)
        broker = self.broker(config=table(old.path.parent))
        new = self.issue("new", self.root, start=3)
        shutil.copy(new.path, old.path)
        shutil.copy(new.key, old.key)
        # Each connection verifies the dates of what it is served.
        wait_until(lambda: self.name_served(broker) == "new", broker.log)

    def test_the_files_of_the_last_reload_are_watched_and_so_is_client_ca(self):
        broker = self.broker(config=table(self.issue("first", self.root).path.parent))
        listed = self.bundle(self.root)
        broker.reload(table(self.issue("second", self.root).path.parent) + f"client_ca='{listed}'")
        authority = self.issue("next", None, AUTHORITY)
        client = self.issue("ann", authority)
        self.assertFalse(self.is_admitted(broker, client))
        shutil.copy(authority.path, listed)
        self.await_line(broker, RENEWED)
        self.assertTrue(self.is_admitted(broker, client))
        self.assertEqual(self.name_served(broker), "second")
