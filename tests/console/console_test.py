"""The console in a real browser, against the broker that HOLLERD names."""

import http.server
import json
import os
import random
import re
import subprocess
import threading
import unittest
import urllib.parse
import urllib.request
from pathlib import Path

from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.expected_conditions import alert_is_present

from tests.amqp.scenario_context import connect
from tests.console.browser import Browser
from tests.support.broker import Broker, LineClient, hash_password, repeating, wait_until
from tests.support.valkey import Valkey

# Without blanks or dots, it is also a valid topic, queue name and client name.
MARKUP = "<img/src=x/onerror=alert(1)><i>&amp;"
VIEWS = ["Overview", "Topics", "Room", "Queues", "Connections"]

browser: Browser


def setUpModule():
    global browser
    browser = Browser()
    unittest.addModuleCleanup(browser.driver.quit)


class ConsoleCase(unittest.TestCase):
    def start(self, *flags, config=""):
        self.broker = Broker("--shutdown-timeout", "0s", *flags, config=config)
        self.addCleanup(self.broker.stop)
        self.url = f"http://127.0.0.1:{self.broker.http_port}/"
        browser.resize(1280, 800)

    def connect(self, *commands):
        client = LineClient(self.broker.port)
        self.addCleanup(client.close)
        client.do(*commands)
        return client

    def open(self, view):
        browser.driver.get(f"{self.url}#{view}")

    def tearDown(self):
        injected = browser.run("return document.querySelectorAll('main :is(img, i)').length")
        browser.driver.get("about:blank")
        self.assertEqual(browser.faults(), [])
        self.assertEqual(injected, 0)


class Page(ConsoleCase):
    def test_the_policy_stops_inline_script_and_style_and_the_tests_notice(self):
        self.start()
        self.open("overview")
        browser.run("""
            const script = document.createElement("script");
            script.text = "window.ran = true";
            document.body.append(script);
            document.body.setAttribute("style", "display: none");""")
        self.assertIsNone(browser.run("return window.ran"))
        browser.see("h1", "Overview")
        faults = browser.faults()
        self.assertEqual(["Content Security Policy" in f for f in faults], [True, True], faults)

    def test_overview_charts_the_traffic(self):
        self.start()
        self.open("overview")
        browser.see(".empty pre", f"curl -d hello {self.url}v1/topics/demo")
        browser.see("main", "All is well")
        client = self.connect("MODE raw quiet")
        with repeating(lambda: client.do("PUBLISH a b"), 0.01):
            browser.until(lambda: re.match(r"in [1-9]", browser.texts(".legend li")[0]), "a rate")
        browser.see_none(".empty")
        self.assertEqual(browser.texts(".legend li")[1], "out 0")
        browser.see(".plot:has(.line[d*=L])")

    def test_charts_open_with_what_happened_before(self):
        self.start()
        self.connect(*50 * ["PUBLISH a b"])

        def recorded():
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}v1/stats/history") as answer:
                return len(json.load(answer)["samples"]) > 1

        wait_until(recorded)
        self.open("overview")
        browser.see(".plot:has(.line)")

        def shows_the_earlier_rate():
            for share in range(10, 100, 2):
                browser.point_at(".plot", share / 100)
                if re.fullmatch(r"in (4\.\d|5)", browser.texts(".legend li")[0]):
                    return True
            return False

        browser.until(shows_the_earlier_rate, "50 messages in 10 seconds")

    def test_a_chart_has_round_ticks_breaks_and_the_value_under_the_pointer(self):
        self.start()
        self.open("connections")
        browser.see("h1", "Connections")
        browser.run("""
            const modules = ["chart", "format"].map((name) => import(`./console/${name}.js`));
            return Promise.all(modules).then(([{ Chart }, { compact, size }]) => {
              const rows = [100, 3000, NaN, 2000, 4000].map((value, at) => [at * 15000, value]);
              for (const [id, format] of Object.entries({ compact, size })) {
                const chart = new Chart(id, ["in"], format);
                chart.element.id = id;
                document.querySelector(".page").prepend(chart.element);
                chart.draw(rows);
              }
            });""")

        def drawn(selector, value="e.textContent"):
            script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {value})"
            return browser.run(script, selector)

        self.assertEqual(drawn("#compact .value"), ["0", "2K", "4K"])
        self.assertEqual(drawn("#size .value"), ["0 B", "2 KiB", "4 KiB"])
        self.assertEqual({time[-1] for time in drawn("#size .time")}, {"0"})
        for part in (".line", ".area"):
            self.assertEqual(drawn(f"#compact {part}", "e.getAttribute('d')")[0].count("M"), 2)

        browser.see("#compact .legend", "in 4K")
        for share, legend, dots in [(0.3, "in 3K", 1), (0.52, "in –", 0), (-0.1, "in 4K", 0)]:
            browser.point_at("#compact .plot", share)
            browser.see("#compact .legend", legend)
            self.assertEqual(len(drawn("#compact circle")), dots)

        self.addCleanup(browser.prefer, "light")
        colours = set()
        for scheme in ("light", "dark"):
            browser.prefer(scheme)
            colours.update(drawn(".line", "getComputedStyle(e).stroke"))
        self.assertEqual(len(colours), 2)
        browser.resize(400, 700)
        browser.until(lambda: 200 < drawn(".line", "e.getBBox().width")[0] < 400, "a narrow line")

    def test_every_view_fits_a_phone_in_both_themes(self):
        self.start()
        word = "w" * 200
        client = self.connect(f"CLIENT {word}", f"QUEUE {word} {word}")
        browser.resize(360, 700)
        self.addCleanup(browser.prefer, "light")
        browser.prefer("dark")
        self.open("overview")
        contents = [".plot:has(.line)", ".message", ".remark", "tbody tr", "tbody tr"]
        for view, content in zip(VIEWS, contents):
            browser.click(view, "nav")
            with repeating(lambda: client.do(f"PUBLISH {word} {word}", word), 0.1):
                browser.see(content)
            self.assertLessEqual(browser.run("return document.documentElement.scrollWidth"), 360)
            if view == "Queues":
                self.assertGreater(browser.see("td.lead").size["width"], 120)

        def redness():
            colour = browser.run("return getComputedStyle(document.body).backgroundColor")
            return int(re.search(r"\d+", colour)[0])

        self.assertLess(redness(), 50)
        browser.see("#theme").click()
        browser.driver.refresh()
        self.assertGreater(redness(), 200)

    def test_recovers_from_a_restart(self):
        self.start()
        self.open("room")
        browser.see(".state", "In the room")
        browser.click("Topics", "nav")
        browser.see(".state", "Following #")
        self.broker.kill()
        browser.see("#outage", "does not answer")
        browser.see(".note", "Gap")

        self.broker.start()
        browser.see_none("#outage")
        browser.see(".state", "Following #")
        client = self.connect("PUBLISH back again")
        browser.see(".message", "again")
        browser.click("Room", "nav")
        browser.see(".state", "In the room")
        client.do("still here")
        browser.see(".remark", "still here")
        self.assertEqual(browser.texts(".advice"), [])

    def test_a_page_of_another_origin_is_refused(self):
        class Elsewhere(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.start()
        listener = self.connect("SUBSCRIBE #")

        def attempt_from(page):
            browser.driver.get(page)
            script = """
                const url = arguments[0];
                const worked = (promise) => promise.then(() => true, () => false);
                const post = { method: "POST", mode: "no-cors", body: "hello" };
                const socket = new WebSocket(`${url.replace("http", "ws")}ws`);
                return Promise.all([
                  worked(new Promise((onopen, onerror) => Object.assign(socket, {onopen, onerror}))),
                  worked(fetch(`${url}v1/stats`).then((response) => response.json())),
                  fetch(`${url}v1/topics/news`, post).catch(() => {}),
                ]).then(([opened, read]) => [opened, read]);"""
            opened, read = browser.run(script, self.url)
            return {"opened": opened, "read": read, "published": bool(listener.do())}

        self.assertEqual(set(attempt_from(self.url).values()), {True})
        self.assertEqual(browser.faults(), [])
        foreign = attempt_from(f"http://127.0.0.1:{server.server_port}/")
        self.assertEqual(foreign, {"opened": False, "read": False, "published": False})
        self.assertIn("CORS", "".join(browser.faults()))


class Topics(ConsoleCase):
    def test_tail_shows_any_message_as_text(self):
        self.start()
        client = self.connect("MODE raw quiet", f"SUBSCRIBE idle.{MARKUP}")
        self.open("topics")
        browser.see(".state", "Following #")
        client.do(
            f"PUBLISH;h.note=%3Ci%3E%C2%B0C {MARKUP} {MARKUP}",
            r"PUBLISH;escaped;h.raw=%FF%00 binary \xff\x00Hi",
            r"PUBLISH;escaped lines one\n\ndata: two\x1b",
            "PUBLISH nothing",
            f"PUBLISH long {'x' * 1_000_000}",
        )
        browser.see(".message", "The start of 1,000,000 characters")
        payloads = browser.texts(".payload")
        self.assertEqual(browser.texts(".topic"), [MARKUP, "binary", "lines", "nothing", "long"])
        self.assertEqual(payloads[0], MARKUP)
        self.assertEqual(payloads[1].split(), ["ff", "00", "48", "69", "··Hi"])
        self.assertEqual(payloads[2:4], ["one\n\ndata: two␛", "(empty)"])
        chips = ["note <i>°C", "raw (binary) ff 00", "binary 4 bytes"]
        self.assertEqual(browser.texts(".chip"), chips)

        browser.click("The start of")
        browser.see(".state", "Paused")
        self.assertEqual(browser.texts(".payload")[-1], "x" * 4096)

        browser.see("[aria-label='Subscribed to']", f"idle.{MARKUP}")
        browser.click(MARKUP, "[aria-label='Seen in the tail']")
        browser.see(".state", f"Following {MARKUP}")
        client.do("PUBLISH other no", f"PUBLISH {MARKUP} yes")
        browser.see(".message", "yes")
        self.assertEqual(browser.texts(".payload"), ["yes"])

        browser.fill("pattern", "news*", Keys.ENTER)
        browser.see(".empty", "Cannot follow news*")

    def test_which_topics_are_busiest(self):
        self.start()
        self.connect("PUBLISH quiet x", *30 * [f"PUBLISH {MARKUP} x"], *7 * ["PUBLISH middle x"])
        self.open("overview")
        browser.click("Topics", "nav")
        browser.see("[aria-label=Busiest]", "quiet")
        rows = [row.split() for row in browser.texts("[aria-label=Busiest] li")]
        self.assertEqual(rows, [[MARKUP, "30"], ["middle", "7"], ["quiet", "1"]])
        browser.click("middle", "[aria-label=Busiest]")
        browser.see(".state", "Following middle")

    def test_publishes_exactly_what_is_typed(self):
        self.start()
        client = self.connect("SUBSCRIBE #")
        self.open("topics")
        browser.fill("topic", " a/b?c.é ")
        browser.fill("payload", "one\ntwö")
        browser.fill("headers", "unit = a+b&c", Keys.CONTROL, Keys.ENTER)
        self.assertEqual(client.read_line(), r"MESSAGE;escaped;h.unit=a%2Bb%26c a/b?c.é one\ntwö")
        browser.see(".outcome", "Published to a/b?c.é")
        browser.fill("topic", "a.*", Keys.ENTER)
        browser.see(".outcome[data-tone=bad]")
        self.assertEqual(client.do(), [])

    def test_tail_stays_usable_and_bounded_in_a_flood(self):
        self.start()
        client = self.connect("MODE raw quiet")
        self.open("topics")
        browser.see(".state", "Following #")
        batch = "".join(f"PUBLISH flood.{n} {'x' * 50}\n" for n in range(5000)).encode()
        with repeating(lambda: client.socket.sendall(batch), 0.05):
            browser.see(".counts", "not shown")
            browser.click("Pause")
            rows, counts = browser.texts(".feed li"), browser.texts(".counts")
            browser.until(lambda: browser.texts(".counts") != counts, "counting to go on")
            self.assertEqual(browser.texts(".feed li"), rows)
            browser.click("Resume")
            browser.until(lambda: browser.texts(".feed li") != rows, "new rows")
        self.assertLessEqual(len(browser.texts(".feed li")), 200)
        browser.see(".browser", "more; filter them")
        self.assertLess(browser.run("return document.querySelectorAll('*').length"), 2000)

    def test_a_frozen_tail_holds_up_no_publisher_and_shows_its_gap(self):
        self.start("--max-backlog", "1MiB")
        client = self.connect("MODE raw quiet")
        self.open("topics")
        browser.see(".state", "Following #")
        browser.run("setTimeout(() => alert('This stops the page from reading.'))")
        browser.until(lambda: alert_is_present()(browser.driver), "the alert")
        for _ in range(40):
            client.do(*[f"PUBLISH big {'x' * 50_000}"] * 20)
        self.assertIn("+INFO slow_consumers 0", client.do("STATS"))
        browser.driver.switch_to.alert.accept()
        with repeating(lambda: client.do("PUBLISH after the gap"), 0.1):
            browser.see(".message", "the gap")
        browser.see(".counts", " gap")
        self.assertNotIn("connection was lost", browser.texts(".feed")[0])


class Room(ConsoleCase):
    def test_chats_with_a_line_client(self):
        self.start()
        client = self.connect()
        self.open("room")
        browser.see(".state", "In the room")
        browser.see(".empty pre", f"telnet 127.0.0.1 {self.broker.port}")
        for text in ["QUIT", "/stats", "PUBLISH a b", r"C:\new é", MARKUP]:
            browser.fill("remark", text, Keys.ENTER)
            self.assertEqual(client.read_line(), text)
        browser.see(".mine", MARKUP)

        browser.click("Queues", "nav")
        client.do(MARKUP, "SAY +OK not an answer", "PONGO", r"SAY;escaped a\nb\\n é")
        browser.see("#unread", "4")
        browser.click("Room", "nav")
        browser.see(".remark", "b\\n")
        heard = browser.texts(".remark:not(.mine) .payload")
        self.assertEqual(heard, [MARKUP, "+OK not an answer", "PONGO", "a\nb\\n é"])
        browser.see_none("#unread")

    def test_shows_names_people_rooms_and_history(self):
        self.start()
        bob = self.connect()
        bob.do("KEEP room", "/nick bob", "said before")
        self.open("room")
        browser.see(".remark", "said before")
        browser.see(".speaker", "bob")
        browser.see(".people", "bob")
        browser.fill("nick", "BOB", Keys.ENTER)
        browser.see("main", "is already called bob")
        browser.fill("nick", "ann", Keys.ENTER)
        self.assertEqual(bob.read_line(), "-- ann has joined the room")
        browser.see(".people", "ann")
        for typed, heard in [("hi", "<ann> hi"), ("/me waves", "* ann waves"), ("/msg bob psst", "(private) <ann> psst")]:
            browser.fill("remark", typed, Keys.ENTER)
            self.assertEqual(bob.read_line(), heard)
        browser.fill("remark", "/mgs bob psst", Keys.ENTER)
        browser.see("main", "Not sent")
        self.assertEqual(bob.do(f"/msg ann {MARKUP}", "/join dev"), ["+OK sent to ann", "+OK you are in dev"])
        browser.see(".remark", "bob, privately")
        browser.see(".note", "bob has left")
        browser.click("dev", ".rooms")
        browser.see(".state", "In dev")
        self.assertEqual(bob.read_line(), "-- ann has joined dev")
        bob.do("welcome")
        browser.see(".remark", "welcome")
        self.assertEqual(browser.texts(".remark:not(.private) .payload"), ["welcome"])
        self.assertEqual(browser.texts(".private .payload"), ["to bob: psst", MARKUP])


class Parsers(ConsoleCase):
    PIECES = (
        *("+OK", "-ERR", "+INFO", "SAY", "PONG", "MESSAGE", "QUIT", ";escaped", ";", " ", "a", "%"),
        *("\\", "\\n", "\\x41", "\n", "\r", "\t", "\0", "\x1b", "\x7f", "\x85", "data:", "event:"),
        *("é", "\u2028", "\u202e", "\ufeff", "\U0001f355", '"'),
    )

    def setUp(self):
        self.random = random.Random(1)
        self.start()
        self.open("connections")

    def text(self):
        return "".join(self.random.choices(self.PIECES, k=self.random.randint(1, 6)))

    def test_events_are_the_same_wherever_the_stream_is_cut(self):
        cases, expected = [], []
        for _ in range(200):
            wire, events = "", []
            for name in [*self.random.choices(["", "", "gap", "unknown"], k=5), "end"]:
                text = self.text()
                data = {"error": {"text": text}} if name else {"payload": text}
                wire += self.random.choice(["", ":\n\n", "id: 7\n\n", "id: 8\n"])
                wire += f"event: {name}\n" if name else ""
                wire += f"data: {json.dumps(data, ensure_ascii=False)}\n\n"
                events += [[name, text]] if name != "unknown" else []
            wire = list(wire.encode())
            cuts = sorted(self.random.sample(range(len(wire)), self.random.choice([0, 3, 60])))
            cases.append([wire[a:b] for a, b in zip([0, *cuts], [*cuts, len(wire)])])
            expected.append(events)
        script = """
            return import("./console/event_stream.js").then(async ({ follow }) => {
              const realFetch = fetch;
              const results = [];
              for (const chunks of JSON.parse(arguments[0])) {
                const body = new ReadableStream({ start(stream) {
                  for (const bytes of chunks) stream.enqueue(Uint8Array.from(bytes));
                  stream.close();
                } });
                window.fetch = async (path, init) =>
                  path.endsWith("/events") ? new Response(body) : realFetch(path, init);
                const events = [];
                const control = new AbortController();
                const farewell = await new Promise((interrupted, reject) => follow("t", {
                  opened() {},
                  message: (message) => events.push(["", message.payload]),
                  gap: (text) => events.push(["gap", text]),
                  interrupted,
                }, control.signal).catch(reject));
                control.abort();
                results.push([...events, ["end", farewell]]);
              }
              return JSON.stringify(results);
            });"""
        self.assertEqual(json.loads(browser.run(script, json.dumps(cases))), expected)

    def test_the_room_hears_exactly_what_is_said(self):
        said = [self.text() for _ in range(1000)]
        script = """
            return import("./console/room_socket.js").then(async ({ RoomSocket }) => {
              const heard = [];
              const join = (hear) => new Promise((resolve) => {
                const room = new RoomSocket({ heard: hear, joined: () => resolve(room), lost() {} });
              });
              const [speaker, listener] = await Promise.all([join(), join(({ text }) => heard.push(text))]);
              await Promise.all(JSON.parse(arguments[0]).map((text) => speaker.say(text)));
              speaker.close();
              await listener.say("The answer to this comes after all that.");
              listener.close();
              return JSON.stringify(heard);
            });"""
        heard = json.loads(browser.run(script, json.dumps(said)))
        self.assertEqual([pair for pair in zip(said, heard) if pair[0] != pair[1]][:5], [])
        self.assertEqual(len(heard), len(said))


class Queues(ConsoleCase):
    def test_redrive_and_purge(self):
        self.start()
        self.open("queues")
        browser.see(".empty", "No queues yet")
        client = self.connect(f"QUEUE {MARKUP} jobs.#", f"PUBLISH jobs.bad {MARKUP}")
        client.send(f"CONSUME {MARKUP}\n")
        job = re.search(r"id=(\d+)", client.read_line() + client.read_line())[1]
        client.do(f"CANCEL {MARKUP}", f"NACK;dead {job}", "PUBLISH jobs.good fine")

        browser.click("1 dead")
        browser.see(".job .why", "A worker rejected it")
        self.assertEqual(browser.texts(".jobs .payload"), [MARKUP])
        browser.click("Redrive", ".jobs")
        browser.click("Redrive", "dialog")
        browser.see(".outcome", "Moved 1 job back")
        browser.see("main", "2 jobs and 0 dead letters in 1 queue")

        browser.click("Jobs", "table")
        browser.see(".jobs", "2 jobs, as of")
        browser.click("Purge", ".jobs")
        browser.see("dialog", f"Purge {MARKUP}?")
        browser.press(Keys.ENTER)
        browser.see_none("dialog")
        self.assertIn("waiting=2", client.do("QUEUES")[0])
        browser.click("Purge", ".jobs")
        browser.click("Purge", "dialog")
        browser.see(".outcome", "Deleted 2 jobs")
        self.assertIn("waiting=0", client.do("QUEUES")[0])

    def take(self, queue, name="worker"):
        """A worker that holds one job and takes no other, and the id of that delivery."""
        worker = self.connect(f"CLIENT {name}")
        worker.send(f"CONSUME {queue}\n")
        job = re.search(r"id=(\d+)", worker.read_line() + worker.read_line())[1]
        worker.do(f"CANCEL {queue}")
        return worker, job

    def test_why_a_job_is_stuck_and_who_has_it(self):
        self.start()
        keyed = [f"PUBLISH;key=table-4 t {dish}" for dish in ("soup", "roast")]
        self.connect("QUEUE q t", *keyed, "PUBLISH;delay=1h t cake", *25 * ["PUBLISH t tea"])
        self.take("q", MARKUP)
        self.open("queues")
        browser.click("Jobs", "table")
        browser.see(".job .why", f"Attempt 1 is with {MARKUP}")
        browser.see(".job .why", "The queue has no worker")
        held = browser.texts(".job strong")[0].lower()
        browser.click("Show more")
        browser.see(".job .why", f"It waits behind {held}, which has the same key: table-4")
        browser.see(".jobs", "28 jobs")

        browser.see("[name=state]").send_keys("delayed")
        browser.see(".jobs", "1 job,")
        browser.see(".job .why", "It is due in 59m")
        browser.click("Run now")
        browser.see(".jobs", "No jobs")

    def test_a_worker_that_claims_over_http_counts_between_its_jobs(self):
        self.start()
        self.connect("QUEUE q t", "PUBLISH t soup", "PUBLISH t roast")
        self.open("overview")
        browser.see("main", "No worker is taking the jobs of q.")
        browser.run(
            "const post = (path) => fetch(path, {method: 'POST'}).then((answer) => answer.json());"
            "post('v1/queues/q/claim').then(({jobs}) => post(`v1/claims/${jobs[0].receipt}/ack`));"
        )
        browser.see("main", "All is well.")

    def test_why_a_job_died_and_retrying_just_that_one(self):
        self.start()
        client = self.connect("QUEUE;attempts=1 q t", "PUBLISH t soup", "PUBLISH t roast")
        self.open("overview")
        browser.see("main", "No worker is taking the jobs of q.")
        for error in (MARKUP, "no oven"):
            worker, job = self.take("q")
            worker.do(f"NACK;error={urllib.parse.quote(error, safe='')} {job}")
        browser.see("main", "2 dead letters in q.dead. Up for")

        browser.click("Queues", "nav")
        browser.click("2 dead")
        browser.see(".job .why", "Its last attempt failed")
        self.assertEqual(browser.texts(".last-error"), [MARKUP, "no oven"])
        browser.click("Retry", ".job")
        browser.see(".jobs", "1 job,")
        self.assertRegex(client.do("PEEK q")[0], "soup$")
        browser.click("Delete", ".job")
        browser.click("Delete", "dialog")
        browser.see("main", "1 job and 0 dead letters")

    def test_who_consumes_a_queue_and_how_fast(self):
        self.start()
        worker = self.connect("QUEUE q t", "MODE quiet", f"CLIENT {MARKUP}", "CONSUME q")
        self.open("overview")
        browser.click("Queues", "nav")
        browser.click("1 worker")
        browser.see(".details tbody tr", MARKUP)

        def work():
            worker.send("PUBLISH t x\n")
            worker.send("ACK " + re.search(r"id=(\d+)", worker.read_line())[1] + "\n")

        with repeating(work, 0.01):
            browser.until(lambda: re.match(r"[1-9]", browser.texts("[data-title='Done a second']")[0]), "a rate")
            self.assertRegex(browser.texts(".caption")[0], r"[1-9][\d.]* done, 0 failed")
        worker.do("CANCEL q")
        browser.see(".details", "No worker is connected")

    def test_the_guide_from_a_failure_to_its_retry_runs_as_written(self):
        self.start()
        guide = (Path(__file__).parents[2] / "docs/queues.md").read_text()
        first, second = re.findall(r"```bash\n(.*?)```", guide, re.DOTALL)
        variables = os.environ | {
            "PATH": f"{Path(os.environ['HOLLER']).parent}:{os.environ['PATH']}",
            "HOLLER_URL": f"holler://127.0.0.1:{self.broker.frame_port}",
        }

        def run(script):
            done = subprocess.run(
                ["bash", "-ec", script], env=variables, capture_output=True, text=True, check=True
            )
            return done.stdout

        self.assertIn(re.search(r'error=".*?"', guide)[0], run(first))
        self.open("queues")
        browser.click("1 dead")
        browser.see(".last-error", "no such mailbox")
        browser.click("Retry", ".job")
        browser.see(".jobs", "No jobs")
        self.assertEqual(run(second), "nobody")

    def test_a_queue_is_created_edited_and_paused(self):
        self.start()
        client = self.connect()
        self.open("queues")
        browser.click("New queue")
        browser.fill("name", "kitchen")
        browser.fill("pattern", "orders.#")
        browser.fill("ttl", "5", Keys.ENTER)
        browser.see("dialog .outcome", "unit")
        browser.fill("ttl", "2h", Keys.ENTER)
        browser.see_none("dialog")

        browser.click("Jobs", "table")
        browser.click("Settings")
        self.assertEqual(browser.see("[name=ttl]").get_property("value"), "2h")
        browser.fill("attempts", "3", Keys.ENTER)
        browser.see_none("dialog")
        browser.click("Pause")
        browser.see("table", "(paused)")
        self.assertIn("attempts=3 ttl=2h paused takes orders.#", client.do("QUEUES")[0])
        browser.click("Resume")
        browser.see(".outcome", "Resumed")
        self.assertNotIn("paused", client.do("QUEUES")[0])


class Exchanges(ConsoleCase):
    def test_what_is_bound_to_an_exchange(self):
        self.start("--amqp-port", "0")
        channel = self.enterContext(connect(self.broker.amqp_port)).channel()
        channel.exchange_declare(MARKUP, "headers")
        channel.queue_declare(MARKUP)
        channel.queue_bind(MARKUP, MARKUP, MARKUP, {"size": 5})
        channel.exchange_bind("amq.fanout", MARKUP)
        browser.resize(360, 700)
        self.open("overview")
        browser.click("Exchanges", "nav")
        browser.click("2 bindings")
        browser.see(".details tbody", "size=5")
        cells = ["amq.fanout", "exchange", "–", "–", MARKUP, "queue", MARKUP, "size=5"]
        self.assertCountEqual(browser.texts(".details td"), cells)
        self.assertLessEqual(browser.run("return document.documentElement.scrollWidth"), 360)
        channel.exchange_delete(MARKUP)
        browser.see(".details", "There is no exchange")


class Connections(ConsoleCase):
    def test_those_of_the_console_are_not_among_the_users(self):
        self.start()
        self.connect("CLIENT console")
        self.open("room")
        browser.see(".state", "In the room")
        browser.click("Connections", "nav")
        browser.until(lambda: browser.texts("[data-title=Protocol]") == ["lines"], "only the line client")
        browser.click("of consoles")
        browser.see("tbody", "websocket")
        browser.see("tbody", "http")

    def test_the_one_holding_others_up_comes_first_and_is_kicked_by_keyboard(self):
        self.start("--max-backlog", "1MiB")
        publisher = self.connect("MODE raw quiet", f"CLIENT {MARKUP}")
        slow = self.connect("CLIENT sluggish", "SUBSCRIBE big")
        self.open("connections")
        browser.see("tbody", MARKUP)
        for _ in range(20):
            if browser.focused() != "Kick sluggish":
                browser.press(Keys.TAB)

        # It reads just fast enough not to be cut off.
        batch = f"PUBLISH big {'x' * 500_000}\n".encode()
        with (
            repeating(lambda: slow.socket.recv(100_000), 0.05),
            repeating(lambda: publisher.socket.sendall(batch), 0.02),
        ):
            row = browser.see("tbody tr:first-child", "holds up 1 publisher")
            self.assertIn("sluggish", row.text)
            self.assertEqual(browser.focused(), "Kick sluggish")
            browser.press(Keys.ENTER)
            browser.see("dialog", "Kick sluggish?")
            browser.press(Keys.TAB, Keys.ENTER)
            browser.see(".outcome", "Kicked sluggish")
        browser.until(lambda: "sluggish" not in browser.texts("tbody")[0], "its row to go")
        self.assertEqual(browser.focused(), "Connections")
        self.assertIn("+INFO slow_consumers 0", publisher.do("STATS"))

    def test_a_cluster_shows_its_brokers_and_all_their_connections(self):
        flags = ("--cluster", Valkey(self).url)
        self.start(*flags)
        other = Broker("--shutdown-timeout", "0s", *flags)
        self.addCleanup(other.stop)
        far = LineClient(other.port)
        self.addCleanup(far.close)
        far.do("CLIENT far")
        self.open("connections")
        browser.see("tbody tr", f":{other.port}")
        browser.see("tbody tr", "lines on")
        browser.run("document.querySelector('[aria-label=\"Kick far\"]').click()")
        browser.see("dialog", "Kick far?")
        browser.press(Keys.TAB, Keys.ENTER)
        self.assertIn("an admin has closed", far.read_line())

        other.kill()
        browser.see(".state", "silent")
        browser.see("main", "No answer from")
        other.start()
        browser.until(lambda: "silent" not in browser.texts(".state"), "its successor")


class Login(ConsoleCase):
    PASSWORD = "pässword: with blanks"

    @classmethod
    def setUpClass(cls):
        cls.boss = f"""
            [[users]]
            name = "boss"
            password_hash = "{hash_password(cls.PASSWORD)}"
            publish = ["#", "room"]
            subscribe = ["#", "room"]
            admin = true"""
        cls.shop = f"""
            [[users]]
            name = "<i>shop"
            password_hash = "{hash_password(cls.PASSWORD)}"
            subscribe = ["orders.#"]"""

    def log_in(self, user, password):
        browser.fill("user", user)
        browser.fill("password", password, Keys.ENTER)

    def test_logs_in_and_out_and_stores_no_password(self):
        self.start(config=self.boss)
        self.open("room")
        self.log_in("boss", "wrong")
        browser.see(".outcome[data-tone=bad]")
        self.log_in(" boss ", self.PASSWORD)
        browser.see(".state", "In the room")
        client = self.connect(f"AUTH boss {self.PASSWORD}")
        browser.fill("remark", "hello", Keys.ENTER)
        self.assertEqual(client.read_line(), "hello")
        kept = "return [localStorage.length, sessionStorage.length, document.cookie]"
        self.assertEqual(browser.run(kept), [0, 0, ""])

        browser.click("Log out")
        browser.see("h1", "Log in")
        browser.until(lambda: "+INFO room 1" in client.do("TOPICS"), "the page to leave the room")
        self.log_in("boss", self.PASSWORD)
        browser.see("h1", "Room")
        browser.driver.refresh()
        browser.see("h1", "Log in")

    def test_views_explain_missing_rights_and_follow_a_reload(self):
        self.start(config=f"{self.boss}{self.shop}\n[anonymous]\npublish = ['room']")
        self.open("topics")
        browser.see(".denied", "You may not subscribe")
        browser.click("Log in")
        self.log_in("<i>shop", self.PASSWORD)
        browser.see(".state", "Following orders.#")
        browser.see("#identity", "<i>shop")
        browser.fill("pattern", "#", Keys.ENTER)
        browser.see(".empty", "Cannot follow #")
        settings = [
            "monitor = true",
            "publish = ",
            'subscribe = ["room"]',
            "queues = ",
            "monitor = true",
        ]
        for view, setting in zip(VIEWS, settings):
            browser.click(view, "nav")
            browser.see("h1", view)
            browser.see(".denied", setting)

        self.broker.reload(f"{self.shop}\nadmin = true")
        browser.click("of consoles")
        browser.see("tbody", "<i>shop")
        self.broker.reload(self.boss)
        browser.see(".outcome", "no longer accepts your login")

        self.broker.kill()
        self.broker.configure("[anonymous]")
        self.broker.start()
        browser.see("button", "Go on without a login")
        self.log_in("boss", self.PASSWORD)
        browser.see(".outcome", "no users")
