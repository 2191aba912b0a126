"""A real nginx on a free port, and the configurations that docs/nginx.md gives."""

import base64
import hashlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.broker import PATIENCE, wait_until

PAGE = Path(__file__).parents[2] / "docs/nginx.md"


def documented(language, replacements):
    """The page's one block in that language. Each replacement must apply."""
    (text,) = re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for old, new in replacements.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def make_certificate(folder, name):
    """Writes cert.pem and key.pem, and returns the key's hash, by which Chromium can trust it."""

    def openssl(command):
        arguments = ["openssl", *command.split()]
        return subprocess.run(arguments, cwd=folder, check=True, capture_output=True).stdout

    openssl(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem "
        f"-out cert.pem -subj /CN={name} -addext subjectAltName=DNS:{name},IP:127.0.0.1"
    )
    key = openssl("pkey -in key.pem -pubout -outform DER")
    return base64.b64encode(hashlib.sha256(key).digest()).decode()


class Nginx:
    """Runs `config` as part of its http block, with ADDRESS replaced by where to listen."""

    def __init__(self, config):
        self._scratch = tempfile.TemporaryDirectory(prefix="holler-")
        folder = Path(self._scratch.name)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        (folder / "nginx.conf").write_text(f"""
            daemon off;
            master_process off;
            pid pid;
            events {{}}
            http {{
                access_log off;
                {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                {config.replace("ADDRESS", f"127.0.0.1:{self.port}")}
            }}""")
        program = shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
        command = [program or "nginx", "-p", folder, "-c", "nginx.conf", "-e", "log"]
        self._process = subprocess.Popen(command)
        wait_until(lambda: (folder / "pid").exists() or self._process.poll() is not None)
        assert self._process.poll() is None, (folder / "log").read_text()

    def stop(self):
        with self._scratch:
            self._process.terminate()
            self._process.wait(PATIENCE)
