"""Runs clang-tidy on the sources named on standard input. Usage: tidy.py BUILD_DIRECTORY

Most of clang-tidy's time goes to headers, so the files of a target are checked together. They are
joined, not included as in a unity build, because some checks look only at the main file. If that
finds anything they are checked one by one, which decides, and gives the right line numbers.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path(sys.argv[1])

# The end of a compile command. Only the target's directory is kept of it.
OWN_PATHS = re.compile(r"( -o .*?\.dir/).*")

# readability-duplicate-include forgets what it has seen when a macro changes.
SEPARATOR = "\n#define HOLLER_NEXT_FILE\n#undef HOLLER_NEXT_FILE\n"

# A use in a later file would hide that one of these is unused in its own.
BORROWED_NAME = re.compile(r"^\s*(using [\w:]+;|namespace \w+ =)", re.MULTILINE)
BORROWED_NAME_CHECKS = "--checks=-*,misc-unused-using-decls,misc-unused-alias-decls"


def findings(source: Path, *flags: str) -> str:
    command = ["clang-tidy-22", "-p", str(BUILD), "--quiet", *flags, str(source)]
    result = subprocess.run(command, capture_output=True, text=True)
    return f"{result.stdout}{result.stderr}{source} failed.\n" if result.returncode else ""


def joined_findings(sources: list[Path]) -> str:
    """The joined text stands in for the first file, and so gets its flags and its .clang-tidy."""
    with tempfile.TemporaryDirectory() as scratch:
        joined, overlay = Path(scratch, "joined.cpp"), Path(scratch, "overlay.json")
        joined.write_text(SEPARATOR.join(source.read_text() for source in sources))
        stand_in = {"type": "file", "name": str(sources[0]), "external-contents": str(joined)}
        overlay.write_text(
            json.dumps({"version": 0, "use-external-names": False, "roots": [stand_in]})
        )
        return findings(sources[0], f"--vfsoverlay={overlay}")


def passes(sources: list[Path]) -> bool:
    together = joined_findings(sources) if len(sources) > 1 else None
    if together == "":
        borrowers = [source for source in sources if BORROWED_NAME.search(source.read_text())]
        found = "".join(findings(source, BORROWED_NAME_CHECKS) for source in borrowers)
    else:
        found = "".join(findings(source) for source in sources)
    if together and not found:
        print(f"These files pass only one by one, which is slower. Joined:\n{together}", flush=True)
    print(found, end="", flush=True)
    return not found


def grouped(sources: list[Path]) -> list[list[Path]]:
    """Groups the files that have the same target and flags, the largest group first."""
    commands = {
        Path(entry["file"]).resolve(): OWN_PATHS.sub(r"\1", entry["command"])
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
    }
    groups = defaultdict(list)
    for source in sources:
        groups[commands.get(source, str(source))].append(source)
    return sorted(groups.values(), key=len, reverse=True)


def main() -> int:
    sources = [Path(line).resolve() for line in sys.stdin.read().splitlines()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(passes, grouped(sources)))
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
