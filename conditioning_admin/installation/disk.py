"""Knows whether the disk under our own database is full."""

import errno
import shutil
import sqlite3
import time

import psycopg
from django.conf import settings

LEAST_FREE_BYTES = 1024 * 1024
_REMEMBER_SECONDS = 15

_refused_until = 0.0


def is_full() -> bool:
    """Whether there is next to no free space, or a write has just failed for lack of it.

    The failed write matters because a quota, or another host's disk, does not show in the free space.
    """
    if time.monotonic() < _refused_until:
        return True
    return shutil.disk_usage(settings.DATA_DIR).free < LEAST_FREE_BYTES


def notice(error: BaseException | None) -> bool:
    """Returns whether a full disk caused this error, and if so remembers it for `is_full`."""
    global _refused_until
    if error is None or not _means_full(error.__cause__ or error):
        return False
    _refused_until = time.monotonic() + _REMEMBER_SECONDS
    return True


def _means_full(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        # When it cannot grow its shared-memory file, SQLite reports only "disk I/O error".
        return getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, psycopg.errors.DiskFull)
