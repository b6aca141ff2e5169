"""Locks by which the processes around one SQLite database tell each other that something still goes on.

Saying so in a row every few seconds would write hundreds of megabytes a day. A lock writes nothing, and ends
with its process. A frozen process keeps its locks, so each also has a stored time that must not grow too old.
"""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from django.db import connection

WORKING = "working"
WATCHING = "watching"

CONFIRM_EVERY = timedelta(minutes=10)
"""How often a lock's holder stores the time. The least commit can cost the disk over 30 kB."""

# Long enough to outlast a call of `is_taken`, which shares the lock for a moment.
_WAIT_SECONDS = 0.1


def are_available() -> bool:
    """Processes that share a PostgreSQL may be on several hosts."""
    return connection.vendor == "sqlite"


class Lock:
    """An open transaction on an empty SQLite file, since SQLite knows how to lock on every system."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._file: sqlite3.Connection | None = None

    @property
    def is_held(self) -> bool:
        return self._file is not None

    def take(self) -> None:
        if self.is_held or not are_available():
            return
        file = sqlite3.connect(_path(self._name), timeout=_WAIT_SECONDS, check_same_thread=False)
        if _runs(file, "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"):
            self._file = file
        else:
            file.close()

    def release(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()


def is_taken(name: str) -> bool:
    """By any process, this one included."""
    if not are_available() or not _path(name).exists():
        return False
    with closing(sqlite3.connect(_path(name), timeout=0)) as file:
        return not _runs(file, "PRAGMA schema_version")


def _path(name: str) -> Path:
    return Path(connection.settings_dict["NAME"]).with_suffix(f".{name}.lock")


def _runs(file: sqlite3.Connection, statements: str) -> bool:
    """False if another connection has the lock."""
    try:
        file.executescript(statements)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
