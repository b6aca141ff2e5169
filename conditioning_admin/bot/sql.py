"""Runs the few statements that are written in SQL, and tells the time as the bot's database does."""

import json
from collections.abc import Sequence, Sized
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.utils import timezone

from conditioning_admin.bot.models import in_zone


def is_sqlite() -> bool:
    return connections[settings.BOT_ALIAS].vendor == "sqlite"


def execute(statement: str, parameters: Sequence[Any] = (), alias: str = "") -> list[tuple[Any, ...]]:
    """On the bot's tables. Pass the times in the results through `in_zone`, with `bot_zone()`."""
    with connections[alias or settings.BOT_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)
        return list(cursor.fetchall()) if cursor.description else []


def execute_own(statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    """On our own tables. JSON comes as text, and times in UTC, on SQLite with no zone."""
    return execute(statement, parameters, DEFAULT_DB_ALIAS)


def placeholders_for(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def values_list(rows: Sequence[Sequence[object]]) -> tuple[str, list[Any]]:
    """The placeholders and parameters of a VALUES list. Both engines call its columns column1, column2…"""
    one_row = f"({placeholders_for(rows[0])})"
    return ", ".join([one_row] * len(rows)), list(chain.from_iterable(rows))


def values_table(rows: Sequence[Sequence[object]], types: Sequence[str]) -> tuple[str, list[Any]]:
    """A table called `wanted`, with the columns column1, column2… of these types, and its parameters."""
    if is_sqlite():
        placeholders, parameters = values_list(rows)
        return f"(VALUES {placeholders}) AS wanted", parameters
    # One parameter, since filling in and parsing thousands takes longer than the statement's own work.
    columns = ", ".join(f"(value->>{place})::{name} AS column{place + 1}" for place, name in enumerate(types))
    return f"(SELECT {columns} FROM jsonb_array_elements(%s)) AS wanted", [as_json(rows)]


def as_json(value: object) -> str:
    """Without escapes for letters, which only a database in UTF-8 could read."""
    return json.dumps(value, ensure_ascii=False)


def bot_zone() -> tzinfo:
    """The zone of the stored times."""
    connection = connections[settings.BOT_ALIAS]
    connection.ensure_connection()  # The zone is only known once connected.
    return connection.timezone or UTC


def _lead() -> timedelta:
    connection = connections[settings.BOT_ALIAS]
    connection.ensure_connection()
    return getattr(connection, "clock_lead", timedelta())  # Standalone, we date the rows ourselves.


def on_bots_clock(ours: datetime) -> datetime:
    return ours.astimezone(UTC) + _lead()


def on_our_clock(bots: datetime) -> datetime:
    return bots.astimezone(UTC) - _lead()


def bot_now() -> datetime:
    return on_bots_clock(timezone.now())


def exact_bot_now() -> datetime:
    """Without the milliseconds by which `bot_now` can be off, at the cost of a statement."""
    if not settings.ATTACHED:
        return timezone.now()
    now: datetime = execute("SELECT clock_timestamp()")[0][0]
    return now


def new_row_time() -> datetime:
    """The present, as a row that is dated with it will read back.

    The bot's times have no zone, so in the hour that repeats each autumn they read as an hour earlier.
    """
    return bot_now().astimezone(bot_zone()).replace(fold=0)


def wall_clock(time: datetime | None, zone: tzinfo) -> str:
    """A time as the bot's table holds it, so that it returns unchanged whatever BOT_TIME_ZONE becomes."""
    return time.astimezone(zone).replace(tzinfo=None).isoformat() if time else ""


def from_wall_clock(stored: str, zone: tzinfo) -> datetime | None:
    return in_zone(datetime.fromisoformat(stored), zone) if stored else None
