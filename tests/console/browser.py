"""Headless Chromium, driven as a user would drive it."""

import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from tests.support.broker import wait_until

SITE = "holler.test"  # Leads to this machine, though the browser does not take it for loopback.

FLAGS = [
    "--headless=new",
    # Containers, and root, cannot have the sandbox. Only the tests' own pages are opened.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    # Nothing can be reached but the tests' own servers.
    f"--host-resolver-rules=MAP {SITE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
]

SHOWN = "[...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"

# The page polls and retries each second, and tests would spend most of their time waiting for that.
HASTEN = """{
  const real = setTimeout;
  window.setTimeout = (action, ms) => real(action, ms === 1000 ? 150 : ms);
}"""


class Browser:
    def __init__(self, *flags):
        options = webdriver.ChromeOptions()
        for flag in [*FLAGS, *flags]:
            options.add_argument(flag)
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        service = Service(shutil.which("chromedriver") or "chromedriver")
        self.driver = webdriver.Chrome(service=service, options=options)
        self.run = self.driver.execute_script
        self.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": HASTEN})

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})

    def faults(self):
        """Script errors and breaches of the content security policy since the last call."""
        # The browser logs each refused or broken request too, and the tests cause those.
        return [e["message"] for e in self.driver.get_log("browser") if e["source"] != "network"]

    def texts(self, selector):
        return self.run(f"return {SHOWN}.map((e) => e.innerText)", selector)

    def until(self, condition, what):
        return wait_until(
            condition, lambda: f"{what}. The page says:\n{self.texts('body')[0][:3000]}"
        )

    def see(self, selector, text=""):
        """Waits until an element that has the text is shown, and returns it."""
        script = f"return {SHOWN}.find((e) => e.innerText.includes(arguments[1]))"
        return self.until(lambda: self.run(script, selector, text), f"{text!r} in {selector}")

    def see_none(self, selector):
        self.until(lambda: not self.texts(selector), f"{selector} to go")

    def click(self, text, within="body"):
        self.see(f"{within} :is(a, button, summary)", text).click()

    def fill(self, name, *keys):
        field = self.see(f"[name={name}]")
        field.clear()
        field.send_keys(*keys)

    def point_at(self, selector, share):
        """Moves the mouse to that share of the element's width."""
        box = self.see(selector).rect
        place = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved"} | place)

    def follow(self, url):
        """Opens an EventSource. events() gives its payloads, and the code of each `end`."""
        script = """
            window.events = [];
            window.source = new EventSource(arguments[0]);
            source.onmessage = (event) => events.push(JSON.parse(event.data).payload);
            source.addEventListener("end", (end) => events.push(JSON.parse(end.data).error.code));
            window.opened = 0;
            source.onopen = () => ++opened;"""
        self.run(script, url)
        self.until(lambda: self.run("return opened"), "the stream to open")

    def events(self):
        assert self.run("return source.readyState !== source.CLOSED"), "the browser has given up"
        return self.run("return events")

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        script = "const e = document.activeElement; return e.ariaLabel ?? e.innerText"
        return self.run(script)
