"""Locks and writes on the bot's tables, inside a batch's transaction.

No row lock is ever waited for. Whoever waits while holding a lock can deadlock, and PostgreSQL might choose
the bot as the victim.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.conf import settings
from django.db import OperationalError, connections
from django.db.models import F

from conditioning_admin.models.bot import BotUser, ConditioningRow, Persona, Server
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries.refs import Subject
from conditioning_admin.queries.rows import ids_by_key, read_bare_rows
from conditioning_admin.services.changes.plans import Edit
from conditioning_admin.services.changes.transactions import ServerIsTaken, is_contention

_OUR_LOCKS = int.from_bytes(b"cadm")


def execute(sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    with connections[settings.BOT_ALIAS].cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall()) if cursor.description else []


def is_postgresql() -> bool:
    return connections[settings.BOT_ALIAS].vendor == "postgresql"


def lock_server(server_id: int) -> None:
    """Keeps our other writers from this server until the transaction ends. SQLite has one writer anyway.

    This lock is waited for, since nothing else is held yet and the bot never takes it.
    """
    if not is_postgresql():
        return
    try:
        execute("SELECT pg_advisory_xact_lock(%s::integer, %s::integer)", [_OUR_LOCKS, server_id])
    except OperationalError as error:
        if is_contention(error):
            raise ServerIsTaken(*error.args) from error.__cause__
        raise


def table_id() -> str:
    """PostgreSQL's id for the table of rows, which changes when a backup is restored."""
    [(found,)] = execute("SELECT 'conditioning_history'::regclass::oid::text")
    return str(found)


def hold(model: type[Subject], ids: Iterable[int | None]) -> None:
    """Keeps what new rows will refer to from being deleted. SQLite has one writer, so needs nothing."""
    wanted = list({pk for pk in ids if pk is not None})
    if wanted and is_postgresql():
        table, key = model._meta.db_table, model._meta.pk.column
        execute(f"SELECT 1 FROM {table} WHERE {key} = ANY(%s) FOR KEY SHARE NOWAIT", [wanted])


def hold_parents(server: Server, rows: Sequence[Row]) -> None:
    if rows:
        hold(Server, [server.pk])
        hold(BotUser, (row.user_id for row in rows))
        hold(Persona, (row.persona_id for row in rows))


def lock_rows(server: Server, keys: Sequence[RowKey], last_seen: Collection[int] = ()) -> dict[RowKey, Row]:
    """`last_seen` are ids that these rows had, which spares most of the look-ups by key."""

    def lock(ids: Collection[int]) -> dict[RowKey, Row]:
        # After a restore of the bot, an id that we saw can belong to another server's row. Adding 0 keeps
        # the database on the primary key, and away from the index of the server's rows.
        rows = ConditioningRow.objects.filter(pk__in=ids)
        rows = rows.alias(home=F("server_id") + 0).filter(home=server.pk)
        locked = read_bare_rows(rows.order_by("pk").select_for_update(nowait=True, of=["self"]))
        return {row.key: row for row in locked}

    found = lock(last_seen)
    missing = [key for key in keys if key not in found]
    return found | lock(ids_by_key(server, missing))


def write_rows(server: Server, edits: Sequence[Edit]) -> None:
    """Each edit's `before` is a row that this transaction has locked."""
    # Replace a row rather than update it: the bot's trigger would overwrite updated_at.
    ConditioningRow.objects.filter(pk__in=[edit.before.id for edit in edits if edit.before]).delete()
    added = [edit.after for edit in edits if edit.after]
    usable = _usable_ids([row.id for row in added if row.id is not None])
    ConditioningRow.objects.bulk_create(_instance(server, row, row.id in usable) for row in added)


def _instance(server: Server, row: Row, keeps_id: bool) -> ConditioningRow:
    return ConditioningRow(
        conditioning_id=row.id if keeps_id else None,
        server_id=server.pk,
        persona_lineage_id=row.lineage,
        conditioning_type=row.kind,
        action_key=row.action,
        reason_normalized=row.normalized,
        reason_text=row.reason,
        action_text=row.food,
        count=row.times,
        created_at=row.created_at,
        updated_at=row.updated_at,
        user_id=row.user_id,
        actor_persona_id=row.persona_id,
    )


def _usable_ids(ids: list[int]) -> set[int]:
    if not ids:
        return set()
    free = set(ids) - set(ConditioningRow.objects.filter(pk__in=ids).values_list("pk", flat=True))
    if not is_postgresql():
        return free
    # An id that the sequence has yet to reach would make one of the bot's own inserts fail.
    [(reached,)] = execute(
        "SELECT pg_sequence_last_value(pg_get_serial_sequence('conditioning_history', 'conditioning_id'))"
    )
    return {pk for pk in free if pk <= (reached or 0)}
