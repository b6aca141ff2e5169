"""Follows who is alone in which slots as feedback arrives, for a `slot_limit` rule."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from conditioning_admin.bot.rows import Actor
from conditioning_admin.prompt.pinning import is_chosen_group, is_pinned_group, unchosen
from conditioning_admin.prompt.rows import Group, GroupKey, Row, group_rows, last_given


class Crowding:
    """The slots of a server's lineages.

    `groups` are as they stood before the arrivals: those in the slots, and any others that an arrival joins.
    `pinned` names groups whose pin does not show in their time, because it has just been repeated.
    Chosen groups go by their real times, or the few slots that they leave would let any flood through.
    """

    def __init__(self, groups: Iterable[Group], slots: int, pinned: Collection[GroupKey] = ()) -> None:
        self._slots = slots
        self._pinned = set(pinned)
        self._times_by_actor: dict[GroupKey, dict[Actor, float]] = defaultdict(dict)
        self._newest: dict[GroupKey, float] = {}
        self._leading: dict[tuple[int, str], list[GroupKey]] = defaultdict(list)
        self._chosen: set[GroupKey] = set()
        for stored in groups:
            [group] = group_rows(map(unchosen, stored.rows))
            if is_chosen_group(stored):
                self._chosen.add(group.key)
            if is_pinned_group(group):
                self._pinned.add(group.key)
            for row in group.rows:
                self._times_by_actor[group.key][Actor.of(row)] = _time(group.first)
            self.admit(group.first)

    def slots_alone(self, row: Row) -> int:
        """How many unpinned slots would hold only this actor's feedback, once the row is admitted.

        Zero if the row's own group would not be one of those slots.
        """
        actor = Actor.of(row)
        if not self._is_only_theirs(row.group_key, actor):
            return 0
        in_slots = self._ordered_with(row)[: self._slots]
        if row.group_key not in in_slots:
            return 0
        chosen = {key for key in self._chosen if (key.lineage, key.kind) == (row.lineage, row.kind)}
        return sum(self._is_only_theirs(key, actor) for key in chosen.union(in_slots))

    def admit(self, row: Row) -> None:
        """Adds a row that stays in the bot's table."""
        key = row.group_key
        # Twice the slots, so that there are groups to move up when one leaves.
        self._leading[row.lineage, row.kind] = self._ordered_with(row)[: 2 * self._slots]
        self._times_by_actor[key][Actor.of(row)] = _time(row)
        self._newest[key] = self._group_time_with(row)

    def remove(self, row: Row) -> None:
        """Takes out a held row. Holding a repeat takes the whole row, so it loses its old slot too."""
        key = row.group_key
        times = self._times_by_actor[key]
        if times.pop(Actor.of(row), None) is None:
            return
        if times:
            self._newest[key] = max(times.values())
            return
        del self._newest[key]
        self._chosen.discard(key)
        leading = self._leading[row.lineage, row.kind]
        if key in leading:
            leading.remove(key)

    def _is_only_theirs(self, key: GroupKey, actor: Actor) -> bool:
        return key not in self._pinned and self._times_by_actor[key].keys() <= {actor}

    def _group_time_with(self, row: Row) -> float:
        return max(_time(row), self._newest.get(row.group_key, float("-inf")))

    def _ordered_with(self, row: Row) -> list[GroupKey]:
        """The leading groups of the row's section, as they would be with the row. It wins a tie."""
        times = {row.group_key: self._group_time_with(row)}
        for key in self._leading[row.lineage, row.kind]:
            times.setdefault(key, self._newest[key])
        return sorted(times, key=lambda key: (key in self._pinned, times[key]), reverse=True)


def _time(row: Row) -> float:
    return last_given(row).timestamp()
