"""Backs up and restores our SQLite data. A backup is a zip, whose checksums show what SQLite would miss."""

import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.conf import settings
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from conditioning_admin.errors import Refused
from project import data_lock

DATABASE = "conditioning_admin.sqlite3"
KEY = "secret_key"

_SQLITE_HEADER = b"SQLite format 3\0"
_JOURNALS = ("-wal", "-journal")
# What `zipfile` raises depends on which byte is wrong.
_DAMAGE = (BadZipFile, EOFError, KeyError, RuntimeError, ValueError, zlib.error, sqlite3.DatabaseError)


def back_up(file: Path) -> None:
    database = settings.DATA_DIR / DATABASE
    if not database.exists():
        raise Refused(f"There is no database in {settings.DATA_DIR}. Check DATA_DIR.")
    # Beside the file, so that a rename puts it there whole.
    with TemporaryDirectory(prefix=".unfinished-backup-", dir=file.parent) as name:
        copy, archive = Path(name, DATABASE), Path(name, "backup.zip")
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            connection.execute("VACUUM INTO ?", [str(copy)])
        _check(copy, database)
        copy.chmod(0o600)
        with ZipFile(archive, "w", ZIP_DEFLATED) as zipped:
            zipped.write(copy, DATABASE)
            zipped.writestr(KEY, settings.SECRET_KEY)
        if file.exists():
            raise Refused(f"{file} exists already. Choose another name.")
        _move(archive, file)


@contextmanager
def restoring(file: Path) -> Iterator[tuple[Path, str]]:
    """Puts the file's data in place. Gives the folder with what it replaced, and the file's secret key.

    No other command and no server starts until the caller's block has ended without an error.
    """
    data_dir = settings.DATA_DIR
    if not data_lock.take(data_dir):
        raise _in_use()
    staging, unfinished = data_dir / ".restoring", data_dir / data_lock.UNFINISHED_RESTORE
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(mode=0o700)
    try:
        key = _unpack(file, staging)
        # After a restore that was stopped, the data that is worth keeping has been kept already.
        if not unfinished.exists():
            note = staging / unfinished.name
            note.write_text(_keep_present_data(staging).name, encoding="utf-8")
            _move(note, unfinished)
        # SQLite would apply the old database's journal to the new one.
        for suffix in (*_JOURNALS, "-shm"):
            (data_dir / f"{DATABASE}{suffix}").unlink(missing_ok=True)
        _move(staging / DATABASE, data_dir / DATABASE)
        if key:
            _move(staging / KEY, data_dir / KEY)
    finally:
        shutil.rmtree(staging)
    yield data_dir / unfinished.read_text(encoding="utf-8"), key
    unfinished.unlink()
    _flush(data_dir)


def _unpack(file: Path, folder: Path) -> str:
    """Returns the secret key, which is empty for a bare database with none beside it."""
    with file.open("rb") as opened:
        is_bare_database = opened.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    if is_bare_database:
        _copy_with_journals(file, folder / DATABASE)
        _copy_if_there(file.with_name(KEY), folder / KEY)
    else:
        with _refusing_damage(file), ZipFile(file) as zipped:
            zipped.extractall(folder, [DATABASE, KEY])
    _check(folder / DATABASE, file)
    if not (folder / KEY).exists():
        return ""
    with _refusing_damage(file.with_name(KEY)):
        return (folder / KEY).read_text(encoding="utf-8").strip()


def _keep_present_data(staging: Path) -> Path:
    database, folder = settings.DATA_DIR / DATABASE, staging / "replaced"
    folder.mkdir(mode=0o700)
    _copy_if_there(settings.DATA_DIR / KEY, folder / KEY)
    _copy_with_journals(database, folder / DATABASE)
    try:
        _check(folder / DATABASE, database)
    except Refused:
        # Byte for byte, since opening it may have changed what someone could still rescue.
        for spoiled in folder.glob(f"{DATABASE}*"):
            spoiled.unlink()
        _copy_with_journals(database, folder / "unreadable.sqlite3")
    if _is_open_elsewhere(database):
        raise _in_use()
    kept = Path(mkdtemp(prefix=f"replaced-{timezone.now():%Y-%m-%d-%H%M%S}-", dir=settings.DATA_DIR))
    for copy in list(folder.iterdir()):
        _move(copy, kept / copy.name)
    return kept


def _check(copy: Path, original: Path) -> None:
    """Refuses a database that this release cannot use, and folds its journal into one that it can."""
    with _refusing_damage(original), closing(sqlite3.connect(copy)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")
        if connection.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
            raise sqlite3.DatabaseError("it fails SQLite's integrity check")
        # SQLite reads the missing end of a page as zeros, which can pass its check.
        if copy.stat().st_size % connection.execute("PRAGMA page_size").fetchone()[0]:
            raise sqlite3.DatabaseError("it is cut short")
        applied = set(connection.execute("SELECT app, name FROM django_migrations"))
    if ("conditioning_admin", "0001_initial") not in applied:
        raise Refused(f"{original} is another program's database.")
    known = MigrationLoader(None)
    for app, name in sorted(applied - known.disk_migrations.keys()):
        if app in known.migrated_apps:
            raise Refused(f"{original} is from a newer release: it has the migration {app}.{name}. Upgrade.")


@contextmanager
def _refusing_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Refused(f"{file} is damaged, or is not the dashboard's data ({error}).") from None


def _is_open_elsewhere(database: Path) -> bool:
    """Notices what does not hold our lock, such as release 1.1 or SQLite's shell."""
    try:
        with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=rw", timeout=0, uri=True)) as probe:
            probe.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def _in_use() -> Refused:
    return Refused(
        f"Another process is using the data in {settings.DATA_DIR}. "
        "Stop the dashboard, its worker and any command that is running."
    )


def _copy_with_journals(database: Path, copy: Path) -> None:
    for suffix in ("", *_JOURNALS):
        _copy_if_there(Path(f"{database}{suffix}"), Path(f"{copy}{suffix}"))


def _copy_if_there(file: Path, copy: Path) -> None:
    if file.exists():
        shutil.copyfile(file, copy)


def _move(file: Path, place: Path) -> None:
    """Leaves it private, and there for good even if the power fails."""
    file.chmod(0o600)
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())
    file.replace(place)
    _flush(place.parent)


def _flush(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
