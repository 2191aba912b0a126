"""The console with tokens, namespaces and the rights to monitor and to manage."""

import secrets
import tempfile
import time
import unittest
from pathlib import Path

import jwt
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from tests.console.browser import Browser
from tests.support.broker import Broker, LineClient

KEY = secrets.token_hex(32)
ODD = "<i>b & c/d"  # A namespace's name.
EVERYTHING = {"publish": ["#", "room"], "subscribe": ["#", "room"], "queues": ["#"]}

browser: Browser


def setUpModule():
    global browser
    browser = Browser()
    unittest.addModuleCleanup(browser.driver.quit)


def token(sub="ann", seconds=600, namespaces=("a", ODD), **grants):
    claims = {"sub": sub, "exp": time.time() + seconds, "namespaces": namespaces}
    return jwt.encode(claims | grants, KEY, "HS256")


class Access(unittest.TestCase):
    def setUp(self):
        key = Path(self.enterContext(tempfile.TemporaryDirectory())) / "key"
        key.write_text(KEY)
        config = f"""
            [tokens]
            secret_file = "{key}"
            [[namespaces]]
            name = "a"
            max_disk = "64MiB"
            [[namespaces]]
            name = "{ODD}"
        """
        self.broker = Broker("--shutdown-timeout", "0s", config=config)
        self.addCleanup(self.broker.stop)
        self.url = f"http://127.0.0.1:{self.broker.http_port}/"
        browser.resize(1280, 800)

    def tearDown(self):
        injected = browser.run("return document.querySelectorAll('i').length")
        browser.driver.get("about:blank")
        self.assertEqual(browser.faults(), [])
        self.assertEqual(injected, 0)

    def connect(self, namespace, *commands):
        client = LineClient(self.broker.port)
        self.addCleanup(client.close)
        client.do(f"AUTH ann {token(namespaces=[namespace], **EVERYTHING)}", *commands)
        return client

    def log_in(self, address, text):
        browser.driver.get(self.url + address)
        browser.fill("password", "")
        browser.driver.execute_cdp_cmd("Input.insertText", {"text": text})  # As a paste does.
        browser.press(Keys.ENTER)

    def visit(self, view):
        browser.click(view, "nav")
        browser.see("h1", view)

    def test_a_token_logs_in_until_it_ends(self):
        self.log_in("#room", "no token")
        browser.see(".outcome", "needs a user")
        self.log_in("#room", f" {token('Ann Lee', seconds=3, **EVERYTHING)} ")
        browser.see(".state", "In the room")
        browser.see("#identity", "Ann Lee")
        browser.see("#token-end", "Token ends in")
        self.assertNotIn("eyJ", browser.driver.page_source + browser.driver.current_url)
        browser.see("#login-view .outcome", "expired")
        browser.see_none("#namespace, #token-end")

    def test_every_view_uses_the_chosen_namespace_and_a_reload_keeps_it(self):
        first = self.connect("a", "QUEUE of-a t")
        odd = self.connect(ODD, "QUEUE of-odd t")
        self.log_in("#queues", token(**EVERYTHING))
        browser.see("tbody", "of-a")
        Select(browser.see("#namespace select")).select_by_value(ODD)
        browser.see("tbody", "of-odd")
        self.assertNotIn("of-a", browser.texts("tbody")[0])

        self.visit("Room")
        browser.see(".state", "In the room")
        browser.see(".empty pre", f"AUTH ann TOKEN\n/NAMESPACE {ODD}")
        browser.fill("remark", "hello", Keys.ENTER)
        self.assertEqual(odd.read_line(), "hello")
        self.assertEqual(first.sync(), [])

        self.visit("Topics")
        browser.see(".state", "Following #")
        browser.see(".empty pre", "Bearer $TOKEN")
        browser.see(".empty pre", "demo?namespace=%3Ci%3Eb%20%26%20c%2Fd")
        first.do("PUBLISH t elsewhere")
        browser.fill("headers", "unit=EUR")
        browser.fill("payload", "from the page")
        browser.fill("topic", "t", Keys.ENTER)
        browser.see(".tail", "from the page")
        self.assertNotIn("elsewhere", browser.texts(".tail")[0])

        address = browser.driver.current_url.removeprefix(self.url)
        browser.driver.refresh()
        self.log_in(address, token(namespaces=["a"], **EVERYTHING))
        browser.see(".denied", "may not use the namespace")
        browser.click("Log out")
        self.log_in(address, token(**EVERYTHING))
        self.visit("Queues")
        browser.see("tbody", "of-odd")
        browser.resize(360, 700)
        self.assertLessEqual(browser.run("return document.documentElement.scrollWidth"), 360)

    def test_a_monitor_sees_the_figures_of_its_namespace_and_is_offered_no_action(self):
        self.connect("a", "CLIENT till", "QUEUE mail t", "PUBLISH t private", "SUBSCRIBE news.#")
        self.log_in("", token(monitor=True))
        browser.see(".facts", "of 64")
        browser.see("main", "No worker is taking the jobs of mail")
        self.assertNotRegex(browser.texts("main")[0], "NaN|undefined|held back")
        expected = [
            ("Topics", "news.#", []),
            ("Room", "You may not hear", []),
            ("Queues", "mail", ["0 workers"]),
            ("Connections", "till", []),
        ]
        for view, text, buttons in expected:
            self.visit(view)
            browser.see("main", text)
            offered = browser.texts("main :is(tbody, form, header, li) button:enabled")
            self.assertEqual(offered, buttons, view)

    def test_a_manager_purges_and_drops_only_what_is_granted_and_not_denied(self):
        queues = [f"QUEUE {name} t" for name in ("mail.out", "mail.audit", "own")]
        self.connect("a", *queues, "PUBLISH t private")
        grants = {"manage": ["mail.#"], "queues": ["own"], "subscribe": ["mail.audit", "news.#"]}
        self.log_in("#topics", token(deny=["mail.audit"], **grants))
        browser.see(".state", "Following news.#")
        self.visit("Overview")
        browser.see(".facts", "But never")

        self.visit("Queues")
        browser.click("Jobs", "tbody")
        browser.see(".jobs", "private")
        self.assertEqual(browser.texts(".jobs button"), ["Refresh", "Pause", "Settings", "Close"])
        self.assertNotIn("mail.audit", browser.texts("tbody")[0])
        browser.click("Manage", "tbody")
        browser.see(".jobs", "Seeing its jobs needs")
        browser.click("Purge", ".jobs")
        browser.click("Purge", "dialog")
        browser.see(".outcome", "Deleted 1 job")
        browser.click("Drop", ".jobs")
        browser.click("Drop", "dialog")
        browser.until(lambda: "mail.out" not in browser.texts("main")[0], "the queue to go")
