"""Runs the few statements on the bot's tables that are written in SQL, for speed or for a certain plan."""

from collections.abc import Sequence
from datetime import tzinfo
from itertools import chain
from typing import Any

from django.conf import settings
from django.db import connections


def is_sqlite() -> bool:
    return connections[settings.BOT_ALIAS].vendor == "sqlite"


def fetch(statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    """The results as the database gives them: pass their times through `in_zone`, with `time_zone()`."""
    with connections[settings.BOT_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)
        results: list[tuple[Any, ...]] = cursor.fetchall()
    return results


def time_zone() -> tzinfo | None:
    """The zone of the stored times. It is only known once a statement has run."""
    return connections[settings.BOT_ALIAS].timezone


def values_list(rows: Sequence[Sequence[object]]) -> tuple[str, list[object]]:
    """The placeholders and parameters of a VALUES list. Both engines call its columns column1, column2…"""
    one_row = "(" + ", ".join(["%s"] * len(rows[0])) + ")"
    return ", ".join([one_row] * len(rows)), list(chain.from_iterable(rows))
