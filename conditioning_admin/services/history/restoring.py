"""Finds where the count of a past row is now: saved by a change, held, or in another row."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Entry, Kind
from conditioning_admin.models.held import HeldRow
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.entries import by_entry_key, key_of, open_entries
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.changes import held_table
from conditioning_admin.services.changes.entries import edit_of
from conditioning_admin.services.changes.families import MOVING_KINDS, families_on
from conditioning_admin.services.changes.plans import Edit, HeldEdit
from conditioning_admin.services.changes.reversal import same_birth


@dataclass(frozen=True)
class Supply:
    """Says that a past row can be restored."""

    held: HeldEdit | None = None
    """Takes its count out of the held table, if that is where it is."""


def supplies(
    server: Server, wanted: Sequence[Row], current: dict[RowKey, Row], reductions: Sequence[Edit]
) -> dict[RowKey, Supply]:
    """Where each past row's count can come from. A row that we cannot restore is left out.

    `reductions` are the edits by which the same plan removes rows or lowers their counts.
    """
    server_ref = refs.ref_of(server)
    spare = _SpareCounts(server_ref, reductions)
    found = {}
    for rows in chunks(wanted):
        by_key = by_entry_key(rows, refs.actor_refs(rows))
        held = held_table.read(server_ref, by_key)
        entries = _entries_in_effect(server_ref, list(by_key))
        for key, row in by_key.items():
            now = current.get(row.key)
            # Only our last write to the row matters, since each one passed its count on to the next.
            last_write = _last_write(row, entries[key])
            supply = _from_held(row, held.get(key), last_write)
            if supply is None and last_write is not None and _still_has_it(last_write, row, now):
                if spare.may_have_passed_on(last_write):
                    spare.add_kept_by(last_write)
                else:
                    supply = Supply()
            if supply is None and spare.take(key, Edit(now, row).difference):
                supply = Supply()
            if supply is not None:
                found[row.key] = supply
    return found


class _SpareCounts:
    """For each family of merged and reworded rows, the count that the plan can hand out again.

    A count can have passed through any number of wordings. It is not followed: a row gets it back if the
    plan takes as much from the row's family, so nothing is doubled.
    """

    def __init__(self, server_ref: str, reductions: Sequence[Edit]) -> None:
        self._family_of = families_on(server_ref)
        self._counts: Counter[str] = Counter()
        self._added: set[tuple[int, str]] = set()
        if not self._family_of:
            return
        actor_refs = refs.actor_refs([edit.row for edit in reductions])
        for edit in reductions:
            key = key_of(edit.row, actor_refs.get(Actor.of(edit.row), ""))
            if key in self._family_of:
                self._counts[self._family_of[key]] -= edit.difference

    def may_have_passed_on(self, entry: Entry) -> bool:
        """Whether the count that the entry took from its row may have gone to another row."""
        return entry.key in self._family_of and entry.batch.change.kind in (*MOVING_KINDS, Kind.GO_BACK)

    def add_kept_by(self, entry: Entry) -> None:
        """Adds what the entry's change took from the family and gave to none of its rows."""
        family = self._family_of[entry.key]
        if (entry.batch.change_id, family) in self._added:
            return
        self._added.add((entry.batch.change_id, family))
        written = Entry.objects.filter(batch__change=entry.batch.change)
        if entry.batch.change.kind != Kind.EDIT:
            written = written.filter(subject=entry.subject)
        kept = 0
        for other in written:
            if self._family_of.get(other.key) == family:
                kept -= edit_of(other).difference
        self._counts[family] += max(0, kept)

    def take(self, key: str, count: int) -> bool:
        """False, with nothing taken, if the row's family does not have that much to spare."""
        family = self._family_of.get(key)
        if family is None or self._counts[family] < count:
            return False
        self._counts[family] -= max(0, count)
        return True


def _entries_in_effect(server_ref: str, keys: list[str]) -> dict[str, list[Entry]]:
    """The entries for these rows of the bot's table that have not been undone, by key, newest first."""
    entries = open_entries().filter(batch__change__server_ref=server_ref, key__in=keys, is_held=False)
    by_key = defaultdict(list)
    for entry in entries.select_related("batch__change").order_by("-pk"):
        # Not part of the query, where it would make SQLite read every entry through that column's index.
        if entry.undoes is None:
            by_key[entry.key].append(entry)
    return by_key


def _last_write(row: Row, entries: list[Entry]) -> Entry | None:
    for entry in entries:
        edit = edit_of(entry)
        for version in (edit.before, edit.after):
            if version is not None and same_birth(version, row):
                return entry
    return None


def _from_held(row: Row, held: HeldRow | None, last_write: Entry | None) -> Supply | None:
    """Takes the row's count out of the held table. Gestures that were held on top of it stay held."""
    if held is None or held.times < row.times:
        return None
    was_held = last_write is not None and last_write.batch.change.kind == Kind.HOLD
    # Held feedback outlasts the entry that says how it got there.
    if not was_held and not same_birth(held.row, row):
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
    # What a hold took is in the held table, or else it has been approved or discarded.
    if entry.batch.change.has_expired or entry.batch.change.kind == Kind.HOLD:
        return False
    if before is None or not same_birth(before, row) or before.times < row.times:
        return False
    if after is not None and same_birth(after, row):
        return current is not None and same_birth(current, row)
    return True
