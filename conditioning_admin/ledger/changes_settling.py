"""Finds out whether a pending batch's transaction committed, and completes or drops its record."""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial

from django import db
from django.conf import settings
from django.db import transaction

from conditioning_admin.alerts import events
from conditioning_admin.bot import refs
from conditioning_admin.bot.rows import rows_by_key
from conditioning_admin.ledger import changes_pin_table, log_lines, queries, side_tables
from conditioning_admin.ledger.flags import Flag
from conditioning_admin.ledger.models import Batch, Change, Source
from conditioning_admin.ledger.models_pins import Pin
from conditioning_admin.ledger.moves import TABLE, Edit, instant, net_edits, same
from conditioning_admin.ledger.queries import Saved, key_of
from conditioning_admin.ledger.tables import execute
from conditioning_admin.prompt.pinning import has_pin
from conditioning_admin.prompt.rows import GroupKey, Row

# Transaction ids can be reused after a crash. When only a backend crashed the start time stays the same,
# but recovery resets the statistics.
_EPOCH = """concat(extract(epoch FROM pg_postmaster_start_time()), '/',
                   (SELECT extract(epoch FROM stats_reset) FROM pg_stat_bgwriter))"""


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
    side_tables.apply_moves(change, moves)
    ended_pins = _list_pins(change, moves)
    if change.source == Source.RULE:
        # Here, since no later probe can find a held row again if the worker is killed.
        events.held_by_change(change, moves)
        for pin in ended_pins:
            events.pin_ended(pin)
    if batch.line and batch.line != change.line:
        Change.objects.filter(pk=change.pk).update(
            summary=log_lines.for_programs(batch.line), line=batch.line
        )


def _list_pins(change: Change, moves: Sequence[Saved]) -> list[Pin]:
    """Returns the pins that have ended."""
    ended: dict[GroupKey, Pin] = {}
    for saved in moves:
        row = saved.move.row
        if saved.move.target != TABLE or not saved.move.given.changes_only_pin:
            continue
        if has_pin(row):
            changes_pin_table.record(change.server_disc_id, change.server_ref, row, saved.subject)
            ended.pop(row.group_key, None)
        else:
            listed = Pin.objects.filter(server_ref=change.server_ref, key=key_of(row, saved.subject))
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
    keys = [edit.key for edit in edits]
    current = rows_by_key(server, keys)
    found: Counter[Evidence] = Counter()
    for edit in edits:
        found[_evidence(edit, current.get(edit.key))] += 1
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
    if _is_exactly(current, edit.after):
        return Evidence.WRITTEN
    if _is_exactly(current, edit.before):
        return Evidence.NOT_WRITTEN
    return _guess(edit)


def _is_descendant(current: Row, earlier: Row) -> bool:
    """Whether `current` is that very row, by its id too, perhaps repeated since."""
    if instant(current.created_at) != instant(earlier.created_at) or earlier.id not in (None, current.id):
        return False
    return current.times > earlier.times or same(current, earlier)


def _is_exactly(current: Row, version: Row | None) -> bool:
    return same(current, version) and has_pin(current) == has_pin(version)


def _guess(edit: Edit) -> Evidence:
    """For when neither version of the row is there."""
    if edit.is_removal:
        return Evidence.PROBABLY_WRITTEN
    if edit.is_addition:
        return Evidence.PROBABLY_NOT_WRITTEN
    return Evidence.NONE
