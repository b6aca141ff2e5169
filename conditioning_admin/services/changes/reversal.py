"""What undoing an edit should do to the row that is there now.

Since the edit, the bot may have repeated the row, someone may have deleted it in Discord, and a backup may
have put an older one in its place. Rows are told apart by their creation time, which a repeat keeps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from conditioning_admin.guard.pins import pinned, unpinned
from conditioning_admin.prompt.rows import MAX_COUNT, Row, last_given
from conditioning_admin.services.changes.plans import Edit, has_pin, instant, same, same_gesture


class Standing(Enum):
    IN_EFFECT = auto()
    TAKEN_BACK = auto()
    """The row is as if the edit had not been made, as after restoring a backup."""
    GONE = auto()
    """The row that the edit wrote has been deleted, replaced or held."""
    ADOPTED = auto()
    """The edit brought back a pruned row, and the prune has been undone since, so the row has to stay."""


@dataclass
class Past:
    """The other edits that we have recorded for the same row, oldest first."""

    earlier: list[Edit] = field(default_factory=list)
    later: list[Edit] = field(default_factory=list)
    put_back: list[Row] = field(default_factory=list)
    """Rows that an earlier change removed, and that its undo has added to this one since."""
    was_held: bool = False
    """A rule has taken the row away since."""
    copy: Row | None = None
    """For a removal: the same row, as a later import of an export brought it back."""
    times_held_again: int = 0
    """For a removal: how much of its count a later change brought back, and a rule then held."""
    was_adopted: bool = False
    """For an addition that brought back a removed row: the removal has been undone since."""


def standing_of(edit: Edit, current: Row | None, past: Past) -> Standing:
    if past.was_adopted:
        return Standing.ADOPTED
    if edit.after is None:
        return _standing_of_removal(edit, current, past)
    if current is None or past.was_held:
        return Standing.GONE
    if edit.changes_only_pin:
        return Standing.IN_EFFECT
    if same(current, edit.before) and not past.put_back:
        return Standing.TAKEN_BACK
    if _surprises(edit, current, past) and not follows(current, edit.after):
        return Standing.GONE
    return Standing.IN_EFFECT


def _standing_of_removal(removal: Edit, current: Row | None, past: Past) -> Standing:
    if past.times_held_again:
        if past.times_held_again >= removal.row.times:
            return Standing.GONE
        return Standing.IN_EFFECT
    if not past.copy and _is_back(removal, current, past):
        return Standing.TAKEN_BACK
    return Standing.IN_EFFECT


def _is_back(removal: Edit, current: Row | None, past: Past) -> bool:
    """Whether the removed row, or one that had become part of it, has returned without us."""
    if current is not None and same_birth(current, removal.row):
        return True
    surprises = _surprises(removal, current, past)
    if not surprises or surprises[-1] is None:
        return False
    returned = surprises[-1]
    if same_birth(returned, removal.row):
        return True
    for row in past.put_back:
        if same_birth(returned, row):
            return False
    return instant(returned.created_at) in _births(past.earlier)


def _surprises(edit: Edit, current: Row | None, past: Past) -> list[Row | None]:
    """What we found, each time that the row was not what our last write and the bot's repeats would leave."""
    known_births = _births([*past.earlier, edit])
    expected = edit.after
    surprises = []
    for found, written in [*past.later, Edit(current, current)]:
        if expected is None:
            # The bot may have made a new row, but never one that we have seen before.
            is_surprise = found is not None and instant(found.created_at) in known_births
        else:
            is_surprise = found is None or not follows(found, expected)
        if is_surprise:
            surprises.append(found)
        known_births |= _births([Edit(found, written)])
        expected = written
    return surprises


def _births(edits: Sequence[Edit]) -> set[float | None]:
    """When the rows of these edits were created. A set, since a rule can hold one key thousands of times."""
    births = set()
    for edit in edits:
        for row in (edit.before, edit.after):
            if row is not None:
                births.add(instant(row.created_at))
    return births


def could_be_either(edit: Edit, current: Row | None) -> bool:
    """Whether repeats could have led to `current` both with the edit and without it."""
    if current is None or edit.before is None or edit.difference == 0:
        return False
    return follows(current, edit.before) and not same(current, edit.after)


def reversed_row(edit: Edit, current: Row | None, past: Past | None = None) -> Row | None:
    """What the row should be, given that it is `current` now. Later repeats are kept."""
    past = past or Past()
    if standing_of(edit, current, past) is not Standing.IN_EFFECT:
        return current
    if past.times_held_again:
        # Only the repeats are left, and they must not pass for the row that is held.
        rest = edit.row._replace(times=edit.row.times - past.times_held_again, created_at=edit.row.updated_at)
        if current is None:
            return rest
        return added_up(current, rest)
    if current is None:
        return edit.before
    if edit.after is None:
        if past.copy and follows(current, past.copy):
            current = current._replace(times=current.times - past.copy.times)
        row: Row | None = added_up(current, edit.row)
    else:
        row = _without(edit, unpinned(current), past)
    if row is None:
        return None
    is_to_be_pinned = has_pin(current)
    if edit.changes_pin:
        is_to_be_pinned = has_pin(edit.before)
    if is_to_be_pinned:
        return pinned(row)
    return unpinned(row)


def _without(edit: Edit, current: Row, past: Past) -> Row | None:
    """The row, less the count that the edit added to it. None if no count is left."""
    assert edit.after is not None
    times = min(current.times - edit.difference, MAX_COUNT)
    if times <= 0:
        return None
    remaining = []
    for row in [edit.before, *past.put_back]:
        if row is not None:
            remaining.append(unpinned(row))
    if not remaining:
        # Only the repeats are left, and they must not pass for the row that was added.
        return current._replace(times=times, created_at=current.updated_at)
    created_at = _first_created(remaining)
    if same_gesture(current, edit.after):
        current = max(remaining, key=last_given)
    return current._replace(times=times, created_at=created_at)


def added_up(current: Row, other: Row) -> Row:
    """One row for both, with the newer text and time, and no pin. In a tie, `current` is the newer."""
    newer = max(unpinned(current), unpinned(other), key=last_given)
    return newer._replace(
        id=current.id,
        times=min(current.times + other.times, MAX_COUNT),
        created_at=_first_created([current, other]),
    )


def _first_created(rows: Sequence[Row]) -> datetime | None:
    times = [row.created_at for row in rows if row.created_at]
    return min(times, default=None)


def same_birth(one: Row, other: Row) -> bool:
    """Whether these are versions of one row: neither a repeat nor a backup changes when it was created."""
    return instant(one.created_at) == instant(other.created_at)


def follows(current: Row, earlier: Row) -> bool:
    """Whether the bot's repeats could have turned `earlier` into `current`."""
    return same_birth(current, earlier) and current.times >= earlier.times


def is_descendant(current: Row, earlier: Row) -> bool:
    """Whether `current` is that very row, by its id too, perhaps repeated since."""
    if not same_birth(current, earlier) or earlier.id not in (None, current.id):
        return False
    return current.times > earlier.times or same(current, earlier)
