"""Works out the edits that reverse some of a change's entries, in the bot's table and the held one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from django.conf import settings

from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Entry, Kind
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries.rows import rows_by_key
from conditioning_admin.services.changes import held_table, pin_table, tables
from conditioning_admin.services.changes.entries import edit_of, entry_for, held_entry_for, holding_of
from conditioning_admin.services.changes.families import families_on
from conditioning_admin.services.changes.journal import is_counted
from conditioning_admin.services.changes.ledger import Ledger
from conditioning_admin.services.changes.plans import Edit, HeldEdit, unit_of, with_distinct_ids
from conditioning_admin.services.changes.reversal import (
    Past,
    Standing,
    could_be_either,
    reversed_row,
    standing_of,
)


class Fate(Enum):
    """What an undo makes of a row."""

    RESTORED = auto()
    ACTOR_GONE = auto()
    BACK_ALREADY = auto()
    CHANGED_ELSEWHERE = auto()
    UNSURE = auto()
    ADOPTED = auto()


# After these the row is not as it was before the change, and no later undo will try again.
LEFT_ALONE = (Fate.CHANGED_ELSEWHERE, Fate.UNSURE, Fate.ADOPTED)


@dataclass
class Reversal:
    edits: list[Edit] = field(default_factory=list)
    held_edits: list[HeldEdit] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    """One for each entry that it closes."""
    fates: Counter[Fate] = field(default_factory=Counter)


@dataclass(slots=True)
class _Case:
    """One entry, with all that is known about its row."""

    entry: Entry
    edit: Edit
    current: Row | None
    past: Past
    fate: Fate = Fate.RESTORED

    @property
    def cannot_give_back(self) -> bool:
        """Whether the count that the edit added to the row still exists, but out of the undo's reach."""
        # A hold has taken it, or a later change whose undo had to leave the row alone.
        if sum(later.difference for later in self.past.later) < 0:
            return True
        return self.fate is Fate.CHANGED_ELSEWHERE and (self.past.was_held or self.current is not None)

    def reversing_edit(self) -> Edit:
        if self.fate is Fate.RESTORED:
            return Edit(self.current, reversed_row(self.edit, self.current, self.past))
        return Edit(self.current, self.current)


def reverse_rows(
    server: Server, change: Change, entries: Sequence[Entry], ledger: Ledger, *, lock: bool
) -> Reversal:
    units: dict[Hashable, list[_Case]] = defaultdict(list)
    for case in _cases(server, change, entries, ledger, lock):
        units[unit_of(change.kind, case.entry.subject, case.entry.key)].append(case)
    before_a_restore = _batches_before_a_restore(change)

    cases: list[_Case] = []
    for unit in units.values():
        _decide_fates(change, unit, was_restored=unit[0].entry.batch_id in before_a_restore)
        cases += unit
    if change.kind == Kind.GO_BACK:
        for family in _by_family(change, cases):
            _keep_counts_in_one_place(family)

    reversal = Reversal()
    in_bots_table = [case for case in cases if not case.entry.is_held]
    edits = [case.reversing_edit() for case in in_bots_table]
    for case, edit in zip(in_bots_table, with_distinct_ids(edits), strict=True):
        _add(reversal, case.entry, edit)
    for case in cases:
        if case.entry.is_held:
            _add(reversal, case.entry, case.reversing_edit())
        if is_counted(change, case.entry):
            reversal.fates[case.fate] += 1
    return reversal


def _cases(
    server: Server, change: Change, entries: Sequence[Entry], ledger: Ledger, lock: bool
) -> list[_Case]:
    cases = []
    keys = []
    held_keys = []
    for entry in entries:
        edit = edit_of(entry)
        cases.append(_Case(entry, edit, current=None, past=ledger.past_of(entry)))
        if entry.is_held:
            held_keys.append(entry.key)
        else:
            keys.append(edit.key)

    rows = tables.lock_rows(server, keys) if lock else rows_by_key(server, keys)
    rows = pin_table.with_pins(change.server_ref, rows)
    held = held_table.read(change.server_ref, held_keys)
    for case in cases:
        if not case.entry.is_held:
            case.current = rows.get(case.edit.key)
        elif case.entry.key in held:
            case.current = held[case.entry.key].row
    return cases


def _batches_before_a_restore(change: Change) -> set[int]:
    """The ids of the change's batches since which the bot has been restored from a backup."""
    if not settings.ATTACHED:
        return set()  # A backup then has the record in it too.
    others = change.batches.exclude(table_id__in=["", tables.table_id()])
    return set(others.values_list("pk", flat=True))


def _decide_fates(change: Change, unit: list[_Case], *, was_restored: bool) -> None:
    fate = _fate_of(unit, was_restored)
    is_deleted_merge = change.kind == Kind.MERGE and _was_deleted(unit, fate, was_restored)
    for case in unit:
        if is_deleted_merge and case.edit.is_removal:
            case.fate = Fate.RESTORED  # Deleting one wording does not say that the others should go.
        else:
            case.fate = fate


def _fate_of(cases: list[_Case], was_restored: bool) -> Fate:
    """A unit's edits pass a count between them, so undoing only some would lose or double it."""
    standings = {standing_of(case.edit, case.current, case.past) for case in cases}
    if Standing.ADOPTED in standings:
        return Fate.ADOPTED
    if Standing.TAKEN_BACK in standings:
        return Fate.BACK_ALREADY
    if Standing.GONE in standings:
        return Fate.CHANGED_ELSEWHERE
    in_bots_table = [case for case in cases if not case.entry.is_held]
    # A removed row that has stayed away shows that the backup has the change.
    is_proved = any(case.edit.is_removal for case in in_bots_table)
    is_doubtful = any(could_be_either(case.edit, case.current) for case in in_bots_table)
    if was_restored and is_doubtful and not is_proved:
        return Fate.UNSURE
    return Fate.RESTORED


def _was_deleted(cases: list[_Case], fate: Fate, was_restored: bool) -> bool:
    """Whether the row that the unit wrote is nowhere now, so that what went into it cannot count twice."""
    was_held = any(case.past.was_held for case in cases)
    return fate is Fate.CHANGED_ELSEWHERE and not was_held and not was_restored


def _by_family(change: Change, cases: list[_Case]) -> list[list[_Case]]:
    """Leaves out the rows that were never merged, reworded or edited."""
    family_of = families_on(change.server_ref)
    found = defaultdict(list)
    for case in cases:
        if case.entry.key in family_of and not case.entry.is_held:
            found[family_of[case.entry.key]].append(case)
    return list(found.values())


def _keep_counts_in_one_place(family: list[_Case]) -> None:
    """Going back past a merge or a rewording passes a count from one row to another, and its undo returns it.

    If a row that gave cannot be written, returning the count would lose it. If a row that received cannot
    give it back, returning it would double it. Either way, those rows are all left alone.
    """
    givers = [case for case in family if case.edit.difference < 0]
    receivers = [case for case in family if case.edit.difference > 0]
    if not givers or not receivers:
        return
    is_giver_stuck = any(case.fate is not Fate.RESTORED for case in givers)
    if not is_giver_stuck and not any(case.cannot_give_back for case in receivers):
        return
    for case in givers + receivers:
        if case.fate is Fate.RESTORED:
            case.fate = Fate.CHANGED_ELSEWHERE


def _add(reversal: Reversal, entry: Entry, edit: Edit) -> None:
    if edit.changes_nothing:
        blank = Entry(subject=entry.subject, key=entry.key, is_held=entry.is_held, undoes=entry.pk)
        reversal.entries.append(blank)
    elif entry.is_held:
        held = HeldEdit(edit, holding_of(entry))
        reversal.held_edits.append(held)
        reversal.entries.append(held_entry_for(held, entry.subject, undoes=entry.pk))
    else:
        reversal.edits.append(edit)
        reversal.entries.append(entry_for(edit, entry.subject, undoes=entry.pk))
