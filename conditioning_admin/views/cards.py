"""Groups and sections, as the shared templates show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from conditioning_admin import labels
from conditioning_admin.prompt.rows import Group, Row
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.prompt.slots import Slots, Status
from conditioning_admin.queries.groups import ACTORS_SHOWN
from conditioning_admin.queries.names import Directory, Person


@dataclass(frozen=True)
class Card:
    group: Group
    row: Row
    actors: list[tuple[Person, int]]
    more_actors: int
    status: Status | None = None
    status_text: str = ""


def cards_for(groups: Sequence[Group], directory: Directory, slots: Slots | None = None) -> list[Card]:
    """With `slots`, each card says whether its group is in that persona's prompt."""
    directory.learn(row for group in groups for row in group.rows[:ACTORS_SHOWN])
    cards = []
    for group in groups:
        actors = [(directory.person(r.member_id, r.actor_name), r.times) for r in group.rows[:ACTORS_SHOWN]]
        status = (slots.status(group), _status_text(group, slots)) if slots else (None, "")
        cards.append(Card(group, group.first, actors, group.row_count - len(actors), *status))
    return cards


def _status_text(group: Group, slots: Slots) -> str:
    status = slots.status(group)
    if status == Status.IN_PROMPT:
        return _("In the prompt, slot %(slot)s of %(slots)s") % {
            "slot": slots.numbers[group.key],
            "slots": slots.rules.slots,
        }
    return f"{labels.STATUSES[status]}: {labels.STATUS_REASONS[status]}"


def sections_of(slots: Slots) -> list[dict[str, Any]]:
    """What `switches/_switch.html` shows of each kind."""
    return [
        {
            "kind": kind,
            "on": bool(slots.learner and slots.learner.is_on(kind)),
            "used": len(slots.section(kind)),
        }
        for kind in KINDS
    ]
