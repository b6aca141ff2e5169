"""Catches up with the bot's database: which pending batches it committed, and whether it was restored.

After a restore of either database, the bot's table wins: what it may hold is no longer set aside too.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from enum import Enum, auto
from functools import partial
from itertools import chain
from pathlib import Path

from django import db
from django.conf import settings
from django.db import transaction
from django.db.models import Q

from conditioning_admin import signals
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import read_bare_rows, rows_by_key, server_rows
from conditioning_admin.bot.sql import bot_zone, execute, wall_clock
from conditioning_admin.ledger import held_rows, log_lines, pin_list, queries, tables
from conditioning_admin.ledger.flags import Flag
from conditioning_admin.ledger.log import Written, record_event, save_batch
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import RECONCILED, Batch, Change, HeldRow, Kind, Pin, SavedMove
from conditioning_admin.ledger.moves import HELD, OUTSIDE, TABLE, Edit, Move, instant, net_edits, same
from conditioning_admin.ledger.queries import ONLY_KEYS, Saved, by_stored_key, key_of, rewordings_among
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.pinning import has_pin
from conditioning_admin.prompt.rows import GroupKey, Row

# Transaction ids can be reused after a crash. When only a backend crashed the start time stays the same,
# but recovery resets the statistics.
_EPOCH = """concat(extract(epoch FROM pg_postmaster_start_time()), '/',
                   (SELECT extract(epoch FROM stats_reset) FROM pg_stat_bgwriter))"""
_NO_TABLE = "0"
_REWORDINGS = """
    SELECT DISTINCT server_disc_id, server_ref, actor_ref, lineage, old_key, key
    FROM conditioning_admin_savedmove
    JOIN conditioning_admin_batch AS batch ON batch.id = batch_id
    JOIN conditioning_admin_change AS made ON made.id = batch.change_id WHERE old_key IS NOT NULL
"""


class Evidence(Enum):
    """What one row says about whether its edit was written."""

    WRITTEN = auto()
    NOT_WRITTEN = auto()
    PROBABLY_WRITTEN = auto()
    PROBABLY_NOT_WRITTEN = auto()
    NONE = auto()


def current_transaction() -> tuple[str, str]:
    """The id of the open transaction on the bot's database, and the epoch in which that id is unique."""
    [(transaction_id, epoch)] = execute(f"SELECT pg_current_xact_id()::text, {_EPOCH}")
    return transaction_id, epoch


def settle(server_disc_id: str | None = None) -> None:
    """Settles the pending batches of one server, or of all. One that is still being written is left."""
    if not settings.ATTACHED:
        return
    pending = Batch.objects.filter(pending=True)
    if server_disc_id is not None:
        pending = pending.filter(change__server_disc_id=server_disc_id)
    for batch in pending.select_related("change").order_by("pk"):
        judge = partial(_judge_by_rows, batch)
        committed = has_committed(batch.transaction_id, batch.database_epoch, judge)
        if committed is None:
            continue
        if committed:
            mark_written(batch, list(queries.read(batch.moves.order_by("pk"))))
        else:
            pending.filter(pk=batch.pk).delete()


def mark_written(batch: Batch, moves: Sequence[Saved]) -> None:
    """Ends a batch's time as pending, and completes it. Only the first caller has any effect."""
    with transaction.atomic():
        if Batch.objects.filter(pk=batch.pk, pending=True).update(pending=False):
            complete(batch, moves)


def complete(batch: Batch, moves: Sequence[Saved]) -> None:
    """Does to our own tables what follows from a batch having been written."""
    change = batch.change
    held_rows.apply_moves(change, moves)
    ended_pins = _list_pins(change, moves)
    if change.source == Source.RULE:
        # Here, since no later probe can find a held row again if the worker is killed.
        signals.rows_held.send(None, change=change, moves=moves)
        for pin in ended_pins:
            signals.pin_ended.send(None, pin=pin)
    if batch.line and batch.line != change.line:
        summary = log_lines.for_programs(batch.line)
        Change.objects.filter(pk=change.pk).update(summary=summary, line=batch.line)


def _list_pins(change: Change, moves: Sequence[Saved]) -> list[Pin]:
    """Returns the pins that have ended."""
    ended: dict[GroupKey, Pin] = {}
    for saved in moves:
        row = saved.move.row
        if saved.move.target != TABLE or not saved.move.given.changes_only_pin:
            continue
        if has_pin(row):
            pin_list.record(change.server_disc_id, change.server_ref, row, saved.actor_ref)
            ended.pop(row.group_key, None)
        else:
            listed = Pin.objects.filter(server_ref=change.server_ref, key=key_of(row, saved.actor_ref))
            ended |= {pin.group_key: pin for pin in listed}
            listed.delete()
    return list(ended.values())


def has_committed(transaction_id: str, epoch: str, judge: Callable[[], bool | None]) -> bool | None:
    """None when it is too early to say. `judge` looks at the rows, when the id cannot be trusted."""
    [(current_epoch,)] = execute(f"SELECT {_EPOCH}")
    try:
        with transaction.atomic(settings.BOT_ALIAS):
            [(status,)] = execute("SELECT pg_xact_status(%s::xid8)", [transaction_id])
    except db.DataError:  # The id is in the future: the database has lost it.
        status = None
    if status == "in progress":
        return None
    if status is None or current_epoch != epoch:
        return judge()
    return bool(status == "committed")


def _judge_by_rows(batch: Batch) -> bool | None:
    """Whether the bot's rows look as if the batch was written. None while the server is missing."""
    server = refs.current_server(batch.change.server_disc_id, batch.change.server_ref)
    if server is None:
        return None  # The bot may be in the middle of a restore.
    if saved_flags := list(batch.flags.all()):
        return any(Flag.of(saved).read() == saved.value for saved in saved_flags)

    edits = net_edits(TABLE, [saved.move for saved in queries.read(batch.moves.order_by("pk"))])
    current = rows_by_key(server, [edit.key for edit in edits])
    found = Counter(_evidence(edit, current.get(edit.key)) for edit in edits)
    if found[Evidence.WRITTEN] != found[Evidence.NOT_WRITTEN]:
        return found[Evidence.WRITTEN] > found[Evidence.NOT_WRITTEN]
    # A tie counts as written, which keeps the saved rows.
    return found[Evidence.PROBABLY_WRITTEN] >= found[Evidence.PROBABLY_NOT_WRITTEN]


def _evidence(edit: Edit, current: Row | None) -> Evidence:
    """The bot may have repeated the row since, and someone may have deleted it in Discord."""
    if current is None:
        return _guess(edit)
    could_be_before = edit.before is not None and _is_descendant(current, edit.before)
    could_be_after = edit.after is not None and _is_descendant(current, edit.after)
    if could_be_after and not could_be_before:
        return Evidence.WRITTEN
    if could_be_before and not could_be_after:
        return Evidence.NOT_WRITTEN
    if Edit(edit.after, current).changes_nothing:
        return Evidence.WRITTEN
    if Edit(edit.before, current).changes_nothing:
        return Evidence.NOT_WRITTEN
    return _guess(edit)


def _is_descendant(current: Row, earlier: Row) -> bool:
    """Whether `current` is that very row, by its id too, perhaps repeated since."""
    if instant(current.created_at) != instant(earlier.created_at) or earlier.id not in (None, current.id):
        return False
    return current.times > earlier.times or same(current, earlier)


def _guess(edit: Edit) -> Evidence:
    """For when neither version of the row is there."""
    if edit.is_removal:
        return Evidence.PROBABLY_WRITTEN
    if edit.is_addition:
        return Evidence.PROBABLY_NOT_WRITTEN
    return Evidence.NONE


def before_a_restore(table_id: str) -> Q:
    """Selects the batches that await reconciling, as two ranges of an index."""
    return Q(table_id__gt="", table_id__lt=table_id) | Q(table_id__gt=table_id, table_id__lt=RECONCILED)


def reconcile_everything(replaced: Path | None = None) -> list[Change]:
    """For a restore that we cannot see. `replaced` is the SQLite file that a restore of ours replaced."""
    if not settings.ATTACHED:
        return []
    rewordings = _rewordings_in(replaced)
    servers = set(Batch.objects.values_list("change__server_disc_id", "change__server_ref").distinct())
    servers.update(rewordings)
    for model in (HeldRow, Pin):
        servers.update(model.objects.values_list("server_disc_id", "server_ref").distinct())
    with transaction.atomic():
        for server_id, server_ref in sorted(servers):
            summary = line("asked_to_reconcile")
            change = record_event(server_id, Kind.RECONCILE, Author.shell(), summary, server_ref=server_ref)
            batch = Batch.objects.create(change=change, size=0, pending=False)
            for move in rewordings[server_id, server_ref]:
                move.batch = batch
            SavedMove.objects.bulk_create(rewordings[server_id, server_ref])
        Batch.objects.update(table_id=_NO_TABLE)
    return reconcile()


def _rewordings_in(replaced: Path | None) -> dict[tuple[str, str], list[SavedMove]]:
    """By server, moves of nothing that keep the rewordings known which the backup is too old for."""
    found = defaultdict(list)
    if replaced:
        with suppress(sqlite3.Error), closing(sqlite3.connect(replaced)) as database:  # It may be damaged.
            for server_id, server_ref, actor_ref, lineage, old_key, key in database.execute(_REWORDINGS):
                found[server_id, server_ref].append(
                    SavedMove(actor_ref=actor_ref, lineage=lineage, old_key=old_key, key=key, **ONLY_KEYS)
                )
    return found


def reconcile(server_disc_id: str | None = None) -> list[Change]:
    """Reconciles whichever servers need it, or only one. Also a job of the worker."""
    if not settings.ATTACHED or not (table_id := tables.table_id()):
        return []
    settle(server_disc_id)
    waiting = Batch.objects.filter(before_a_restore(table_id))
    if server_disc_id:
        waiting = waiting.filter(change__server_disc_id=server_disc_id)
    changes = []
    for server_id, server_ref in set(waiting.values_list("change__server_disc_id", "change__server_ref")):
        server = refs.current_server(server_id, server_ref)
        if server and (change := _reconcile(server, table_id)):
            changes.append(change)
    # Release 1.0.0 noted no id.
    if not server_disc_id and Batch.objects.filter(table_id="").exists():
        Batch.objects.filter(table_id="").update(table_id=table_id)
    return changes


def _reconcile(server: Server, table_id: str) -> Change | None:
    """Needs no lock on the bot's side: until it is done, `take_turn` lets no writer in."""
    server_ref = refs.ref_of(server)
    batches = Batch.objects.filter(change__server_ref=server_ref)
    if batches.filter(pending=True).exists():
        return None
    table = by_stored_key(read_bare_rows(server_rows(server)))
    dropped = _duplicates(server, table, table_id)
    with transaction.atomic():
        if not batches.filter(before_a_restore(table_id)).update(table_id=RECONCILED):
            return None  # Another process has just done it.
        batches.filter(table_id="").update(table_id=RECONCILED)
        lost_pins = [pin.pk for pin in pin_list.pins_of(server) if not has_pin(table.get(pin.key))]
        Pin.objects.filter(pk__in=lost_pins).delete()
        summary = line("reconciled", rows=len(dropped), count=len(lost_pins))
        fields = {"server_ref": server_ref, "planned": len(dropped)}
        change = record_event(
            server.server_disc_id, Kind.RECONCILE, Author.worker(), summary, "", "", **fields
        )
        batch = Batch(change=change, pending=False, table_id=table_id)
        save_batch(batch, Written(len(dropped), dropped), {row.lineage for row in table.values()})
        complete(batch, dropped)
    return change


def _duplicates(server: Server, table: dict[str, Row], table_id: str) -> list[Saved]:
    """The moves that drop each set-aside count that a row of the table may contain."""
    moves = queries.search(server)
    last_given: dict[str, str] = {}
    set_aside: dict[tuple[int, str], tuple[Saved, str]] = {}
    for saved in queries.read(moves.exclude(rows="").exclude(batch__table_id=table_id).order_by("pk")):
        move = saved.move
        key = key_of(move.row, saved.actor_ref)
        for row in filter(None, (*move.taken, *move.given)):
            last_given[key] = max(last_given.get(key, ""), pin_list.given_at(row))
        if move.target >= 0 or move.target == HELD:
            set_aside[move.target, key] = saved, last_given[key]

    rewordings = rewordings_among(moves)
    reworded = queries.related(table.keys() & chain(*rewordings), rewordings)
    zone = bot_zone()

    def may_be_in_the_table(key: str, given_at: str) -> bool:
        return key in reworded or (key in table and wall_clock(table[key].created_at, zone) <= given_at)

    dropped = []
    for account, times in queries.bins(server, {key for _place, key in set_aside}).items():
        if account in set_aside:
            (change_id, key), (saved, given_at) = account, set_aside[account]
            if may_be_in_the_table(key, given_at):
                move = Move(change_id, OUTSIDE, times, Edit(saved.move.row._replace(times=times), None))
                dropped.append(Saved(0, 0, saved.actor_ref, True, move))
    for held in HeldRow.objects.filter(server_ref=refs.ref_of(server)):
        given_at = set_aside[HELD, held.key][1] if (HELD, held.key) in set_aside else ""
        if may_be_in_the_table(held.key, max(given_at, pin_list.given_at(held.row))):
            move = Move(HELD, OUTSIDE, held.times, Edit(held.row, None), holding=held.holding)
            dropped.append(Saved(0, 0, held.actor_ref, True, move))
    return dropped
