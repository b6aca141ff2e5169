"""Which groups a list, a count, a prune, an export or the API is about."""

from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Count, Q
from django.db.models.functions import Left

from conditioning_admin.bot import queries_clock, slots
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_times import pinned_groups_in, real_updated_at
from conditioning_admin.bot.rows import KEY_COLUMNS, group_keys, in_groups, load_groups
from conditioning_admin.bot.search import matching_search
from conditioning_admin.bot.slots import Rows, Totals
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import GroupKey, Row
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

_MOST_DIGITS_IN_AN_ID = 10


class Actor(NamedTuple):
    """A member or a persona, by the bot's serial id. In a URL, `u12` or `p3`."""

    user_id: int | None
    persona_id: int | None

    def __str__(self) -> str:
        if self.user_id is None:
            return f"p{self.persona_id}"
        return f"u{self.user_id}"

    @classmethod
    def of(cls, row: Row) -> "Actor":
        return cls(row.user_id, row.persona_id)

    @classmethod
    def parse(cls, text: str) -> "Actor":
        letter, digits = text[:1], text[1:]
        if digits.isascii() and digits.isdigit() and len(digits) <= _MOST_DIGITS_IN_AN_ID:
            if letter == "u":
                return cls(user_id=int(digits), persona_id=None)
            if letter == "p":
                return cls(user_id=None, persona_id=int(digits))
        raise ValueError(text)

    @property
    def rows(self) -> Q:
        if self.user_id is None:
            return Q(actor_persona_id=self.persona_id)
        return Q(user_id=self.user_id)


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
        groups = slots.totals(rows, real_updated_at())
        if self.actor:
            groups = groups.alias(by_actor=Count("pk", filter=self.actor.rows)).filter(by_actor__gt=0)
        if self.age:
            comparison, days = AGES[self.age]
            groups = groups.filter(
                **{f"newest__{comparison}": queries_clock.bot_now() - timedelta(days=days)}
            )
        if self.by_count:
            return groups.order_by("-times", "-newest", "-highest_id")
        return groups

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
    kinds_on = [kind for kind in KINDS if slots.is_on(kind)]
    is_on = Q(conditioning_type__in=kinds_on)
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
    doubtful = lineage.rows.alias(first_character=Left("reason_text", 1)).filter(
        may_lack_text | may_have_text
    )

    with_reason, without_reason = [], []
    for group in load_groups(lineage.server, group_keys(doubtful)):
        if group.has_reason:
            with_reason.append(group.key)
        else:
            without_reason.append(group.key)
    return (~blank_key & ~in_groups(without_reason)) | in_groups(with_reason)
