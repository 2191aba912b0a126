"""The help of both programs: its examples, suggestions for mistakes, and completion in bash."""

import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.cli.usage import PROGRAMS, CompletionCases, Terminal, commands, run, section
from tests.support.broker import PATIENCE, Broker, LineClient, wait_until


def examples(command):
    lines = section(run(*command, "--help").stdout, "Examples")
    return [line.strip() for line in lines if not line.startswith("  #")]


class Help(unittest.TestCase):
    def test_the_help_command_and_the_flag_agree_and_fit_a_terminal(self):
        found = commands("holler") + commands("hollerd")
        self.assertIn(("holler", "queue", "create"), found)
        for program, *words in found:
            with self.subTest(words=words):
                done = run(program, "help", *words)
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertEqual(done.stdout, run(program, *words, "--help").stdout)
                self.assertIn(" ".join(["Usage:", program, *words]), done.stdout)
                self.assertLessEqual(max(map(len, done.stdout.splitlines())), 80)

    def test_mistakes_get_a_suggestion(self):
        for line, meant in (
            ("holler pbu a b", "pub"),
            ("holler subcribe", "subscribe"),
            ("holler queue craete mail", "create"),
            ("holler create mail", "queue create"),
            ("holler help pbu", "pub"),
            ("holler help queue lsit", "list"),
            ("holler version", "--version"),
            ("holler sub --cuont 3", "--count"),
            ("holler sub -count 3", "--count"),
            ("holler pub --fiel", "--file"),
            ("holler work mail --cuont 3 -- true", "--count"),
            ("holler stats --pasword=s3cret", "--password"),
            ("holler --pasword s3cret stats", "--password"),
            ("holler stats -password=s3cret", "--password"),
            ("hollerd --max-memroy 1GiB", "--max-memory"),
            ("hollerd --max_memory=1GiB", "--max-memory"),
            ("hollerd --payload 1MiB", "--max-payload"),
            ("hollerd migrate --stroe=postgres://a:s3cret@b/c", "--store"),
            ("hollerd migrat", "migrate"),
            ("hollerd help hash", "hash-password"),
        ):
            with self.subTest(line):
                done = run(*line.split())
                self.assertEqual(done.returncode, 2 if line.startswith("holler ") else 1)
                self.assertIn(f"; did you mean {meant}?", done.stderr)
                self.assertNotIn("s3cret", done.stderr)

    def test_a_stray_word_is_named_without_its_password(self):
        for word, shown in (
            ("postgres://ann:s3cret@db/holler", "postgres:..."),
            ("valkey://:s3cret=@cache", "valkey:..."),
            ("postgres://db/holler?password=s3cret", "postgres://db/holler?password=..."),
            ("HOLLER_PASSWORD=s3cret", "HOLLER_PASSWORD=..."),
            ("-spostgres://ann:s3cret@db/holler", "-spostgres:..."),
        ):
            for command in ("hollerd migrate", "holler stats"):
                with self.subTest(f"{command} {word}"):
                    error = run(*command.split(), word).stderr
                    self.assertIn(shown, error)
                    self.assertNotIn("s3cret", error)

    def test_unrelated_words_get_none(self):
        for line in ("holler dance", "holler sub --zebra", "hollerd --zebra", "hollerd help zebra"):
            done = run(*line.split())
            self.assertNotEqual(done.returncode, 0, line)
            self.assertNotIn("did you mean", done.stderr)

    def test_an_unknown_shell_is_refused(self):
        for program in PROGRAMS:
            done = run(program, "--completion", "csh")
            self.assertNotEqual(done.returncode, 0)
            self.assertIn("bash, zsh or fish", done.stderr)


class Examples(unittest.TestCase):
    """Each is run by a shell, as it is printed."""

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "app.log").write_text("one\ntwo\n")
        (self.home / "password.txt").write_text("s3cret\n")
        (self.home / "token.key").write_text("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGH\n")
        (self.home / "holler.toml").write_text(
            'threads = 2\n[tokens]\nsecret_file = "token.key"\n[[roles]]\nname = "member"\n'
        )
        folders = [str(Path(path).parent) for path in PROGRAMS.values()]
        self.variables = os.environ | {"PATH": ":".join([*folders, os.environ["PATH"]])}

    def start(self, line):
        output = Path(self.enterContext(tempfile.NamedTemporaryFile()).name)
        with output.open("wb") as file:
            process = subprocess.Popen(
                ["bash", "-c", line],
                cwd=self.home,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process, output.read_text

    def expect_success(self, line, runs_until=None):
        """`runs_until` is what a command that does not end by itself prints when it works."""
        process, output = self.start(line)
        if runs_until:
            wait_until(lambda: runs_until in output() or process.poll() is not None, output)
            self.assertIn(runs_until, output(), line)
            process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(PATIENCE), 0, f"{line}: {output()}")

    def examples_of(self, program):
        for command in commands(program):
            lines = examples(command)
            self.assertTrue(any(" ".join(command) in line for line in lines), command)
            yield from lines

    def test_holler(self):
        broker = Broker()
        self.addCleanup(broker.stop)
        self.variables["HOLLER_URL"] = f"holler://127.0.0.1:{broker.frame_port}"
        client = LineClient(broker.port)
        self.addCleanup(client.close)
        _, replier = self.start("holler reply 'quote.*' 42")
        wait_until(lambda: "subscribed" in replier(), replier)
        for line in self.examples_of("holler"):
            client.do("QUEUE;attempts=5 mail mail.*", "PURGE mail", "KEEP prices.*")
            client.do("/RESUME mail", "PUBLISH mail.a hello")
            verb = line.split()[1]
            if verb == "job":
                job = re.search(r";job=(\d+)", client.run("/JOBS mail")[0])[1]
                line = line.replace(" mail 1", f" mail {job}")
            printed = "subscribed" if verb in ("sub", "reply") else None
            if "--follow" in line:
                printed = "reset"
            if verb == "work":
                printed = "5\n" if "wc" in line else "mail.a: hello\n"
            ends_by_itself = "--until-empty" in line or "--history-only" in line
            self.expect_success(line, None if ends_by_itself else printed)

    def test_hollerd(self):
        self.variables |= {"HOLLER_PORT": "0", "HOLLER_DATA": str(self.home / "data")}
        broker = Broker("--data", self.home / "data")
        client = LineClient(broker.port)
        client.run("QUEUE mail mail.*")
        client.close()
        broker.stop()
        for line in self.examples_of("hollerd"):
            words = line.split()
            serves = all(word.startswith("-") for word in words[1:2]) and "--check" not in line
            # There is no database here, so only the words of that example are checked.
            suffix = " --check-config" if "migrate" in words else ""
            self.expect_success(line + suffix, "connect with" if serves else None)


class Bash(CompletionCases, unittest.TestCase):
    def open_shell(self):
        shell = Terminal(["bash", "--norc", "--noprofile"], self.home)
        shell.run("; ".join(f"source {self.script(program, 'bash')}" for program in PROGRAMS))
        return shell
