"""Finds out whether a pending batch's transaction committed, and completes or drops its record."""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial

from django import db
from django.conf import settings
from django.db import transaction

from conditioning_admin import log_lines
from conditioning_admin.models.changes import Batch, Change, Entry, Source
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import refs
from conditioning_admin.queries.rows import rows_by_key
from conditioning_admin.services.alerts import events
from conditioning_admin.services.changes import flags, held_table, pin_table
from conditioning_admin.services.changes.entries import edit_of, is_blank
from conditioning_admin.services.changes.plans import Edit, has_pin, same
from conditioning_admin.services.changes.reversal import is_descendant
from conditioning_admin.services.changes.tables import execute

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
            mark_written(batch, list(batch.entries.all()))
        else:
            pending.filter(pk=batch.pk).delete()


def mark_written(batch: Batch, entries: Sequence[Entry]) -> None:
    """Ends a batch's time as pending, and completes it. Only the first caller has any effect."""
    with transaction.atomic():
        if Batch.objects.filter(pk=batch.pk, pending=True).update(pending=False):
            complete(batch, entries)


def complete(batch: Batch, entries: Sequence[Entry]) -> None:
    """Does to our own tables what follows from a batch having been written."""
    held_table.apply_entries(batch.change, entries)
    pin_table.apply_entries(batch.change, entries)
    if batch.change.source == Source.RULE:
        # Here, since no later probe can find a held row again if the worker is killed.
        events.held_by_change(batch.change, entries)
    if batch.line:
        summary = log_lines.for_programs(batch.line)
        Change.objects.filter(pk=batch.change_id).update(summary=summary, line=batch.line)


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
    entries = list(batch.entries.filter(is_held=False))
    if entries and flags.is_flag(entries[0]):
        return any(flags.holds(entry) for entry in entries)

    edits = [edit_of(entry) for entry in entries if not is_blank(entry)]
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
    could_be_before = edit.before is not None and is_descendant(current, edit.before)
    could_be_after = edit.after is not None and is_descendant(current, edit.after)
    if could_be_after and not could_be_before:
        return Evidence.WRITTEN
    if could_be_before and not could_be_after:
        return Evidence.NOT_WRITTEN
    if _is_exactly(current, edit.after):
        return Evidence.WRITTEN
    if _is_exactly(current, edit.before):
        return Evidence.NOT_WRITTEN
    return _guess(edit)


def _is_exactly(current: Row, version: Row | None) -> bool:
    return same(current, version) and has_pin(current) == has_pin(version)


def _guess(edit: Edit) -> Evidence:
    """For when neither version of the row is there."""
    if edit.is_removal:
        return Evidence.PROBABLY_WRITTEN
    if edit.is_addition:
        return Evidence.PROBABLY_NOT_WRITTEN
    return Evidence.NONE
