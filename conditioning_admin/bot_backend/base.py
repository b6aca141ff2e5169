from datetime import UTC, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import psycopg
from django import db
from django.conf import settings
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg_pool import ConnectionPool

from conditioning_admin.errors import BotDatabaseError

_SESSION = {
    "statement_timeout": "5s",
    # Below the default deadlock_timeout, so that we give way before the bot can be chosen as a victim.
    "lock_timeout": "800ms",
    "idle_in_transaction_session_timeout": "5s",
    "work_mem": "32MB",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
}


class _ErrorWrapper(DatabaseErrorWrapper):
    def __exit__(self, *exception: Any) -> None:
        try:
            super().__exit__(*exception)
        except (db.IntegrityError, db.DataError):
            raise
        except db.Error as error:
            raise BotDatabaseError(*error.args) from error.__cause__


class DatabaseWrapper(base.DatabaseWrapper):
    """Stays in the database's own time zone, which is the zone of the bot's naive timestamps."""

    has_naive_timestamps = True
    timezone: tzinfo = UTC

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _ErrorWrapper(self)

    def _configure_timezone(self, connection: psycopg.Connection[Any]) -> bool:
        session = dict(_SESSION)
        if settings.BOT_TIME_ZONE:
            session["timezone"] = settings.BOT_TIME_ZONE
        if settings.READ_ONLY:
            session["default_transaction_read_only"] = "on"
        connection.execute(
            "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) AS s (name, value)",
            [list(session), list(session.values())],
        )
        return True

    def get_new_connection(self, conn_params: dict[str, Any]) -> psycopg.Connection[Any]:
        connection: psycopg.Connection[Any] = super().get_new_connection(conn_params)
        if pool := self.pool:  # type: ignore[attr-defined]
            try:
                ConnectionPool.check_connection(connection)
            except psycopg.Error:
                # After a restart all are dead, and the pool's own check would wait between each.
                pool.putconn(connection)
                pool.drain()
                connection = super().get_new_connection(conn_params)
        self.timezone = _zone_of(connection)
        return connection


def _zone_of(connection: psycopg.Connection[Any]) -> tzinfo:
    try:
        return ZoneInfo(connection.info.parameter_status("TimeZone") or "")
    except (KeyError, ValueError, OSError):
        # PostgreSQL also takes POSIX forms such as UTC+3, which Python has no name for.
        seconds = connection.execute("SELECT extract(timezone FROM now())::integer").fetchall()[0][0]
        return timezone(timedelta(seconds=seconds))
