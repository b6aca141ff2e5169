"""Upgrades the installation in a test module's `FOLDER`, and gives each test a copy of it."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.test import Client

from tests.support import bot


@contextmanager
def own_database_at(path):
    usual = connection.settings_dict["NAME"]
    connection.close()
    connection.settings_dict["NAME"] = path
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict["NAME"] = usual


def load_the_bot(folder):
    if django_settings.ATTACHED:
        bot.sql((folder / "bot.sql").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def migrated_file(request, django_db_setup, django_db_blocker, tmp_path_factory):
    folder, story = request.module.FOLDER, request.module.STORY
    path = tmp_path_factory.mktemp("release") / "own.sqlite3"
    with django_db_blocker.unblock():
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript((folder / "own.sql").read_text(encoding="utf-8"))
            if story.get("table_id"):
                # With another id, the bot's table would pass for one that was restored from a backup.
                [(table_id,)] = bot.sql("SELECT 'conditioning_history'::regclass::oid::text")
                database.execute("UPDATE conditioning_admin_batch SET table_id = ?", [table_id])
        load_the_bot(folder)
        with own_database_at(path):
            call_command("migrate", verbosity=0)
        bot.wipe()
    return path


@pytest.fixture
def upgraded(request, db, migrated_file, tmp_path, settings):
    # The data keeps the dates on which it was made, and must not expire as it grows old.
    settings.UNDO_DAYS = settings.HISTORY_DAYS = 36500
    load_the_bot(request.module.FOLDER)
    with own_database_at(shutil.copy(migrated_file, tmp_path)):
        yield


@pytest.fixture
def mia(upgraded):
    """The manager."""
    client = Client()
    client.force_login(User.objects.get(username="mia"), backend="django.contrib.auth.backends.ModelBackend")
    return client
