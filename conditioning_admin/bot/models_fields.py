"""Times in the bot's tables, which have no zone of their own."""

from __future__ import annotations

from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _DateTimeField = models.DateTimeField[datetime | None, datetime | None]
else:
    _DateTimeField = models.DateTimeField


class BotTimeField(_DateTimeField):
    """Aware in Python. In an attached bot's database, naive and in that database's own zone."""

    def db_type(self, connection: Any) -> str | None:
        if _is_naive(connection):
            return "timestamp"
        return super().db_type(connection)

    def from_db_value(self, value: datetime | None, expression: Any, connection: Any) -> datetime | None:
        return in_zone(value, connection.timezone)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        value = super().get_db_prep_value(value, connection, prepared)
        if isinstance(value, datetime) and _is_naive(connection):
            connection.ensure_connection()  # The zone is only known once connected.
            return value.astimezone(connection.timezone).replace(tzinfo=None)
        return value


def in_zone(value: datetime | None, zone: tzinfo | None) -> datetime | None:
    """Gives a stored time the database's zone, unless it came with one."""
    if value is None or value.tzinfo is not None:
        return value
    return datetime.combine(value, value.time(), zone)  # Several times quicker than `replace`.


def _is_naive(connection: Any) -> bool:
    return getattr(connection, "has_naive_timestamps", False)
