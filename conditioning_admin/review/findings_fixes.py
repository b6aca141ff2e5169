"""The rows that a fix leaves behind."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from conditioning_admin.prompt.pinning import is_pinned, pinned, real_time, unpinned
from conditioning_admin.prompt.rows import Group, Row, RowKey, recency


def merged(rows: Iterable[Row], into: Group) -> list[Row]:
    """One row for each actor, in the gesture and wording of `into`. Among feeds, each keeps its food."""
    model = into.first
    own_ids = {row.key: row.id for row in into.rows}
    reworded = []
    for row in rows:
        if not (row.food and model.food):
            row = row._replace(food=model.food)
        row = row._replace(action=model.action, normalized=model.normalized, reason=model.reason)
        reworded.append(row._replace(id=own_ids.get(row.key)))
    return one_for_each_actor(reworded)


def one_for_each_actor(rows: Iterable[Row]) -> list[Row]:
    """Adds up each actor's rows in one group, and returns them newest first. A pin moves to the newest."""
    given = list(rows)
    by_actor: dict[RowKey, list[Row]] = defaultdict(list)
    without_pins = [unpinned(row) for row in given]
    for row in sorted(without_pins, key=recency, reverse=True):
        by_actor[row.key].append(row)

    combined = []
    for own_rows in by_actor.values():
        combined.append(_added_up(own_rows))
    if any(is_pinned(row.updated_at) for row in given):
        combined[0] = pinned(combined[0])
    return combined


def _added_up(newest_first: list[Row]) -> Row:
    """The newest row, with the sum of the counts and the earliest time of creation."""
    times = 0
    creation_times = []
    for row in newest_first:
        times += row.times
        if row.created_at:
            creation_times.append(row.created_at)
    return newest_first[0]._replace(times=times, created_at=min(creation_times, default=None))


def at_front(row: Row, section: Iterable[Group], now: datetime) -> Row:
    """The row, dated ahead of the unpinned groups, or of the other pins if it is pinned."""
    front = now
    for group in section:
        time = real_time(group.first.updated_at)
        # An import, or a clock that is ahead, can date a group later than now. Nothing passes an undated one.
        is_a_rival = is_pinned(group.first.updated_at) == is_pinned(row.updated_at)
        if is_a_rival and time is not None:
            front = max(front, time + timedelta(milliseconds=1))
    moved = row._replace(updated_at=front)
    if is_pinned(row.updated_at):
        return pinned(moved)
    return moved
