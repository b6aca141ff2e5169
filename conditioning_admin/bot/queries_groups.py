"""A page of groups. A list goes by real times, so a pinned group keeps its place in it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Count, F, Max, Sum, Window
from django.db.models.functions import RowNumber

from conditioning_admin.bot import slots
from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.bot.models_bot import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_times import with_a_pinned_row
from conditioning_admin.bot.rows import KEY_COLUMNS, NEWEST_FIRST, in_groups, read_rows, server_rows
from conditioning_admin.bot.slots import Rows
from conditioning_admin.prompt.pinning import real_time
from conditioning_admin.prompt.rows import UNDATED, Group, GroupKey, Rank, Row, rank, recency
from conditioning_admin.prompt.slots import Slots

PAGE_SIZE = 25
ACTORS_SHOWN = 4
# Further down a list than this, adding up every group is quicker than reading all that come before the page.
_DEEPEST_WALK = 110


@dataclass(frozen=True)
class GroupPage:
    groups: list[Group]
    number: int
    has_next: bool


class _Summary(NamedTuple):
    group: Group
    rank: Rank
    """In the order of `GroupFilter.totals`, so that pages made by a walk and by adding up fit together."""


def group_page(
    lineage: Lineage, slots: Slots, group_filter: GroupFilter, number: int = 1, size: int = PAGE_SIZE
) -> GroupPage:
    start, end = (number - 1) * size, number * size
    rows = group_filter.rows(lineage, slots)
    if end < _DEEPEST_WALK and not group_filter.needs_totals:
        groups = _newest_by_walking(lineage.server, rows, end + 1)
        if groups is not None:
            return GroupPage(groups[start:end], number, has_next=len(groups) > end)
    ordered = group_filter.totals(rows).values_list(*KEY_COLUMNS)
    keys = [GroupKey(*key) for key in ordered[start : end + 1]]
    return GroupPage(summarize(lineage.server, keys[:size]), number, has_next=len(keys) > size)


def _newest_by_walking(server: Server, rows: Rows, wanted: int) -> list[Group] | None:
    """A list that starts with the `wanted` newest groups. None if the walk gives up."""
    # The index has pinned groups first, and their real place can be anywhere.
    pinned = with_a_pinned_row(rows)
    candidates = slots.walk(rows, wanted, skip=pinned)
    if candidates is None:
        return None
    summaries = _summaries(server, [*pinned, *candidates.keys]).values()
    newest_first = sorted(summaries, key=attrgetter("rank"), reverse=True)
    return [summary.group for summary in newest_first]


def summarize(server: Server, keys: list[GroupKey]) -> list[Group]:
    """The groups in the order of `keys`, each with its totals but only its first few rows."""
    summaries = _summaries(server, keys)
    return [summaries[key].group for key in keys if key in summaries]


def _summaries(server: Server, keys: Iterable[GroupKey]) -> dict[GroupKey, _Summary]:
    same_group = [F(column) for column in KEY_COLUMNS]
    first_rows = (
        server_rows(server)
        .filter(in_groups(keys))
        .annotate(
            place=Window(RowNumber(), partition_by=same_group, order_by=NEWEST_FIRST),
            times=Window(Sum("count"), partition_by=same_group),
            row_count=Window(Count("pk"), partition_by=same_group),
            highest_id=Window(Max("pk"), partition_by=same_group),
        )
        .filter(place__lte=ACTORS_SHOWN)
    )
    totals_by_row: dict[int | None, list[int]] = {}
    for row_id, *totals in first_rows.values_list("pk", "times", "row_count", "highest_id"):
        totals_by_row[row_id] = totals

    rows_by_group: dict[GroupKey, list[Row]] = defaultdict(list)
    for row in read_rows(ConditioningRow.objects.filter(pk__in=totals_by_row)):
        rows_by_group[row.group_key].append(row)

    summaries = {}
    for key, rows in rows_by_group.items():
        rows.sort(key=recency, reverse=True)
        times, row_count, highest_id = totals_by_row[rows[0].id]
        newest = max(real_time(row.updated_at) or UNDATED for row in rows)
        summaries[key] = _Summary(Group(tuple(rows), times, row_count), rank(newest, times, highest_id))
    return summaries
