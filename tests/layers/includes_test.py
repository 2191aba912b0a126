"""The repository obeys the table in .ci/layers.py, and that check fails on a bad include."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def check(root: Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", str(ROOT / ".ci/layers.py"), str(root)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_files(files: dict[str, str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        return check(Path(root))


class Includes(unittest.TestCase):
    def assert_refused(self, files: dict[str, str], message: str) -> None:
        result = check_files(files)
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stdout)

    def test_the_repository_passes(self) -> None:
        result = check(ROOT)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_a_forbidden_include_fails_and_is_named(self) -> None:
        for source, header in [
            ("broker/core/topic/a.h", "broker/net/loop.h"),
            ("broker/store/postgres/a.cpp", "broker/store/sqlite/open.h"),
            ("broker/store/a.h", "broker/store/sqlite/open.h"),
            ("broker/server/a.cpp", "broker/store/postgres/open.h"),
            ("broker/server/a.cpp", "broker/protocols/line/protocol.h"),
            ("broker/protocols/new/a.cpp", "broker/server/shard.h"),
            ("broker/protocols/new/a.cpp", "broker/engine/engine.h"),
            ("broker/protocols/new/a.cpp", "broker/protocols/line/protocol.h"),
            ("client/cli/a.cpp", "broker/core/error.h"),
        ]:
            for include in (f'#include "{header}"', f"#  include <{header}>"):
                with self.subTest(source=source, include=include):
                    self.assert_refused({source: f"\n{include}\n"}, f"{source}:2: ")

    def test_a_relative_path_is_no_way_around(self) -> None:
        self.assert_refused({"broker/core/a.h": '#include "../net/loop.h"'}, "from the repository")
        files = {"broker/store/a.h": '#include "sqlite/b.h"', "broker/store/sqlite/b.h": ""}
        self.assert_refused(files, "from the repository")

    def test_a_new_folder_must_be_in_the_table(self) -> None:
        self.assert_refused({"broker/new/a.h": ""}, "not in the table")

    def test_a_new_protocol_needs_no_entry(self) -> None:
        text = '#include "broker/session/context.h"\n#include "broker/protocols/new/codec/b.h"\n'
        self.assertEqual(check_files({"broker/protocols/new/a.cpp": text}).returncode, 0)
