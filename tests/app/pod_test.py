"""Variables, secrets, volumes and memory limits, in the forms that Kubernetes gives them."""

import contextlib
import os
import re
import shutil
import signal
import stat
import subprocess
import tempfile
import unittest
from pathlib import Path

import yaml

from tests.support.broker import PATIENCE, Broker, LineClient, hash_password, tls_config, wait_until

SERVICE_LINKS = {
    "HOLLER_PORT": "tcp://10.0.0.1:4655",
    "HOLLER_SERVICE_HOST": "10.0.0.1",
    "HOLLER_SERVICE_PORT": "4655",
    "HOLLER_SERVICE_PORT_LINES": "4655",
    "HOLLER_PORT_4655_TCP": "tcp://10.0.0.1:4655",
    "HOLLER_PORT_4655_TCP_ADDR": "10.0.0.1",
    "HOLLER_PORT_4655_TCP_PORT": "4655",
    "HOLLER_PORT_4655_TCP_PROTO": "tcp",
    "HOLLER_HTTP_PORT": "tcp://[fd00::1]:4657",
    "HOLLER_HTTP_SERVICE_HOST": "fd00::1",
    "HOLLER_DNS_PORT": "udp://10.0.0.2:53",
    "HOLLER_DNS_PORT_53_UDP_ADDR": "10.0.0.2",
}
PADDINGS = ("{}\n", "{}\r\n", "\ufeff{}", " \t{} \n\n")


def run(program, *words, **variables):
    """With no HOLLER_* variables but the given ones."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("HOLLER_")}
    return subprocess.run(
        [os.environ[program], *words],
        env=inherited | {"HOLLER_MEMORY_LIMIT": "off"} | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )


def check(*flags, **variables):
    return run("HOLLERD", "--check-config", *flags, **variables)


def user(name, hashed):
    return f"[[users]]\nname = '{name}'\npassword_hash = '{hashed}'\npublish = ['#']\n"


class PodTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.hashed = hash_password("s3cret")

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *flags, config="", **variables):
        broker = Broker(*flags, config=config, environment=variables)
        self.addCleanup(broker.stop)
        return broker

    def ask(self, port, line):
        with contextlib.closing(LineClient(port)) as client:
            client.send(line + "\n")
            return client.read_line()


class Variables(PodTest):
    def test_service_links_are_passed_over(self):
        log = self.start(config="port = 0", **SERVICE_LINKS).log()
        self.assertIn("info HOLLER_PORT is ignored", log)
        self.assertIn("info HOLLER_HTTP_PORT is ignored", log)
        self.assertEqual(check(**SERVICE_LINKS).stderr, "")
        self.assertEqual(check("--port", SERVICE_LINKS["HOLLER_PORT"]).returncode, 1)

    def test_a_check_says_so_too(self):
        self.assertIn("HOLLER_PORT is ignored", check(**SERVICE_LINKS).stdout)

    def test_an_unknown_one_is_named_without_its_value(self):
        variables = {"HOLLER_MAX_MEMROY": "s3cret", "HOLLER_ZEBRA": "s3cret", "HOLLER_X_PORT": "1"}
        checked = check(**variables)
        self.assertEqual(checked.returncode, 0)
        for text in (checked.stderr, self.start(**variables).log()):
            self.assertRegex(text, r"warning.*HOLLER_MAX_MEMROY.*did you mean HOLLER_MAX_MEMORY\?")
            self.assertRegex(text, r'warning.*"HOLLER_ZEBRA" is no setting, and is ignored\n')
            self.assertIn("HOLLER_X_PORT", text)
            self.assertNotIn("s3cret", text)

    def test_those_of_the_command_and_of_its_workers_are_no_mistake(self):
        names = re.findall(r"HOLLER_\w+", run("HOLLER", "--help").stdout)
        self.assertIn("HOLLER_KEY_FILE", names)
        self.assertEqual(check(**dict.fromkeys(names, "x")).stderr, "")
        broker = self.start()
        self.ask(broker.port, "QUEUE q t")
        self.ask(broker.port, "PUBLISH;h.unit=EUR;reply=r t x")
        job = ["work", "q", "--count", "1", "--", os.environ["HOLLERD"], "--check-config"]
        done = run("HOLLER", *job, HOLLER_URL=f"127.0.0.1:{broker.frame_port}")
        self.assertIn("are good", done.stdout)
        self.assertNotIn("ignored", done.stderr)

    def test_the_command_notes_a_near_miss_of_its_own(self):
        url = f"127.0.0.1:{self.start().frame_port}"
        settings = set(re.findall(r"^  --([a-z-]+)", run("HOLLERD", "--help").stdout, re.MULTILINE))
        others = {"HOLLER_" + name.upper().replace("-", "_"): "x" for name in settings}
        done = run("HOLLER", "topics", HOLLER_URL=url, HOLLER_PASWORD="x", **others | SERVICE_LINKS)
        expected = "holler: HOLLER_PASWORD is ignored; did you mean HOLLER_PASSWORD?\n"
        self.assertEqual((done.returncode, done.stderr), (0, expected))

    def test_values_are_read_as_from_a_file(self):
        url = f"127.0.0.1:{self.start(config=user('ann', self.hashed)).frame_port}"
        for padding in PADDINGS:
            pad = padding.format
            done = check(HOLLER_MAX_MEMORY=pad("256Mi"), HOLLER_ALLOW_ANONYMOUS=pad("yes"))
            self.assertEqual(done.returncode, 0, done.stderr)
            login = {"HOLLER_URL": pad(url), "HOLLER_USER": pad("ann")}
            for done in (
                run("HOLLER", "pub", "a", "b", HOLLER_PASSWORD=pad("s3cret"), **login),
                run("HOLLER", "pub", "a", "b", "--password", pad("s3cret"), **login),
            ):
                self.assertEqual(done.returncode, 0, done.stderr)


class Secrets(PodTest):
    def test_the_url_in_a_file_is_the_one_in_use(self):
        # Only a cluster without TLS has this to say about --cluster-ca.
        secret = self.folder / "secret"
        for padding in PADDINGS:
            secret.write_text(padding.format("valkey://:s3cret@127.0.0.1:1"), encoding="utf-8")
            done = check("--cluster-ca", "ca.pem", HOLLER_CLUSTER_FILE=str(secret))
            self.assertIn("begin --cluster with valkeys://", done.stderr)
        # A socket in this folder, which no server has. The path starts at the file's directory.
        secret.write_text(f"postgres://ann:s3cret@/holler?host={self.folder}\n")
        (self.folder / "holler.toml").write_text("store_file = 'secret'")
        flags = ["--config", self.folder / "holler.toml", "--data", self.make_store()]
        done = run("HOLLERD", "migrate", *flags)
        self.assertIn(f"{self.folder}/.s.PGSQL", done.stderr)
        self.assertNotIn("s3cret", done.stderr)

    def make_store(self):
        """Returns the data directory of a broker that has stopped."""
        broker = Broker("--data", self.folder / "data")
        self.ask(broker.port, "QUEUE q t")
        broker.stop()
        return self.folder / "data"

    def test_no_error_repeats_the_secret(self):
        secret = self.folder / "secret"
        for name in ("HOLLER_STORE", "HOLLER_CLUSTER"):
            for content, why in (
                (b"mysql://a:s3cret@b", "must hold off, or "),
                (b"s3cret\ns3cret\n", "not one line"),
                ("s3cret".encode("utf-16"), "not one line of UTF-8"),
                (b"\n", "is empty"),
                (b"s3cret" * 2000, "over 8KiB"),
            ):
                secret.write_bytes(content)
                self.expect_refusal(why, **{f"{name}_FILE": str(secret)})
            self.expect_refusal("No such file", **{f"{name}_FILE": "postgres://a:s3cret@b/c"})
            self.expect_refusal("both set", **{f"{name}_FILE": str(secret), name: "off"})

    def expect_refusal(self, why, **variables):
        done = check(**variables)
        self.assertEqual(done.returncode, 1)
        self.assertIn(why, done.stderr)
        self.assertNotIn("s3cret", done.stderr)


class Volumes(PodTest):
    def project(self, version, text):
        """Updates holler.toml as the kubelet does, by moving one link."""
        (self.folder / version).mkdir()
        (self.folder / version / "holler.toml").write_text(text)
        (self.folder / "..data_tmp").symlink_to(version)
        (self.folder / "..data_tmp").replace(self.folder / "..data")

    def test_a_file_behind_the_data_link_reloads(self):
        self.project("..1", user("ann", self.hashed))
        (self.folder / "holler.toml").symlink_to("..data/holler.toml")
        broker = self.start("--config", self.folder / "holler.toml")
        self.project("..2", user("bob", self.hashed))
        shutil.rmtree(self.folder / "..1")
        broker.reload("")
        self.assertEqual(self.ask(broker.port, "AUTH bob s3cret"), "+OK logged in as bob")

    @unittest.skipUnless(os.geteuid() == 0, "only root can run the broker as another user")
    def test_a_volume_that_root_owns_works_through_its_group(self):
        self.folder.chmod(0o755)
        program = shutil.copy(os.environ["HOLLERD"], self.folder)
        trial = subprocess.run([program, "--version"], user=10001, capture_output=True, check=False)
        if b"error while loading shared libraries" in trial.stderr:
            self.skipTest("the broker's libraries are where only root may read")
        data = self.folder / "data"
        (data / "lost+found").mkdir(parents=True, mode=0o700)
        data.chmod(0o755)
        # The second run follows a crash, and so finds SQLite's log too.
        for ending, expected in ((signal.SIGKILL, 1), (signal.SIGTERM, 2), (signal.SIGTERM, 3)):
            for path in (data, *data.rglob("*")):
                os.chown(path, -1, 2000)
                added = (0o770 | stat.S_ISGID) if path.is_dir() else 0o660
                path.chmod(path.stat().st_mode | added)
            with self.running_as_user(program, data, ending) as client:
                client.do("QUEUE q t", "PUBLISH t x")
                self.assertIn(f"q waiting={expected} ", client.run("QUEUES")[0])

    @contextlib.contextmanager
    def running_as_user(self, program, data, ending):
        log = self.folder / "log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [program, "--port", "0", "--data", data, "--memory-limit", "off"],
                env={name: text for name, text in os.environ.items() if "HOLLER_" not in name},
                stderr=file,
                user=10001,
                group=10001,
                extra_groups=[2000],
            )
        try:
            ready = r"listening on \S+:(\d+)"
            port = wait_until(lambda: re.search(ready, log.read_text()), log.read_text)[1]
            with contextlib.closing(LineClient(int(port))) as client:
                yield client
            self.assertNotRegex(log.read_text(), " (warning|error) ")
        finally:
            process.send_signal(ending)
            process.wait(PATIENCE)


class Memory(PodTest):
    def test_the_defaults_fit_and_are_in_force(self):
        broker = self.start("--memory-limit", "128Mi")
        chosen = "--max-memory 48MiB --max-payload 1536KiB --max-backlog 3MiB"
        chosen += " --max-connections 6144"
        broker.await_log(f"info memory is limited to 128MiB.* {chosen}\n")
        self.assertIn("may have 1536KiB", self.ask(broker.port, "PUBLISH a " + "x" * 1572865))

    def test_passwords_and_tls_take_their_part(self):
        config = tls_config(self.enterContext) + user("ann", self.hashed)
        log = self.start("--memory-limit", "128Mi", config=config).log()
        self.assertRegex(log, "take 96MiB.* --max-memory 16MiB .* --max-connections 585\n")

    def test_a_large_limit_changes_nothing(self):
        self.assertNotIn("memory", self.start("--memory-limit", "1.5Gi").log())

    def test_what_does_not_fit_is_warned_of_and_not_refused(self):
        config = self.folder / "holler.toml"
        config.write_text(user("ann", self.hashed))
        for flags, warning in (
            (["128Mi", "--max-memory", "64Mi"], "^$"),
            (["128Mi", "--max-memory", "128Mi"], "128MiB does not fit.*lower --max-memory"),
            (["1Gi", "--max-payload", "16Mi"], "^$"),
            (["128Mi", "--max-payload", "16Mi"], "512MiB does not fit.*lower --max-payload"),
            (["64Mi", "--config", config], "checking a password take 96MiB.*to 128MiB or more"),
        ):
            done = check("--memory-limit", *flags)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertRegex(done.stderr, warning)

    def test_a_reload_names_no_setting_that_nobody_changed(self):
        payload = "max_payload = '1Mi'\n"
        broker = self.start("--memory-limit", "128Mi", config=payload)
        broker.reload(payload)
        self.assertNotIn("restart", broker.log())
        broker.reload(payload + user("ann", self.hashed))
        broker.await_log("restart: a lower default for max_memory, which leaves room")
        self.assertEqual(self.ask(broker.port, "AUTH ann s3cret"), "+OK logged in as ann")


class Manifest(PodTest):
    def test_the_broker_accepts_its_settings_without_a_warning(self):
        page = (Path(__file__).parents[2] / "docs/kubernetes.md").read_text()
        (block,) = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
        objects = {each["kind"]: each for each in yaml.safe_load_all(block)}
        (container,) = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        for path in mounts.values():
            Path(f"{self.folder}{path}").mkdir(parents=True)
        config = objects["Secret"]["stringData"]["holler.toml"]
        Path(f"{self.folder}{mounts['config']}/holler.toml").write_text(
            re.sub(r'\$argon2id[^"]*', self.hashed, config)
        )
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 90"
        names = "-subj /CN=holler -addext subjectAltName=DNS:holler -keyout tls.key -out tls.crt"
        tls = f"{self.folder}{mounts['tls']}"
        subprocess.run(f"{command} {names}".split(), cwd=tls, check=True, capture_output=True)
        variables = objects["ConfigMap"]["data"] | {e["name"]: e["value"] for e in container["env"]}
        variables = {name: re.sub("^/", f"{self.folder}/", v) for name, v in variables.items()}
        limit = container["resources"]["limits"]["memory"]
        done = check("--host", "0.0.0.0", "--memory-limit", limit, **variables | SERVICE_LINKS)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertIn("1 user", done.stdout)
