"""The rows that a fix leaves behind."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from conditioning_admin.prompt.rows import UNDATED, Group, Row, RowKey, recency


def merged(rows: Iterable[Row], into: Group) -> list[Row]:
    """One row for each actor, with their counts summed and their first and last times."""
    model = into.first
    own_ids = {row.key: row.id for row in into.rows}
    by_actor: dict[RowKey, list[Row]] = {}
    for row in sorted(rows, key=recency, reverse=True):
        by_actor.setdefault(RowKey(into.key, row.user_id, row.persona_id), []).append(row)
    return [
        own[0]._replace(
            id=own_ids.get(key),
            action=model.action,
            normalized=model.normalized,
            reason=model.reason,
            food=model.food,
            times=sum(row.times for row in own),
            created_at=min((row.created_at for row in own if row.created_at), default=None),
        )
        for key, own in by_actor.items()
    ]


def at_front(row: Row, section: Iterable[Group], now: datetime) -> Row:
    # An import, or a clock that is ahead, can date a group later than now. Nothing passes an undated one.
    times = (group.first.updated_at or UNDATED for group in section)
    return row._replace(updated_at=max([now, *(t + timedelta(milliseconds=1) for t in times if t < UNDATED)]))
