"""Finds where a row that has gone from the bot's table is still kept: saved by a change, or held."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Entry, Kind
from conditioning_admin.models.held import HeldRow
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.entries import by_entry_key, open_entries
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.changes import held_table
from conditioning_admin.services.changes.entries import edit_of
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
    """Where each past row's count can come from. A row that we cannot restore is left out."""
    server_ref = refs.ref_of(server)
    found = {}
    for rows in chunks(wanted):
        by_key = by_entry_key(rows, refs.actor_refs(rows))
        held = held_table.read(server_ref, by_key)
        entries = _entries_in_effect(server_ref, list(by_key))
        for key, row in by_key.items():
            supply = _supply_of(row, current.get(row.key), held.get(key), entries[key])
            if supply is not None:
                found[row.key] = supply
    return found


def _entries_in_effect(server_ref: str, keys: list[str]) -> dict[str, list[Entry]]:
    """The entries for these rows of the bot's table that have not been undone, by key, newest first."""
    entries = open_entries().filter(batch__change__server_ref=server_ref, key__in=keys, is_held=False)
    by_key = defaultdict(list)
    for entry in entries.select_related("batch__change").order_by("-pk"):
        # Not part of the query, where it would make SQLite read every entry through that column's index.
        if entry.undoes is None:
            by_key[entry.key].append(entry)
    return by_key


def _supply_of(row: Row, current: Row | None, held: HeldRow | None, entries: list[Entry]) -> Supply | None:
    """Goes by our last write to that very row, since any earlier one has passed its count on."""
    last_write = _last_write(row, entries)
    was_held = last_write is not None and last_write.batch.change.kind == Kind.HOLD
    # Held feedback outlasts the entry that says how it got there.
    if was_held or (held is not None and same_birth(held.row, row)):
        return _from_held(row, held)
    if last_write is None or not _still_has_it(last_write, row, current):
        return None
    if last_write.batch.change.kind in _MOVE_COUNTS:
        return Supply(moved_to=_receivers(last_write))
    if last_write.batch.change.kind == Kind.GO_BACK:
        return Supply(moved_to=_handed_back(last_write, entries))
    return Supply()


def _last_write(row: Row, entries: list[Entry]) -> Entry | None:
    for entry in entries:
        edit = edit_of(entry)
        for version in (edit.before, edit.after):
            if version is not None and same_birth(version, row):
                return entry
    return None


def _from_held(row: Row, held: HeldRow | None) -> Supply | None:
    """Takes the row's count out of the held table. Gestures that were held on top of it stay held."""
    if held is None or held.times < row.times:
        return None
    if held.created_at and row.created_at and held.created_at > row.created_at:
        return None  # Another row, given after that one had gone.
    removal = held_table.removal_of(held)
    if held.times == row.times:
        return Supply(held=removal)
    rest = held.row._replace(times=held.times - row.times, created_at=held.updated_at)
    return Supply(held=HeldEdit(Edit(held.row, rest), removal.holding))


def _still_has_it(entry: Entry, row: Row, current: Row | None) -> bool:
    """Whether the entry saved the row's count. If it left the row there, someone else has deleted it."""
    before, after = edit_of(entry)
    if entry.batch.change.has_expired:
        return False
    if before is None or not same_birth(before, row) or before.times < row.times:
        return False
    if after is not None and same_birth(after, row):
        return current is not None and same_birth(current, row)
    return True


def _receivers(entry: Entry) -> list[Row]:
    """The rows to which the entry's change passed this row's count. One can be the merged row itself."""
    written = Entry.objects.filter(batch__change=entry.batch.change, after__isnull=False)
    if entry.batch.change.kind != Kind.EDIT:
        written = written.filter(subject=entry.subject)
    return _grown(written)


def _handed_back(going_back: Entry, entries: list[Entry]) -> list[Row]:
    """The rows to which going back returned a count that a merge or a rewording had passed to this one."""
    moves = []
    for entry in entries:
        if entry.batch.change.kind in _MOVE_COUNTS and edit_of(entry).difference > 0:
            moves.append(entry.batch.change)
    if not moves:
        return []
    givers = Entry.objects.filter(batch__change__in=moves, subject=going_back.subject).values("key")
    restored = Entry.objects.filter(batch__change=going_back.batch.change, key__in=givers, is_held=False)
    return _grown(restored)


def _grown(entries: Iterable[Entry]) -> list[Row]:
    """The rows whose count these entries raised, as they left them."""
    rows = []
    for entry in entries:
        edit = edit_of(entry)
        if edit.after is not None and edit.difference > 0:
            rows.append(edit.after)
    return rows
