"""Conditioning rows as `Row` values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db.models import F, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from conditioning_admin.bot import sql
from conditioning_admin.bot.models_bot import ConditioningRow, Server
from conditioning_admin.bot.models_fields import in_zone
from conditioning_admin.bot.queries_nicknames import stored_name, stored_name_sql
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, group_rows

Item = TypeVar("Item")

KEY_COLUMNS = ("persona_lineage_id", "conditioning_type", "action_key", "reason_normalized")
"""In the order of `GroupKey`'s fields."""
_KEY_TYPES = ("bigint", "text", "text", "text")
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


def read_rows(rows: QuerySet[ConditioningRow]) -> list[Row]:
    """The rows, with each actor's id and stored name."""
    member_name = stored_name(OuterRef("server_id"), "user__")
    actor_name = Coalesce("actor_persona__persona_nickname", member_name)
    return list(map(Row._make, rows.values_list(*ROW_COLUMNS, "user__user_disc_id", actor_name)))


def read_bare_rows(rows: QuerySet[ConditioningRow]) -> list[Row]:
    """The rows without their actors' ids and names, which saves the joins."""
    return [Row(*values) for values in rows.values_list(*ROW_COLUMNS)]


def any_of(conditions: Iterable[Q]) -> Q:
    """Joins conditions with OR. With none, it matches nothing, where an empty `Q` would match everything."""
    listed = list(conditions)
    if not listed:
        return Q(pk__in=[])
    return Q(*listed, _connector=Q.OR)


def with_reason_among(reasons: Sequence[str]) -> Q:
    """Rows whose `reason_normalized` is one of these, however many they are."""
    if len(reasons) <= CHUNK:
        return Q(reason_normalized__in=reasons)
    # As one parameter, since SQLite limits their number.
    if sql.is_sqlite():
        listed = "SELECT value FROM json_each(%s)"
    else:
        listed = "SELECT json_array_elements_text(%s::json)"
    return Q(reason_normalized__in=RawSQL(listed, [sql.as_json(reasons)]))


def in_groups(keys: Iterable[GroupKey]) -> Q:
    """Rows of these groups. The condition follows the unique index's columns, so that both engines use it."""
    by_lineage: dict[int, list[GroupKey]] = defaultdict(list)
    for key in sorted(keys):
        by_lineage[key.lineage].append(key)
    conditions = []
    for lineage, own_keys in by_lineage.items():
        conditions.append(Q(_in_lineage(own_keys), persona_lineage_id=lineage))
    return any_of(conditions)


def _in_lineage(keys: list[GroupKey]) -> Q:
    reasons: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key in keys:
        reasons[key.kind, key.action].append(key.normalized)
    gestures = []
    for (kind, action), own in reasons.items():
        gestures.append(Q(with_reason_among(own), conditioning_type=kind, action_key=action))
    if not sql.is_sqlite():
        return any_of(gestures)
    # Says nothing new, but without it SQLite scans the lineage rather than follow the OR.
    hint = Q(
        with_reason_among([key.normalized for key in keys]),
        conditioning_type__in={key.kind for key in keys},
        action_key__in={key.action for key in keys},
    )
    return any_of(gestures) & hint


# Every block is read with this, and the ORM takes longer to compile it than the database to run it.
# Names come from subqueries because a join may read every user to save a few hundred probes.
_ROWS_IN_GROUPS = """
    SELECT h.conditioning_id, h.persona_lineage_id, h.conditioning_type, h.action_key, h.reason_normalized,
           h.reason_text, h.action_text, h.count, h.created_at, h.updated_at, h.user_id, h.actor_persona_id,
           (SELECT user_disc_id FROM users WHERE user_id = h.user_id),
           CASE WHEN h.user_id IS NULL
                THEN (SELECT persona_nickname FROM personas WHERE persona_id = h.actor_persona_id)
                ELSE {member_name} END
    FROM {keys} CROSS JOIN {group}
"""
_IS_WANTED = """
    server_id = %s AND persona_lineage_id = wanted.column1 AND conditioning_type = wanted.column2
    AND action_key = wanted.column3 AND reason_normalized = wanted.column4
"""
# Both forms probe the unique index once for each key, whatever the statistics say. SQLite never reorders a
# CROSS JOIN, and PostgreSQL is held to it by asking for that index's order.
_GROUP_ON_SQLITE = f"conditioning_history AS h WHERE {_IS_WANTED}"
_GROUP_ON_POSTGRESQL = f"""
    LATERAL (SELECT server_id, {", ".join(ROW_COLUMNS)} FROM conditioning_history
             WHERE {_IS_WANTED} ORDER BY user_id) AS h
"""


def rows_in_groups(server: Server, keys: Iterable[GroupKey]) -> list[Row]:
    """Every row of these groups, with its actor's id and stored name, in no order."""
    group = _GROUP_ON_SQLITE if sql.is_sqlite() else _GROUP_ON_POSTGRESQL
    member_name = stored_name_sql("h.server_id", "h.user_id")
    rows = []
    for chunk in chunks(set(keys)):
        wanted, parameters = sql.values_table(chunk, _KEY_TYPES)
        statement = _ROWS_IN_GROUPS.format(keys=wanted, group=group, member_name=member_name)
        rows += _as_rows(sql.fetch(statement, [*parameters, server.pk]))
    return rows


def _as_rows(results: list[tuple[Any, ...]]) -> list[Row]:
    zone = sql.time_zone()
    rows = []
    for *gesture, created_at, updated_at, user_id, persona_id, member_id, actor_name in results:
        times = in_zone(created_at, zone), in_zone(updated_at, zone)
        rows.append(Row._make((*gesture, *times, user_id, persona_id, member_id, actor_name)))
    return rows


def load_groups(server: Server, keys: Iterable[GroupKey]) -> list[Group]:
    """Whole groups, in the bot's order."""
    return group_rows(rows_in_groups(server, keys))


def keys_of(rows: QuerySet[ConditioningRow], row_ids: Iterable[int]) -> set[GroupKey]:
    """The groups that the rows with these ids belong to. Ids outside `rows` are ignored."""
    keys: set[GroupKey] = set()
    for chunk in chunks(row_ids):
        keys |= group_keys(rows.filter(pk__in=chunk))
    return keys


def group_keys(rows: QuerySet[ConditioningRow]) -> set[GroupKey]:
    """The groups that these rows belong to."""
    return set(map(GroupKey._make, rows.values_list(*KEY_COLUMNS)))


# A subquery for each key, ordered by the unique index's last column, so that it is always one probe of that
# index. The ORM can only ask for a join, which scans the lineage when statistics are stale, as in an import.
_FIND_IDS = """
    SELECT (SELECT conditioning_id FROM conditioning_history
            WHERE server_id = %s AND persona_lineage_id = wanted.column1
              AND conditioning_type = wanted.column2 AND action_key = wanted.column3
              AND reason_normalized = wanted.column4 AND {actor} BETWEEN wanted.column5 AND wanted.column5
            ORDER BY {actor} LIMIT 1)
    FROM {keys}
"""


def ids_by_key(server: Server, keys: Sequence[RowKey]) -> list[int]:
    """The ids of those rows that exist."""
    by_members, by_personas = [], []
    for key in keys:
        if key.user_id is None:
            by_personas.append((*key.group, key.persona_id))
        else:
            by_members.append((*key.group, key.user_id))
    return _find_ids(server, "user_id", by_members) + _find_ids(server, "actor_persona_id", by_personas)


def _find_ids(server: Server, actor_column: str, keys: Sequence[Sequence[object]]) -> list[int]:
    ids = []
    for chunk in chunks(keys):
        wanted, parameters = sql.values_table(chunk, (*_KEY_TYPES, "integer"))
        statement = _FIND_IDS.format(actor=actor_column, keys=wanted)
        for (row_id,) in sql.fetch(statement, [server.pk, *parameters]):
            if row_id is not None:
                ids.append(row_id)
    return ids


def rows_by_key(server: Server, keys: Sequence[RowKey]) -> dict[RowKey, Row]:
    """Those of the rows that exist, without their actors' names."""
    found = {}
    for ids in chunks(ids_by_key(server, keys)):
        for row in read_bare_rows(ConditioningRow.objects.filter(pk__in=ids)):
            found[row.key] = row
    return found
