"""A real browser's EventSource, while a real PostgreSQL is away."""

import unittest

from tests.console.browser import Browser
from tests.support.broker import Broker, LineClient, wait_until
from tests.support.postgres import Postgres, url_of


class Outage(unittest.TestCase):
    def connect(self, broker):
        client = LineClient(broker.port)
        self.addCleanup(client.close)
        return client

    def test_it_keeps_trying_and_resumes_where_it_was(self):
        postgres = Postgres()
        self.addCleanup(postgres.remove)
        broker = Broker("--shutdown-timeout", "0s", "--store", url_of(postgres.start()))
        self.addCleanup(broker.stop)
        browser = Browser()
        self.addCleanup(browser.driver.quit)
        client = self.connect(broker)
        client.run("KEEP t")
        client.run("PUBLISH t before")
        browser.driver.get(f"http://127.0.0.1:{broker.http_port}/healthz")
        browser.follow("/v1/topics/t/events?last=1")
        wait_until(lambda: browser.events() == ["before"], browser.events)

        postgres.stop()
        wait_until(lambda: "+INFO storage_healthy 0" in client.run("STATS"))
        kick = """
            return fetch("/v1/connections").then((answer) => answer.json()).then((listing) => {
              const { id } = listing.connections.find(({ name }) => name === "events of t");
              return fetch(`/v1/connections/${id}`, { method: "DELETE" });
            }).then((answer) => answer.status);"""
        self.assertEqual(browser.run(kick), 200)
        wait_until(lambda: "storage" in browser.events(), browser.events)

        # Two, since the URL's `last=1` would bring one of them even without Last-Event-ID.
        postgres.start()
        wait_until(lambda: "+INFO storage_healthy 1" in client.run("STATS"))
        client.run("PUBLISH t missed")
        client.run("PUBLISH t after")
        wait_until(lambda: "after" in browser.events(), browser.events)
        heard = [event for event in browser.events() if event not in ("denied", "storage")]
        self.assertEqual(heard, ["before", "missed", "after"])
