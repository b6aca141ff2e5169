"""A real `serve` process on loopback, and a client that uses it as a browser would."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.support.processes import ROOT, environment, free_port

_PATIENCE_SECONDS = 120


class Visitor(requests.Session):
    """Takes paths, and adds the CSRF token to what it posts."""

    def __init__(self, url):
        super().__init__()
        self.url = url
        self.trust_env = False

    def request(self, method, url, **options):
        # Not by the name in our settings, since the server may be an installed copy or another release.
        for cookie in self.cookies:
            if "csrf" in cookie.name:
                self.headers["X-CSRFToken"] = cookie.value
        return super().request(method, self.url + url, **{"timeout": 60} | options)

    def use_link(self, text):
        """Opens the sign-in link in what a command printed, and presses its button."""
        path = link_in(text)
        self.get(path).raise_for_status()
        self.post(path, allow_redirects=False).raise_for_status()
        return self

    def try_password(self, username, password, **options):
        self.get("/auth/sign-in/")
        fields = {"username": username, "password": password}
        return self.post("/auth/sign-in/", data=fields, allow_redirects=False, **options)


def link_in(text):
    return re.search(r"/auth/link/\w+/", text)[0]


@dataclass
class Served:
    port: int
    process: subprocess.Popen
    folder: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def printed(self):
        return (self.folder / "printed").read_text(encoding="utf-8")

    @property
    def log(self):
        return (self.folder / "log").read_text(encoding="utf-8")

    def visitor(self):
        return Visitor(self.url)

    def operator(self):
        """Signed in by the printed link, so it works once, and only if no operator had signed in before."""
        return self.visitor().use_link(self.printed)

    def wait(self):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while "Ctrl+C" not in self.printed:
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)
        return self


@contextmanager
def serving(*arguments, program=(sys.executable, ROOT / "manage.py"), wait=True, **settings):
    """On this test run's databases (ask for `db`), unless `settings` name others. None unsets one."""
    settings.setdefault("WORKERS", 1)
    port = free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with (folder / "printed").open("wb") as printed, (folder / "log").open("wb") as log:
            command = [*program, "serve", "--port", str(port), *arguments]
            process = subprocess.Popen(
                command, env=environment(**settings), cwd=folder, stdout=printed, stderr=log
            )
        try:
            served = Served(port, process, folder)
            yield served.wait() if wait else served
        finally:
            _stop(process)


def _stop(process):
    if sys.platform == "win32":  # There, terminate() would leave the workers running.
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    process.terminate()
    process.wait(30)
