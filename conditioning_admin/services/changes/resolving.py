"""Decides what a plan writes, now that its rows are locked and may not be as it found them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from conditioning_admin.guard.pins import pinned, unpinned
from conditioning_admin.models.held import HeldRow
from conditioning_admin.prompt.rows import MAX_COUNT, Row, RowKey
from conditioning_admin.services.changes import held_table
from conditioning_admin.services.changes.plans import Edit, HeldEdit, Plan, has_pin, same, unit_of


@dataclass(slots=True)
class Unit:
    """Edits that are written together or not at all."""

    edits: list[Edit] = field(default_factory=list)
    held: HeldEdit | None = None

    @property
    def rows(self) -> list[Row]:
        rows = [edit.row for edit in self.edits]
        if self.held:
            rows.append(self.held.edit.row)
        return rows


def units_of(plan: Plan) -> list[Unit]:
    units: dict[Hashable, Unit] = {}

    def unit_for(row: Row) -> Unit:
        actor = (row.user_id, row.persona_id)
        name = unit_of(plan.kind, actor, row.key)
        if name not in units:
            units[name] = Unit()
        return units[name]

    for edit in plan.edits:
        unit_for(edit.row).edits.append(edit)
    for held in plan.held_edits:
        unit_for(held.edit.row).held = held
    return list(units.values())


def is_as_planned(edits: Iterable[Edit], current: dict[RowKey, Row]) -> bool:
    """Whether the rows are still as the edits found them. A pin can be set or ended on any version."""
    for edit in edits:
        if not edit.changes_only_pin and not same(current.get(edit.key), edit.before):
            return False
    return True


def followed(edit: Edit, current: Row | None) -> Edit | None:
    """The edit, made to the row as it is now. None if that leaves nothing to do."""
    after = _followed_row(edit, current)
    if after is not None and has_pin(current) and not has_pin(edit.before):
        after = pinned(after)  # The plan did not know of this pin, so it does not mean to end it.
    instead = Edit(current, after)
    if instead.changes_nothing:
        return None
    return instead


def _followed_row(edit: Edit, current: Row | None) -> Row | None:
    if edit.after is None:
        return None
    if edit.changes_only_pin:
        if current is None:
            return None
        if has_pin(edit.after):
            return pinned(current)
        return unpinned(current)
    if same(current, edit.before):
        return edit.after
    if current is None:
        if edit.difference <= 0:
            return None
        return edit.after._replace(id=None, times=edit.difference)
    times = min(current.times + edit.difference, MAX_COUNT)
    return edit.after._replace(id=current.id, created_at=current.created_at, times=times)


def holding(planned: HeldEdit, current: Row | None, held: HeldRow | None) -> Unit | None:
    """Moves the row to the held table, with any repeats since it was caught."""
    if current is None:
        return None
    existing = held.row if held else None
    joined = held_table.joined(existing, unpinned(current))
    held_edit = HeldEdit(Edit(existing, joined), planned.holding)
    return Unit([Edit(current, None)], held_edit)


def discarding(held: HeldRow | None) -> Unit | None:
    if held is None:
        return None
    return Unit([], held_table.removal_of(held))


def approving(planned: Edit, current: Row | None, held: HeldRow | None) -> Unit | None:
    """Takes repeats since the confirmation too, unless they changed the text that the manager approved."""
    seen = planned.after
    assert seen is not None
    if held is None or (held.reason, held.food) != (seen.reason, seen.food):
        return None
    return Unit([approval_edit(current, held.row, seen)], held_table.removal_of(held))


def approval_edit(current: Row | None, held: Row, arrival: Row) -> Edit:
    """The held count joins the bot's table, with the text and times of `arrival`."""
    arrival = unpinned(arrival)
    if current is None:
        return Edit(None, arrival._replace(id=None, times=held.times, created_at=arrival.updated_at))
    times = held_table.joined(current, held).times
    after = arrival._replace(id=current.id, times=times, created_at=current.created_at)
    if has_pin(current):
        after = pinned(after)
    return Edit(current, after)
