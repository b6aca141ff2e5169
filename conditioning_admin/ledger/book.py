"""Some of a server's rows and bins, in memory, and the one function that moves counts between them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from copy import copy

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.rows import rows_in_groups
from conditioning_admin.ledger import changes_pin_table, queries, side_tables, tables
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
    same,
    same_gesture,
    times_of,
)
from conditioning_admin.ledger.queries import by_stored_key
from conditioning_admin.prompt.pinning import has_pin, pinned, row_to_date, unpinned
from conditioning_admin.prompt.rows import MAX_COUNT, GroupKey, Row, RowKey


class Book:
    """Rows are here with their real times. `close` dates a row of each pinned group ahead again."""

    def __init__(self, server: Server, moves: Sequence[Move], *, lock: bool = False) -> None:
        """Reads whatever these moves could touch."""
        rows = [row for move in moves for row in (move.taken.before, move.given.after) if row]
        self.actors = refs.actor_refs(rows)
        """The references of those whom the bot still has."""
        found = _table_rows(server, moves, rows, lock)
        self.dated = [row for row in found if has_pin(row)]
        self.rows = {TABLE: {row.key: unpinned(row) for row in found}, HELD: {}}
        self.holdings: dict[RowKey, Holding] = {}
        self.bins: Counter[tuple[int, RowKey]] = Counter()
        self.made: list[Move] = []
        self._pin_votes: Counter[GroupKey] = Counter()
        self._to_date: dict[GroupKey, RowKey] = {}

        from_bins = any(move.source > 0 for move in moves)
        with_held = any(HELD in (move.source, move.target) for move in moves)
        by_key = by_stored_key(rows, self.actors) if from_bins or with_held else {}
        if with_held:
            for held in side_tables.read(refs.ref_of(server), by_key).values():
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
        pins_off = [Move.of(row, unpinned(row)) for row in self.dated if row.key not in as_they_are]
        pins_on = [Move.of(row, pinned(row)) for row in to_date if row.key not in as_they_are]
        return [*pins_off, *self.made, *pins_on]


def pinned_groups(moves: Iterable[Move], pins: Iterable[RowKey]) -> set[GroupKey]:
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
    pins = changes_pin_table.dated_keys(server)
    if lock:
        tables.hold_parents(server, [edit.after for edit in edits_in(TABLE, moves) if edit.after])
        found = list(
            tables.lock_rows(server, rows + rows_in_groups(server, pinned_groups(moves, pins))).values()
        )
    else:
        found = rows_in_groups(server, {row.group_key for row in rows})
    return changes_pin_table.with_pins(found, pins)
