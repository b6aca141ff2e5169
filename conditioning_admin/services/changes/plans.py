"""What a change is going to do to a server's rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from conditioning_admin.errors import Refused
from conditioning_admin.log_lines import LogLine
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Kind
from conditioning_admin.prompt.rows import GroupKey, Row, RowKey


class Stale(Refused):
    """The rows are not the ones that were reviewed."""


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
        return (self.after.times if self.after else 0) - (self.before.times if self.before else 0)


def same(one: Row | None, other: Row | None) -> bool:
    """Whether two versions of a row agree in text, count and time."""
    if one is None or other is None:
        return one is other
    return _state(one) == _state(other)


def _state(row: Row) -> tuple[object, ...]:
    return row.reason, row.food, row.times, row.updated_at and row.updated_at.timestamp()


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
    """For the log, in the past tense. It outlives erasure, so it has no member's words or name."""
    edits: Sequence[Edit]
    if_changed: IfChanged = IfChanged.REFUSE

    def __post_init__(self) -> None:
        if isinstance(self.summary, LogLine):
            counted = self.summary.with_counts(len(self.group_keys), len(self.edits))
            object.__setattr__(self, "summary", counted)

    @cached_property
    def group_keys(self) -> set[GroupKey]:
        return {edit.row.group_key for edit in self.edits}

    @property
    def lineages(self) -> set[int]:
        return {key.lineage for key in self.group_keys}

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two plans that start from the same rows, whenever each was made."""
        digest = hashlib.sha256()
        for edit in self.edits:
            digest.update(repr((*edit.key, edit.before and _state(edit.before))).encode())
        return digest.hexdigest()
