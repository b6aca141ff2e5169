"""Locks and writes on the bot's tables, inside a batch's transaction.

No row lock is ever waited for. Whoever waits while holding a lock can deadlock, and PostgreSQL might choose
the bot as the victim.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import psycopg
from django import db
from django.conf import settings
from django.db import connections, router, transaction
from django.db.models import F, Model
from django.utils.translation import gettext as _

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import BotUser, ConditioningRow, Persona, Server
from conditioning_admin.bot.refs import Referable
from conditioning_admin.bot.rows import ROW_COLUMNS, chunks, ids_by_key, read_bare_rows
from conditioning_admin.errors import BotDatabaseError, Busy
from conditioning_admin.ledger.moves import Edit
from conditioning_admin.prompt.rows import Row, RowKey

_OUR_LOCKS = int.from_bytes(b"cadm")
_TABLE_ID = "'conditioning_history'::regclass::oid"


class ServerIsTaken(db.OperationalError):
    """Another of our own writers has kept the server's lock for longer than we wait."""


@contextmanager
def ours_then_the_bots() -> Iterator[None]:
    """Opens a transaction on each database. At the end ours commits, and then the bot's.

    Ours also begins first, so that waiting for SQLite's one writer never keeps the bot from a row.
    Standalone, there is only one.
    """
    with ExitStack() as ours:
        if not settings.ATTACHED:
            _begin(ours)
            yield
            return
        connections[settings.BOT_ALIAS].ensure_connection()
        _begin(ours)
        if db.connection.vendor == "postgresql":
            sql.execute_own("SET LOCAL lock_timeout = '200ms'", [])
        with transaction.atomic(settings.BOT_ALIAS, durable=True):
            yield
            ours.close()


def _begin(ours: ExitStack) -> None:
    try:
        ours.enter_context(transaction.atomic(durable=True))
    except db.OperationalError as error:
        if getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise _own_database_is_busy() from error
        raise


def _own_database_is_busy() -> Busy:
    return Busy(_("The dashboard's own database is busy. Try again in a moment."))


def another_change_is_under_way() -> Busy:
    return Busy(_("Another change to this server is under way. Try again in a moment."))


def refusal_for(contention: db.Error) -> Busy:
    """Says who was in the way."""
    if isinstance(contention, ServerIsTaken):
        return another_change_is_under_way()
    if isinstance(contention, BotDatabaseError | db.IntegrityError):
        return Busy(_("The bot is busy with this feedback. Try again in a moment."))
    return _own_database_is_busy()


def is_contention(error: db.Error) -> bool:
    """A row was locked, or someone else inserted the same key first. Trying again sees their work."""
    lost_race = psycopg.errors.LockNotAvailable | psycopg.errors.UniqueViolation
    return isinstance(error.__cause__, lost_race | psycopg.errors.DeadlockDetected)


def lock_server(server_id: int) -> str:
    """Keeps our other writers from this server until the transaction ends, and returns `table_id`.

    This lock is waited for, since nothing else is held yet and the bot never takes it. SQLite has one writer
    anyway.
    """
    if sql.is_sqlite():
        return ""
    try:
        lock = "pg_advisory_xact_lock(%s::integer, %s::integer)"
        return str(sql.execute(f"SELECT {_TABLE_ID}, {lock}", [_OUR_LOCKS, server_id])[0][0])
    except db.OperationalError as error:
        if is_contention(error):
            raise ServerIsTaken(*error.args) from error.__cause__
        raise


def table_id() -> str | None:
    """PostgreSQL's id for the table of rows, which a restore changes. None while one is under way."""
    # A dump makes indexes after it has loaded the data.
    unique_index = f"SELECT 1 FROM pg_index WHERE indrelid = {_TABLE_ID} AND indisunique AND NOT indisprimary"
    found = sql.execute(f"SELECT {_TABLE_ID} WHERE EXISTS ({unique_index})")
    return str(found[0][0]) if found else None


def hold(model: type[Referable], ids: Iterable[int | None]) -> None:
    """Keeps what new rows will refer to from being deleted. SQLite has one writer, so needs nothing."""
    wanted = list({pk for pk in ids if pk is not None})
    if wanted and not sql.is_sqlite():
        table, key = model._meta.db_table, model._meta.pk.column
        sql.execute(f"SELECT 1 FROM {table} WHERE {key} = ANY(%s) FOR KEY SHARE NOWAIT", [wanted])


def hold_parents(server: Server, rows: Sequence[Row]) -> None:
    if rows:
        hold(Server, [server.pk])
        hold(BotUser, (row.user_id for row in rows))
        hold(Persona, (row.persona_id for row in rows))


def lock_rows(server: Server, rows: Collection[Row]) -> dict[RowKey, Row]:
    """Locks whichever rows have these rows' keys now. Their ids spare most of the look-ups by key."""

    def lock(ids: Collection[int]) -> dict[RowKey, Row]:
        if not ids:
            return {}
        # After a restore of the bot, an id that we saw can belong to another server's row. Adding 0 keeps
        # the database on the primary key, and away from the index of the server's rows.
        locked = ConditioningRow.objects.filter(pk__in=ids).alias(home=F("server_id") + 0)
        locked = locked.filter(home=server.pk).order_by("pk").select_for_update(nowait=True, of=["self"])
        return {row.key: row for row in read_bare_rows(locked)}

    keys = {row.key for row in rows}
    found = lock({row.id for row in rows if row.id})
    found |= lock(ids_by_key(server, list(keys - found.keys())))
    return {key: row for key, row in found.items() if key in keys}


def write_rows(server: Server, edits: Sequence[Edit]) -> dict[RowKey, int]:
    """Each edit's `before` is a row that this transaction has locked. Returns the ids that are new."""
    # Replace a row rather than update it: the bot's trigger would overwrite updated_at.
    if old_ids := [edit.before.id for edit in edits if edit.before]:
        placeholders = sql.placeholders_for(old_ids)
        sql.execute(f'DELETE FROM "conditioning_history" WHERE conditioning_id IN ({placeholders})', old_ids)

    # A reworded row keeps its id, so both wordings can claim it. The row that stays comes first.
    rows = [edit.after for edit in sorted(edits, key=lambda edit: edit.is_addition) if edit.after]
    wanted = {row.id for row in rows if row.id}
    free = wanted.intersection(old_ids) | _usable_ids(wanted.difference(old_ids))
    keeping: list[Row] = []
    new: list[Row] = []
    for row in rows:
        (keeping if row.id in free else new).append(row)
        free.discard(row.id or 0)
    with_id, without_id = ("server_id", *ROW_COLUMNS), ("server_id", *ROW_COLUMNS[1:])
    insert(ConditioningRow, with_id, [(server.pk, row.id, *_values(row)) for row in keeping])
    ids = insert(ConditioningRow, without_id, [(server.pk, *_values(row)) for row in new])
    return {row.key: row_id for row, row_id in zip(new, ids, strict=True)}


def _values(row: Row) -> list[object]:
    """In the order of `ROW_COLUMNS`, without the id."""
    zone = sql.bot_zone()
    times = [
        sql.wall_clock(time, zone).replace("T", " ") or None for time in (row.created_at, row.updated_at)
    ]
    return [*row[1:8], *times, row.user_id, row.persona_id]


def insert(model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[object]]) -> list[int]:
    """Returns the ids. `bulk_create` takes several times as long as the database does."""
    table, names = model._meta.db_table, ", ".join(f'"{column}"' for column in columns)
    key = model._meta.pk.column
    connection = connections[router.db_for_write(model)]
    ids = []
    for chunk in chunks(rows):
        if connection.vendor == "postgresql":
            source = f'SELECT {names} FROM json_populate_recordset(NULL::"{table}", %s)'
            parameters = [sql.as_json([dict(zip(columns, row, strict=True)) for row in chunk])]
        else:
            placeholders, parameters = sql.values_list(chunk)
            source = f"VALUES {placeholders}"
        statement = f'INSERT INTO "{table}" ({names}) {source} RETURNING {key}'
        ids += [row_id for (row_id,) in sql.execute(statement, parameters, connection.alias)]
    return ids


def _usable_ids(ids: set[int]) -> set[int]:
    if not ids:
        return set()
    free = ids - set(ConditioningRow.objects.filter(pk__in=ids).values_list("pk", flat=True))
    if sql.is_sqlite():
        return free
    # An id that the sequence has yet to reach would make one of the bot's own inserts fail.
    [(reached,)] = sql.execute(
        "SELECT pg_sequence_last_value(pg_get_serial_sequence('conditioning_history', 'conditioning_id'))"
    )
    return {pk for pk in free if pk <= (reached or 0)}
