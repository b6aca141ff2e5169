"""Which groups a list, a count, a prune, an export or the API is about, and one page of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum

from django.db.models import Count, F, Max, Q, Sum, Window
from django.db.models.functions import Left, RowNumber

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import (
    KEY_COLUMNS,
    NEWEST_FIRST,
    Actor,
    Rows,
    group_keys,
    in_groups,
    load_groups,
    pinned_groups_in,
    read_rows,
    real_updated_at,
    server_rows,
    with_a_pinned_row,
)
from conditioning_admin.bot.search import matching_search
from conditioning_admin.bot.slots import Totals, totals, walk
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import real_time
from conditioning_admin.prompt.rows import UNDATED, Group, GroupKey, group_rows, rank
from conditioning_admin.prompt.slots import Slots, Status
from conditioning_admin.prompt.text import WHITESPACE

AGES: dict[str, tuple[str, int]] = {
    "day": ("gte", 1),
    "week": ("gte", 7),
    "month": ("gte", 30),
    "over_week": ("lt", 7),
    "over_month": ("lt", 30),
    "over_quarter": ("lt", 90),
}
"""How a group's time must compare with the time so many days ago."""

PAGE_SIZE = 25
ACTORS_SHOWN = 4
# Further down a list than this, adding up every group is quicker than reading all that come before the page.
_DEEPEST_WALK = 110


class StatusRange(StrEnum):
    """Several statuses at once, which a filter can ask for though no group has it as its own."""

    NOT_IN_PROMPT = "not_in_prompt"


@dataclass(frozen=True)
class GroupFilter:
    """Conditions on whole groups. Times are the real ones, whatever is pinned."""

    kind: str = ""
    status: Status | StatusRange | None = None
    action: str = ""
    search: str = ""
    actor: Actor | None = None
    age: str = ""
    by_count: bool = False
    pinned: bool | None = None
    wide_search: bool = False
    """Whether `search` ignores accents and covers the food. Only pages ask for that: scripts delete by it."""

    @property
    def narrows(self) -> bool:
        """Whether any condition is set. The order, and the way of searching, are not conditions."""
        return replace(self, by_count=False, wide_search=False) != GroupFilter()

    @property
    def needs_totals(self) -> bool:
        """Whether it takes a group's rows together to tell if, or where, the group is listed."""
        return bool(self.actor or self.age or self.by_count or self.pinned or self.status == Status.IN_PROMPT)

    def rows(self, lineage: Lineage, slots: Slots) -> Rows:
        """All rows of the groups that meet every condition but `actor` and `age`, which `totals` adds."""
        rows = lineage.rows
        if self.kind:
            rows = rows.filter(conditioning_type=self.kind)
        if self.action:
            rows = rows.filter(action_key=self.action)
        conditions = []
        if self.status:
            conditions.append(_with_status(self.status, lineage, slots))
        if self.pinned is not None:
            is_pinned = in_groups(pinned_groups_in(rows))
            conditions.append(is_pinned if self.pinned else ~is_pinned)
        if self.search:
            conditions.append(matching_search(rows, self.search, wide=self.wide_search))
        return rows.filter(*conditions)

    def totals(self, rows: Rows) -> Totals:
        """The matching groups in the list's order, given what `rows` returned."""
        groups = totals(rows, real_updated_at())
        if self.actor:
            groups = groups.alias(by_actor=Count("pk", filter=self.actor.rows)).filter(by_actor__gt=0)
        if self.age:
            comparison, days = AGES[self.age]
            groups = groups.filter(**{f"newest__{comparison}": sql.bot_now() - timedelta(days=days)})
        return groups.order_by("-times", "-newest", "-highest_id") if self.by_count else groups

    def groups(self, lineage: Lineage, slots: Slots) -> Totals:
        return self.totals(self.rows(lineage, slots))

    def keys(self, lineage: Lineage, slots: Slots) -> list[GroupKey]:
        """Every matching group, in no order."""
        unordered = self.groups(lineage, slots).order_by()
        return [GroupKey(*columns) for columns in unordered.values_list(*KEY_COLUMNS)]

    def count(self, lineage: Lineage, slots: Slots) -> int:
        return self.groups(lineage, slots).count()


def _with_status(status: Status | StatusRange, lineage: Lineage, slots: Slots) -> Q:
    """`Slots.status`, as a condition on rows."""
    in_prompt = in_groups(slots.numbers)
    if status == Status.IN_PROMPT:
        return in_prompt
    if status == StatusRange.NOT_IN_PROMPT:
        return ~in_prompt

    has_reason = _has_reason(lineage)
    is_on = Q(conditioning_type__in=[kind for kind in KINDS if slots.is_on(kind)])
    if status == Status.NO_REASON:
        return ~has_reason
    if status == Status.NOT_READ and not slots.is_read:
        return has_reason
    if status == Status.SWITCHED_OFF and slots.is_read:
        return has_reason & ~is_on
    if status == Status.OVER_CAP:
        return has_reason & is_on & ~in_prompt
    return Q(pk__in=[])


def _has_reason(lineage: Lineage) -> Q:
    """`Group.has_reason`, as a condition on rows.

    The bot goes by the text of a group's newest row. That is blank when the group's key is, unless something
    else wrote the row, so only the groups in which text and key may disagree are read to find out.
    """
    blank_key = Q(reason_normalized="")
    may_lack_text = ~blank_key & Q(first_character__in=["", *WHITESPACE])
    may_have_text = blank_key & ~Q(reason_text="")
    rows = lineage.rows.alias(first_character=Left("reason_text", 1))
    groups = load_groups(lineage.server, group_keys(rows.filter(may_lack_text | may_have_text)))
    with_reason = [group.key for group in groups if group.has_reason]
    without_reason = [group.key for group in groups if not group.has_reason]
    return (~blank_key & ~in_groups(without_reason)) | in_groups(with_reason)


@dataclass(frozen=True)
class GroupPage:
    groups: list[Group]
    number: int
    has_next: bool


def group_page(
    lineage: Lineage, slots: Slots, group_filter: GroupFilter, number: int = 1, size: int = PAGE_SIZE
) -> GroupPage:
    start, end = (number - 1) * size, number * size
    rows = group_filter.rows(lineage, slots)
    if end < _DEEPEST_WALK and not group_filter.needs_totals:
        # The index has pinned groups first, and their real place can be anywhere.
        pinned = with_a_pinned_row(rows)
        if candidates := walk(rows, end + 1, skip=pinned):
            groups = _summaries(lineage.server, [*pinned, *candidates.keys])
            return GroupPage(groups[start:end], number, has_next=len(groups) > end)
    ordered = group_filter.totals(rows).values_list(*KEY_COLUMNS)
    keys = [GroupKey(*key) for key in ordered[start : end + 1]]
    return GroupPage(summarize(lineage.server, keys[:size]), number, has_next=len(keys) > size)


def summarize(server: Server, keys: list[GroupKey]) -> list[Group]:
    """The groups in the order of `keys`, each with its totals but only its first few rows."""
    summaries = {group.key: group for group in _summaries(server, keys)}
    return [summaries[key] for key in keys if key in summaries]


def _summaries(server: Server, keys: Iterable[GroupKey]) -> list[Group]:
    """In the order of `GroupFilter.totals`, so that pages made by a walk and by adding up fit together."""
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
    results = first_rows.values_list("pk", "times", "row_count", "highest_id")
    totals_by_row: dict[int | None, list[int]] = {row_id: totals for row_id, *totals in results}

    ranks = {}
    for group in group_rows(read_rows(ConditioningRow.objects.filter(pk__in=totals_by_row))):
        times, row_count, highest_id = totals_by_row[group.first.id]
        newest = max(real_time(row.updated_at) or UNDATED for row in group.rows)
        ranks[Group(group.rows, times, row_count)] = rank(newest, times, highest_id)
    return sorted(ranks, key=lambda group: ranks[group], reverse=True)
