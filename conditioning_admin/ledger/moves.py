"""A move takes a count from one place and key to another. Every change to feedback is a list of them."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from conditioning_admin.prompt.pinning import has_pin, real_time, with_real_time
from conditioning_admin.prompt.rows import MAX_COUNT, Row, RowKey, last_given

# A place is one of these, or the id of a change, which stands for that change's bin. They are stored.
OWN_BIN = 0
"""The bin of the change that makes the move, which has no id while it is planned."""
TABLE = -1
HELD = -2
OUTSIDE = -3
"""Where a new count comes from, and where one goes that a restore has made a duplicate."""
PINS = -4
"""Both ends of a manager's pin or unpin. Dating the group's row is a move of its own, in the table."""


class Edit(NamedTuple):
    """One key's row in one place, before and after."""

    before: Row | None
    after: Row | None

    @property
    def row(self) -> Row:
        row = self.before or self.after
        assert row is not None
        return row

    @property
    def key(self) -> RowKey:
        return self.row.key

    @property
    def is_removal(self) -> bool:
        return self.after is None

    @property
    def is_addition(self) -> bool:
        return self.before is None

    @property
    def changes_only_pin(self) -> bool:
        return has_pin(self.before) != has_pin(self.after) and same(self.before, self.after)

    @property
    def changes_nothing(self) -> bool:
        return same(self.before, self.after) and has_pin(self.before) == has_pin(self.after)

    def backwards(self) -> "Edit":
        return Edit(self.after, self.before)


NO_ROW = Edit(None, None)
"""For an end of a move that keeps only a count: a bin, or the outside."""


class Holding(NamedTuple):
    """Which rule held a row, and when."""

    rule_id: int | None
    rule_kind: str
    held_at: datetime
    keyword: str = ""


class Move(NamedTuple):
    """Only a move within the table changes a key. One with no count gives a row another text or time."""

    source: int
    target: int
    times: int
    taken: Edit = NO_ROW
    given: Edit = NO_ROW
    holding: Holding | None = None
    undoes: int | None = None
    """The id of the saved move that this one takes back."""

    @classmethod
    def of(cls, before: Row | None, after: Row | None) -> "Move":
        """Turns a row of the table into another with its key. A rise is new, and a fall goes to the bin."""
        edit = Edit(before, after)
        rise = times_of(after) - times_of(before)
        if rise < 0:
            return cls(TABLE, OWN_BIN, -rise, taken=edit)
        return cls(OUTSIDE if rise else TABLE, TABLE, rise, given=edit)

    @property
    def row(self) -> Row:
        """As it arrives, or else as it left."""
        return self.given.after or self.taken.row

    @property
    def source_row(self) -> Row:
        return self.taken.before or self.row

    def backwards(self, change_id: int) -> "Move":
        """A new count is not destroyed. It goes to the bin of the change that made it."""
        if not self.times:
            return self._replace(given=self.given.backwards())
        target = change_id if self.source == OUTSIDE else self.source
        return Move(
            self.target, target, self.times, self.given.backwards(), self.taken.backwards(), self.holding
        )


def edits_in(place: int, moves: Iterable[Move]) -> Iterator[Edit]:
    for move in moves:
        if move.source == place and move.taken.before:
            yield move.taken
        if move.target == place and move.given.after:
            yield move.given


def net_edits(place: int, moves: Iterable[Move]) -> list[Edit]:
    """One edit for each key that the moves, in their order, leave different in that place."""
    by_key: dict[RowKey, Edit] = {}
    for edit in edits_in(place, moves):
        key = edit.key
        by_key[key] = Edit(by_key[key].before, edit.after) if key in by_key else edit
    return [edit for edit in by_key.values() if not edit.changes_nothing]


def times_of(row: Row | None) -> int:
    return row.times if row else 0


def same(one: Row | None, other: Row | None) -> bool:
    """Whether two versions of a row agree in text, count and real time. A pin makes no difference."""
    if one is None or other is None:
        return one is None and other is None
    return one.times == other.times and same_gesture(one, other)


def same_gesture(one: Row, other: Row) -> bool:
    """Whether two versions of a row got their text and time from the same gesture."""
    if one.reason != other.reason or one.food != other.food:
        return False
    return instant(real_time(one.updated_at)) == instant(real_time(other.updated_at))


def instant(time: datetime | None) -> float | None:
    """For comparing times: in the hour that repeats each autumn, Python finds no two zones' times equal."""
    return time.timestamp() if time else None


def added_up(one: Row, other: Row) -> Row:
    """One row for both, with the newer text and time, and no pin. In a tie, `one` is the newer."""
    newer = max(with_real_time(one), with_real_time(other), key=last_given)
    first_given = min(filter(None, [one.created_at, other.created_at]), default=None)
    return newer._replace(id=one.id, times=min(one.times + other.times, MAX_COUNT), created_at=first_given)


def edited(current: Row | None, planned: Edit, rise: int) -> Row | None:
    """The row once its count has risen or fallen. A gesture since the plan keeps its text and time."""
    times = times_of(current) + rise
    wanted = planned.after and with_real_time(planned.after)
    if not times:
        return None
    if current is None or wanted is None:
        return Edit(current, wanted).row._replace(times=times)
    if not same(current, planned.before):
        is_as_planned = planned.before is not None and same_gesture(current, planned.before)
        joined = added_up(wanted, current) if rise > 0 else current
        wanted = wanted._replace(created_at=joined.created_at) if is_as_planned else joined
    return wanted._replace(id=current.id, times=times)
