"""Keeps a restore apart from every other process on the same SQLite data.

The system frees a lock when its process ends, however it ends, so a crash leaves none behind.
"""

import os
import sys
from functools import cache
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from django.core.files import locks

from project import environment

UNFINISHED_RESTORE = "unfinished_restore"
"""A file that is there while the data is neither the old nor the restored. It names the old data's folder."""


def share(data_dir: Path) -> None:
    """Marks the data as in use until this process ends."""
    if not locks.lock(_lock_file(data_dir), locks.LOCK_SH | locks.LOCK_NB):
        raise ImproperlyConfigured(f"A restore into {data_dir} is running. Try again when it has ended.")
    if (data_dir / UNFINISHED_RESTORE).exists() and sys.argv[1:2] != ["restore"]:
        raise ImproperlyConfigured(f"A restore into {data_dir} did not finish. Run the restore again.")


def take(data_dir: Path) -> bool:
    """Keeps every other process out until this one ends. False if one is using the data."""
    locks.unlock(_lock_file(data_dir))  # Windows cannot turn a shared lock into an exclusive one.
    return locks.lock(_lock_file(data_dir), locks.LOCK_EX | locks.LOCK_NB)


@cache
def _lock_file(data_dir: Path) -> int:
    file = data_dir / "in_use.lock"
    try:
        return os.open(file, os.O_RDONLY | os.O_CREAT, 0o644)
    except OSError as error:
        raise environment.unusable(file, error) from None
