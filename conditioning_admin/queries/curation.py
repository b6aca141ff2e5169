"""What a server's managers have done lately, read from the rows that their changes saved."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from conditioning_admin.findings.finding import Curation
from conditioning_admin.findings.similar import comparable
from conditioning_admin.guard.rules import ActorIds
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Entry, Kind, Source
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.entries import by_entry_key, open_entries
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rows import chunks

REMOVALS_READ = 2000
_REMOVING_KINDS = {Kind.PRUNE, Kind.REMOVE_ACTOR}
_SWITCHING_KINDS = {Kind.SWITCH, Kind.CAPABILITY}


def curation_of(server: Server, rows: Sequence[Row]) -> Curation:
    """As far as it bears on these rows. Where no manager has changed a row lately, it is one statement."""
    now = timezone.now()
    changes = Change.objects.filter(
        server_disc_id=server.server_disc_id,
        server_ref=refs.ref_of(server),
        created_at__gt=now - timedelta(days=settings.UNDO_DAYS),
        planned__gt=0,
    ).exclude(source=Source.RULE)
    kinds = set(changes.values_list("kind", flat=True).distinct()) - _SWITCHING_KINDS
    if not kinds:
        return Curation(now)

    actor_refs = refs.actor_refs(rows)
    placed: set[RowKey] = set()
    if kinds - _REMOVING_KINDS:
        placed = _placed(changes, rows, actor_refs)
    if not kinds & _REMOVING_KINDS:
        return Curation(now, placed)

    actors = {ref: actor for actor, ref in actor_refs.items()}
    removed_at: dict[ActorIds, datetime] = {}
    pruned_at: dict[str, datetime] = {}
    for kind, time, subject, saved_row in _latest_removals(changes):
        pruned_at.setdefault(comparable(saved_row["reason"]), time)
        if kind == Kind.REMOVE_ACTOR and subject in actors:
            removed_at.setdefault(actors[subject], time)
    return Curation(now, placed, removed_at, pruned_at)


def _placed(changes: QuerySet[Change], rows: Sequence[Row], actor_refs: dict[Actor, str]) -> set[RowKey]:
    """The rows that still have the time that one of these changes gave them."""
    by_key = by_entry_key(rows, actor_refs)

    # A subquery for each entry, so that the search starts from the keys and not from a large change.
    is_ours = Exists(changes.filter(batches=OuterRef("batch_id")))
    placed = set()
    for keys in chunks(by_key):
        entries = Entry.objects.filter(is_ours, key__in=keys, is_held=False, after__isnull=False)
        for key, saved_row in entries.values_list("key", "after"):
            row = by_key[key]
            assert saved_row is not None
            # Saved times have no zone: they are as the bot's table holds them.
            if row.updated_at and saved_row["updated_at"] == row.updated_at.replace(tzinfo=None).isoformat():
                placed.add(row.key)
    return placed


def _latest_removals(changes: QuerySet[Change]) -> list[tuple[str, datetime, str, dict[str, str]]]:
    """For each row taken out and not put back: the change's kind and time, the actor, and the row."""
    removals = open_entries().filter(
        batch__change__in=changes.filter(kind__in=_REMOVING_KINDS),
        is_held=False,
        before__isnull=False,
        after__isnull=True,
    )
    columns = ("batch__change__kind", "batch__created_at", "subject", "before")
    return list(removals.order_by("-batch_id").values_list(*columns)[:REMOVALS_READ])
