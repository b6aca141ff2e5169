"""Which groups a list, a count, a prune, an export or the API is about."""

import unicodedata
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from conditioning_admin.models.bot import ConditioningRow
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.prompt.slots import Slots, Status
from conditioning_admin.prompt.text import normalize
from conditioning_admin.queries import ranking
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.ranking import Rows
from conditioning_admin.queries.rows import KEY_COLUMNS, in_groups

AGES: dict[str, tuple[str, int]] = {
    "day": ("gte", 1),
    "week": ("gte", 7),
    "month": ("gte", 30),
    "over_week": ("lt", 7),
    "over_month": ("lt", 30),
    "over_quarter": ("lt", 90),
}


class Actor(NamedTuple):
    """A member or a persona, by the bot's serial id. In a URL, `u12` or `p3`."""

    user_id: int | None
    persona_id: int | None

    def __str__(self) -> str:
        return f"p{self.persona_id}" if self.user_id is None else f"u{self.user_id}"

    @classmethod
    def parse(cls, text: str) -> "Actor":
        letter, digits = text[:1], text[1:]
        if letter not in {"u", "p"} or not (digits.isascii() and digits.isdigit() and len(digits) <= 10):
            raise ValueError(text)
        return cls(int(digits), None) if letter == "u" else cls(None, int(digits))

    @property
    def rows(self) -> Q:
        return Q(actor_persona_id=self.persona_id) if self.user_id is None else Q(user_id=self.user_id)


@dataclass(frozen=True)
class GroupFilter:
    kind: str = ""
    status: Status | None = None
    action: str = ""
    search: str = ""
    actor: Actor | None = None
    age: str = ""
    by_count: bool = False

    @property
    def narrows(self) -> bool:
        return replace(self, by_count=False) != GroupFilter()

    @property
    def needs_totals(self) -> bool:
        """Whether it takes a group's rows together to tell if, or where, the group is listed."""
        return bool(self.actor or self.age or self.by_count or self.status == Status.IN_PROMPT)

    def rows(self, lineage: Lineage, slots: Slots) -> Rows:
        """Applies the conditions on which all rows of a group agree."""
        rows = lineage.rows
        if self.kind:
            rows = rows.filter(conditioning_type=self.kind)
        if self.action:
            rows = rows.filter(action_key=self.action)
        if self.status:
            rows = rows.filter(_with_status(self.status, slots))
        if search := normalize(self.search):
            # The bot stores accents as they were typed, composed or not.
            spellings = {search, unicodedata.normalize("NFC", search), unicodedata.normalize("NFD", search)}
            rows = rows.filter(Q(*(Q(reason_normalized__contains=s) for s in spellings), _connector=Q.OR))
        return rows

    def groups(self, lineage: Lineage, slots: Slots) -> QuerySet[ConditioningRow, dict[str, Any]]:
        groups = ranking.totals(self.rows(lineage, slots))
        if self.actor:
            groups = groups.alias(by_actor=Count("pk", filter=self.actor.rows)).filter(by_actor__gt=0)
        if self.age:
            comparison, days = AGES[self.age]
            groups = groups.filter(**{f"newest__{comparison}": timezone.now() - timedelta(days=days)})
        return groups.order_by("-times", "-newest", "-highest_id") if self.by_count else groups

    def keys(self, lineage: Lineage, slots: Slots) -> list[GroupKey]:
        """Every matching group, in no order."""
        return [GroupKey(*key) for key in self.groups(lineage, slots).order_by().values_list(*KEY_COLUMNS)]

    def count(self, lineage: Lineage, slots: Slots) -> int:
        return self.groups(lineage, slots).count()


def _with_status(status: Status, slots: Slots) -> Q:
    """`Slots.status`, as a condition on rows."""
    in_prompt = in_groups(slots.numbers)
    has_reason = ~Q(reason_normalized="")
    on = Q(conditioning_type__in=[kind for kind in KINDS if slots.is_on(kind)])
    nothing = Q(pk__in=[])
    return {
        Status.IN_PROMPT: in_prompt,
        Status.NO_REASON: ~has_reason & ~in_prompt,
        Status.OVER_CAP: has_reason & on & ~in_prompt,
        Status.SWITCHED_OFF: has_reason & ~on if slots.is_read else nothing,
        Status.NOT_READ: nothing if slots.is_read else has_reason,
    }[status]
