"""How a row's time says that it is pinned, or chosen as one of the best lessons.

The bot orders groups by time alone, so a pin dates one row of the group 4,000 years ahead, and a choice
1,200. The calendar repeats every 400 years, so the real time can be read back from the row itself.
"""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from conditioning_admin.prompt.rows import Group, Row, RowKey, recency

SHIFT = timedelta(days=10 * 146_097)
PINNED_FROM = datetime(4001, 1, 3, tzinfo=UTC)
PINNED_UNTIL = datetime(8500, 1, 1, tzinfo=UTC)
"""No pin is dated later than this, so a later time, such as `prompt.rows.UNDATED`, is not a pin."""

CHOICE_SHIFT = timedelta(days=3 * 146_097)
CHOSEN_FROM = datetime(3170, 1, 1, tzinfo=UTC)
"""No gesture is dated this late, and nor is a slip of the hand such as 3026."""
CHOSEN_UNTIL = datetime(3400, 1, 1, tzinfo=UTC)

_PINNED_WITHOUT_A_TIME = datetime(8400, 1, 1, tzinfo=UTC)
_LAST_PINNED_YEAR = 8000


def is_pinned(time: datetime | None) -> bool:
    return time is not None and PINNED_FROM <= time < PINNED_UNTIL


def has_pin(row: Row | None) -> bool:
    return row is not None and is_pinned(row.updated_at)


def is_chosen(time: datetime | None) -> bool:
    return time is not None and CHOSEN_FROM <= time < CHOSEN_UNTIL


def chosen(row: Row) -> Row | None:
    """None for a row whose real time could not be read back."""
    time = real_time(row.updated_at)
    if time is None or time >= CHOSEN_FROM or not is_chosen(time + CHOICE_SHIFT):
        return None
    return row._replace(updated_at=time + CHOICE_SHIFT)


def unchosen(row: Row) -> Row:
    return with_real_time(row) if is_chosen(row.updated_at) else row


def real_time(time: datetime | None) -> datetime | None:
    """A row's `updated_at` as it would be without a pin or a choice."""
    # Python adds to the wall clock, which is also what the bot's table holds.
    if time is None or time < CHOSEN_FROM:
        return time
    if is_chosen(time):
        return time - CHOICE_SHIFT
    if not is_pinned(time):
        return time
    return time - SHIFT if time.year <= _LAST_PINNED_YEAR else None


def pinned_time(time: datetime | None) -> datetime:
    """What to store for a pinned row whose real time is `time`."""
    if time is not None and is_pinned(time):
        return time
    time = real_time(time)
    if time is None or not 1 < time.year <= _LAST_PINNED_YEAR - 4000:
        return _PINNED_WITHOUT_A_TIME
    return time + SHIFT


def pinned(row: Row) -> Row:
    return row._replace(updated_at=pinned_time(row.updated_at))


def with_real_time(row: Row) -> Row:
    time = real_time(row.updated_at)
    return row if time is row.updated_at else row._replace(updated_at=time)


def row_to_date(rows: Collection[Row], *preferred: RowKey | None) -> Row:
    """Which of a pinned group's rows to date ahead. That row gives the group its wording."""
    by_key = {row.key: row for row in rows}
    for key in preferred:
        if key in by_key:
            return by_key[key]
    return max(rows, key=recency)


def is_pinned_group(group: Group) -> bool:
    return is_pinned(group.first.updated_at)


def is_chosen_group(group: Group) -> bool:
    return is_chosen(group.first.updated_at)


def is_placed_group(group: Group) -> bool:
    """Whether it has its slot by a pin or a choice, and not by being new."""
    return is_pinned_group(group) or is_chosen_group(group)


def group_time(group: Group) -> datetime | None:
    """When the group was last given. Someone may have repeated it since another's row was dated ahead."""
    if not is_placed_group(group):
        return group.first.updated_at
    times = [real_time(row.updated_at) for row in group.rows]
    return max((time for time in times if time is not None), default=None)
