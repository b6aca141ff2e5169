"""The activity log. It needs the bot's database only to show saved text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from conditioning_admin.ledger.models import Batch, Change, ChangedPersona, SavedMove, Source

# A change that is still running commits a batch every second or so.
_SILENCE = timedelta(seconds=30)
_RECENT_CHANGES = 20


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
    left_alone: int = 0
    has_moved_back: bool = False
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


def changes_of(server_disc_id: str, person: str = "", persona: str = "", kind: str = "") -> QuerySet[Change]:
    """A server's changes that pass the log's filters, the newest first."""
    changes = Change.objects.filter(server_disc_id=server_disc_id).order_by("-pk")
    if person:
        changes = changes.filter(author_name=person)
    if persona:
        changes = changes.filter(personas__name=persona)
    if kind:
        changes = changes.filter(kind=kind)
    return changes


def change_with_token(server_disc_id: str, token: str) -> Change | None:
    """The change that a confirmation has just started, if it has."""
    if not token:
        return None
    for change in changes_of(server_disc_id).exclude(source=Source.RULE)[:_RECENT_CHANGES]:
        if change.progress_token == token:
            return change
    return None


def people_and_personas(server_disc_id: str) -> tuple[list[str], list[str]]:
    """The names that the log can be filtered by."""
    changes = Change.objects.filter(server_disc_id=server_disc_id)
    people = changes.values_list("author_name", flat=True).distinct()
    personas = ChangedPersona.objects.filter(change__in=changes).values_list("name", flat=True).distinct()
    return sorted(people, key=str.casefold), sorted(personas, key=str.casefold)


def moves_to_show(changes: Sequence[Change]) -> QuerySet[SavedMove]:
    return SavedMove.objects.filter(batch__change__in=changes, is_counted=True).order_by("pk")


def subjects_of(changes: Sequence[Change]) -> dict[int, list[str]]:
    """By change id, references to the actors whose rows it saved. Whoever has the most comes first."""
    moves = moves_to_show(changes).values_list("batch__change", "subject")
    subjects: dict[int, list[str]] = defaultdict(list)
    for change_id, subject, _rows in moves.annotate(rows=Count("pk")).order_by("-rows", "subject"):
        subjects[change_id].append(subject)
    return dict(subjects)


def progress_of(changes: Sequence[Change]) -> list[Progress]:
    """How far each change has come, in the order of `changes`."""
    batches = Batch.objects.filter(change__in=changes).values("change")
    totals = batches.annotate(
        written=Sum("size", filter=Q(pending=False), default=0),
        waiting=Count("pk", filter=Q(pending=True)),
        last=Max("created_at"),
    )
    by_change = {total["change"]: total for total in totals}
    undos = Batch.objects.filter(change__undoes__in=changes, pending=False).values_list("change__undoes")
    has_moves = Exists(SavedMove.objects.filter(batch=OuterRef("pk"), is_counted=True))
    sums = undos.annotate(rows=Sum("size"), left=Sum("left_alone"), moved=Count("pk", filter=Q(has_moves)))
    undone = {change_id: rest for change_id, *rest in sums}

    found = []
    for change in changes:
        if total := by_change.get(change.pk):
            rows, left_alone, moved = undone.get(change.pk, (0, 0, 0))
            progress = Progress(
                change,
                written=total["written"],
                pending=total["waiting"],
                undone=rows,
                last_batch_at=total["last"],
                left_alone=left_alone,
                has_moved_back=rows > left_alone or moved > 0,
            )
        else:
            progress = Progress(change, written=0, pending=0, undone=0, last_batch_at=None)
        found.append(progress)
    return found
