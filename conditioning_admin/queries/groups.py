"""A page of groups."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, F, Max, Sum, Window
from django.db.models.functions import RowNumber

from conditioning_admin.models.bot import ConditioningRow, Server
from conditioning_admin.prompt.rows import Group, GroupKey, Rank, Row, rank, recency
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.queries import ranking
from conditioning_admin.queries.filters import GroupFilter
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import KEY_COLUMNS, NEWEST_FIRST, in_groups, read_rows, server_rows

PAGE_SIZE = 25
ACTORS_SHOWN = 4
_DEEPEST_WALK = 110


@dataclass(frozen=True)
class GroupPage:
    groups: list[Group]
    number: int
    has_next: bool


def group_page(
    lineage: Lineage, slots: Slots, group_filter: GroupFilter, number: int = 1, size: int = PAGE_SIZE
) -> GroupPage:
    start, end = (number - 1) * size, number * size
    candidates = None
    if end < _DEEPEST_WALK and not group_filter.needs_totals:
        candidates = ranking.walk(group_filter.rows(lineage, slots), end + 1)
    if candidates is not None:
        found = _summaries(lineage.server, candidates.keys)
        groups = [group for _, group in sorted(found.values(), key=lambda pair: pair[0], reverse=True)]
        return GroupPage(groups[start:end], number, len(groups) > end)
    ordered = group_filter.groups(lineage, slots).values_list(*KEY_COLUMNS)
    keys = [GroupKey(*key) for key in ordered[start : end + 1]]
    return GroupPage(summarize(lineage.server, keys[:size]), number, len(keys) > size)


def summarize(server: Server, keys: list[GroupKey]) -> list[Group]:
    """In the order of `keys`, each with its totals but only its first few rows."""
    found = _summaries(server, keys)
    return [found[key][1] for key in keys if key in found]


def _summaries(server: Server, keys: Iterable[GroupKey]) -> dict[GroupKey, tuple[Rank, Group]]:
    """Each with its rank in the order of `ranking.totals`, so that pages made either way fit together."""
    group = [F(column) for column in KEY_COLUMNS]
    first_rows = (
        server_rows(server)
        .filter(in_groups(keys))
        .annotate(
            place=Window(RowNumber(), partition_by=group, order_by=NEWEST_FIRST),
            times=Window(Sum("count"), partition_by=group),
            row_count=Window(Count("pk"), partition_by=group),
            highest_id=Window(Max("pk"), partition_by=group),
        )
        .filter(place__lte=ACTORS_SHOWN)
    )
    totals = {pk: rest for pk, *rest in first_rows.values_list("pk", "times", "row_count", "highest_id")}
    members: dict[GroupKey, list[Row]] = defaultdict(list)
    for row in sorted(read_rows(ConditioningRow.objects.filter(pk__in=totals)), key=recency, reverse=True):
        members[row.group_key].append(row)
    found = {}
    for key, rows in members.items():
        times, row_count, highest_id = totals[rows[0].id or 0]
        found[key] = rank(rows[0].updated_at, times, highest_id), Group(tuple(rows), times, row_count)
    return found
