"""A plan of moves, and the book: some of a server's rows and bins in memory, in which moves are made."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import rows_in_groups
from conditioning_admin.errors import Refused
from conditioning_admin.ledger import held_rows, pin_list, queries, tables
from conditioning_admin.ledger.log_lines import LogLine, line
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import (
    HELD,
    NO_ROW,
    OUTSIDE,
    PINS,
    TABLE,
    Edit,
    Holding,
    Move,
    edited,
    edits_in,
    instant,
    net_edits,
    same,
    same_gesture,
    times_of,
)
from conditioning_admin.prompt.pinning import has_pin, pinned, row_to_date, unchosen, with_real_time
from conditioning_admin.prompt.rows import MAX_COUNT, GroupKey, Row, RowKey


class Book:
    """Rows are here with their real times. `close` dates a row of each pinned group ahead again.

    A chosen row that is written loses that date, and the rule then chooses afresh.
    """

    def __init__(self, server: Server, moves: Sequence[Move], *, lock: bool = False) -> None:
        """Reads whatever these moves could touch."""
        rows = [row for move in moves for row in (move.taken.before, move.given.after) if row]
        found = _table_rows(server, moves, rows, lock)
        self.actors = refs.actor_refs(rows)
        """The references of those whom the bot still has. Read after the locks, which keep them there."""
        self.dated = [row for row in found if has_pin(row)]
        self.rows = {TABLE: {row.key: with_real_time(row) for row in found}, HELD: {}}
        self.holdings: dict[RowKey, Holding] = {}
        self.bins: Counter[tuple[int, RowKey]] = Counter()
        self.made: list[Move] = []
        self._pin_votes: Counter[GroupKey] = Counter()
        self._to_date: dict[GroupKey, RowKey] = {}

        from_bins = any(move.source > 0 for move in moves)
        with_held = any(HELD in (move.source, move.target) for move in moves)
        by_key = queries.by_stored_key(rows, self.actors) if from_bins or with_held else {}
        if with_held:
            for held in held_rows.read(refs.ref_of(server), by_key).values():
                self.rows[HELD][held.row.key] = held.row
                self.holdings[held.row.key] = held.holding
        if from_bins:
            for (change_id, key), times in queries.bins(server, by_key).items():
                self.bins[change_id, by_key[key].key] = times

    def copy(self) -> "Book":
        """One in which to try moves out."""
        other = copy(self)
        other.rows = {place: dict(rows) for place, rows in self.rows.items()}
        other.holdings, other.bins, other.made = dict(self.holdings), self.bins.copy(), []
        return other

    def count(self, place: int, key: RowKey) -> int:
        if place in self.rows:
            return times_of(self.rows[place].get(key))
        return self.bins[place, key]

    def is_as_planned(self, move: Move) -> bool:
        """A pin can be set or ended on any version of a row."""
        for place, rows in self.rows.items():
            for edit in edits_in(place, [move]):
                if not edit.changes_only_pin and not same(rows.get(edit.key), edit.before):
                    return False
        return True

    def make(self, move: Move) -> Move | None:
        """Moves the lesser of what is asked and what the source has. None if that is nothing."""
        if move.given.changes_only_pin:
            return self._set_pin(move)
        source_key, key = move.source_row.key, move.row.key
        times = min(move.times, MAX_COUNT - self.count(move.target, key))
        if move.source != OUTSIDE:
            times = min(times, self.count(move.source, source_key))
        is_possible = times > 0 if move.times else self._has_the_text(move.given)
        if not is_possible:
            return None

        if move.source == HELD:
            move = move._replace(holding=self.holdings[key])
        elif move.target == HELD and move.holding:
            self.holdings[key] = move.holding
        taken = self._add(move.source, source_key, move.taken, -times) if times else NO_ROW
        given = self._add(move.target, key, move.given, times)
        self.made.append(Move(move.source, move.target, times, taken, given, move.holding, move.undoes))
        return self.made[-1]

    def _has_the_text(self, edit: Edit) -> bool:
        """A repeat, or a later change, has otherwise replaced the text and time that this would change."""
        current = self.rows[TABLE].get(edit.key)
        return current is not None and same_gesture(current, edit.row)

    def _add(self, place: int, key: RowKey, planned: Edit, times: int) -> Edit:
        if place not in self.rows:
            self.bins[place, key] += times
            return NO_ROW
        before = self.rows[place].pop(key, None)
        after = edited(before, planned, times)
        if after:
            self.rows[place][key] = after
        if place == TABLE and planned.after:
            self._vote(planned)
        return Edit(before, after)

    def _set_pin(self, move: Move) -> Move | None:
        group = move.row.group_key
        is_so_already = has_pin(move.row) == self._is_pinned(group)
        if (is_so_already and not move.undoes) or all(key.group != group for key in self.rows[TABLE]):
            return None
        self._vote(move.given)
        self.made.append(move._replace(source=PINS, target=PINS))
        return self.made[-1]

    def _vote(self, edit: Edit) -> None:
        """An unpin and a pin in one group only choose another row, and neither start nor end its pin."""
        if vote := has_pin(edit.after) - has_pin(edit.before):
            self._pin_votes[edit.row.group_key] += vote
            if vote > 0:
                self._to_date[edit.row.group_key] = edit.key

    def _is_pinned(self, group: GroupKey) -> bool:
        if votes := self._pin_votes[group]:
            return votes > 0
        return any(row.group_key == group for row in self.dated)

    def close(self) -> list[Move]:
        """The moves that were made, between those that take pins off rows and put them on."""
        dated = {row.group_key: row.key for row in self.dated}
        staying = {group for group in [*dated, *self._pin_votes] if self._is_pinned(group)}
        groups = defaultdict(list)
        for key, row in self.rows[TABLE].items():
            if key.group in staying:
                groups[key.group].append(row)
        to_date = [
            row_to_date(rows, self._to_date.get(group), dated.get(group)) for group, rows in groups.items()
        ]

        touched = {edit.key for edit in edits_in(TABLE, self.made)} if dated else set()
        as_they_are = ({row.key for row in self.dated} & {row.key for row in to_date}) - touched
        pins_off = [Move.of(row, with_real_time(row)) for row in self.dated if row.key not in as_they_are]
        pins_on = [Move.of(row, pinned(row)) for row in to_date if row.key not in as_they_are]
        return [*pins_off, *self.made, *pins_on]


def _pinned_groups(moves: Iterable[Move], pins: Iterable[RowKey]) -> set[GroupKey]:
    """The groups that these moves touch, and that have a pin or get one."""
    listed = {key.group for key in pins}
    groups = set()
    for move in moves:
        for row in (*move.taken, *move.given):
            if row and (has_pin(row) or (listed and row.group_key in listed)):
                groups.add(row.group_key)
    return groups


def _table_rows(server: Server, moves: Sequence[Move], rows: list[Row], lock: bool) -> list[Row]:
    """A pinned group is read whole, since its pin may have to move to any of its rows."""
    pins = pin_list.dated_keys(server)
    if not lock:
        return pin_list.dated_ahead(rows_in_groups(server, {row.group_key for row in rows}), pins)
    tables.hold_parents(server, [edit.after for edit in edits_in(TABLE, moves) if edit.after])
    locked = tables.lock_rows(server, rows + rows_in_groups(server, _pinned_groups(moves, pins)))
    return pin_list.dated_ahead(locked.values(), pins)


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
            values = {"groups": self.group_count, "rows": self.row_count} | self.summary.values
            object.__setattr__(self, "summary", line(self.summary.kind, **values))

    @property
    def is_empty(self) -> bool:
        return not self.moves

    def without(self, groups: Container[GroupKey]) -> "Plan":
        part = replace(self, moves=[move for move in self.moves if move.row.group_key not in groups])
        if not isinstance(self.summary, LogLine):
            return part
        return replace(part, summary=self.summary.with_counts(part.group_count, part.row_count))

    @cached_property
    def edits(self) -> list[Edit]:
        """What it comes to in the bot's table, with any pin that has to move to another row."""
        if not _pinned_groups(self.moves, pin_list.dated_keys(self.server)):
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
        is_checked = reviewed is not None and self.if_changed is not IfChanged.FOLLOW
        return is_checked and reviewed != self.fingerprint

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two plans that do the same to the same rows, whenever each was made."""
        digest = hashlib.sha256()
        for move in self.moves:
            # A new row's time is left out, since it is often the moment of planning.
            found = move.taken.before or move.given.before
            last_given = instant(unchosen(found).updated_at) if found else None
            rows = filter(None, (*move.taken, *move.given))
            contents = [(*row[1:8], row.user_id, row.persona_id, has_pin(row)) for row in rows]
            digest.update(repr((move.source, move.target, move.times, last_given, contents)).encode())
        return digest.hexdigest()


def removals(rows: list[Row]) -> list[Move]:
    # A group's rows stay together, so an interrupted prune leaves at most one group in part.
    ordered = sorted(rows, key=lambda row: (row.group_key, row.id))
    return [Move.of(row, None) for row in ordered]
