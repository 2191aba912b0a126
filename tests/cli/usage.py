"""Runs the two programs for their help, and types at real shells that complete their words."""

import os
import pty
import re
import select
import subprocess
import tempfile
from pathlib import Path

from tests.support.broker import PATIENCE

PROGRAMS = {name: os.path.abspath(os.environ[name.upper()]) for name in ("holler", "hollerd")}


def run(program, *words):
    command = [PROGRAMS.get(program, program), *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


def section(help_text, title):
    """The lines under a heading of the help."""
    found = re.search(rf"^{title}:\n((?:.+\n)+)", help_text, re.MULTILINE)
    return found[1].splitlines() if found else []


def commands(*command):
    """The command and all below it, as their help lists them."""
    rows = section(run(*command, "--help").stdout, "Commands")
    names = [found[1] for row in rows if (found := re.match(r"  ([a-z-]+)", row))]
    return [command, *(below for name in names for below in commands(*command, name))]


class Terminal:
    """An interactive shell with Emacs keys."""

    def __init__(self, command, home):
        self._master, slave = pty.openpty()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=home,
            env={"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "xterm", "COLUMNS": "200"},
        )
        os.close(slave)
        self.run("PS1='rea''dy>'")

    def type(self, keys, until):
        """Returns the match of `until` in what the shell then shows."""
        os.write(self._master, keys.encode())
        shown = b""
        while not (found := re.search(until, shown.decode(errors="replace"), re.DOTALL)):
            assert select.select([self._master], [], [], PATIENCE)[0], shown
            shown += os.read(self._master, 65536)
        return found

    def run(self, line):
        self.type(line + "; echo do''ne\n", "done.*ready>")

    def complete(self, line):
        """The line as it is after a tab."""
        return self.type(line + "\t\x01echo 'be''gun:'\x05:end\n", "begun:(.*?) ?:end.*ready>")[1]

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._master)


class CompletionCases:
    """What every shell must do. A test class adds open_shell()."""

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "notes.txt").touch()
        (self.home / "nook").mkdir()

    def script(self, program, shell):
        done = run(program, "--completion", shell)
        self.assertEqual(done.returncode, 0, done.stderr)
        path = self.home / f"_{program}"
        path.write_text(done.stdout)
        return path

    def test_commands_flags_and_values_are_completed(self):
        shell = self.open_shell()
        self.addCleanup(shell.close)
        for typed, added in (
            ("holler qu", "eue"),
            ("holler queue cr", "eate"),
            ("holler help queue red", "rive"),
            ("holler queue create mail --att", "empts"),
            ("holler publish topic --pri", "ority"),
            ("holler sub --ca", "-file"),
            ("holler sub --pri", ""),
            ("holler sub not", ""),
            ("holler --user queue ke", "ep"),
            ("holler --url holler://localhost:1 ke", "ep"),
            ("holler --user=ann ke", "ep"),
            ("holler pub topic -f not", "es.txt"),
            ("holler pub topic --file=not", "es.txt"),
            ("holler backup not", "es.txt"),
            ("holler work mail -- cat not", "es.txt"),
            ("holler --completion z", "sh"),
            ("hollerd ha", "sh-password"),
            ("hollerd --max-mem", "ory"),
            ("hollerd --allow-anonymous mi", "grate"),
            ("hollerd migrate --data no", "ok"),
            ("hollerd --log-format j", "son"),
            ("hollerd --log-format=j", "son"),
        ):
            with self.subTest(typed):
                self.assertEqual(shell.complete(typed).rstrip("/"), typed + added)
