"""Conditioning rows, and how the bot groups and orders them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple, TypeVar

from conditioning_admin.prompt.text import trim

# Members who exist only in a standalone database: another bot's own ids, and dashboard accounts.
EXTERNAL_PREFIX = "ext:"
LOCAL_PREFIX = "local:"

MAX_COUNT = 2**31 - 1
"""The most that the bot's `count` column holds."""

_BRIDGED_ID = re.compile(r"@[^:]+:.|p[kb]:")

UNDATED = datetime(9000, 1, 1, tzinfo=UTC)
"""Stands in for a missing time when rows are compared: the bot's query puts such a row before all others."""

Rank = tuple[datetime, int, datetime, float]
Key = TypeVar("Key")
Value = TypeVar("Value")


class GroupKey(NamedTuple):
    """What the rows of a group have in common, within one server."""

    lineage: int
    kind: str
    action: str
    normalized: str


class RowKey(NamedTuple):
    """What the bot's upsert matches on, within one server."""

    group: GroupKey
    user_id: int | None
    persona_id: int | None


class Row(NamedTuple):
    """One actor's repeats of one gesture and reason. A tuple, because there can be 100,000 in hand."""

    id: int | None
    lineage: int
    kind: str
    action: str
    normalized: str
    reason: str
    food: str | None
    times: int
    created_at: datetime | None
    updated_at: datetime | None
    user_id: int | None
    persona_id: int | None
    member_id: str | None = None
    """The acting user's Discord or bridged id."""
    actor_name: str | None = None
    """The acting persona's nickname, or the user's stored one, which a server may have opted out of."""

    @property
    def group_key(self) -> GroupKey:
        return GroupKey(self.lineage, self.kind, self.action, self.normalized)

    @property
    def key(self) -> RowKey:
        return RowKey(self.group_key, self.user_id, self.persona_id)


def actor_label(member_id: str | None, name: str | None) -> str:
    """How the prompt names a member or, with no member id, a persona, before mention conversion."""
    if member_id is None:
        return name or ""
    if member_id.isdigit():
        return f"<@{member_id}>"
    if member_id.startswith((EXTERNAL_PREFIX, LOCAL_PREFIX)):
        return name or member_id.partition(":")[2]
    if _BRIDGED_ID.match(member_id):
        return member_id
    return f"<@{member_id}>"


def millisecond(time: datetime | None) -> datetime:
    """The time without its microseconds: the bot compares JavaScript dates, which stop at milliseconds."""
    time = time or UNDATED
    return time.replace(microsecond=time.microsecond - time.microsecond % 1000)


def last_given(row: Row) -> datetime:
    """The row's `updated_at`, in a form that can always be compared."""
    return row.updated_at or UNDATED


def recency(row: Row) -> tuple[datetime, float]:
    """A sort key for the rows of a group, highest first: the time, and then the id."""
    return row.updated_at or UNDATED, _id_or_highest(row)


def _id_or_highest(row: Row) -> float:
    # A row that is not saved yet will get the highest id.
    return math.inf if row.id is None else row.id


def rank(time: datetime | None, times: int, row_id: float) -> Rank:
    """A sort key for groups, highest first: the millisecond, the count, the exact time and then the id."""
    return millisecond(time), times, time or UNDATED, row_id


@dataclass(frozen=True)
class Group:
    """One gesture and reason, from everyone who gave it. It takes its time and wording from its first row."""

    rows: tuple[Row, ...]
    """Newest first. On a page of groups these are only the first few, while the totals cover them all."""
    times: int
    row_count: int

    @classmethod
    def of(cls, newest_first: Sequence[Row]) -> "Group":
        return cls(tuple(newest_first), sum([row.times for row in newest_first]), len(newest_first))

    @property
    def first(self) -> Row:
        return self.rows[0]

    @property
    def key(self) -> GroupKey:
        return self.first.group_key

    @property
    def has_reason(self) -> bool:
        return bool(trim(self.first.reason))

    @property
    def rank(self) -> Rank:
        return rank(self.first.updated_at, self.times, _id_or_highest(self.first))


def in_order(groups: Iterable[Group]) -> list[Group]:
    """As the bot orders them: the newest first, and the most repeated among those of one millisecond."""
    return sorted(groups, key=lambda group: group.rank, reverse=True)


def rows_of(groups: Iterable[Group]) -> list[Row]:
    return list(chain.from_iterable(group.rows for group in groups))


def grouped(pairs: Iterable[tuple[Key, Value]]) -> defaultdict[Key, list[Value]]:
    """Each key's values, in their order."""
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return values


def group_rows(rows: Iterable[Row]) -> list[Group]:
    """Gathers rows into whole groups, in the bot's order."""
    # A plain tuple, since making a `GroupKey` for each of 100,000 rows is several times slower.
    by_group = grouped(((row.lineage, row.kind, row.action, row.normalized), row) for row in rows)
    return in_order(Group.of(sorted(own, key=recency, reverse=True)) for own in by_group.values())
