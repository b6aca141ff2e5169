"""Writes and reads the activity log. It needs the bot's database only to show saved text."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.conf import settings
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.sql import bot_zone
from conditioning_admin.errors import Refused
from conditioning_admin.ledger import log_lines, tables
from conditioning_admin.ledger.models import Batch, Change, ChangedPersona, Kind, Notice, SavedFlag, SavedMove
from conditioning_admin.ledger.moves import TABLE
from conditioning_admin.ledger.queries import Saved, encoded, held_by, key_of
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.rows import grouped
from conditioning_admin.prompt.slots import PromptPersona

# A change that is still running commits a batch every second or so.
_SILENCE = timedelta(seconds=30)
_RECENT_CHANGES = 20
_MOVE_COLUMNS = (
    "batch_id",
    "actor_ref",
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
        old_key = key_of(old_row, saved.actor_ref) if old_row[1:5] != row[1:5] else None
        row_id = old_row.id if move.source == TABLE else None
        keys = row.lineage, key_of(row, saved.actor_ref), old_key, row_id
        what = move.source, move.target, move.times, encoded(move, zone), move.undoes
        lines.append((batch.pk, saved.actor_ref, *keys, *what, saved.is_counted))
    tables.insert(SavedMove, _MOVE_COLUMNS, lines)
    Notice.objects.bulk_create(
        Notice(server_disc_id=batch.change.server_disc_id, lineage=lineage, at=batch.created_at, batch=batch)
        for lineage in noticed
    )


def note_changes(lineages: Iterable[tuple[str, int]]) -> None:
    """Takes each lineage as its server's Discord id and its number."""
    waiting = [Notice(server_disc_id=server_id, lineage=number) for server_id, number in set(lineages)]
    Notice.objects.bulk_create(waiting, batch_size=2000)


class State(StrEnum):
    DONE = "done"
    UNCONFIRMED = "unconfirmed"
    UNFINISHED = "unfinished"
    INTERRUPTED = "interrupted"
    NOT_WRITTEN = "not_written"
    PARTLY_UNDONE = "partly_undone"
    UNDONE = "undone"
    LEFT_ALONE = "left_alone"
    """Its undo could take back none of its rows."""


@dataclass(frozen=True)
class Progress:
    """Worked out from a change's batches, so it is true even when the process that made them died."""

    change: Change
    written: int
    pending: int
    undone: int
    """The rows that an undo has dealt with, including those that it left alone."""
    last_batch_at: datetime | None
    left_alone: int
    has_moved_back: bool
    """An undo has taken something back, if only part of one row's count."""

    @property
    def taken_back(self) -> int:
        return self.undone - self.left_alone

    @property
    def is_running(self) -> bool:
        change = self.change
        if change.finished_at or change.stopped_at or self.written >= change.planned:
            return False
        return self.last_batch_at is not None and timezone.now() - self.last_batch_at <= _SILENCE

    @property
    def state(self) -> State:
        change = self.change
        if self.pending:
            return State.UNCONFIRMED
        if self.taken_back and self.taken_back >= self.written:
            return State.UNDONE
        if self.has_moved_back:
            return State.PARTLY_UNDONE
        if self.left_alone:
            return State.LEFT_ALONE
        if change.finished_at or self.written >= change.planned:
            return State.DONE
        if self.last_batch_at is None:
            return State.NOT_WRITTEN
        if self.is_running:
            return State.UNFINISHED
        return State.INTERRUPTED

    @property
    def can_undo(self) -> bool:
        is_open = self.written > self.undone and not self.pending
        return is_open and self.change.is_undoable_kind and not self.change.has_expired


def changes_of(server_disc_id: str, person: str = "", kind: str = "") -> QuerySet[Change]:
    """A server's changes that pass the log's filters, the newest first."""
    changes = Change.objects.filter(server_disc_id=server_disc_id).order_by("-pk")
    if person:
        changes = changes.filter(author_name=person)
    if kind:
        changes = changes.filter(kind=kind)
    return changes


def touching(server: Server, persona: PromptPersona, persona_refs: Collection[str]) -> Q:
    """Changes to a persona's feedback or switches, whatever it was called then."""
    moves = SavedMove.objects.filter(batch__change=OuterRef("pk"))
    flags = SavedFlag.objects.filter(batch__change=OuterRef("pk"))
    to_feedback = Q(Exists(moves.filter(lineage=persona.lineage)), server_ref=refs.ref_of(server))
    # Once what a change saved has expired, only the name is left.
    named = ChangedPersona.objects.filter(change=OuterRef("pk"), name=persona.name)
    by_name = Q(Exists(named), ~Exists(moves), ~Exists(flags))
    return to_feedback | Q(Exists(flags.filter(owner_ref__in=persona_refs))) | by_name


def concerning(actor_ref: str) -> Exists:
    return Exists(SavedMove.objects.filter(batch__change=OuterRef("pk"), actor_ref=actor_ref))


def about_rule(rule_id: int) -> Q:
    """Changes to the rule, what it held, and the decisions on that."""
    moves = SavedMove.objects.filter(held_by(rule_id), batch__change=OuterRef("pk"))
    of_held_feedback = Q(Exists(moves), kind__in=[Kind.HOLD, Kind.APPROVE, Kind.DISCARD])
    return Q(kind=Kind.RULE, line__values__id=rule_id) | of_held_feedback


def change_with_token(server_disc_id: str, token: str) -> Change | None:
    """The change that a confirmation has just started, if it has."""
    if not token:
        return None
    for change in changes_of(server_disc_id).exclude(source=Source.RULE)[:_RECENT_CHANGES]:
        if change.progress_token == token:
            return change
    return None


def authors_of(server_disc_id: str) -> list[str]:
    by_people = Change.objects.filter(server_disc_id=server_disc_id).exclude(source=Source.RULE)
    return sorted(by_people.values_list("author_name", flat=True).distinct(), key=str.casefold)


def moves_to_show(changes: Sequence[Change]) -> QuerySet[SavedMove]:
    return SavedMove.objects.filter(batch__change__in=changes, is_counted=True).order_by("pk")


def actor_refs_of(changes: Sequence[Change]) -> dict[int, list[str]]:
    """By change id, references to the actors whose rows it saved. Whoever has the most comes first."""
    moves = moves_to_show(changes).values_list("batch__change", "actor_ref")
    most_first = moves.annotate(rows=Count("pk")).order_by("-rows", "actor_ref")
    return dict(grouped((change_id, actor_ref) for change_id, actor_ref, _rows in most_first))


def progress_of(changes: Sequence[Change]) -> list[Progress]:
    """How far each change has come, in the order of `changes`."""
    batches = Batch.objects.filter(change__in=changes).values_list("change")
    totals = batches.annotate(
        written=Sum("size", filter=Q(pending=False), default=0),
        waiting=Count("pk", filter=Q(pending=True)),
        last=Max("created_at"),
    )
    by_change = {change_id: rest for change_id, *rest in totals}
    undos = Batch.objects.filter(change__undoes__in=changes, pending=False).values_list("change__undoes")
    has_moves = Exists(SavedMove.objects.filter(batch=OuterRef("pk"), is_counted=True))
    sums = undos.annotate(rows=Sum("size"), left=Sum("left_alone"), moved=Count("pk", filter=Q(has_moves)))
    undone = {change_id: rest for change_id, *rest in sums}

    found = []
    for change in changes:
        written, pending, last_batch_at = by_change.get(change.pk, (0, 0, None))
        rows, left_alone, moved = undone.get(change.pk, (0, 0, 0))
        has_moved_back = rows > left_alone or moved > 0
        found.append(Progress(change, written, pending, rows, last_batch_at, left_alone, has_moved_back))
    return found
