"""Writes the activity log, the ledger and the notices. All of it is in our own database."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from conditioning_admin.bot.queries_clock import bot_zone
from conditioning_admin.errors import Refused
from conditioning_admin.ledger import log_lines, tables
from conditioning_admin.ledger.models import Batch, Change, Kind, SavedFlag, SavedMove
from conditioning_admin.ledger.moves import TABLE
from conditioning_admin.ledger.queries import Saved, encoded, key_of
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules.models_watching import Notice

_MOVE_COLUMNS = (
    "batch_id",
    "subject",
    "lineage",
    "key",
    "old_key",
    "row_id",
    "source",
    "target",
    "times",
    "rows",
    "undoes",
    "is_counted",
)


@dataclass
class Written:
    """What one batch did."""

    size: int
    moves: Sequence[Saved] = ()
    flags: Sequence[SavedFlag] = ()
    summary: str | None = None
    """What the log should say once it is committed."""
    left_alone: int = 0


def require_writable() -> None:
    if settings.READ_ONLY:
        raise Refused(_("This dashboard is read-only. Its operator can turn READ_ONLY off."))


def new_change(server_disc_id: str, kind: Kind, author: Author, summary: str, **fields: object) -> Change:
    return Change(
        server_disc_id=server_disc_id,
        kind=kind,
        source=author.source,
        account=author.account,
        author_name=author.name,
        summary=str(summary),
        line=log_lines.stored(summary),
        **fields,
    )


def record_event(
    server_disc_id: str,
    kind: Kind,
    author: Author,
    summary: str,
    before: str = "",
    after: str = "",
    **fields: object,
) -> Change:
    """Logs something that happened in our own tables, and has nothing to undo."""
    change = new_change(server_disc_id, kind, author, summary, before=before, after=after, **fields)
    change.finished_at = change.created_at
    change.save()
    if kind in (Kind.RULE, Kind.SERVER, Kind.RECONCILE):
        Notice.objects.create(server_disc_id=server_disc_id)
    return change


def save_batch(batch: Batch, written: Written, lineages: Collection[int] = ()) -> None:
    """`lineages` are noticed beside those of the moves."""
    batch.size, batch.left_alone = written.size, written.left_alone
    if written.summary:
        batch.line = log_lines.stored(written.summary)
    batch.save()
    for flag in written.flags:
        flag.batch = batch
    SavedFlag.objects.bulk_create(written.flags)

    noticed = set(lineages)
    zone = bot_zone()
    lines = []
    for saved in written.moves:
        move, row, old_row = saved.move, saved.move.row, saved.move.source_row
        noticed |= {row.lineage, old_row.lineage}
        old_key = key_of(old_row, saved.subject) if old_row[1:5] != row[1:5] else None
        keys = row.lineage, key_of(row, saved.subject), old_key, old_row.id if move.source == TABLE else None
        what = move.source, move.target, move.times, encoded(move, zone), move.undoes
        lines.append((batch.pk, saved.subject, *keys, *what, saved.is_counted))
    tables.insert(SavedMove, _MOVE_COLUMNS, lines)
    Notice.objects.bulk_create(
        Notice(server_disc_id=batch.change.server_disc_id, lineage=lineage, at=batch.created_at, batch=batch)
        for lineage in noticed
    )
