"""Finds the newest groups without reading a lineage's whole history.

A walk down the bot's `updated_at` index usually meets them within a few rows. When it cannot, because
thousands of rows share one millisecond or a few groups, the database adds the groups up instead.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.models import Func, Max, QuerySet, Sum, Value
from django.db.models.functions import Coalesce

from conditioning_admin.models.bot import ConditioningRow
from conditioning_admin.models.fields import BotTimeField
from conditioning_admin.prompt.rows import UNDATED, GroupKey, Rank, millisecond, rank
from conditioning_admin.queries.rows import KEY_COLUMNS, NEWEST_FIRST, chunks, in_groups

Rows = QuerySet[ConditioningRow]
Step = tuple[datetime, GroupKey]

ROWS_PER_GROUP = 4
_WALKS = 3
_MOST_KEYS_TO_STEP_OVER = 500


class _Millisecond(Func):
    template = "date_trunc('milliseconds', %(expressions)s)"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # Django stores a time as text, and leaves out a fraction of zero.
        return self.as_sql(compiler, connection, template="substr(%(expressions)s || '.000', 1, 23)")


@dataclass(frozen=True)
class Candidates:
    keys: list[GroupKey]
    floor: Rank | None = None
    """Every other group ranks below this. None when there is no other."""


def totals(rows: Rows) -> QuerySet[ConditioningRow, dict[str, Any]]:
    """One result for each group, newest first.

    Groups equal in both time and count go by their highest id. The bot uses their first row's id, which
    is never higher, and differs only when an older row has the higher id.
    """
    time = Coalesce("updated_at", Value(UNDATED, BotTimeField()))
    groups: QuerySet[ConditioningRow, dict[str, Any]] = rows.values(*KEY_COLUMNS).annotate(
        times=Sum("count"), newest=Max(time), highest_id=Max("pk")
    )
    return groups.order_by(_Millisecond("newest").desc(), "-times", "-newest", "-highest_id")


def first_steps(scopes: Sequence[Rows], length: int) -> list[Step]:
    """The newest rows of each scope, in one query."""
    connection = connections[settings.BOT_ALIAS]
    parts = [scope.order_by(*NEWEST_FIRST)[:length] for scope in scopes]
    if len(parts) > 1 and not connection.features.supports_slicing_ordering_in_compound:
        parts = [ConditioningRow.objects.filter(pk__in=part.values("pk")) for part in parts]
    steps: list[Step] = []
    # SQLite allows 500 terms in a compound query.
    for first, *rest in chunks((part.values_list("updated_at", *KEY_COLUMNS) for part in parts), 400):
        found = first.union(*rest, all=True) if rest else first
        steps += [(millisecond(time), GroupKey(*key)) for time, *key in found]
    return sorted(steps, reverse=True)


def walk(
    rows: Rows, wanted: int, skip: Collection[GroupKey] = (), steps: list[Step] | None = None
) -> Candidates | None:
    """The `wanted` newest groups outside `skip`, and any that tie with the last. None if it gives up.

    `steps` are the scope's `first_steps`, when the caller has fetched them with other scopes'.
    """
    length = wanted * ROWS_PER_GROUP
    found: dict[GroupKey, datetime] = {}
    met: set[GroupKey] = set()
    for attempt in range(_WALKS):
        if attempt or steps is None:
            steps = first_steps([rows.exclude(in_groups(met)) if met else rows], length)
        for time, key in steps:
            if len(found) >= wanted and time < (last := next(reversed(found.values()))):
                return Candidates(list(found), rank(last, 0, 0))
            met.add(key)
            if key not in skip:
                found.setdefault(key, time)
        if len(steps) < length:
            return Candidates(list(found))
        if len(met) > _MOST_KEYS_TO_STEP_OVER:
            break
    return None
