"""Finds where a row that has gone from the bot's table is still kept: saved by a change, or held."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Entry, Kind, Source
from conditioning_admin.models.held import HeldRow
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.changes import held_table
from conditioning_admin.services.changes.entries import edit_of, key_of
from conditioning_admin.services.changes.ledger import open_entries
from conditioning_admin.services.changes.plans import Edit, HeldEdit
from conditioning_admin.services.changes.reversal import same_birth

_MOVE_COUNTS = (Kind.MERGE, Kind.REWORD, Kind.EDIT)


@dataclass(frozen=True)
class Supply:
    """Where a past row's count can come from."""

    held: HeldEdit | None = None
    """Takes it out of the held table."""
    moved_to: list[Row] = field(default_factory=list)
    """The rows that a merge or a rewording passed it to, which have to give it back."""


def supplies(server: Server, wanted: Sequence[Row], current: dict[RowKey, Row]) -> dict[RowKey, Supply]:
    """For those of the past rows that are still ours to restore."""
    server_ref = refs.ref_of(server)
    found = {}
    for rows in chunks(wanted):
        actors = refs.actor_refs(rows)
        by_key = {}
        for row in rows:
            if actor_ref := actors.get(Actor(row.user_id, row.persona_id)):
                by_key[key_of(row, actor_ref)] = row
        held = held_table.read(server_ref, by_key)
        entries = _entries_in_effect(server_ref, list(by_key))
        for key, row in by_key.items():
            supply = _from_held(row, held.get(key)) or _from_changes(row, current.get(row.key), entries[key])
            if supply is not None:
                found[row.key] = supply
    return found


def _entries_in_effect(server_ref: str, keys: list[str]) -> dict[str, list[Entry]]:
    """By key, newest first."""
    entries = open_entries().filter(
        batch__change__server_ref=server_ref, key__in=keys, is_held=False
    )
    by_key = defaultdict(list)
    for entry in entries.select_related("batch__change").order_by("-pk"):
        # Not part of the query, where it would make SQLite read every entry through that column's index.
        if entry.undoes is None:
            by_key[entry.key].append(entry)
    return by_key


def _from_held(row: Row, held: HeldRow | None) -> Supply | None:
    """Gestures that were held on top of it stay held."""
    if held is None or held.times < row.times:
        return None
    if held.created_at and row.created_at and held.created_at > row.created_at:
        return None  # Another row, given after that one had gone.
    removal = held_table.removal_of(held)
    if held.times == row.times:
        return Supply(held=removal)
    rest = held.row._replace(times=held.times - row.times, created_at=held.updated_at)
    return Supply(held=HeldEdit(Edit(held.row, rest), removal.holding))


def _from_changes(row: Row, current: Row | None, entries: list[Entry]) -> Supply | None:
    """Only our last write to that very row counts. If it left the row there, someone else deleted it."""
    for entry in entries:
        edit = edit_of(entry)
        was_there = edit.before is not None and same_birth(edit.before, row)
        stayed = edit.after is not None and same_birth(edit.after, row)
        if not was_there and not stayed:
            continue
        change = entry.batch.change
        if change.source == Source.RULE or change.has_expired:
            return None
        if edit.before is None or not was_there or edit.before.times < row.times:
            return None
        if stayed and (current is None or not same_birth(current, row)):
            return None
        if change.kind in _MOVE_COUNTS:
            return Supply(moved_to=_receivers(entry))
        return Supply()
    return None


def _receivers(entry: Entry) -> list[Row]:
    others = Entry.objects.filter(batch__change=entry.batch.change, after__isnull=False).exclude(pk=entry.pk)
    if entry.batch.change.kind != Kind.EDIT:
        others = others.filter(subject=entry.subject)
    receivers = []
    for edit in map(edit_of, others):
        if edit.after is not None and edit.difference > 0:
            receivers.append(edit.after)
    return receivers
