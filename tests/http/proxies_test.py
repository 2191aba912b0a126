"""What the broker does for HTTP proxies. The tests' own client plays the proxy."""

from tests.http.access_test import SHOP, users
from tests.http.fixture import HttpTest, basic, head
from tests.support.broker import wait_until

NAMED = ("--http-proxies", "127.0.0.1,10.0.0.0/8,fd00::/8")
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": 13,
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def sent_for(*values):
    """A field for each value. They differ in case, to be keys of one dict."""
    return dict(zip(["X-Forwarded-For", "x-forwarded-for"], values))


def addresses(client, fields=None, protocol="http"):
    rows = client.get("/v1/connections", fields).json["connections"]
    return [row["peer"] for row in rows if row["protocol"] == protocol]


class Proxies(HttpTest):
    def websocket(self, fields=None):
        client = self.http()
        client.send(head("GET", "/ws", UPGRADE | (fields or {})))
        status, *_ = iter(client.read_line, "")
        self.assertIn(" 101 ", status)
        return client

    def test_each_request_names_its_client(self):
        self.start(*NAMED)
        proxy = self.http()
        own = f"127.0.0.1:{proxy.socket.getsockname()[1]}"
        for values, client in [
            (["192.0.2.1"], "192.0.2.1"),
            ([], own),
            (["198.51.100.6, 192.0.2.2:4711 ,10.1.1.1"], "192.0.2.2:4711"),
            (["198.51.100.6", "192.0.2.3, fd00::1"], "192.0.2.3"),
            (["192.0.2.4", "::ffff:10.0.0.1,,"], "192.0.2.4"),
            (["2001:DB8::1"], "2001:db8::1"),
            (["[2001:db8::2]"], "2001:db8::2"),
            (["[2001:db8::3]:443"], "[2001:db8::3]:443"),
            (["10.0.0.1, 10.0.0.2"], "10.0.0.1"),
            (["<b>, 192.0.2.5"], "192.0.2.5"),
            (["198.51.100.6, unknown, 10.0.0.3"], "10.0.0.3"),
            *(([bad], own) for bad in ["", "a.example", "192.0.2.1:65536", "[192.0.2.1]", "[::1"]),
        ]:
            self.assertEqual(addresses(proxy, sent_for(*values)), [client], values)

    def test_nobody_else_is_believed(self):
        for flags in [(), ("--http-proxies", "10.0.0.0/8")]:
            self.start(*flags)
            client = self.http()
            self.assertRegex(addresses(client, sent_for("192.0.2.1"))[0], r"^127\.0\.0\.1:")
            claim = {"Host": "example.com", "X-Forwarded-Host": "localhost"}
            self.assertEqual(client.get("/v1/me", claim).status, 403)
            claim = {"Origin": "http://localhost", "X-Forwarded-Proto": "https"}
            self.assertEqual(client.get("/v1/me", claim).status, 200)

    def test_the_proxy_may_itself_be_behind_a_load_balancer(self):
        self.start("--trusted-proxies", "127.0.0.1", "--drain-time", "0s", *NAMED)
        for source, expected in [("10.0.0.1", "192.0.2.1"), ("198.51.100.6", "198.51.100.6:5")]:
            client = self.http()
            client.send(f"PROXY TCP4 {source} 127.0.0.1 5 80\r\n")
            self.assertIn(expected, addresses(client, sent_for("192.0.2.1")))
            self.assertIn(f"{source}:5", addresses(client))

    def test_the_forwarded_host_and_scheme_make_the_brokers_own_origin(self):
        self.start(*NAMED, config='[http]\nhosts = ["example.com"]')
        proxy = self.http()
        for host, scheme, origin, status in [
            ("example.com", "https", "https://example.com", 200),
            ("example.com", "https", "http://example.com", 403),
            ("example.com", "", "http://example.com", 200),
            ("example.com", "http", "https://example.com", 403),
            ("example.com:443", "WSS", "https://example.com", 200),
            ("other.example, example.com:8", "http, https", "https://example.com:8", 200),
            ("example.com", "http", "http://localhost", 403),
            ("other.example", "http", "http://other.example", 403),
            ("", "http", "http://localhost", 200),
        ]:
            fields = {"X-Forwarded-Host": host, "X-Forwarded-Proto": scheme, "Origin": origin}
            self.assertEqual(proxy.get("/v1/me", fields).status, status, fields)

    def test_a_page_at_the_proxys_address_cannot_claim_another_host(self):
        self.start(*NAMED)
        rebound = {"Host": "rebound.example", "X-Forwarded-Host": "localhost"}
        self.assert_refused(self.get("/v1/stats", rebound), 403, "denied", "rebound.example")

    def test_logins_and_the_websocket_that_follows_are_the_clients(self):
        self.start(*NAMED, config=users() + "admin = true")
        self.get("/v1/me", basic("shop", "wrong") | sent_for("192.0.2.1"))
        self.get("/v1/me", {"Origin": "null"} | sent_for("192.0.2.2"))
        socket = self.websocket(sent_for("192.0.2.3"))
        socket.send(b"\x81\x8b\0\0\0\0AUTH shop x")
        for line in ("failed from 192.0.2.1 ", "refused 192.0.2.2: ", "failed from 192.0.2.3 "):
            wait_until(lambda line=line: line in self.broker.log(), self.broker.log)
        self.assertEqual(addresses(self.http(), SHOP, "websocket"), ["192.0.2.3"])

    def test_the_client_with_most_anonymous_connections_gives_way(self):
        config = users() + 'admin = true\n[anonymous]\nsubscribe = ["t"]'
        self.start(*NAMED, "--max-connections", "4", config=config)
        for client in ("192.0.2.1", "192.0.2.2", "192.0.2.2", "192.0.2.2"):
            self.follow("t", fields=sent_for(client))
        admin = self.http()
        wait_until(lambda: len(addresses(admin, SHOP)) == 4)
        self.assertIn("192.0.2.1", addresses(admin, SHOP))

    def test_an_idle_websocket_is_pinged_again_and_again(self):
        self.start(config='[http]\ntimeout = "500ms"')
        socket = self.websocket()
        for _ in range(2):
            self.assertEqual(socket.input.read(2), b"\x89\0")
            socket.send(b"\x8a\x80\0\0\0\0")
        socket.send(b"\x81\x84\0\0\0\0PING")
        while (start := socket.input.read(2)) == b"\x89\0":
            pass
        self.assertEqual(start + socket.input.read(4), b"\x81\x04PONG")
