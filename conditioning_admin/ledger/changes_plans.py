"""What a change is going to do to a server's rows."""

import hashlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.errors import Refused
from conditioning_admin.ledger import changes_pin_table
from conditioning_admin.ledger.book import Book, pinned_groups
from conditioning_admin.ledger.log_lines import LogLine
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import HELD, TABLE, Edit, Move, instant, net_edits
from conditioning_admin.prompt.pinning import has_pin
from conditioning_admin.prompt.rows import GroupKey, Row


class Stale(Refused):
    """The rows are not the ones that the confirmation showed, and nothing was written."""


class PartlyDone(Refused):
    """A change stopped after writing some of its rows. The message says how many, and why."""

    def __init__(self, message: str, change: Change, written: int) -> None:
        super().__init__(message)
        self.change = change
        self.written = written


class IfChanged(Enum):
    """What to do about a row that is no longer as the plan found it."""

    REFUSE = auto()
    """Write nothing more: the moves depend on each other."""
    REFUSE_OR_LEAVE = auto()
    """Write nothing, or if earlier batches are written, leave that row and go on."""
    LEAVE = auto()
    FOLLOW = auto()
    """Take the row as it now is, with all of its count."""


@dataclass(frozen=True)
class Plan:
    server: Server
    kind: Kind
    summary: str
    """For the log, from `log_lines.line`. It outlives erasure, so it has no member's words or name."""
    moves: Sequence[Move]
    if_changed: IfChanged = IfChanged.REFUSE

    def __post_init__(self) -> None:
        if isinstance(self.summary, LogLine):
            object.__setattr__(self, "summary", self.summary.with_counts(self.group_count, self.row_count))

    @property
    def is_empty(self) -> bool:
        return not self.moves

    def without(self, groups: Container[GroupKey]) -> "Plan":
        part = replace(self, moves=[move for move in self.moves if move.row.group_key not in groups])
        if not isinstance(self.summary, LogLine):
            return part
        counts = {"groups": part.group_count, "rows": part.row_count}
        return replace(part, summary=LogLine.of(self.summary.kind, self.summary.values | counts))

    @cached_property
    def edits(self) -> list[Edit]:
        """What it comes to in the bot's table, with any pin that has to move to another row."""
        if not pinned_groups(self.moves, changes_pin_table.dated_keys(self.server)):
            return net_edits(TABLE, self.moves)
        book = Book(self.server, self.moves)
        for move in self.moves:
            book.make(move)
        return net_edits(TABLE, book.close())

    @cached_property
    def held_edits(self) -> list[Edit]:
        return net_edits(HELD, self.moves)

    @cached_property
    def listed_edits(self) -> list[Edit]:
        """Those that the change is about. A pin that moves out of its way is not."""
        if self.kind in (Kind.PIN, Kind.UNPIN, Kind.UNDO, Kind.GO_BACK):
            return self.edits
        return [edit for edit in self.edits if not edit.changes_only_pin] or self.held_edits

    @cached_property
    def row_count(self) -> int:
        return len({move.row.key for move in self.moves})

    @cached_property
    def group_count(self) -> int:
        return len({move.row.group_key for move in self.moves})

    @cached_property
    def lineages(self) -> set[int]:
        return {row.lineage for move in self.moves for row in (move.source_row, move.row)}

    def has_changed_from(self, reviewed: str | None) -> bool:
        """Whether it needs confirming again, given the fingerprint of the plan that was confirmed."""
        return (
            reviewed is not None and self.if_changed is not IfChanged.FOLLOW and reviewed != self.fingerprint
        )

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two plans that do the same to the same rows, whenever each was made."""
        digest = hashlib.sha256()
        for move in self.moves:
            # A new row's time is left out, since it is often the moment of planning.
            found = move.taken.before or move.given.before
            last_given = instant(found.updated_at) if found else None
            contents = [_content(row) for row in (*move.taken, *move.given) if row]
            digest.update(repr((move.source, move.target, move.times, last_given, contents)).encode())
        return digest.hexdigest()


def _content(row: Row) -> tuple[object, ...]:
    return *row[1:8], row.user_id, row.persona_id, has_pin(row)
