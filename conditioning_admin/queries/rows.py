"""Conditioning rows as `Row` values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any, TypeVar

from django.conf import settings
from django.db import connections
from django.db.models import F, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce

from conditioning_admin.models.bot import ConditioningRow, Server
from conditioning_admin.models.fields import as_stored, in_zone
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, group_rows
from conditioning_admin.queries.nicknames import stored_name

Item = TypeVar("Item")

KEY_COLUMNS = ("persona_lineage_id", "conditioning_type", "action_key", "reason_normalized")
ROW_COLUMNS = (
    "conditioning_id",
    *KEY_COLUMNS,
    "reason_text",
    "action_text",
    "count",
    "created_at",
    "updated_at",
    "user_id",
    "actor_persona_id",
)
"""In the order of `Row`'s fields."""
NEWEST_FIRST = (F("updated_at").desc(nulls_first=True), F("conditioning_id").desc())

# Short enough for SQLite's limit on parameters, and for one statement to stay quick.
CHUNK = 2000


def chunks(items: Iterable[Item], size: int = CHUNK) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def server_rows(server: Server) -> QuerySet[ConditioningRow]:
    return ConditioningRow.objects.filter(server_id=server.pk)


def _actor_columns() -> tuple[Any, ...]:
    member_name = stored_name(OuterRef("server_id"), "user__")
    return "user__user_disc_id", Coalesce("actor_persona__persona_nickname", member_name)


def read_rows(rows: QuerySet[ConditioningRow]) -> list[Row]:
    return list(map(Row._make, rows.values_list(*ROW_COLUMNS, *_actor_columns())))


def read_bare_rows(rows: QuerySet[ConditioningRow]) -> list[Row]:
    """Without the actors' Discord ids and names, and so without joins."""
    return [Row(*values) for values in rows.values_list(*ROW_COLUMNS)]


def any_of(conditions: Iterable[Q]) -> Q:
    listed = list(conditions)
    return Q(*listed, _connector=Q.OR) if listed else Q(pk__in=[])


def in_groups(keys: Iterable[GroupKey]) -> Q:
    """Nested in the order of the unique index's columns, so that both engines answer it from that index."""
    by_lineage = groupby(sorted(keys), lambda key: key.lineage)
    return any_of(Q(_in_lineage(list(own)), persona_lineage_id=lineage) for lineage, own in by_lineage)


def _in_lineage(keys: list[GroupKey]) -> Q:
    def of_kind(own: Iterable[GroupKey]) -> Q:
        return any_of(
            Q(action_key=action, reason_normalized__in=[key.normalized for key in same])
            for action, same in groupby(own, lambda key: key.action)
        )

    exact = any_of(
        Q(of_kind(own), conditioning_type=kind) for kind, own in groupby(keys, lambda key: key.kind)
    )
    if connections[settings.BOT_ALIAS].vendor != "sqlite":
        return exact
    # Says nothing new, but without it SQLite scans the lineage rather than follow the OR.
    _, kinds, actions, reasons = map(set, zip(*keys, strict=True))
    return exact & Q(conditioning_type__in=kinds, action_key__in=actions, reason_normalized__in=reasons)


def rows_in_groups(server: Server, keys: Iterable[GroupKey]) -> list[Row]:
    found: list[Row] = []
    for chunk in chunks(keys):
        found += read_rows(server_rows(server).filter(in_groups(chunk)))
    return found


def load_groups(server: Server, keys: Iterable[GroupKey]) -> list[Group]:
    """Whole groups, in the bot's order."""
    return group_rows(rows_in_groups(server, keys))


def groups_to_show(server: Server, keys: Iterable[GroupKey]) -> list[Group]:
    """Whole groups, with no time but each one's own: converting every row's would slow a crowded block."""
    columns = [Value(None, TextField()) if name.endswith("_at") else name for name in ROW_COLUMNS]
    members: dict[tuple[Any, ...], list[tuple[Any, ...]]] = defaultdict(list)
    for chunk in chunks(keys):
        rows = ConditioningRow.objects.filter(in_groups(chunk), server_id=server.pk)
        for values in rows.values_list(*columns, *_actor_columns(), as_stored("updated_at")):
            members[values[1:5]].append(values)
    zone, groups = connections[settings.BOT_ALIAS].timezone, []
    for found in members.values():
        # In Python, because SQLite would scan the lineage to get this order from an index.
        found.sort(key=lambda values: (values[-1] is None, values[-1] or 0, values[0]), reverse=True)
        first, *rest = [Row._make(values[:-1]) for values in found]
        groups.append(Group.of([first._replace(updated_at=in_zone(found[0][-1], zone)), *rest]))
    return groups


def keys_of(rows: QuerySet[ConditioningRow], row_ids: Iterable[int]) -> set[GroupKey]:
    """Pages and the API name a group by the id of any of its rows. Ids outside `rows` are ignored."""
    return {
        GroupKey(*key)
        for chunk in chunks(row_ids)
        for key in rows.filter(pk__in=chunk).values_list(*KEY_COLUMNS)
    }


# A subquery for each key, ordered by the unique index's last column, so that it is always one probe of that
# index. The ORM can only ask for a join, which scans the lineage when statistics are stale, as in an import.
_FIND_IDS = """
    SELECT (SELECT conditioning_id FROM conditioning_history
            WHERE server_id = wanted.column1 AND persona_lineage_id = wanted.column2
              AND conditioning_type = wanted.column3 AND action_key = wanted.column4
              AND reason_normalized = wanted.column5 AND {actor} BETWEEN wanted.column6 AND wanted.column6
            ORDER BY {actor} LIMIT 1)
    FROM (VALUES {values}) AS wanted
"""


def ids_by_key(server: Server, keys: Sequence[RowKey]) -> list[int]:
    """The ids of those rows that exist."""
    found: list[int] = []
    for column, wanted in (
        ("user_id", [(server.pk, *key.group, key.user_id) for key in keys if key.user_id is not None]),
        (
            "actor_persona_id",
            [(server.pk, *key.group, key.persona_id) for key in keys if key.user_id is None],
        ),
    ):
        for chunk in chunks(wanted):
            values = ", ".join(["(%s, %s, %s, %s, %s, %s)"] * len(chunk))
            with connections[settings.BOT_ALIAS].cursor() as cursor:
                cursor.execute(_FIND_IDS.format(actor=column, values=values), [v for k in chunk for v in k])
                found += [pk for (pk,) in cursor.fetchall() if pk is not None]
    return found


def rows_by_key(server: Server, keys: Sequence[RowKey]) -> dict[RowKey, Row]:
    """Those of the rows that exist, without their actors' names."""
    return {
        row.key: row
        for ids in chunks(ids_by_key(server, keys))
        for row in read_bare_rows(ConditioningRow.objects.filter(pk__in=ids))
    }
