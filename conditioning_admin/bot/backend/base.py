"""Django's PostgreSQL backend, made to work in the bot's time zone and to name the bot's failures."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import psycopg
from django import db
from django.conf import settings
from django.db.backends.postgresql import base, operations
from django.db.backends.postgresql.psycopg_any import register_tzloader  # type: ignore[import-untyped]
from django.db.utils import DatabaseErrorWrapper
from psycopg import errors
from psycopg_pool import ConnectionPool

from conditioning_admin.bot.backend.connection import GuestConnection, NoAnswer, transaction_settings
from conditioning_admin.errors import BotDatabaseError, BotSchemaError

_NOT_AS_EXPECTED = (errors.UndefinedTable, errors.UndefinedColumn, errors.InsufficientPrivilege)
_UNAVAILABLE = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.IdleInTransactionSessionTimeout,
    errors.ReadOnlySqlTransaction,
)


class _ErrorWrapper(DatabaseErrorWrapper):
    """Tells a failure of the bot's database from a fault in our SQL, which stays what Django made it."""

    def __exit__(self, *exception: Any) -> None:
        try:
            super().__exit__(*exception)
        except db.Error as error:
            if isinstance(error.__cause__, _NOT_AS_EXPECTED):
                raise BotSchemaError(*error.args) from error.__cause__
            is_too_big = isinstance(error.__cause__, errors.StatementTooComplex | errors.ProgramLimitExceeded)
            if isinstance(error.__cause__, _UNAVAILABLE) and not is_too_big:
                raise BotDatabaseError(*error.args) from error.__cause__
            raise


class _Operations(operations.DatabaseOperations):
    def last_executed_query(self, cursor: Any, sql: Any, params: Any) -> str:
        """For Django's query log: the statement without the settings that went with it."""
        sent = super().last_executed_query(cursor, sql, params) or ""
        return sent.removeprefix(cursor.connection.transaction_settings)


class DatabaseWrapper(base.DatabaseWrapper):
    """Works in the zone of the bot's naive timestamps: BOT_TIME_ZONE, or else the database's own."""

    ops_class = _Operations
    has_naive_timestamps = True
    timezone: tzinfo = UTC
    clock_lead = timedelta()
    """How far the database's clock is ahead of ours. It is read anew for each request and each job."""

    def __init__(self, settings_dict: dict[str, Any], alias: str) -> None:
        settings_dict["OPTIONS"]["pool"]["connection_class"] = GuestConnection
        super().__init__(settings_dict, alias)

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _ErrorWrapper(self)

    def _configure_timezone(self, connection: GuestConnection) -> bool:
        """Does nothing. Django's own would set the session's zone to UTC, and we never change the session."""
        return False

    def check_database_version_supported(self) -> None:
        try:
            super().check_database_version_supported()
        except db.NotSupportedError as error:
            self.close()
            raise BotDatabaseError(*error.args) from None

    def get_new_connection(self, conn_params: dict[str, Any]) -> GuestConnection:
        connection = self._live_connection(conn_params)
        read_only = settings.READ_ONLY and self.alias == settings.BOT_ALIAS
        connection.transaction_settings = transaction_settings(settings.BOT_TIME_ZONE, read_only)
        self.timezone = _zone_of(connection)
        # Or Django would do this for every cursor, since the pool's connections start in UTC.
        register_tzloader(self.timezone, connection)
        return connection

    def _live_connection(self, conn_params: dict[str, Any]) -> GuestConnection:
        pool: ConnectionPool[GuestConnection] = self.pool  # type: ignore[attr-defined]
        connection: GuestConnection = super().get_new_connection(conn_params)
        try:
            self.clock_lead = _clock_lead(connection)  # Which also tests the connection.
        except NoAnswer:
            pool.putconn(connection)
            raise
        except psycopg.Error:
            # After a restart all are dead, and the pool's own check would wait between each.
            pool.putconn(connection)
            pool.drain()
            connection = super().get_new_connection(conn_params)
            self.clock_lead = _clock_lead(connection)
        return connection


def _clock_lead(connection: GuestConnection) -> timedelta:
    """The least that fits the reading, so it is nothing between clocks that agree."""
    connection.autocommit = True  # It may have gone back to the pool from inside a transaction.
    asked = datetime.now(UTC)
    [(seconds,)] = connection.execute("SELECT extract(epoch FROM clock_timestamp())::float").fetchall()
    reading = datetime.fromtimestamp(seconds, UTC)
    return reading - min(max(reading, asked), datetime.now(UTC))


def _zone_of(connection: GuestConnection) -> tzinfo:
    try:
        return ZoneInfo(settings.BOT_TIME_ZONE or connection.info.parameter_status("TimeZone") or "")
    except (KeyError, ValueError, OSError):
        # PostgreSQL also takes POSIX forms such as UTC+3, which Python has no name for.
        [(seconds,)] = connection.execute("SELECT extract(timezone FROM now())::integer").fetchall()
        return timezone(timedelta(seconds=seconds))
