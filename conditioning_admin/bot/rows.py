"""Reads conditioning rows, as `Row` values with their actors' names, and builds conditions on them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from django.conf import settings
from django.db.models import Case, F, Func, Max, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import BotTimeField, BotUser, ConditioningRow, SentName, Server, in_zone
from conditioning_admin.prompt import pinning
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, group_rows, grouped

Rows = QuerySet[ConditioningRow]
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
IS_PINNED = Q(updated_at__gte=pinning.PINNED_FROM, updated_at__lt=pinning.PINNED_UNTIL)
IS_CHOSEN = Q(updated_at__gte=pinning.CHOSEN_FROM, updated_at__lt=pinning.CHOSEN_UNTIL)
# Short enough for SQLite's limit on parameters, and for one statement to stay quick.
CHUNK = 2000

# One result for each blacklisted member, and one with no member if the server has turned nicknames off.
_PRIVACY = """
    SELECT user_disc_id FROM personalization_blacklist WHERE server_id = %s
    UNION ALL
    SELECT NULL FROM server_member_permissions_configs WHERE server_id = %s AND NOT personal_memories_enabled
"""


class Privacy(NamedTuple):
    allows_nicknames: bool
    blacklisted_ids: set[str]


def privacy_of(server: Server) -> Privacy:
    """Whose stored names the bot keeps out of this server's prompts. Every block asks, so it is in SQL."""
    member_ids = {member_id for (member_id,) in sql.execute(_PRIVACY, [server.pk, server.pk])}
    return Privacy(allows_nicknames=None not in member_ids, blacklisted_ids=member_ids - {None})


def stored_name(server: Any, user: str = "") -> Any:
    """An expression for a member's name. `user` is the path to the user, such as `user__`.

    Standalone, the name that this server's bot sent comes before the nickname that all servers share.
    """
    shared = F(f"{user}personalization__user_nickname")
    if settings.ATTACHED:
        return shared
    sent = SentName.objects.filter(server=server, user=OuterRef(f"{user}pk"))
    return Coalesce(Subquery(sent.values("name")), shared)


def stored_name_sql(server_column: str, user_column: str) -> str:
    """`stored_name`, for a statement that is written in SQL."""
    shared = f"(SELECT user_nickname FROM user_personalization_configs WHERE user_id = {user_column})"
    if settings.ATTACHED:
        return shared
    is_theirs = f"server_id = {server_column} AND user_id = {user_column}"
    return f"coalesce((SELECT name FROM conditioning_admin_sentname WHERE {is_theirs}), {shared})"


def named_users(server: Server, *tests: Any, **conditions: Any) -> list[tuple[int, str, str | None]]:
    """The serial id, member id and stored name of each user that the arguments select, as in `filter`."""
    users = BotUser.objects.annotate(name=stored_name(server.pk)).filter(*tests, **conditions)
    return list(users.values_list("pk", "user_disc_id", "name"))


class Actor(NamedTuple):
    """A member or a persona, by the bot's serial id. In a URL, `u12` or `p3`."""

    user_id: int | None
    persona_id: int | None

    def __str__(self) -> str:
        return f"p{self.persona_id}" if self.user_id is None else f"u{self.user_id}"

    @classmethod
    def of(cls, row: Row) -> "Actor":
        return cls(row.user_id, row.persona_id)

    @classmethod
    def parse(cls, text: str) -> "Actor":
        if not re.fullmatch("[up][0-9]{1,10}", text):
            raise ValueError(text)
        pk = int(text[1:])
        return cls(user_id=pk, persona_id=None) if text[0] == "u" else cls(user_id=None, persona_id=pk)

    @property
    def rows(self) -> Q:
        return Q(actor_persona_id=self.persona_id) if self.user_id is None else Q(user_id=self.user_id)


def chunks(items: Iterable[Item], size: int = CHUNK) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def among(rows: QuerySet[Any, Item], values: Iterable[object], column: str = "pk") -> Iterator[Item]:
    """Those whose `column` has one of the values, of which there may be more than one statement can take."""
    for chunk in chunks(values):
        yield from rows.filter(**{f"{column}__in": chunk})


def read_by_id(rows: Rows, ids: Iterable[int | None]) -> dict[int | None, Row]:
    return {row.id: row for chunk in chunks(ids) for row in read_rows(rows.filter(pk__in=chunk))}


def delete_among(rows: QuerySet[Any], values: Iterable[object], column: str = "pk") -> int:
    """Deletes those whose `column` has one of the values, a chunk at a time. Returns how many went."""
    return sum(rows.filter(**{f"{column}__in": chunk}).delete()[0] for chunk in chunks(values))


def erase_in_pieces(rows: QuerySet[Any]) -> None:
    """Like `rows.delete()`, but SQLite's one writer is never held for long."""
    delete_among(rows.model._default_manager.all(), list(rows.values_list("pk", flat=True)))


def server_rows(server: Server) -> Rows:
    return ConditioningRow.objects.filter(server_id=server.pk)


def read_rows(rows: Rows) -> list[Row]:
    """The rows, with each actor's id and stored name."""
    member_name = stored_name(OuterRef("server_id"), "user__")
    actor_name = Coalesce("actor_persona__persona_nickname", member_name)
    return list(map(Row._make, rows.values_list(*ROW_COLUMNS, "user__user_disc_id", actor_name)))


def read_bare_rows(rows: Rows) -> list[Row]:
    """The rows without their actors' ids and names, which saves the joins."""
    return [Row(*values) for values in rows.values_list(*ROW_COLUMNS)]


def any_of(conditions: Iterable[Q]) -> Q:
    """Joins conditions with OR. With none, it matches nothing, where an empty `Q` would match everything."""
    return Q(*conditions, _connector=Q.OR) or Q(pk__in=[])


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
    by_lineage = grouped((key.lineage, key) for key in sorted(keys))
    return any_of(Q(_in_lineage(own), persona_lineage_id=lineage) for lineage, own in by_lineage.items())


def _in_lineage(keys: list[GroupKey]) -> Q:
    reasons = grouped(((key.kind, key.action), key.normalized) for key in keys)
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
        results = sql.execute(statement, [*parameters, server.pk])
        zone = sql.bot_zone()
        for *gesture, created_at, updated_at, user_id, persona_id, member_id, actor_name in results:
            times = in_zone(created_at, zone), in_zone(updated_at, zone)
            rows.append(Row._make((*gesture, *times, user_id, persona_id, member_id, actor_name)))
    return rows


def load_groups(server: Server, keys: Iterable[GroupKey]) -> list[Group]:
    """Whole groups, in the bot's order."""
    return group_rows(rows_in_groups(server, keys))


def group_keys(rows: Rows) -> set[GroupKey]:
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
    by_members = [(*key.group, key.user_id) for key in keys if key.user_id is not None]
    by_personas = [(*key.group, key.persona_id) for key in keys if key.user_id is None]
    return _find_ids(server, "user_id", by_members) + _find_ids(server, "actor_persona_id", by_personas)


def _find_ids(server: Server, actor_column: str, keys: Sequence[Sequence[object]]) -> list[int]:
    ids = []
    for chunk in chunks(keys):
        wanted, parameters = sql.values_table(chunk, (*_KEY_TYPES, "integer"))
        statement = _FIND_IDS.format(actor=actor_column, keys=wanted)
        found = sql.execute(statement, [server.pk, *parameters])
        ids += [row_id for (row_id,) in found if row_id is not None]
    return ids


def rows_by_key(server: Server, keys: Sequence[RowKey]) -> dict[RowKey, Row]:
    """Those of the rows that exist, without their actors' names."""
    found: dict[RowKey, Row] = {}
    for ids in chunks(ids_by_key(server, keys)):
        found |= {row.key: row for row in read_bare_rows(ConditioningRow.objects.filter(pk__in=ids))}
    return found


class _WithoutShift(Func):
    template = "(%(expressions)s - interval '%(years)s years')"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # Django stores a time as text that starts with the year. SQLite's date functions drop microseconds.
        year = "substr('000' || (substr(%(expressions)s, 1, 4) - %(years)s), -4)"
        return self.as_sql(compiler, connection, template=f"({year} || substr(%(expressions)s, 5))")


def real_updated_at() -> Case:
    """An expression for a row's `updated_at` without a pin or a choice. Show, compare and sort by this."""
    return Case(
        When(updated_at__lt=pinning.CHOSEN_FROM, then=F("updated_at")),
        When(IS_CHOSEN, then=_WithoutShift("updated_at", years=1200)),
        When(updated_at=pinning.pinned_time(None), then=Value(None)),
        When(IS_PINNED, then=_WithoutShift("updated_at", years=4000)),
        default=F("updated_at"),
        output_field=BotTimeField(),
    )


def with_a_pinned_row(rows: Rows) -> set[GroupKey]:
    """The groups in which a pin has moved a row's time."""
    return group_keys(rows.filter(IS_PINNED))


def pinned_groups_in(rows: Rows) -> set[GroupKey]:
    """The groups for which `is_pinned_group` holds: no row comes before their pinned one."""
    pinned = with_a_pinned_row(rows)
    if not pinned:
        return pinned
    return pinned - group_keys(rows.filter(Q(updated_at=None) | Q(updated_at__gte=pinning.PINNED_UNTIL)))


def latest_member_ids(server: Server, limit: int) -> list[int]:
    """The serial ids of the members who gave feedback here last, the latest first."""
    from_members = server_rows(server).filter(user__isnull=False)
    by_member = from_members.values("user_id").alias(last=Max(real_updated_at()))
    latest = by_member.order_by(F("last").desc(nulls_last=True), "user_id")
    return list(latest.values_list("user_id", flat=True)[:limit])
