"""What a checkout must be like on other people's machines, and what ./dev may do to those."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
LINUX_ONLY = (
    r"\b(epoll_|eventfd|signalfd|timerfd_|inotify_|pipe2|accept4|sched_getaffinity|prctl|fallocate"
    r"|malloc_trim|mallopt|memrchr|SOCK_CLOEXEC|SOCK_NONBLOCK|TCP_KEEPIDLE|TCP_NOTSENT_LOWAT"
    r"|TIOCOUTQ|__linux__|__GLIBC__)"
)


def run(*command, **options):
    return subprocess.run(command, text=True, capture_output=True, check=False, **options)


class Checkout(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_git_for_windows_leaves_line_ends_alone(self):
        git = ["git", "-c", "core.autocrlf=true", "checkout-index", "--all"]
        subprocess.run([*git, f"--prefix={self.scratch}/"], cwd=ROOT, check=True)
        self.assertIn("Usage", run(self.scratch / "dev", "help").stdout)
        self.assertEqual(run("grep", "-rlI", "\r", self.scratch).stdout, "")

    def test_only_one_file_has_calls_of_linux_alone(self):
        files = [path for part in ("broker", "client", "proto") for path in (ROOT / part).rglob("*")]
        sources = [path for path in files if path.suffix in (".h", ".cpp")]
        found = [path.name for path in sources if re.search(LINUX_ONLY, path.read_text())]
        self.assertEqual(found, ["platform.h"])


class Apt(unittest.TestCase):
    """The real apt, in simulation, on a machine that has only the packages of a made-up list."""

    def install(self, status):
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (scratch / "status").write_text(
            f"Status: install ok installed\nMaintainer: none\nDescription: none\n"
            f"Architecture: all\nVersion: 1\n{status}\n"
        )
        scripts = {
            "sudo": 'exec "$@"',
            "systemctl": "",
            "dpkg-query": f'exec /usr/bin/dpkg-query --admindir={scratch} "$@"',
            "apt-get": '[ "$1" = update ] || exec /usr/bin/apt-get --simulate '
            f'-o Dir::State::status={scratch}/status -o Dir::Cache::pkgcache= "$@"',
        }
        for name, script in scripts.items():
            (scratch / name).write_text(f"#!/bin/sh\n{script}\n")
            (scratch / name).chmod(0o755)
        path = {"PATH": f"{scratch}:{os.environ['PATH']}"}
        done = run(ROOT / "dev", "packages", "build", env=os.environ | path)
        self.assertNotIn("Remv", done.stderr)
        return done

    def test_any_boost_that_is_there_will_do(self):
        done = self.install("Package: libboost1.81-dev")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("Inst libevent-dev", done.stderr)
        self.assertNotIn("Inst libboost", done.stderr)

    def test_without_one_the_default_is_taken(self):
        self.assertIn("Inst libboost-dev", self.install("Package: other").stderr)

    def test_a_package_that_is_in_the_way_stays(self):
        done = self.install("Package: mine\nConflicts: libevent-dev")
        self.assertEqual(done.returncode, 2)
        self.assertIn("--conda", done.stderr)
