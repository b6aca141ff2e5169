"""Follows who is alone in which slots as arrivals come in, one at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from conditioning_admin.guard.pins import is_pinned_group
from conditioning_admin.guard.rules import ActorIds, actor_ids
from conditioning_admin.prompt.rows import Group, GroupKey, Row, last_given

_Section = tuple[int, str]


class Crowding:
    """The slots of a server's lineages.

    `groups` are as they stood before the arrivals: those in the slots, and any others that an arrival joins.
    `pinned` names groups whose pin does not show in their time, because it has just been repeated.
    """

    def __init__(self, groups: Iterable[Group], slots: int, pinned: Collection[GroupKey] = ()) -> None:
        self._slots = slots
        self._pinned = set(pinned)
        self._times: dict[GroupKey, dict[ActorIds, float]] = defaultdict(dict)
        self._newest: dict[GroupKey, float] = {}
        self._leading: dict[_Section, list[GroupKey]] = defaultdict(list)
        for group in groups:
            if is_pinned_group(group):
                self._pinned.add(group.key)
            for row in group.rows:
                self._times[group.key][actor_ids(row)] = _time(group.first)
            self.admit(group.first)

    def slots_alone(self, row: Row) -> int:
        """In how many unpinned slots its actor would be alone. Zero unless the row's own is one of them."""
        actor = actor_ids(row)
        if not self._is_only_theirs(row.group_key, actor):
            return 0
        in_slots = self._ordered_with(row)[: self._slots]
        if row.group_key not in in_slots:
            return 0
        return sum(self._is_only_theirs(key, actor) for key in in_slots)

    def admit(self, row: Row) -> None:
        key = row.group_key
        # Twice the slots, so that there are groups to move up when one leaves.
        self._leading[row.lineage, row.kind] = self._ordered_with(row)[: 2 * self._slots]
        self._times[key][actor_ids(row)] = _time(row)
        self._newest[key] = max(_time(row), self._newest.get(key, float("-inf")))

    def remove(self, row: Row) -> None:
        """A row that is held leaves whole, so a repeat gives up the slot that it had before."""
        key = row.group_key
        times = self._times[key]
        if times.pop(actor_ids(row), None) is None:
            return
        leading = self._leading[row.lineage, row.kind]
        if times:
            self._newest[key] = max(times.values())
            return
        del self._newest[key]
        if key in leading:
            leading.remove(key)

    def _is_only_theirs(self, key: GroupKey, actor: ActorIds) -> bool:
        return key not in self._pinned and self._times[key].keys() <= {actor}

    def _ordered_with(self, row: Row) -> list[GroupKey]:
        """The leading groups of the row's section, as they would be with the row. It wins a tie."""
        own = row.group_key
        times = {own: max(_time(row), self._newest.get(own, float("-inf")))}
        for key in self._leading[row.lineage, row.kind]:
            times.setdefault(key, self._newest[key])
        return sorted(times, key=lambda key: (key in self._pinned, times[key]), reverse=True)


def _time(row: Row) -> float:
    return last_given(row).timestamp()
