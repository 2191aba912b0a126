import json
import re
import subprocess

from tests.http.fixture import HttpTest
from tests.support.broker import hash_password, wait_until


class Metrics(HttpTest):
    def samples(self):
        lines = self.get("/metrics").body.decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in pairs}

    def test_promtool_accepts_them_with_and_without_queues(self):
        self.start()
        for command in ("TOPICS", 'QUEUE a"b\\é t'):
            self.lines(command)
            text = self.get("/metrics").body
            subprocess.run(["promtool", "check", "metrics"], input=text, check=True)

    def test_they_count_what_happened_and_name_no_topic(self):
        self.start()
        client = self.lines("QUEUE q t.#", "SUBSCRIBE t.#")
        commits = self.samples()["holler_commit_duration_seconds_count"]
        client.run("PUBLISH t.secret 12345")
        client.run("PUBLISH;delay=1h t.secret 678")
        wait_until(lambda: self.samples()['holler_queue_oldest_job_age_seconds{queue="q"}'] > 0.02)

        samples = self.samples()
        for name, value in {
            "holler_messages_received_total": 2,
            "holler_received_bytes_total": 8,
            "holler_sent_bytes_total": 8,
            'holler_queue_jobs{queue="q",state="waiting"}': 1,
            'holler_queue_jobs{queue="q",state="delayed"}': 1,
            "holler_commit_duration_seconds_count": commits + 2,
            'holler_commit_duration_seconds_bucket{le="+Inf"}': commits + 2,
        }.items():
            self.assertEqual(samples[name], value, name)
        self.assertGreater(samples["holler_commit_duration_seconds_sum"], 0)
        self.assertNotIn("secret", str(samples))
        plain = [name for name in samples if "{" not in name and "commit" not in name]
        self.assertEqual(len(plain), len(self.get("/v1/stats").json), "a figure has no metric")

    def test_prometheus_scrapes_with_a_login(self):
        user = f'name = "watch"\npassword_hash = "{hash_password("secret")}"\nadmin = true'
        self.start(config=f'[anonymous]\npublish = ["t"]\n[[users]]\n{user}')
        self.lines("PUBLISH t one", "PUBLISH t two")
        job = {
            "job_name": "holler",
            "scrape_interval": "1s",
            "basic_auth": {"username": "watch", "password": "secret"},
            "static_configs": [{"targets": [f"127.0.0.1:{self.broker.http_port}"]}],
        }
        config, log = self.broker.directory / "prometheus.yml", self.broker.directory / "scrapes"
        config.write_text(json.dumps({"scrape_configs": [job]}))
        flags = [f"--config.file={config}", "--web.listen-address=127.0.0.1:0"]
        with open(log, "wb") as errors:
            prometheus = subprocess.Popen(
                ["prometheus", *flags, f"--storage.tsdb.path={self.broker.directory}/tsdb"],
                stderr=errors,
            )
        self.addCleanup(prometheus.wait)
        self.addCleanup(prometheus.kill)
        address = wait_until(lambda: re.search(r'"Listening on" address=(\S+)\n', log.read_text()))[
            1
        ]
        wait_until(lambda: "ready to receive" in log.read_text())

        def scraped():
            url = f"http://{address}/api/v1/query?query=holler_messages_received_total"
            answer = subprocess.check_output(["curl", "-q", "-sS", "--noproxy", "*", url])
            return json.loads(answer)["data"]["result"]

        self.assertEqual(wait_until(scraped)[0]["value"][1], "2")
