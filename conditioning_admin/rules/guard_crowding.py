"""Counts the slots that one actor has to themselves, for the slot limit, as arrivals come in one by one."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from conditioning_admin.prompt.pinning import is_pinned_group
from conditioning_admin.prompt.rows import Group, GroupKey, Row, last_given
from conditioning_admin.rules.guard_rules import ActorIds, actor_ids

_Section = tuple[int, str]
"""A lineage and a kind."""


class Crowding:
    """The slots of a server's lineages.

    `groups` are as they stood before the arrivals: those in the slots, and any others that an arrival joins.
    `pinned` names groups whose pin does not show in their time, because it has just been repeated.
    """

    def __init__(self, groups: Iterable[Group], slots: int, pinned: Collection[GroupKey] = ()) -> None:
        self._slots = slots
        self._pinned = set(pinned)
        self._times_by_actor: dict[GroupKey, dict[ActorIds, float]] = defaultdict(dict)
        self._newest: dict[GroupKey, float] = {}
        self._leading: dict[_Section, list[GroupKey]] = defaultdict(list)
        for group in groups:
            if is_pinned_group(group):
                self._pinned.add(group.key)
            for row in group.rows:
                self._times_by_actor[group.key][actor_ids(row)] = _time(group.first)
            self.admit(group.first)

    def slots_alone(self, row: Row) -> int:
        """How many unpinned slots would hold only this actor's feedback, once the row is admitted.

        Zero if the row's own group would not be one of those slots.
        """
        actor = actor_ids(row)
        if not self._is_only_theirs(row.group_key, actor):
            return 0
        in_slots = self._ordered_with(row)[: self._slots]
        if row.group_key not in in_slots:
            return 0
        count = 0
        for key in in_slots:
            if self._is_only_theirs(key, actor):
                count += 1
        return count

    def admit(self, row: Row) -> None:
        """Adds a row that stays in the bot's table."""
        key = row.group_key
        # Twice the slots, so that there are groups to move up when one leaves.
        self._leading[row.lineage, row.kind] = self._ordered_with(row)[: 2 * self._slots]
        self._times_by_actor[key][actor_ids(row)] = _time(row)
        self._newest[key] = self._group_time_with(row)

    def remove(self, row: Row) -> None:
        """Takes out a held row. Holding a repeat takes the whole row, so it loses its old slot too."""
        key = row.group_key
        actor = actor_ids(row)
        times = self._times_by_actor[key]
        if actor not in times:
            return
        del times[actor]
        if times:
            self._newest[key] = max(times.values())
            return
        del self._newest[key]
        leading = self._leading[row.lineage, row.kind]
        if key in leading:
            leading.remove(key)

    def _is_only_theirs(self, key: GroupKey, actor: ActorIds) -> bool:
        if key in self._pinned:
            return False
        givers = self._times_by_actor[key]
        return not givers or (len(givers) == 1 and actor in givers)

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
