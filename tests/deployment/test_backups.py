"""`backup`, `restore` and `reconcile`, as processes on data folders of their own."""

import json
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.fake_discord import FakeDiscord
from tests.support.processes import ROOT, environment, free_port, manage
from tests.support.serving import serving

DATABASE = "conditioning_admin.sqlite3"
DEMO = "9000000000000000000"
RELEASE = ROOT / "tests" / "release" / "written_by_1_0_0" / "standalone"
MARK = "INSERT INTO conditioning_admin_checkpoint VALUES ('note: {}', '2026-01-01')"
NOTES = "SELECT substr(name, 7) FROM conditioning_admin_checkpoint WHERE name LIKE 'note: %' ORDER BY 1"

WRITE_THEN_CRASH = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute(sys.argv[2])
os._exit(0)
"""
KILLED_RESTORE = """
import os, signal, sys
from project.cli import main
fatal_event, fatal_path = sys.argv.pop(), sys.argv.pop()

def kill(event, arguments):
    if event == fatal_event and fatal_path in map(str, arguments):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
main()
"""


class Folder:
    def __init__(self, path):
        self.path = path
        self.database = path / DATABASE
        self.settings = {"DATA_DIR": path, "DATABASE_URL": None, "BOT_DATABASE_URL": None}

    def run(self, *arguments, **settings):
        return manage(*arguments, **self.settings | settings)

    def succeeds(self, *arguments, **settings):
        run = self.run(*arguments, **settings)
        assert (run.returncode, run.stderr) == (0, "")
        return run.stdout

    def refuses(self, *arguments, **settings):
        run = self.run(*arguments, **settings)
        assert (run.returncode, run.stdout) == (1, "")
        return run.stderr.removeprefix("CommandError: ").strip()

    def write_only_to_the_wal(self, note):
        subprocess.run([sys.executable, "-c", WRITE_THEN_CRASH, self.database, MARK.format(note)], check=True)
        assert note.encode() in Path(f"{self.database}-wal").read_bytes()

    def files(self):
        return {path.name: path.read_bytes() for path in self.path.iterdir()}

    @property
    def key(self):
        return (self.path / "secret_key").read_text()

    @property
    def kept(self):
        (folder,) = self.path.glob("replaced-*")
        return Folder(folder)

    @property
    def in_use(self):
        return (
            f"Another process is using the data in {self.path}. "
            "Stop the dashboard, its worker and any command that is running."
        )


def sql(database, statement):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        return [row[0] for row in connection.execute(statement)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("original"))
    folder.succeeds("migrate")
    folder.succeeds("demo")
    sql(folder.database, "PRAGMA journal_mode=WAL")
    sql(folder.database, MARK.format("before"))
    return folder


@pytest.fixture(scope="module")
def backup(original, tmp_path_factory):
    file = tmp_path_factory.mktemp("backups") / "backup.zip"
    original.succeeds("backup", file)
    return file


@pytest.fixture
def data(original, tmp_path):
    """The data that was backed up, under another key."""
    shutil.copytree(original.path, tmp_path / "data")
    (tmp_path / "data" / "secret_key").write_text("a later key")
    return Folder(tmp_path / "data")


@pytest.fixture
def fresh(tmp_path):
    return Folder(tmp_path / "fresh")


def test_a_backup_is_one_private_file_with_the_database_and_the_key(original, backup):
    assert list(backup.parent.iterdir()) == [backup]
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with ZipFile(backup) as zipped:
        assert zipped.namelist() == [DATABASE, "secret_key"]
        assert zipped.read("secret_key").decode() == original.key


def test_a_backup_that_fails_leaves_its_folder_as_it_was(data, fresh, tmp_path):
    target = Folder(tmp_path / "target")
    target.path.mkdir()
    taken, free, nowhere = target.path / "taken", target.path / "free", target.path / "missing" / "file"
    taken.write_text("mine")
    assert data.refuses("backup", taken) == f"{taken} exists already. Choose another name."
    assert data.refuses("backup", nowhere) == f"{nowhere} could not be written (No such file or directory)."
    assert fresh.refuses("backup", free) == f"There is no database in {fresh.path}. Check DATA_DIR."
    data.database.write_bytes(b"ruined" * 1000)
    assert (
        data.refuses("backup", free)
        == f"The database could not be copied to {free} (file is not a database)."
    )
    assert target.files() == {"taken": b"mine"}


def test_a_backup_under_writes_is_of_one_moment(data, fresh, tmp_path):
    sql(data.database, "CREATE TABLE first (number)")
    sql(data.database, "CREATE TABLE second (number)")
    is_writing, is_done = threading.Event(), threading.Event()

    def write_pairs():
        with closing(sqlite3.connect(data.database)) as connection:
            connection.execute("PRAGMA wal_autocheckpoint=0")  # So the rows are in the -wal file alone.
            while not is_done.is_set():
                connection.executescript(
                    "BEGIN; INSERT INTO first VALUES (1); INSERT INTO second VALUES (1); COMMIT"
                )
                is_writing.set()

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(write_pairs)
        try:
            assert is_writing.wait(60)
            [before] = sql(data.database, "SELECT count(*) FROM first")
            data.succeeds("backup", tmp_path / "busy.zip")
        finally:
            is_done.set()
        writer.result()
    fresh.succeeds("restore", tmp_path / "busy.zip")
    [first] = sql(fresh.database, "SELECT count(*) FROM first")
    assert sql(fresh.database, "SELECT count(*) FROM second") == [first]
    assert first >= before


def test_a_backup_taken_while_serving_serves_from_a_fresh_folder(data, fresh, tmp_path):
    headers = {"Authorization": f"Bearer {data.succeeds('api_key', '--server', DEMO, '--write').split()[-1]}"}
    password = {"new_password1": "plum-otter-9", "new_password2": "plum-otter-9"}
    file = tmp_path / "serving.zip"
    with FakeDiscord() as discord:
        with serving(**data.settings, DISCORD_URL=discord.url) as served:
            operator = served.operator()
            operator.post("/auth/password/", data=password).raise_for_status()
            webhook = {"webhook_url": discord.add_webhook()}
            served.visitor().put("/api/v1/alerts", json=webhook, headers=headers).raise_for_status()
            data.succeeds("backup", file)
            assert data.refuses("restore", file) == data.in_use

        fresh.succeeds("restore", file)
        with serving(**fresh.settings, DISCORD_URL=discord.url) as served:
            [name] = sql(fresh.database, "SELECT username FROM auth_user WHERE is_superuser")
            assert served.visitor().try_password(name, "plum-otter-9").status_code == 302
            operator.url = served.url
            assert operator.get(f"/servers/{DEMO}/", allow_redirects=False).status_code == 200
            sent = len(discord.messages)
            operator.post(f"/servers/{DEMO}/alerts/", data={"action": "test"}).raise_for_status()
            assert len(discord.messages) == sent + 1


def test_a_wal_that_a_crash_left_is_kept_and_is_not_applied_to_the_backup(original, data, backup):
    data.write_only_to_the_wal("after")
    assert data.succeeds("restore", backup).splitlines() == [
        f"What was here is kept in {data.kept.path}: {DATABASE}, secret_key",
        "No bot is attached, so there is nothing to reconcile.",
        f"Restored {backup} into {data.path}.",
    ]
    left = {path.name for path in data.path.iterdir()}
    assert left == {DATABASE, "secret_key", "in_use.lock", "migrate.lock", data.kept.path.name}
    assert sql(data.database, "PRAGMA integrity_check") == ["ok"]
    assert (sql(data.database, NOTES), data.key) == (["before"], original.key)
    assert (sql(data.kept.database, NOTES), data.kept.key) == (["after", "before"], "a later key")
    assert {stat.S_IMODE((data.path / name).stat().st_mode) for name in (DATABASE, "secret_key")} == {0o600}


def test_restoring_what_was_kept_takes_a_restore_back(data, backup):
    data.write_only_to_the_wal("after")
    data.succeeds("restore", backup)
    data.succeeds("restore", data.kept.database)
    assert (sql(data.database, NOTES), data.key) == (["after", "before"], "a later key")


def test_a_copied_data_folder_is_restored_with_its_wal_and_left_untouched(data, fresh):
    data.write_only_to_the_wal("after")
    before = data.files()
    fresh.succeeds("restore", data.database)
    assert (sql(fresh.database, NOTES), fresh.key) == (["after", "before"], "a later key")
    assert data.files() == before


def test_a_corrupt_database_is_replaced_and_kept_byte_for_byte(data, backup):
    data.write_only_to_the_wal("after")
    data.database.write_bytes(b"ruined" * 1000)
    before = data.files()
    data.succeeds("restore", backup)
    assert sql(data.database, NOTES) == ["before"]
    assert data.kept.files() == {
        "unreadable.sqlite3": before[DATABASE],
        "unreadable.sqlite3-wal": before[f"{DATABASE}-wal"],
        "secret_key": b"a later key",
    }


def test_an_older_releases_bare_database_is_migrated(original, fresh, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.sqlite3")) as database:
        database.executescript((RELEASE / "own.sql").read_text(encoding="utf-8"))
    assert "No secret key came with it." in fresh.succeeds("restore", tmp_path / "old.sqlite3")
    applied = "SELECT app || name FROM django_migrations ORDER BY 1"
    assert sql(fresh.database, applied) == sql(original.database, applied)
    story = json.loads((RELEASE / "story.json").read_text(encoding="utf-8"))
    assert story["server_id"] in sql(fresh.database, "SELECT server_disc_id FROM servers")


def test_a_secret_key_setting_that_is_not_the_backups_is_pointed_out(original, fresh, backup):
    assert "SECRET_KEY is not the backup's key." in fresh.succeeds("restore", backup, SECRET_KEY="abcde" * 10)
    assert "SECRET_KEY" not in fresh.succeeds("restore", backup, SECRET_KEY=original.key)


def cut_short(file, backup, database):
    file.write_bytes(backup.read_bytes()[:-100])


def with_another_key(file, backup, database):
    with ZipFile(file, "w") as zipped:
        zipped.write(database, DATABASE)
        zipped.writestr("secret_key", "the right key")
    file.write_bytes(file.read_bytes().replace(b"the right key", b"the wrong key"))


def with_a_broken_index(file, backup, database):
    shutil.copy(database, file)
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(
            "CREATE INDEX broken ON auth_permission (name); PRAGMA writable_schema=ON;"
            "UPDATE sqlite_master SET sql = replace(sql, '(name)', '(codename)') WHERE name = 'broken'"
        )


def without_its_last_byte(file, backup, database):
    shutil.copy(database, file)
    sql(file, "VACUUM")
    sql(file, "CREATE TABLE last_page AS SELECT 'some words'")
    file.write_bytes(file.read_bytes()[:-1])


def of_another_site(file, backup, database):
    sql(file, "CREATE TABLE django_migrations AS SELECT 'shop' AS app, '0001_initial' AS name")


def of_a_newer_release(file, backup, database):
    shutil.copy(database, file)
    sql(file, "INSERT INTO django_migrations VALUES (NULL, 'conditioning_admin', '9999_later', '2030-01-01')")


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (cut_short, "is damaged, or is not the dashboard's data (File is not a zip file)."),
        (with_another_key, "is damaged, or is not the dashboard's data (Bad CRC-32 for file 'secret_key')."),
        (
            with_a_broken_index,
            "is damaged, or is not the dashboard's data (it fails SQLite's integrity check).",
        ),
        (without_its_last_byte, "is damaged, or is not the dashboard's data (it is cut short)."),
        (of_another_site, "is another program's database."),
        (
            of_a_newer_release,
            "is from a newer release: it has the migration conditioning_admin.9999_later. Upgrade.",
        ),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_nothing_changes(data, backup, tmp_path, make, why):
    file = tmp_path / "offered"
    make(file, backup, data.database)
    data.write_only_to_the_wal("after")
    before = data.files()
    assert data.refuses("restore", file) == f"{file} {why}"
    assert data.files() == before


@contextmanager
def running(folder, *arguments):
    """From its first line of output until it is killed."""
    command, settings = [sys.executable, *arguments], environment(**folder.settings)
    with subprocess.Popen(command, cwd=ROOT, env=settings, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(
    "loading",
    [
        "import project.wsgi",
        "import django; django.setup()",  # A command that has yet to open the database.
        "import sqlite3, sys; database = sqlite3.connect(sys.argv[1]); database.execute('ANALYZE')",
    ],
    ids=["another WSGI server", "a command", "a program without our lock"],
)
def test_a_restore_is_refused_beside_another_process_but_not_after_its_crash(data, backup, loading):
    with running(data, "-c", f"{loading}; print(flush=True); import time; time.sleep(120)", data.database):
        assert data.refuses("restore", backup) == data.in_use
    assert (data.key, list(data.path.glob("replaced-*"))) == ("a later key", [])
    data.succeeds("restore", backup)


def test_nothing_starts_during_a_restore(data, backup):
    midway = (
        "import django, pathlib, time; django.setup(); from conditioning_admin.management import backups\n"
        f"with backups.restoring(pathlib.Path({str(backup)!r})): print(flush=True); time.sleep(120)"
    )
    with running(data, "-c", midway):
        assert (
            data.refuses("worker") == f"A restore into {data.path} is running. Try again when it has ended."
        )


@pytest.mark.parametrize(
    ("event", "name"),
    [
        ("os.remove", f"{DATABASE}-wal"),
        ("os.rename", "secret_key"),
        ("open", "migrate.lock"),
        ("os.remove", "unfinished_restore"),
    ],
)
def test_after_a_kill_nothing_starts_until_the_restore_is_run_again(original, data, backup, event, name):
    data.write_only_to_the_wal("after")
    command = [sys.executable, "-c", KILLED_RESTORE, "restore", backup, data.path / name, event]
    assert subprocess.run(command, cwd=ROOT, env=environment(**data.settings)).returncode == -signal.SIGKILL
    assert data.refuses("demo") == f"A restore into {data.path} did not finish. Run the restore again."
    data.succeeds("restore", backup)
    assert (sql(data.database, NOTES), data.key) == (["before"], original.key)
    assert (sql(data.kept.database, NOTES), data.kept.key) == (["after", "before"], "a later key")


def test_data_of_an_attached_bot_is_not_called_reconciled_without_it(data):
    sql(data.database, "INSERT INTO conditioning_admin_checkpoint VALUES ('attached', '2026-01-01')")
    assert data.succeeds("reconcile").startswith("Nothing was reconciled: this data has been used with an")


@pytest.mark.attached
def test_an_attached_restore_reconciles(cluster, data, backup):
    printed = data.succeeds("restore", backup, BOT_DATABASE_URL=cluster.dashboard_url())
    assert printed.endswith(f"Reconciled with the bot's table.\nRestored {backup} into {data.path}.\n")


def test_on_postgresql_the_commands_name_its_own_tools(fresh, backup, tmp_path):
    url = f"postgres://nobody:nothing@127.0.0.1:{free_port()}/ours"
    assert "pg_dump" in fresh.refuses("backup", tmp_path / "new.zip", DATABASE_URL=url)
    assert "pg_restore" in fresh.refuses("restore", backup, DATABASE_URL=url)


def test_reconciling_with_the_bot_down_says_that_it_is_not_finished(data):
    nobody = f"postgresql://bot:secret@127.0.0.1:{free_port()}/bot"
    printed = data.succeeds("reconcile", BOT_DATABASE_URL=nobody)
    assert printed.startswith("Reconciling is not finished, because the bot's database failed")
