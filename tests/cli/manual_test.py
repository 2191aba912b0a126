"""The man pages in man, and the completion scripts in zsh and fish."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from tests.cli.usage import PROGRAMS, CompletionCases, Terminal, commands, run, section

AWKWARD_USAGE = str(Path(PROGRAMS["holler"]).with_name("awkward_usage"))
AWKWARD_TEXTS = (
    r""".SH it's "a" [b]: \fB c\\d $(echo e) `echo f` {g,h} ~i ^j -k *""",
    "'br and a last backslash \\",
)


class Man(unittest.TestCase):
    def render(self, page):
        done = subprocess.run(
            ["man", "--warnings=w", "--local-file", "-"],
            input=page,
            env=os.environ | {"MANWIDTH": "100", "LC_ALL": "C.UTF-8"},
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(done.stderr, "")
        return " ".join(done.stdout.split())

    def test_the_pages_have_every_flag_and_example_of_the_help(self):
        for program in PROGRAMS:
            page = self.render(run(program, "--man-page").stdout)
            for command in commands(program):
                text = run(*command, "--help").stdout
                for flag in re.findall(r"--[a-z-]+", "\n".join(section(text, "Flags"))):
                    self.assertIn(flag, page)
                for line in section(text, "Examples"):
                    self.assertIn(line.lstrip("# "), page)

    def test_descriptions_stay_text(self):
        for text in AWKWARD_TEXTS:
            self.assertEqual(self.render(run(AWKWARD_USAGE, "man", text).stdout).count(text), 5)


class Zsh(CompletionCases, unittest.TestCase):
    def open_shell(self):
        for program in PROGRAMS:
            self.script(program, "zsh")
        shell = Terminal(["zsh", "-f"], self.home)
        shell.run("bindkey -e; fpath+=(~); autoload compinit; compinit -u -D")
        return shell

    def test_descriptions_stay_text_in_a_sourced_script(self):
        shell = self.open_shell()
        self.addCleanup(shell.close)
        for text in AWKWARD_TEXTS:
            (self.home / "script").write_text(run(AWKWARD_USAGE, "zsh", text).stdout)
            shell.run("source script")
            self.assertIn(text, shell.type("awkward --\t", ".*Plain")[0])
            shell.run("\x15true")


class FishShell:
    def __init__(self, scripts, home):
        self._setup = "".join(f"source {script}; " for script in scripts)
        self._home = home

    def offers(self, line):
        done = subprocess.run(
            ["fish", "--no-config", "-c", self._setup + "complete -C $argv[1]", line],
            cwd=self._home,
            env=os.environ | {"HOME": str(self._home)},
            capture_output=True,
            text=True,
            check=True,
        )
        assert not done.stderr, done.stderr
        return done.stdout.splitlines()

    def complete(self, line):
        """As a tab would, but without the looser matches that fish falls back on."""
        start, _, word = line.rpartition(" ")
        words = [offer.split("\t")[0] for offer in self.offers(line) if offer.startswith(word)]
        return f"{start} {os.path.commonprefix(words) or word}"

    def close(self):
        pass


class Fish(CompletionCases, unittest.TestCase):
    def open_shell(self):
        return FishShell([self.script(program, "fish") for program in PROGRAMS], self.home)

    def test_descriptions_stay_text(self):
        script = self.home / "script"
        for text in AWKWARD_TEXTS:
            script.write_text(run(AWKWARD_USAGE, "fish", text).stdout)
            shell = FishShell([script], self.home)
            self.assertEqual(shell.offers("awkward --f"), [f"--first\t{text}"])
            self.assertEqual(shell.offers("awkward r"), [f"run\t{text}"])
