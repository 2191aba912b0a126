"""Checks which folder includes which. Usage: layers.py [REPOSITORY]"""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

BASE = ["client/common/*", "broker/core/*"]
AUTH = [*BASE, "broker/net/*", "broker/auth/*"]
STORE = [*AUTH, "broker/store/*.h"]  # The interfaces, and neither database.
ENGINE = [*STORE, "broker/engine/*"]
SESSION = [*ENGINE, "broker/session/*"]
PUBSUB = [*SESSION, "broker/pubsub/*"]
CLUSTER = [*PUBSUB, "broker/cluster/*"]
PROTOCOL = [*AUTH, "broker/session/*", "broker/engine/api/*", "broker/store/types.h", "proto/*"]

# What the files of a folder may include besides each other. The first folder that fits counts.
# "x/*" is everything under x, and "x/*.h" only the headers directly in it.
ALLOWED = {
    "proto": [],
    "client": ["proto/*"],
    "broker/core": BASE,
    "broker/net": BASE,
    "broker/auth": AUTH,
    "broker/store/sqlite": STORE,
    "broker/store/postgres": STORE,
    "broker/store": STORE,
    "broker/engine": STORE,
    "broker/session": ENGINE,
    "broker/pubsub": SESSION,
    "broker/cluster": PUBSUB,
    "broker/server": CLUSTER,
    # RabbitMQ's management routes are HTTP, but their arguments and properties are AMQP's.
    "broker/protocols/http/management": [*PROTOCOL, "broker/protocols/http/*", "broker/protocols/amqp/codec/*"],
    "broker/protocols/http": [*PROTOCOL, "broker/protocols/http/management/api.h"],
    "broker/protocols/*": PROTOCOL,
    "tests/example/mini": PROTOCOL,
    "broker/app": ["broker/*", "client/common/*", "proto/*"],
}
CHECKED = ["proto", "client", "broker", "tests/example/mini"]
TOP_FOLDERS = ["proto", "client", "broker", "tests"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(path: str) -> tuple[str, list[str]] | None:
    """The folder of the table that holds this path, and what it may include."""
    parts = path.split("/")[:-1]
    for pattern, allowed in ALLOWED.items():
        folder = "/".join(parts[: pattern.count("/") + 1])
        if fnmatchcase(folder, pattern):
            return folder, allowed
    return None


def matches(header: str, pattern: str) -> bool:
    if pattern.endswith("/*"):
        return header.startswith(pattern[:-1])
    return PurePosixPath("/", header).match(f"/{pattern}")


def violations(root: Path, source: Path) -> Iterator[str]:
    name = source.relative_to(root).as_posix()
    layer = layer_of(name)
    if layer is None:
        yield f"{name}: its folder is not in the table of .ci/layers.py"
        return
    folder, allowed = layer
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        header = include[1]
        parts = header.split("/")
        if ".." in parts or (len(parts) > 1 and (source.parent / header).is_file()):
            yield f"{name}:{number}: write the path of {header} from the repository's root"
        elif (
            parts[0] in TOP_FOLDERS
            and layer_of(header) != layer
            and not any(matches(header, pattern) for pattern in allowed)
        ):
            yield f"{name}:{number}: {folder} may not include {header}"


def main(root: Path) -> int:
    sources = [
        source
        for folder in CHECKED
        for source in sorted((root / folder).rglob("*"))
        if source.suffix in (".h", ".cpp")
    ]
    found = [violation for source in sources for violation in violations(root, source)]
    print("\n".join(found) or f"{len(sources)} files include only what they may.")
    return 1 if found or not sources else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
