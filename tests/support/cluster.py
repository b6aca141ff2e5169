"""A throwaway PostgreSQL with the bot's schema, started from the installed binaries."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.processes import ROOT, free_port

BOT_DATA = ROOT / "tests" / "bot_data"
HOW_TO_GET = "install PostgreSQL 15 or later (on Debian or Ubuntu: apt-get install postgresql)"


def find_binaries():
    places = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *Path("C:/Program Files/PostgreSQL").glob("*/bin/initdb.exe"),
    ]
    found = shutil.which("initdb") or max(places, default=None)
    return Path(found).resolve().parent if found else None


def role_sql(*, writing=True):
    text = (ROOT / "docs" / "examples" / "role.sql").read_text(encoding="utf-8")
    return text if writing else text.partition("-- Writing.")[0]


class Cluster:
    def __init__(self, time_zone="Asia/Tokyo", durable=False):
        self.port = free_port()
        self.time_zone = time_zone
        self.durable = durable
        self.folder = None

    def url(self, user="tomori", password="bot-secret", database="tomodb"):
        return f"postgres://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def dashboard_url(self, database="tomodb"):
        return self.url("conditioning_admin", "change-me", database)

    def connect(self, database="tomodb", autocommit=True):
        """As the bot."""
        return psycopg.connect(self.url(database=database), autocommit=autocommit)

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="conditioning-admin-pg-"))
        (self.folder / "password").write_text("bot-secret")
        self._run(
            "initdb",
            "-D",
            "data",
            "-U",
            "tomori",
            "--pwfile=password",
            "-A",
            "md5",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        )
        with (self.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                f"timezone = '{self.time_zone}'\nfsync = {self.durable}\n"
            )
        self.start()
        self.create_bot_database("tomodb")
        with self.connect() as connection:
            connection.execute(role_sql())
        return self

    def __exit__(self, *exception):
        self.stop("immediate", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def create_database(self, name):
        with self.connect("postgres") as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {name}")

    def create_bot_database(self, name):
        self.create_database(name)
        with self.connect(name) as connection:
            connection.execute((BOT_DATA / "schema.sql").read_text(encoding="utf-8"))

    @contextmanager
    def with_tls(self, certificate, key):
        """Offers TLS, from PEM bytes. Plain connections still work."""
        for name, content in {"server.crt": certificate, "server.key": key}.items():
            file = self.folder / "data" / name
            file.write_bytes(content)
            file.chmod(0o600)
            unprivileged(file)
        self._switch_tls("on")
        try:
            yield
        finally:
            self._switch_tls("off")

    def _switch_tls(self, state):
        with self.connect() as connection:
            connection.execute(f"ALTER SYSTEM SET ssl = {state}")
            connection.execute("SELECT pg_reload_conf()")
            while connection.execute("SHOW ssl").fetchone() != (state,):
                time.sleep(0.01)

    @contextmanager
    def with_its_own_clock(self, libfaketime):
        """Gives a function that puts the database's clock that many seconds ahead of ours."""

        def set_lead(seconds):
            (self.folder / "next-lead").write_text(f"{seconds:+}")
            (self.folder / "next-lead").replace(self.folder / "lead")

        set_lead(0)
        self.stop()
        self.start(
            LD_PRELOAD=str(libfaketime),
            FAKETIME_TIMESTAMP_FILE=str(self.folder / "lead"),
            FAKETIME_NO_CACHE="1",
            DONT_FAKE_MONOTONIC="1",
        )
        try:
            yield set_lead
        finally:
            self.stop()
            self.start()

    def start(self, **variables):
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", **variables)

    def stop(self, mode="fast", check=True):
        """The mode `immediate` is a crash."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", mode, check=check)

    def _run(self, program, *arguments, check=True, **variables):
        command = [find_binaries() / program, *arguments]
        user = unprivileged(self.folder)
        options = {"cwd": self.folder, "env": os.environ | variables, **user}
        subprocess.run(command, check=check, stdout=subprocess.DEVNULL, **options)


def unprivileged(*paths):
    """Options for a subprocess that refuses to run as root. The paths are given to the user it runs as."""
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        return {}
    for path in paths:
        shutil.chown(path, "nobody")
    return {"user": "nobody"}
