"""Gathers rows into lessons, weighs their support, and chooses. Nothing here reads or writes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from conditioning_admin.prompt.pinning import chosen, is_chosen, is_pinned_group, real_time
from conditioning_admin.prompt.rows import Group, Row, rows_of
from conditioning_admin.rules.suspicious import tricks_of

HALF_LIFE = timedelta(days=30)
CLEARLY = 1.2
"""How many times the support of a chosen lesson, or of the other side, it takes to be ahead of it."""
MOST_ON_ONE_MEMBER = 2


class Support(NamedTuple):
    """Members, each once and faded by their latest gesture. Newcomers come second: they only break ties."""

    established: float = 0
    newcomers: float = 0

    def times(self, factor: float) -> "Support":
        return Support(self.established * factor, self.newcomers * factor)


@dataclass(frozen=True)
class Reading:
    """What a server makes of one group's reason."""

    lesson: str
    is_filler: bool
    is_picked: bool


@dataclass(frozen=True)
class Community:
    now: datetime
    newcomers: Collection[int]
    is_all_new: bool
    """With nobody established, newcomers are all there is to go by."""

    def support_for(self, rows: Iterable[Row]) -> Support:
        weights: dict[int, float] = {}
        for row in rows:
            if row.user_id is not None:
                age = self.now - min(real_time(row.updated_at) or row.created_at or self.now, self.now)
                weights[row.user_id] = max(0.5 ** (age / HALF_LIFE), weights.get(row.user_id, 0))
        new = sum(weight for member, weight in weights.items() if member in self.newcomers)
        return Support(sum(weight for member, weight in weights.items() if member not in self.newcomers), new)


@dataclass(eq=False)
class Lesson:
    kind: str
    name: str
    """The same in both sections."""
    readings: dict[Group, Reading]
    community: Community
    opposite: "Lesson | None" = field(default=None, repr=False)
    """The same lesson in the other section."""

    @property
    def id(self) -> str:
        return f"{self.kind}-{self.name}"

    @cached_property
    def is_filler(self) -> bool:
        return all(reading.is_filler for reading in self.readings.values())

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self.readings)

    @cached_property
    def members(self) -> set[int]:
        return {row.user_id for row in self.rows if row.user_id is not None}

    @property
    def backers(self) -> set[int]:
        """The members who can get it a slot."""
        return (
            self.members if self.community.is_all_new else self.members.difference(self.community.newcomers)
        )

    @cached_property
    def support(self) -> Support:
        return self.community.support_for(self.rows)

    @cached_property
    def score(self) -> Support:
        against = self.opposite.support if self.opposite else Support()
        return Support(
            self.support.established - against.established, self.support.newcomers - against.newcomers
        )

    @cached_property
    def groups(self) -> list[Group]:
        """First comes the one that it is sent as."""
        return sorted(self.readings, key=self._standing_of, reverse=True)

    def _standing_of(self, group: Group) -> tuple[object, ...]:
        reading, support = self.readings[group], self.community.support_for(group.rows)
        if _chosen_row(group):
            support = support.times(CLEARLY)
        return is_pinned_group(group), self.can_be_sent_as(group), reading.is_picked, support, group.key

    def can_be_sent_as(self, group: Group) -> bool:
        return not self.readings[group].is_filler and _row_to_date(group) is not None

    @property
    def is_pinned(self) -> bool:
        return any(map(is_pinned_group, self.readings))

    @property
    def is_chosen(self) -> bool:
        return any(map(_chosen_row, self.readings))


def _chosen_row(group: Group) -> Row | None:
    return group.first if is_chosen(group.first.updated_at) else None


def _row_to_date(group: Group) -> Row | None:
    """It gives the group its wording and food. One that is dated already stays, whoever repeats the group."""
    return next((row for row in group.rows if chosen(row) and not tricks_of(row.reason, row.food)), None)


def lessons_in(
    groups: Iterable[Group], read: Callable[[Group], Reading], community: Community
) -> list[Lesson]:
    """Best first, and filler last."""
    readings: dict[tuple[str, str], dict[Group, Reading]] = defaultdict(dict)
    for group in groups:
        reading = read(group)
        readings[group.first.kind, reading.lesson][group] = reading
    by_name: dict[str, Lesson] = {}
    lessons = [Lesson(kind, name, own, community) for (kind, name), own in readings.items()]
    for lesson in lessons:
        if other := by_name.get(lesson.name):
            lesson.opposite, other.opposite = other, lesson
        by_name[lesson.name] = lesson
    return sorted(lessons, key=lambda one: (not one.is_filler, one.score, one.id), reverse=True)


class Verdict(Enum):
    CHOSEN = auto()
    PINNED = auto()
    FILLER = auto()
    NO_MEMBERS = auto()
    ONLY_NEWCOMERS = auto()
    DISPUTED = auto()
    SUSPICIOUS = auto()
    ALONE = auto()
    OUTRANKED = auto()


def unfit(lesson: Lesson) -> Verdict | None:
    """Why it is not chosen, however many slots there are."""
    if lesson.is_pinned:
        return Verdict.PINNED
    if lesson.is_filler:
        return Verdict.FILLER
    if not lesson.members:
        return Verdict.NO_MEMBERS
    if not lesson.backers:
        return Verdict.ONLY_NEWCOMERS
    if lesson.opposite and lesson.support <= lesson.opposite.support.times(CLEARLY):
        return Verdict.DISPUTED
    return None if lesson.can_be_sent_as(lesson.groups[0]) else Verdict.SUSPICIOUS


def choose(
    section: Sequence[Lesson], limit: int, in_slots: Sequence[Group], slot_limit: int
) -> dict[Lesson, Verdict]:
    """A verdict on each lesson that it came to before the slots ran out. Pins count towards `limit`.

    It brings in no lesson that would leave a member alone in more than `slot_limit` of the slots.
    """
    free = limit - sum(map(is_pinned_group, in_slots))
    on_one_member = 0
    alone = Counter(one.first.user_id for one in in_slots if one.row_count == 1 and not is_pinned_group(one))
    present = {group.key for group in in_slots}
    verdicts = {}
    for lesson in sorted(
        section, key=lambda one: one.score.times(CLEARLY if one.is_chosen else 1), reverse=True
    ):
        if free <= 0:
            break
        is_single = len(lesson.backers) == 1
        if is_single and on_one_member == MOST_ON_ONE_MEMBER and not lesson.is_filler:
            verdicts[lesson] = Verdict.ALONE
        elif verdict := unfit(lesson):
            verdicts[lesson] = verdict
        else:
            best = lesson.groups[0]
            adds_to_theirs = best.row_count == 1 and best.key not in present
            if adds_to_theirs and is_single and alone[best.first.user_id] >= slot_limit:
                verdicts[lesson] = Verdict.ALONE
                continue
            alone[best.first.user_id] += adds_to_theirs
            on_one_member += is_single
            free -= 1
            verdicts[lesson] = Verdict.CHOSEN
    return verdicts


def rows_to_date(verdicts: Mapping[Lesson, Verdict]) -> list[Row]:
    rows = [
        _row_to_date(lesson.groups[0]) for lesson, verdict in verdicts.items() if verdict is Verdict.CHOSEN
    ]
    return [row for row in rows if row]
