"""The activity log. It needs the bot's database only to show saved text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import Count, Max, Q, QuerySet, Sum
from django.utils import timezone

from conditioning_admin.models.changes import Batch, Change, ChangedPersona, Kind

# A change that is still running commits a batch every second or so.
_SILENCE = timedelta(seconds=30)


class State(StrEnum):
    DONE = "done"
    UNCONFIRMED = "unconfirmed"
    UNFINISHED = "unfinished"
    INTERRUPTED = "interrupted"
    NOT_WRITTEN = "not_written"
    PARTLY_UNDONE = "partly_undone"
    UNDONE = "undone"


@dataclass(frozen=True)
class Progress:
    """Worked out from a change's batches, so it is true even when the process that made them died."""

    change: Change
    written: int
    pending: int
    undone: int
    last_batch_at: datetime | None

    @property
    def state(self) -> State:
        change = self.change
        if self.pending:
            return State.UNCONFIRMED
        if self.undone:
            return State.UNDONE if self.undone >= self.written else State.PARTLY_UNDONE
        if change.finished_at or self.written >= change.planned:
            return State.DONE
        if self.last_batch_at is None:
            return State.NOT_WRITTEN
        has_stopped = change.stopped_at or timezone.now() - self.last_batch_at > _SILENCE
        return State.INTERRUPTED if has_stopped else State.UNFINISHED

    @property
    def can_undo(self) -> bool:
        is_open = self.written > self.undone and not self.pending
        return is_open and self.change.kind != Kind.UNDO and not self.change.has_expired


def changes_of(server_disc_id: str, person: str = "", persona: str = "", kind: str = "") -> QuerySet[Change]:
    conditions = {"author_name": person, "personas__name": persona, "kind": kind}
    found = Change.objects.filter(server_disc_id=server_disc_id)
    return found.filter(**{name: value for name, value in conditions.items() if value}).order_by("-pk")


def change_with_token(server_disc_id: str, token: str) -> Change | None:
    """The change that a review's form has just started, if it has."""
    recent = changes_of(server_disc_id)[:20] if token else []
    return next((change for change in recent if change.progress_token == token), None)


def people_and_personas(server_disc_id: str) -> tuple[list[str], list[str]]:
    people = Change.objects.filter(server_disc_id=server_disc_id).values_list("author_name", flat=True)
    personas = ChangedPersona.objects.filter(change__server_disc_id=server_disc_id).values_list(
        "name", flat=True
    )
    return sorted(people.distinct(), key=str.casefold), sorted(personas.distinct(), key=str.casefold)


def progress_of(changes: Sequence[Change]) -> list[Progress]:
    ids = [change.pk for change in changes]
    own = Batch.objects.filter(change__in=ids).values_list("change")
    totals = {
        pk: rest
        for pk, *rest in own.annotate(
            written=Sum("size", filter=Q(pending=False), default=0),
            waiting=Count("pk", filter=Q(pending=True)),
            last=Max("created_at"),
        )
    }
    undos = Batch.objects.filter(change__undoes__in=ids, pending=False).values_list("change__undoes")
    undone = Counter(dict(undos.annotate(total=Sum("size"))))
    found = []
    for change in changes:
        written, pending, last = totals.get(change.pk, (0, 0, None))
        found.append(Progress(change, written, pending, undone[change.pk], last))
    return found
