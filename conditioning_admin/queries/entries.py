"""Finds the entries that changes have saved for rows."""

from collections.abc import Iterable, Mapping

from django.db.models import Exists, OuterRef, QuerySet

from conditioning_admin.digests import digest
from conditioning_admin.models.changes import Entry
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries.filters import Actor


def key_of(row: Row, actor_ref: str) -> str:
    """`Entry.key`. It says nothing of the server, so look it up together with one."""
    return digest(actor_ref, *row.group_key)


def by_entry_key(rows: Iterable[Row], actor_refs: Mapping[Actor, str]) -> dict[str, Row]:
    """Each row under its `Entry.key`. A row whose actor has no reference is left out."""
    found = {}
    for row in rows:
        if actor_ref := actor_refs.get(Actor.of(row)):
            found[key_of(row, actor_ref)] = row
    return found


def open_entries() -> QuerySet[Entry]:
    """The entries that are written, and that no undo has reversed."""
    reversal = Entry.objects.filter(undoes=OuterRef("pk"))
    return Entry.objects.filter(~Exists(reversal), batch__pending=False)
