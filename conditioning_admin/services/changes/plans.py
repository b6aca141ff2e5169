"""What a change is going to do to a server's rows."""

import hashlib
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from conditioning_admin.errors import Refused
from conditioning_admin.guard.pins import is_pinned, real_time
from conditioning_admin.log_lines import LogLine
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Kind
from conditioning_admin.prompt.rows import GroupKey, Row, RowKey


class Stale(Refused):
    """The rows are not the ones that the confirmation showed, and nothing was written."""


class PartlyDone(Refused):
    """A change stopped after writing some of its rows. The message says how many, and why."""

    def __init__(self, message: str, change: Change, written: int) -> None:
        super().__init__(message)
        self.change = change
        self.written = written


class Edit(NamedTuple):
    """One unique key's row, before and after. To change a row's key, remove it and add another."""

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
    def difference(self) -> int:
        return _times(self.after) - _times(self.before)

    @property
    def is_removal(self) -> bool:
        return self.after is None

    @property
    def is_addition(self) -> bool:
        return self.before is None

    @property
    def changes_pin(self) -> bool:
        return has_pin(self.before) != has_pin(self.after)

    @property
    def changes_only_pin(self) -> bool:
        return self.changes_pin and same(self.before, self.after)

    @property
    def changes_nothing(self) -> bool:
        if self.before is None or self.after is None:
            return self.before is None and self.after is None
        # A later undo tells rows apart by their creation time, so a change to that alone is a change.
        is_same_birth = instant(self.before.created_at) == instant(self.after.created_at)
        return is_same_birth and same(self.before, self.after) and not self.changes_pin


class Holding(NamedTuple):
    """Which rule held a row, and when."""

    rule_id: int | None
    rule_kind: str
    held_at: datetime


class HeldEdit(NamedTuple):
    """An edit to our table of held feedback."""

    edit: Edit
    holding: Holding


def _times(row: Row | None) -> int:
    return row.times if row else 0


def has_pin(row: Row | None) -> bool:
    return row is not None and is_pinned(row.updated_at)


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


def with_distinct_ids(edits: Sequence[Edit]) -> list[Edit]:
    """The edits, with no id written twice. A row that stays keeps its id, and the other gets a new one.

    A reworded row keeps its id, so both wordings claim that id when the old one returns beside the new.
    """
    taken = set()
    for edit in edits:
        if _keeps_its_id(edit):
            taken.add(edit.row.id)

    distinct = []
    for edit in edits:
        if edit.after is None or edit.after.id is None or _keeps_its_id(edit):
            distinct.append(edit)
        elif edit.after.id in taken:
            distinct.append(Edit(edit.before, edit.after._replace(id=None)))
        else:
            taken.add(edit.after.id)
            distinct.append(edit)
    return distinct


def _keeps_its_id(edit: Edit) -> bool:
    return edit.before is not None and edit.after is not None and edit.before.id == edit.after.id


def unit_of(kind: str, actor: Hashable, row: Hashable) -> Hashable:
    """Equal for edits that pass a count between them, which are written together and undone together."""
    if kind in (Kind.MERGE, Kind.REWORD):
        return actor
    if kind == Kind.EDIT:
        return "the whole change"
    return row


class IfChanged(Enum):
    """What to do about a row that is no longer as the plan found it."""

    REFUSE = auto()
    """Write nothing more: the edits depend on each other."""
    REFUSE_OR_LEAVE = auto()
    """Write nothing, or if earlier batches are written, leave that row and go on."""
    LEAVE = auto()
    FOLLOW = auto()
    """Remove the row as it now is, or add the planned count to it."""


@dataclass(frozen=True)
class Plan:
    server: Server
    kind: Kind
    summary: str
    """For the log, from `log_lines.line`. It outlives erasure, so it has no member's words or name."""
    edits: Sequence[Edit]
    if_changed: IfChanged = IfChanged.REFUSE
    held_edits: Sequence[HeldEdit] = ()

    def __post_init__(self) -> None:
        if isinstance(self.summary, LogLine):
            object.__setattr__(self, "summary", self.summary.with_counts(self.group_count, self.row_count))

    @property
    def is_empty(self) -> bool:
        return not self.edits and not self.held_edits

    def within(self, groups: Container[GroupKey]) -> "Plan":
        """The part of the plan that is about these groups."""
        edits = [edit for edit in self.edits if edit.row.group_key in groups]
        held_edits = [held for held in self.held_edits if held.edit.row.group_key in groups]
        part = replace(self, edits=edits, held_edits=held_edits)
        if not isinstance(self.summary, LogLine):
            return part
        counts = {"groups": part.group_count, "rows": part.row_count}
        return replace(part, summary=LogLine.of(self.summary.kind, self.summary.values | counts))

    def counts(self, edit: Edit) -> bool:
        """Whether the edit is one that the change is about. A pin that moves out of its way is not."""
        if self.kind in (Kind.PIN, Kind.UNPIN, Kind.UNDO, Kind.GO_BACK):
            return True
        return not edit.changes_only_pin

    @cached_property
    def counted_edits(self) -> list[Edit]:
        if not self.edits:
            return [held.edit for held in self.held_edits]
        return [edit for edit in self.edits if self.counts(edit)]

    @property
    def row_count(self) -> int:
        return len(self.counted_edits)

    @cached_property
    def group_count(self) -> int:
        groups = {edit.row.group_key for edit in self.counted_edits}
        return len(groups)

    @cached_property
    def group_keys(self) -> set[GroupKey]:
        """The groups that it edits in the bot's table."""
        return {edit.row.group_key for edit in self.edits}

    @property
    def lineages(self) -> set[int]:
        lineages = {key.lineage for key in self.group_keys}
        for held in self.held_edits:
            lineages.add(held.edit.row.lineage)
        return lineages

    def has_changed_from(self, reviewed: str | None) -> bool:
        """Whether it needs confirming again, given the fingerprint of the plan that was confirmed."""
        return (
            reviewed is not None and self.if_changed is not IfChanged.FOLLOW and reviewed != self.fingerprint
        )

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two plans that do the same to the same rows, whenever each was made."""
        digest = hashlib.sha256()
        in_held_table = [held.edit for held in self.held_edits]
        for edit in [*self.edits, *in_held_table]:
            # A new row's time is left out, since it is often the moment of planning.
            last_given = None
            if edit.before is not None:
                last_given = instant(edit.before.updated_at)
            state = (edit.key, last_given, _content(edit.before), _content(edit.after))
            digest.update(repr(state).encode())
        return digest.hexdigest()


def _content(row: Row | None) -> tuple[object, ...] | None:
    if row is None:
        return None
    return row.reason, row.food, row.times, has_pin(row)
