"""Runs the few statements that are written in SQL, for speed or for a certain plan."""

import json
from collections.abc import Sequence, Sized
from datetime import tzinfo
from itertools import chain
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections


def is_sqlite() -> bool:
    return connections[settings.BOT_ALIAS].vendor == "sqlite"


def fetch(statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    """From the bot's tables. Pass the times in the results through `in_zone`, with `time_zone()`."""
    return _fetch(settings.BOT_ALIAS, statement, parameters)


def fetch_own(statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    """From our own tables. JSON comes as text, and times in UTC, on SQLite with no zone."""
    return _fetch(DEFAULT_DB_ALIAS, statement, parameters)


def _fetch(alias: str, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    with connections[alias].cursor() as cursor:
        cursor.execute(statement, parameters)
        results: list[tuple[Any, ...]] = cursor.fetchall()
    return results


def time_zone() -> tzinfo | None:
    """The zone of the stored times. It is only known once a statement has run."""
    return connections[settings.BOT_ALIAS].timezone


def placeholders_for(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def values_list(rows: Sequence[Sequence[object]]) -> tuple[str, list[Any]]:
    """The placeholders and parameters of a VALUES list. Both engines call its columns column1, column2…"""
    one_row = f"({placeholders_for(rows[0])})"
    placeholders = ", ".join([one_row] * len(rows))
    parameters = list(chain.from_iterable(rows))
    return placeholders, parameters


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
