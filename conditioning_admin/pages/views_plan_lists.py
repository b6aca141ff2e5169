"""The lists in a confirmation: the groups that a plan takes away, and those that it saves."""

from dataclasses import dataclass, replace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.bot.queries_actors import named_rows
from conditioning_admin.discord.names import Directory
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.ledger.diffs import groups_after
from conditioning_admin.ledger.models import Kind
from conditioning_admin.pages.cards import Card, cards_for
from conditioning_admin.prompt.rows import Group, Row, group_rows, in_order, rows_of

GROUPS_AT_FIRST = 30
GROUPS_ON_A_PAGE = 300

_TITLES_FOR_REMOVED = {
    Kind.HOLD: gettext_lazy("What is held"),
    Kind.DISCARD: gettext_lazy("What is discarded"),
    Kind.REWORD: gettext_lazy("The old wording"),
}
_TITLES_FOR_SAVED = {
    Kind.APPROVE: gettext_lazy("What is approved"),
    Kind.COPY: gettext_lazy("What is copied"),
    Kind.PROMOTE: gettext_lazy("What moves"),
    Kind.PIN: gettext_lazy("What is pinned"),
    Kind.UNPIN: gettext_lazy("What is unpinned"),
    Kind.REWORD: gettext_lazy("The new wording"),
    Kind.UNDO: gettext_lazy("What is restored"),
    Kind.GO_BACK: gettext_lazy("What is restored"),
}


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


@dataclass(frozen=True)
class _Page:
    """One stretch of each of a confirmation's lists."""

    directory: Directory
    start: int
    end: int

    def of_rows(self, title: str, rows: list[Row]) -> GroupList:
        """Lists just these rows, whoever else is in their groups."""
        groups = group_rows(rows)
        shown = groups[self.start : self.end]
        return self._list(title, self._with_names(shown), len(groups), len(rows))

    def of_results(self, title: str, rows: list[Row], plan: Plan) -> GroupList:
        """Lists the whole groups that these rows end up in."""
        groups = group_rows(rows)
        keys = [group.key for group in groups[self.start : self.end]]
        return self._list(title, in_order(groups_after(plan, keys)), len(groups))

    def _list(self, title: str, shown: list[Group], total: int, row_count: int | None = None) -> GroupList:
        cards = cards_for(shown, self.directory)
        newer = min(self.start, total)
        older = max(0, total - self.end)
        return GroupList(title, cards, total, newer, older, row_count)

    def _with_names(self, groups: list[Group]) -> list[Group]:
        """Adds the actors' names, which held and saved rows come without."""
        all_rows = named_rows(self.directory.server, rows_of(groups))
        named = {row.key: row for row in all_rows}
        with_names = []
        for group in groups:
            rows = tuple(named[row.key] for row in group.rows)
            with_names.append(replace(group, rows=rows))
        return with_names


def lists_of(plan: Plan, directory: Directory, number: int = 0) -> list[GroupList]:
    """Page 0 is the short list that a confirmation opens with. Pages from 1 together hold every group."""
    page = _Page(directory, 0, GROUPS_AT_FIRST)
    if number:
        page = _Page(directory, (number - 1) * GROUPS_ON_A_PAGE, number * GROUPS_ON_A_PAGE)

    removed = [edit.row for edit in plan.listed_edits if edit.is_removal]
    saved = [edit.after for edit in plan.listed_edits if edit.after]
    held_again = [edit.after for edit in plan.held_edits if edit.after]

    lists = []
    if plan.kind == Kind.UNDO and held_again:
        # These are the rows that it removes, if it undoes an approval.
        lists.append(page.of_rows(_("What is held again"), held_again))
    elif removed:
        title = _TITLES_FOR_REMOVED.get(plan.kind, _("What goes"))
        lists.append(page.of_rows(str(title), removed))
    if saved:
        title = _TITLES_FOR_SAVED.get(plan.kind, _("What is saved"))
        lists.append(page.of_results(str(title), saved, plan))
    return lists
