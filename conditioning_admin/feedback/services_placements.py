"""Tells a group that a manager made newest from one that a member has just given."""

from collections.abc import Iterable

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.queries import moves_on, still_open
from conditioning_admin.prompt.pinning import group_time, real_time
from conditioning_admin.prompt.rows import Group, GroupKey

PLACING_KINDS = (Kind.PROMOTE, Kind.COPY)


def placements(server: Server, groups: Iterable[Group]) -> dict[GroupKey, Change]:
    """The change that brought each group to the front or copied it, unless it has been repeated since."""
    listed = {group.key: group for group in groups}
    moves = still_open(moves_on(server).filter(batch__change__kind__in=PLACING_KINDS))
    change_ids = {}
    for row, as_written, change_id in ledger_queries.arrivals(
        moves, [group.first for group in listed.values()]
    ):
        if real_time(as_written.updated_at) == group_time(listed[row.group_key]):
            change_ids[row.group_key] = change_id
    return changes_by_group(change_ids)


def changes_by_group(change_ids: dict[GroupKey, int]) -> dict[GroupKey, Change]:
    changes = Change.objects.in_bulk(set(change_ids.values()))
    return {key: changes[change_id] for key, change_id in change_ids.items()}
