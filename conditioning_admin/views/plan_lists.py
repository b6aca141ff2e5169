"""The lists in a confirmation: the groups that a plan takes away, and those that it saves."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from conditioning_admin.prompt.rows import Group, group_rows, in_order
from conditioning_admin.queries.names import Directory
from conditioning_admin.services.changes.diffs import groups_after
from conditioning_admin.services.changes.plans import Plan
from conditioning_admin.views.cards import Card, cards_for

GROUPS_AT_FIRST = 30
GROUPS_ON_A_PAGE = 300


@dataclass(frozen=True)
class GroupList:
    title: str
    cards: list[Card]
    group_count: int
    newer: int
    """How many groups are on earlier pages."""
    older: int
    """How many groups are on later pages."""
    row_count: int | None = None


def lists_of(plan: Plan, directory: Directory, page: int = 0) -> list[GroupList]:
    """Page 0 is the short list that a confirmation opens with. Pages from 1 together hold every group."""
    start, end = 0, GROUPS_AT_FIRST
    if page:
        start, end = (page - 1) * GROUPS_ON_A_PAGE, page * GROUPS_ON_A_PAGE

    def group_list(title: str, shown: list[Group], total: int, row_count: int | None = None) -> GroupList:
        cards = cards_for(shown, directory)
        return GroupList(title, cards, total, min(start, total), max(0, total - end), row_count)

    lists = []
    removed_rows = [edit.before for edit in plan.edits if edit.before and not edit.after]
    if removed_rows:
        removed = group_rows(removed_rows)
        lists.append(group_list(_("What goes"), removed[start:end], len(removed), len(removed_rows)))
    if saved := group_rows(edit.after for edit in plan.edits if edit.after):
        whole_groups = in_order(groups_after(plan, [group.key for group in saved[start:end]]))
        lists.append(group_list(_("What is saved"), whole_groups, len(saved)))
    return lists
