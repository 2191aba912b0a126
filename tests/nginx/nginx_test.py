"""The broker behind a real nginx, with a real browser."""

import http.client
import json
import socket
import ssl
import tempfile
import unittest
from urllib.parse import quote

from selenium.webdriver.common.keys import Keys

from tests.console.browser import SITE, Browser
from tests.http.fixture import basic
from tests.nginx.nginx import Nginx, documented, make_certificate
from tests.support.broker import PATIENCE, Broker, LineClient, hash_password, wait_until

browser: Browser
certificates: str


def setUpModule():
    global browser, certificates
    certificates = unittest.enterModuleContext(tempfile.TemporaryDirectory())
    key_hash = make_certificate(certificates, SITE)
    browser = Browser(f"--ignore-certificate-errors-spki-list={key_hash}")
    unittest.addModuleCleanup(browser.driver.quit)
    browser.resize(1280, 800)


class NginxCase(unittest.TestCase):
    def start_broker(self, config=""):
        self.broker = Broker("--shutdown-timeout", "0s", config=config)
        self.addCleanup(self.broker.stop)

    def start_nginx(self, config):
        self.nginx = Nginx(config)
        self.addCleanup(self.nginx.stop)

    def connect(self, *commands):
        client = LineClient(self.broker.port)
        self.addCleanup(client.close)
        client.do(*commands)
        return client

    def publish(self, topic):
        browser.click("Topics", "nav")
        browser.see(".state", "Following #")
        browser.fill("topic", topic)
        browser.fill("payload", f"for {topic}", Keys.CONTROL, Keys.ENTER)

    def see_in_log(self, text):
        wait_until(lambda: text in self.broker.log(), self.broker.log)

    def tearDown(self):
        browser.driver.get("about:blank")
        # The browser reports a refused WebSocket as an error of the script.
        self.assertEqual([f for f in browser.faults() if "WebSocket connection" not in f], [])


class AsDocumented(NginxCase):
    def start(self, config="", nginx=""):
        self.start_broker(documented("toml", {"example.com": SITE}) + config)
        replacements = {
            "127.0.0.1:4657": f"127.0.0.1:{self.broker.http_port}",
            "listen 443": "listen ADDRESS",
            "/etc/ssl/example.com": certificates,
            "example.com": SITE,
        }
        self.start_nginx(documented("nginx", replacements) + nginx)
        self.url = f"https://{SITE}:{self.nginx.port}/holler"

    def send(self, method, path, body=None, fields=None, source="127.0.0.1"):
        client = http.client.HTTPSConnection(
            "127.0.0.1",
            self.nginx.port,
            timeout=PATIENCE,
            source_address=(source, 0),
            context=ssl.create_default_context(cafile=f"{certificates}/cert.pem"),
        )
        self.addCleanup(client.close)
        client.request(method, f"/holler{path}", body, fields or {})
        return client

    def test_the_console_works(self):
        self.start()
        client = self.connect()
        browser.driver.get(self.url)
        browser.see("main", "All is well")
        browser.see(".empty pre", f"{self.url}/v1/topics/demo")
        self.publish("a//b?c.é/events")
        browser.see(".message", "for a//b?c.é/events")
        self.assertEqual(browser.texts(".topic"), ["a//b?c.é/events"])

        browser.click("Room", "nav")
        browser.see(".state", "In the room")
        browser.fill("remark", "hello", Keys.ENTER)
        self.assertEqual(client.read_line(), "hello")
        client.do("welcome")
        browser.see(".remark", "welcome")
        self.assertNotIn("refused", self.broker.log())

    def test_topics_queries_and_the_largest_payload_pass_unchanged(self):
        self.start()
        listener = self.connect("SUBSCRIBE #")
        for topic in ("/a//b/", "a/./b", "100%25", "a/events"):
            answer = self.send("POST", f"/v1/topics/{quote(topic, safe='')}?h.k=%26", b"x")
            self.assertEqual(json.load(answer.getresponse()), {"published": topic})
            self.assertEqual(listener.read_line(), f"MESSAGE;h.k=%26 {topic} x")
        largest = "x" * 16 * 1024 * 1024
        answer = self.send("POST", "/v1/topics/big", largest)
        self.assertTrue(listener.read_line() == f"MESSAGE big {largest}")
        self.assertEqual(answer.getresponse().status, 200)

    def test_an_event_source_resumes_after_a_restart(self):
        self.start()
        self.connect().do("KEEP t", "PUBLISH t before")
        browser.driver.get(f"{self.url}/healthz")
        browser.follow("v1/topics/t/events?last=1")
        wait_until(lambda: browser.events() == ["before"], browser.events)
        self.broker.kill()
        try:
            wait_until(lambda: browser.events() and browser.run("return opened") > 1)
            self.assertEqual(self.send("GET", "/v1/topics/t/events").getresponse().status, 502)
            lost = self.send("POST", "/v1/topics/t", "x", {"Accept": "text/event-stream"})
            self.assertEqual(lost.getresponse().status, 502)
        finally:
            self.broker.start()
        self.connect().do("PUBLISH t missed", "PUBLISH t after")
        wait_until(lambda: browser.events() == ["before", "missed", "after"], browser.events)

    def test_idle_streams_outlast_the_read_timeout(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.start(
            'timeout = "1s"',
            nginx=f"""
                proxy_read_timeout 3s;
                server {{
                    listen ADDRESS;
                    server_name silent;
                    location / {{ proxy_pass http://127.0.0.1:{silent.getsockname()[1]}; }}
                }}""",
        )
        browser.driver.get(f"{self.url}/#room")
        browser.see(".state", "In the room")
        browser.follow("v1/topics/t/events")
        # This request begins later, so nginx gives up on it only after it would have on those two.
        control = self.send("GET", "/", fields={"Host": "silent"})
        self.assertEqual(control.getresponse().status, 504)

        self.connect().do("still there", "PUBLISH t too")
        browser.see(".remark", "still there")
        self.assertNotIn("Gap", browser.texts(".feed")[0])
        wait_until(lambda: browser.events() == ["too"], browser.events)
        self.assertEqual(browser.run("return opened"), 1)

    def test_one_persons_wrong_passwords_do_not_slow_another(self):
        self.start(f'[[users]]\nname = "ann"\npassword_hash = "{hash_password("right")}"')
        # Claiming the other's address does not help. The delays for these add up to many seconds.
        claim = {"X-Forwarded-For": "127.0.0.3"}
        wrong = [
            self.send("GET", "/v1/me", None, basic("ann", f"wrong{n}") | claim, "127.0.0.2")
            for n in range(12)
        ]
        self.assertEqual(wrong[0].getresponse().status, 401)
        right = self.send("GET", "/v1/me", None, basic("ann", "right"), "127.0.0.3")
        self.assertEqual(json.load(right.getresponse())["user"], "ann")
        wrong[-1].sock.setblocking(False)
        with self.assertRaises(ssl.SSLWantReadError, msg="the last guess should still be waiting"):
            wrong[-1].sock.recv(1)
        self.see_in_log("login failed from 127.0.0.2")
        self.assertNotRegex(self.broker.log(), r"login failed from 127\.0\.0\.[13]")


class WithLessConfiguration(NginxCase):
    """Over plain HTTP, a browser sends Sec-Fetch-Site to loopback and not to SITE."""

    def start(self, name, directives="", config=""):
        self.start_broker(config)
        self.start_nginx(f"""
            server {{
                listen ADDRESS;
                location / {{ proxy_pass http://127.0.0.1:{self.broker.http_port}; {directives} }}
            }}""")
        browser.driver.get(f"http://{name}:{self.nginx.port}/")

    def see_advice_in_the_room(self):
        browser.click("Room", "nav")
        browser.see(".advice", "Upgrade and Connection fields, and Host with its port")
        self.see_in_log("refused 127.0.0.1")

    def check_that_all_but_the_room_works(self):
        browser.see("main", "All is well")
        self.publish("a/b")
        browser.see(".message", "for a/b")
        self.see_advice_in_the_room()

    def check_that_publishing_asks_for_the_host(self):
        browser.see("main", "All is well")
        self.publish("a")
        browser.see(".outcome", "proxy_set_header Host $http_host")
        self.see_in_log("proxy_set_header Host $http_host")
        self.see_advice_in_the_room()

    def test_a_bare_proxy_pass_on_loopback(self):
        self.start("127.0.0.1")
        self.check_that_all_but_the_room_works()

    def test_a_bare_proxy_pass_under_a_name(self):
        self.start(SITE)
        self.check_that_publishing_asks_for_the_host()

    def test_a_host_without_its_port_on_loopback(self):
        self.start("127.0.0.1", "proxy_set_header Host $host;")
        self.check_that_all_but_the_room_works()

    def test_a_host_without_its_port_under_a_name(self):
        self.start(SITE, "proxy_set_header Host $host;", f'[http]\nhosts = ["{SITE}"]')
        self.check_that_publishing_asks_for_the_host()

    def test_a_name_that_the_broker_does_not_know(self):
        self.start(SITE, "proxy_set_header Host $host;")
        browser.see("#outage", f'add "{SITE}" to the hosts')
        self.see_in_log(f'add "{SITE}" to the hosts')

    def test_the_right_host_and_no_upgrade(self):
        self.start(SITE, "proxy_set_header Host $http_host;", f'[http]\nhosts = ["{SITE}"]')
        self.check_that_all_but_the_room_works()
        self.see_in_log("proxy_http_version 1.1")

    def test_a_proxy_that_decodes_slashes(self):
        self.start("127.0.0.1", "rewrite ^(.*)$ $1 break;")
        self.publish("a/b")
        browser.see(".message", "for a/b")
