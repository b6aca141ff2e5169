"""The sides of a comparison between releases. Each is reached only through its commands and over HTTP."""

import html
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks.report import discord_id
from tests.support.processes import ROOT, environment
from tests.support.serving import serving

UNTOUCHED = "untouched"
"""The database that keeps the rows as they were loaded."""

# These run inside the other release too, where the package `tests` is that release's own.
_PROBES = Path(__file__).with_name("probes")
# Release 1.0.0 gives the form of a confirmation the class "review".
_CONFIRMATION = re.compile(r'<form class="(?:confirmation|review)".*?</form>', re.DOTALL)
_HIDDEN_FIELD = re.compile(r'<input type="hidden"\s+name="([^"]*)"\s+value="([^"]*)"')


class Side:
    """A checkout with a data folder of its own and, if it is attached, its own copy of the bot's database."""

    def __init__(self, name, checkout, folder, cluster, database):
        self.name = name
        self.folder = folder
        self.cluster = cluster
        self.database = database
        # Another release may need libraries that we no longer install.
        own_python = checkout / ".venv" / "bin" / "python"
        self.python = own_python if checkout != ROOT and own_python.exists() else sys.executable
        self.program = (self.python, checkout / "manage.py")
        self.settings = {
            "DATA_DIR": folder,
            "BOT_DATABASE_URL": cluster.dashboard_url(database) if database else None,
            "API_REQUESTS_PER_MINUTE": 1_000_000,
            "PYTHONPATH": os.pathsep.join([str(checkout), str(_PROBES)]),
        }

    def manage(self, *arguments):
        return self._output(*self.program, *arguments)

    def timed(self, output, *arguments):
        """A command's seconds, without Python's start, and its peak megabytes."""
        return json.loads(self._output(self.python, _PROBES / "timed_command.py", output, *arguments))

    def serving(self):
        return serving(program=self.program, DJANGO_SETTINGS_MODULE="counting_settings", **self.settings)

    def api_client(self, served, server_id):
        key = self.manage("api_key", "--server", discord_id(server_id), "--write").split()[-1]
        client = served.visitor()
        client.url += "/api/v1/"
        client.headers["Authorization"] = f"Bearer {key}"
        return client

    def query(self, sql, *values):
        with self.cluster.connect(self.database) as connection:
            return connection.execute(sql, values).fetchall()

    def _output(self, *command):
        return subprocess.check_output(command, env=environment(**self.settings), encoding="utf-8")


@contextmanager
def sides(cluster, other_checkout, attached=True):
    """This checkout and then the other, if there is one. Both start migrated, with the same rows."""
    checkouts = {"This checkout": ROOT}
    if other_checkout:
        checkouts["The other release"] = other_checkout.resolve()
    with ExitStack() as stack:
        made = []
        for name, checkout in checkouts.items():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            database = stack.enter_context(_copy_of_rows(cluster, f"side_{len(made)}")) if attached else None
            side = Side(name, checkout, folder, cluster, database)
            side.manage("migrate")
            made.append(side)
        yield made


@contextmanager
def _copy_of_rows(cluster, database):
    with cluster.connect("postgres") as connection:
        connection.execute(f"CREATE DATABASE {database} TEMPLATE {UNTOUCHED}")
        connection.execute("CHECKPOINT")
        yield database
        connection.execute(f"DROP DATABASE {database} WITH (FORCE)")


def group_ids(page):
    return re.findall(r'name="group"\s+value="(\d+)"', page)


def confirmation_fields(page):
    """None if the page has no confirmation."""
    confirmation = _CONFIRMATION.search(page)
    if not confirmation:
        return None
    return [(name, html.unescape(value)) for name, value in _HIDDEN_FIELD.findall(confirmation.group())]


def undo_url(page):
    found = re.search(r'action="([^"]*/undo/)"', page)
    return found and found.group(1)
