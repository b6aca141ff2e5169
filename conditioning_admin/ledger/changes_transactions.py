"""One write to both databases, which cannot share a transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psycopg
from django import db
from django.conf import settings
from django.db import connections, transaction
from django.utils.translation import gettext as _

from conditioning_admin.errors import BotDatabaseError, Busy


class ServerIsTaken(db.OperationalError):
    """Another of our own writers has kept the server's lock for longer than we wait."""


@contextmanager
def ours_then_the_bots() -> Iterator[None]:
    """Opens a transaction on each database. At the end ours commits, and then the bot's.

    Ours also begins first, so that waiting for SQLite's one writer never keeps the bot from a row.
    Standalone, there is only one.
    """
    with ExitStack() as ours:
        if not settings.ATTACHED:
            _begin(ours)
            yield
            return
        connections[settings.BOT_ALIAS].ensure_connection()
        _begin(ours)
        if db.connection.vendor == "postgresql":
            with db.connection.cursor() as cursor:
                cursor.execute("SET LOCAL lock_timeout = '200ms'")
        with transaction.atomic(settings.BOT_ALIAS, durable=True):
            yield
            ours.close()


def _begin(ours: ExitStack) -> None:
    try:
        ours.enter_context(transaction.atomic(durable=True))
    except db.OperationalError as error:
        if getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise own_database_is_busy() from error
        raise


def own_database_is_busy() -> Busy:
    return Busy(_("The dashboard's own database is busy. Try again in a moment."))


def another_change_is_under_way() -> Busy:
    return Busy(_("Another change to this server is under way. Try again in a moment."))


def refusal_for(contention: db.Error) -> Busy:
    """Says who was in the way."""
    if isinstance(contention, ServerIsTaken):
        return another_change_is_under_way()
    if isinstance(contention, BotDatabaseError | db.IntegrityError):
        return Busy(_("The bot is busy with these rows. Try again in a moment."))
    return own_database_is_busy()


def is_contention(error: db.Error) -> bool:
    """A row was locked, or someone else inserted the same key first. Trying again sees their work."""
    lost_race = psycopg.errors.LockNotAvailable | psycopg.errors.UniqueViolation
    return isinstance(error.__cause__, lost_race | psycopg.errors.DeadlockDetected)
