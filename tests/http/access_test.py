import functools
import re

from tests.http import contract
from tests.http.fixture import HttpTest, basic, head
from tests.support.broker import hash_password, wait_until

PASSWORD = "pass: wörd"
SHOP = basic("shop", PASSWORD)
ELSEWHERE = "https://app.example.com"
password_hash = functools.cache(lambda: hash_password(PASSWORD))


def users(subscribe='"orders.#"'):
    return f"""
        [[users]]
        name = "shop"
        password_hash = "{password_hash()}"
        publish = ["orders.#"]
        subscribe = [{subscribe}]
    """


class Logins(HttpTest):
    def test_only_what_the_file_marks_is_open_without_a_login(self):
        self.start(config=users())
        for (method, path), operation in contract.OPERATIONS.items():
            answer = self.ask(method, re.sub(r"{\w+}", "1", path))
            if operation.get("security") == [] or path in ("/v1/me", "/ws"):
                self.assertEqual(answer.status, 426 if path == "/ws" else 200, path)
            else:
                self.assert_refused(answer, 401, "auth")
                self.assertIn("Basic", answer.fields["www-authenticate"])
        self.assertNotIn(
            "www-authenticate", self.get("/v1/stats", {"X-Requested-With": "x"}).fields
        )

    def test_each_request_of_a_connection_has_its_own_login(self):
        self.start(config=users())
        client = self.http()
        self.assertEqual(client.get("/v1/me", SHOP).json["rights"]["publish"], ["orders.#"])
        nobody = client.get("/v1/me").json
        self.assertEqual((nobody["user"], nobody["login_required"]), (None, True))
        self.assertEqual(client.ask("POST", "/v1/topics/orders.new", b"x", SHOP).status, 200)
        self.assert_refused(client.get("/v1/topics", basic("shop", "wrong")), 401, "auth")
        self.assert_refused(client.get("/v1/topics"), 401, "auth")
        self.assert_refused(
            client.get("/v1/me", {"Authorization": "Digest x"}), 401, "auth", "Basic"
        )
        self.assert_refused(
            client.get("/v1/me", {"Authorization": "Bearer x"}), 401, "auth", "takes no tokens"
        )
        self.assert_refused(client.ask("POST", "/v1/topics/other", b"x", SHOP), 403, "denied")
        for path in ("/metrics", "/v1/stats", "/v1/connections", "/v1/topics/%23/events"):
            self.assert_refused(client.get(path, SHOP), 403, "denied")
        self.assertIn(
            b"published", self.curl("/v1/topics/orders.new", "-u", f"shop:{PASSWORD}", "-dx")
        )

    def test_a_login_is_refused_before_the_body_comes(self):
        self.start(config=users())
        for login in ({}, basic("shop", "wrong")):
            client = self.http()
            client.send(
                head(
                    "POST", "/v1/topics/t", login | {"Expect": "100-continue", "Content-Length": 9}
                )
            )
            self.assert_refused(client.read_answer(), 401, "auth")
            self.assertTrue(client.is_at_end())

    def test_connections_over_a_cap_get_429(self):
        self.start(config=users() + "max_connections = 1\n[anonymous]\nmax_connections = 1")
        for login in ({}, SHOP):
            self.assertEqual(self.http().get("/v1/topics", login).status, 200)
            extra = self.http()
            self.assert_refused(extra.get("/v1/topics", login), 429, "limit")
            self.assertEqual(extra.get("/healthz").status, 200)

    def test_an_event_source_is_told_to_retry_only_what_may_pass(self):
        self.start(config=f'[http]\norigins = ["{ELSEWHERE}"]' + users() + "max_connections = 1")
        path = "/v1/topics/orders.new/events"
        browser = {"Accept": "text/event-stream", "Origin": ELSEWHERE}
        self.assert_refused(self.get(path, browser), 401, "auth")
        holder = self.http()
        self.assert_refused(holder.get("/v1/topics/other/events", browser | SHOP), 403, "denied")

        self.assert_refused(self.get(path, SHOP), 429, "limit")
        self.assert_refused(self.get("/v1/topics", browser | SHOP), 429, "limit")
        stream = self.http()
        answer = stream.get(path, browser | SHOP)
        self.assertEqual(answer.status, 200)
        self.assertEqual(answer.fields["access-control-allow-origin"], ELSEWHERE)
        expected = rb'\Aretry: \d+\nevent: end\ndata: {"error":{"code":"limit".*\n\n\Z'
        self.assertRegex(stream.input.read(), expected)

    def test_a_reload_ends_the_streams_that_are_no_longer_allowed(self):
        self.start(config=users())
        wide, narrow = (
            self.follow("orders.%23", fields=SHOP),
            self.follow("orders.new", fields=SHOP),
        )
        self.broker.reload(users(subscribe='"orders.new"'))
        self.assertEqual(wide.next_event().data["error"]["code"], "denied")
        self.assertTrue(wide.is_at_end())
        self.ask("POST", "/v1/topics/orders.new", b"still", SHOP)
        self.assertEqual(narrow.next_event().data["payload"], "still")


class OtherSites(HttpTest):
    def test_a_page_elsewhere_can_do_nothing(self):
        self.start()
        listener = self.lines("SUBSCRIBE #")
        for fields in [
            {"Origin": ELSEWHERE},
            {"Origin": "null"},
            {"Origin": ""},
            {"Origin": "http://localhost:3000"},
            {"Origin": "http://localhost.example.com"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
            {
                "Host": "example.com",
                "Origin": "http://example.com",
                "Sec-Fetch-Site": "same-origin",
            },
            {"Host": "example.com"} | SHOP,
            {"Host": "127.0.0.1.example.com:4657"},
        ]:
            for line in ("POST /v1/topics/t", "GET /v1/topics/t/events", "GET /ws", "GET /v1/me"):
                with self.subTest(line, **fields):
                    answer = self.ask(*line.split(), fields=fields)
                    self.assert_refused(answer, 403, "denied")
                    self.assertNotIn("access-control-allow-origin", answer.fields)
        self.assertEqual(listener.sync(), [])

    def test_the_brokers_own_pages_work_under_any_of_its_names(self):
        self.start(config='[http]\nhosts = ["broker.lan"]')
        for host in (
            "LocalHost:1",
            "localhost.",
            "127.0.0.1",
            "[::1]:80",
            "192.0.2.7:9",
            "Broker.lan:2",
        ):
            fields = {
                "Host": host,
                "Origin": f"http://{host.lower()}",
                "Sec-Fetch-Site": "same-origin",
            }
            self.assertEqual(self.ask("POST", "/v1/topics/t", fields=fields).status, 200, host)

    def test_files_and_probes_answer_under_any_name_but_not_for_another_site(self):
        self.start()
        for path in ("/", "/console/main.js", "/openapi.yaml", "/healthz", "/readyz"):
            for fields, status in [
                ({"Host": "holler.default.svc"}, "200"),
                ({"Origin": ELSEWHERE}, "200"),
                ({"Origin": ELSEWHERE, "Sec-Fetch-Site": "cross-site"}, "403"),
                ({"Sec-Fetch-Site": "same-site"}, "403"),
            ]:
                client = self.http()
                client.send(head("GET", path, fields))
                answer = " ".join(iter(client.read_line, ""))
                self.assertEqual(answer.split()[1], status, (path, fields))
                self.assertNotIn("Access-Control", answer)
                client.close()

    def test_default_ports_are_ignored_and_the_browser_may_vouch_for_its_page(self):
        self.start()
        for fields, status in [
            ({"Host": "localhost:80", "Origin": "http://localhost"}, 200),
            ({"Host": "localhost:443", "Origin": "https://localhost"}, 200),
            ({"Host": "[::1]", "Origin": "https://[::1]:443"}, 200),
            ({"Host": "localhost:443", "Origin": "http://localhost"}, 403),
            ({"Host": "localhost:8080", "Origin": "http://localhost"}, 403),
            ({"Origin": ELSEWHERE, "Sec-Fetch-Site": "same-origin"}, 200),
            ({"Origin": ELSEWHERE, "Sec-Fetch-Site": "none"}, 403),
        ]:
            self.assertEqual(self.ask("POST", "/v1/topics/t", fields=fields).status, status, fields)

    def test_a_refusal_says_what_to_set_and_is_logged_a_few_times(self):
        self.start("--threads", "1")
        for path, fields, settings in [
            ("/v1/me", {"Origin": ELSEWHERE}, ["Host $http_host", "proxies", "origins"]),
            ("/v1/me", {"Host": "example.com"}, ['"example.com" to the hosts']),
            ("/v1/me", {"Sec-Fetch-Site": "cross-site"}, ["origins"]),
            ("/ws", {"Sec-WebSocket-Key": "x"}, ["HTTP/1.1", "Upgrade and Connection"]),
        ]:
            text = self.get(path, fields).text
            self.assertEqual([each for each in settings if each not in text], [])
            wait_until(lambda text=text: text in self.broker.log(), self.broker.log)
        for _ in range(20):
            self.get("/v1/me", {"Origin": ELSEWHERE})
        wait_until(lambda: "no more of these" in self.broker.log(), self.broker.log)
        self.assertEqual(self.broker.log().count("refused 127.0.0.1"), 5)

    def test_a_link_opens_the_console_and_nothing_else(self):
        self.start()
        link = {
            "Sec-Fetch-Site": "cross-site",
            "Sec-Fetch-Mode": "navigate",
            "Sec-Fetch-Dest": "document",
        }
        self.assertEqual(self.get("/", link).fields["x-frame-options"], "DENY")
        self.assertEqual(self.get("/", link).status, 200)
        self.assertEqual(self.get("/v1/stats", link).status, 403)
        self.assertEqual(self.get("/", link | {"Sec-Fetch-Dest": "iframe"}).status, 403)

    def test_any_host_will_do_only_where_a_login_is_needed_or_given(self):
        self.start(config=users())
        foreign = {"Host": "broker.example.com"}
        self.assertEqual(self.get("/", foreign).status, 200)
        self.assertEqual(self.get("/v1/topics", foreign).status, 401)
        self.broker.reload(users() + '[anonymous]\nsubscribe = ["news"]')
        self.assert_refused(self.get("/v1/topics/news/events", foreign), 403, "denied", "hosts")
        self.assertEqual(self.get("/v1/topics", foreign | SHOP).status, 200)

    def test_a_configured_origin_gets_cors(self):
        self.start(config=f'[http]\norigins = ["{ELSEWHERE}"]' + users())
        page = {"Origin": ELSEWHERE, "Sec-Fetch-Site": "cross-site"}
        asks = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        preflight = self.ask("OPTIONS", "/v1/topics/t", fields=page | asks)
        self.assertEqual(preflight.fields["access-control-allow-headers"], "authorization")
        for answer, status in [
            (preflight, 200),
            (self.get("/v1/topics", page), 401),
            (self.get("/v1/topics/orders.new/events", page | SHOP), 200),
        ]:
            self.assertEqual(answer.status, status)
            self.assertEqual(answer.fields["access-control-allow-origin"], ELSEWHERE)
        other = self.ask("OPTIONS", "/v1/topics/t", fields=asks | {"Origin": ELSEWHERE + ":8443"})
        self.assertEqual(other.status, 403)
