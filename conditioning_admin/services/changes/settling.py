"""Finds out whether a pending batch's transaction committed."""

from collections.abc import Callable
from functools import partial

from django import db
from django.conf import settings

from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Batch
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import refs
from conditioning_admin.queries.rows import rows_by_key
from conditioning_admin.services.changes import flags
from conditioning_admin.services.changes.entries import edit_of
from conditioning_admin.services.changes.plans import Edit, same
from conditioning_admin.services.changes.reversal import is_descendant
from conditioning_admin.services.changes.tables import execute

# Transaction ids can be reused after a crash. When only a backend crashed the start time stays the same,
# but recovery resets the statistics.
_EPOCH = """concat(extract(epoch FROM pg_postmaster_start_time()), '/',
                   (SELECT extract(epoch FROM stats_reset) FROM pg_stat_bgwriter))"""

_SURE, _LIKELY = 1_000_000, 1


def current_transaction() -> tuple[str, str]:
    [(transaction_id, epoch)] = execute(f"SELECT pg_current_xact_id()::text, {_EPOCH}")
    return transaction_id, epoch


def settle(server_disc_id: str | None = None) -> None:
    if not settings.ATTACHED:
        return
    pending = Batch.objects.filter(pending=True)
    if server_disc_id is not None:
        pending = pending.filter(change__server_disc_id=server_disc_id)
    for batch in pending.select_related("change"):
        committed = has_committed(batch.transaction_id, batch.database_epoch, partial(_judge_by_rows, batch))
        if committed:
            pending.filter(pk=batch.pk).update(pending=False)
        elif committed is not None:
            pending.filter(pk=batch.pk).delete()


def has_committed(transaction_id: str, epoch: str, judge: Callable[[], bool | None]) -> bool | None:
    """None when it is too early to say. `judge` looks at the rows, when the id cannot be trusted."""
    [(current_epoch,)] = execute(f"SELECT {_EPOCH}")
    try:
        [(status,)] = execute("SELECT pg_xact_status(%s::xid8)", [transaction_id])
    except db.DataError:  # The id is in the future: the database has lost it.
        status = None
    if status == "in progress":
        return None
    return bool(status == "committed") if status is not None and current_epoch == epoch else judge()


def _judge_by_rows(batch: Batch) -> bool | None:
    server = Server.objects.filter(server_disc_id=batch.change.server_disc_id).first()
    if server is None or refs.ref_of(server) != batch.change.server_ref:
        return None  # The bot may be in the middle of a restore.
    entries = list(batch.entries.all())
    if entries and flags.is_flag(entries[0]):
        return any(flags.holds(entry) for entry in entries)
    edits = [edit for edit in map(edit_of, entries) if edit.before or edit.after]
    current = rows_by_key(server, [edit.key for edit in edits])
    # With no evidence either way it counts as written, which keeps the saved rows.
    return sum(_evidence(edit, current.get(edit.key)) for edit in edits) >= 0


def _evidence(edit: Edit, current: Row | None) -> int:
    """Above zero if the edit was written, below if not. The bot may since have changed the row."""
    before, after = edit
    if current is None:
        return _LIKELY if after is None else -_LIKELY if before is None else 0
    # The bot's upsert keeps created_at and only raises the count.
    could_be_before, could_be_after = (
        row is not None and is_descendant(current, row) for row in (before, after)
    )
    if could_be_before != could_be_after:
        return _SURE if could_be_after else -_SURE
    if after is None or before is None:
        return _LIKELY if after is None else -_LIKELY
    return _SURE if same(current, after) else -_SURE if same(current, before) else 0
