"""The guide docs/web-page.md, run from its own code blocks with two users in real browsers."""

import base64
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.console.browser import Browser
from tests.support.broker import Broker, wait_until

GUIDE = Path(__file__).parents[2] / "docs/web-page.md"

# Opens a stream as the page does. Gives the first event, or the status of a refusal.
TRY_STREAM = """
    const [broker, pattern, token] = arguments;
    const url = `${broker}/v1/topics/${encodeURIComponent(pattern)}/events?after=0&access_token=${token}`;
    return new Promise((resolve) => {
      const events = new EventSource(url);
      events.onmessage = (event) => { events.close(); resolve(JSON.parse(event.data).payload); };
      events.onerror = () => { events.close(); resolve(fetch(url).then(({ status }) => status)); };
    });"""


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE.read_text(), re.DOTALL | re.MULTILINE)


def replaced(text, old, new):
    assert old in text, f"the guide no longer has {old}"
    return text.replace(old, str(new))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def with_user(token, user):
    header, payload, signature = token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(payload + "==")) | {"sub": user}
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"{header}.{payload}.{signature}"


class Guide(unittest.TestCase):
    """Only the ports, the key's folder and the tokens' lifetime differ from the guide."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.port = free_port()
        make_key, start_broker, start_app, self.send = blocks("sh")
        self.assertEqual(start_broker, "hollerd --config holler.toml\n")
        self.app_arguments = replaced(start_app, "8000", self.port).split()[1:]
        [config], [app], [page] = blocks("toml"), blocks("python"), blocks("html")
        self.environment = {}
        self.shell(make_key)

        config = replaced(config, "8000", self.port)
        (self.folder / "holler.toml").write_text(config)
        config = replaced(config, "token.key", self.folder / "token.key")
        self.broker = Broker("--shutdown-timeout", "0s", config=config)
        self.addCleanup(self.broker.stop)
        self.environment = {"HOLLER_URL": f"127.0.0.1:{self.broker.frame_port}"}

        page = replaced(page, "4657", self.broker.http_port)
        (self.folder / "static").mkdir()
        (self.folder / "static/index.html").write_text(page)
        self.page_url = f"http://127.0.0.1:{self.port}/static/index.html"
        self.app_code = app
        self.start_app(lifetime=900)

    def shell(self, script):
        programs = [str(Path(os.environ[name]).resolve().parent) for name in ("HOLLERD", "HOLLER")]
        path = {"PATH": os.pathsep.join([*programs, os.environ["PATH"]])}
        environment = os.environ | path | self.environment
        subprocess.run(["sh", "-ec", script], cwd=self.folder, env=environment, check=True)

    def start_app(self, lifetime):
        code = replaced(self.app_code, "+ 900", f"+ {lifetime}")
        (self.folder / "app.py").write_text(code)
        command = [sys.executable, "-B", *self.app_arguments]
        self.app = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        self.addCleanup(self.stop_app)

        def listens():
            self.assertIsNone(self.app.poll(), "app.py has ended")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens)

    def stop_app(self):
        self.app.kill()
        self.app.wait()

    def log_in(self, user):
        browser = Browser()
        self.addCleanup(browser.driver.quit)
        # The browser remembers this as if it had been typed into its dialog.
        browser.driver.get(f"http://{user}:{user}-password@127.0.0.1:{self.port}/token")
        browser.driver.get(self.page_url)
        browser.see("#status", f"Listening as {user}")
        return browser

    def expect(self, browser, messages):
        browser.until(lambda: len(browser.texts("li")) >= len(messages), messages)
        self.assertEqual(browser.texts("li"), messages)

    def check_editing_gains_nothing(self, browser, user, other, own_message):
        browser.driver.get(f"{self.page_url}?user={other}")
        browser.see("#status", f"Listening as {user}")
        token = browser.run("return fetch('/token').then((answer) => answer.json())")["token"]

        def attempt(pattern, token):
            url = f"http://127.0.0.1:{self.broker.http_port}"
            return browser.run(TRY_STREAM, url, pattern, token)

        self.assertEqual(attempt(f"user.{user}.#", token), own_message)
        for pattern in (f"user.{other}.#", f"user.{other}.orders", "user.*.orders", "#"):
            self.assertEqual(attempt(pattern, token), 403, pattern)
        for forged in (with_user(token, other), ""):
            self.assertEqual(attempt(f"user.{other}.#", forged), 401)

    def test_each_user_hears_only_their_own_even_after_a_token_ends(self):
        ann, bob = self.log_in("ann"), self.log_in("bob")
        pizza, salad = "Your pizza is on its way", "Your salad is ready"
        self.shell(self.send)
        self.expect(ann, [f"user.ann.orders: {pizza}"])
        self.expect(bob, [f"user.bob.orders: {salad}"])
        self.check_editing_gains_nothing(ann, "ann", "bob", pizza)
        self.check_editing_gains_nothing(bob, "bob", "ann", salad)

        self.stop_app()
        self.start_app(lifetime=3)
        ann.driver.refresh()
        self.expect(ann, [f"user.ann.orders: {pizza}"])
        # Without a back end the page stays away, so the next message is sure to fall in the gap.
        self.stop_app()
        ann.see("#status", "Reconnecting")
        self.shell(replaced(self.send, pizza, "<b>missed</b>"))
        self.start_app(lifetime=900)
        ann.see("#status", "Listening as ann")
        self.shell(replaced(self.send, pizza, "live"))
        self.expect(ann, [f"user.ann.orders: {text}" for text in (pizza, "<b>missed</b>", "live")])
        self.expect(bob, 3 * [f"user.bob.orders: {salad}"])
        self.assertNotIn("eyJ", self.broker.log())
