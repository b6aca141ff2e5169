"""Groups and sections, as the shared templates show them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.queries_groups import ACTORS_SHOWN
from conditioning_admin.discord.names import Directory, Person
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages import labels
from conditioning_admin.pages.group_links import group_link
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import group_time, is_pinned_group
from conditioning_admin.prompt.rows import Group, GroupKey, Row
from conditioning_admin.prompt.slots import Learner, Slots, Status
from conditioning_admin.review.findings_finding import Concern

_GIVERS_ON_A_LINE = 2
_FLAGS = {
    Concern.TRICK: gettext_lazy("Suspicious"),
    # Translators: One member fills most of the slots.
    Concern.HOGGING: gettext_lazy("One voice"),
    Concern.BURST: gettext_lazy("Burst"),
    Concern.RETURNED: gettext_lazy("Back again"),
    Concern.REPOSTED: gettext_lazy("Posted again"),
    Concern.LOOP: gettext_lazy("Loop"),
}


class Giver(NamedTuple):
    person: Person
    times: int
    actor: Actor


@dataclass(frozen=True)
class Marks:
    """What makes a group stand out for one reader."""

    last_visit: datetime | None = None
    flagged: Mapping[GroupKey, Concern] = field(default_factory=dict)
    reworded_by: Mapping[GroupKey, str] = field(default_factory=dict)
    placed_by: Mapping[GroupKey, Change] = field(default_factory=dict)
    """The change that gave a group its time, where no member did."""

    def is_new(self, group: Group) -> bool:
        if group.key in self.placed_by:
            return False
        time = group_time(group)
        return self.last_visit is not None and time is not None and time > self.last_visit


@dataclass(frozen=True)
class Card:
    """One group, as `groups/_group.html` and the `group_line` tag show it."""

    group: Group
    row: Row
    actors: list[Giver]
    """The first few who gave it."""
    server_url: str
    slots: Slots | None = None
    """The slots of the persona that it is shown for."""
    marks: Marks = field(default_factory=Marks)
    is_one_members: bool = False
    """It shows one member's row of the group, as a feed does."""

    @property
    def named_givers(self) -> list[Giver]:
        if self.group.row_count == 1:
            # Their count is the group's, which the line shows already.
            return [giver._replace(times=1) for giver in self.actors]
        return self.actors[:_GIVERS_ON_A_LINE]

    @property
    def other_givers(self) -> int:
        return self.group.row_count - len(self.named_givers)

    @property
    def learner(self) -> Learner | None:
        return self.slots.learner if self.slots else None

    @cached_property
    def home_url(self) -> str:
        """The page of its persona, or else of its lineage."""
        if self.learner:
            return f"{self.server_url}personas/{self.learner.id}/"
        return f"{self.server_url}lineages/{self.row.lineage}/"

    @cached_property
    def url(self) -> str:
        return group_link(self.home_url, self.group, self.row)

    @property
    def line_id(self) -> str:
        """Names its line within a page. Unlike its newest row's id, it is the same after a repeat."""
        subject = self.row.key if self.is_one_members else self.group.key
        return hashlib.sha256(repr(subject).encode()).hexdigest()[:12]

    @property
    def classes(self) -> str:
        classes = []
        if self.is_pinned:
            classes.append("is-pinned")
        if self.concern:
            classes += ["flagged", self.concern]
        return " ".join(classes)

    @cached_property
    def time(self) -> datetime | None:
        return group_time(self.group)

    @property
    def is_new(self) -> bool:
        return self.marks.is_new(self.group)

    @cached_property
    def is_pinned(self) -> bool:
        if is_pinned_group(self.group):
            return True
        if self.slots is None or not self.is_one_members:
            return False
        # A feed shows one member's row, and the pin may be on another's.
        key = self.group.key
        for whole_group in self.slots.groups:
            if whole_group.key == key:
                return is_pinned_group(whole_group)
        return False

    @property
    def reworded_by(self) -> str:
        return self.marks.reworded_by.get(self.group.key, "")

    @property
    def placed_by(self) -> Change | None:
        return self.marks.placed_by.get(self.group.key)

    @property
    def concern(self) -> Concern | None:
        return self.marks.flagged.get(self.group.key)

    @cached_property
    def flag(self) -> str:
        """A word or two on what is wrong with it. Empty if nothing is."""
        if self.concern is None:
            return ""
        return str(_FLAGS.get(self.concern) or _("Flagged"))

    @cached_property
    def slot(self) -> int | None:
        if self.slots is None:
            return None
        return self.slots.numbers.get(self.group.key)

    @cached_property
    def status(self) -> Status | None:
        if self.slots is None:
            return None
        return self.slots.status(self.group)

    @property
    def status_text(self) -> str:
        if self.slots is None or self.status is None:
            return ""
        if self.status == Status.IN_PROMPT:
            values = {"slot": self.slot, "slots": self.slots.rules.slots}
            return _("In the prompt, slot %(slot)s of %(slots)s") % values
        return f"{labels.STATUSES[self.status]}: {labels.STATUS_REASONS[self.status]}"

    @property
    def short_status(self) -> str:
        if self.status == Status.IN_PROMPT:
            return _("Slot %(slot)s") % {"slot": self.slot}
        if self.status is None:
            return ""
        return str(labels.STATUSES[self.status])

    @property
    def can_come_to_front(self) -> bool:
        """Whether "Bring to the front" would move it up the prompt, where it cannot pass a pinned group."""
        if self.is_pinned or self.slots is None:
            return False
        if self.status != Status.IN_PROMPT:
            return self.status == Status.OVER_CAP
        ahead = self.slots.section(self.row.kind)[: (self.slot or 1) - 1]
        return not all(map(is_pinned_group, ahead))


def cards_for(
    groups: Sequence[Group], directory: Directory, slots: Slots | None = None, marks: Marks | None = None
) -> list[Card]:
    """With `slots`, each card says whether its group is in that persona's prompt."""
    for group in groups:
        directory.learn(group.rows[:ACTORS_SHOWN])
    server_url = reverse("server", args=[directory.server.server_disc_id])
    cards = []
    for group in groups:
        givers = [giver_of(row, directory) for row in group.rows[:ACTORS_SHOWN]]
        cards.append(Card(group, group.first, givers, server_url, slots, marks or Marks()))
    return cards


def giver_of(row: Row, directory: Directory) -> Giver:
    person = directory.person(row.member_id, row.actor_name)
    return Giver(person, row.times, Actor.of(row))


@dataclass(frozen=True)
class Section:
    """The rewards or the punishments of one persona's prompt."""

    kind: str
    on: bool
    used: int
    pinned: int
    left_for_members: int
    cards: list[Card]


def sections_of(slots: Slots, cards: Sequence[Card] = ()) -> list[Section]:
    sections = []
    for kind in KINDS:
        groups = slots.section(kind)
        pinned = sum(map(is_pinned_group, groups))
        own_cards = [card for card in cards if card.row.kind == kind]
        sections.append(
            Section(
                kind=kind,
                on=slots.learner is not None and slots.learner.is_on(kind),
                used=len(groups),
                pinned=pinned,
                left_for_members=slots.rules.slots - pinned,
                cards=own_cards,
            )
        )
    return sections


def sharers_of(learner: Learner, personas: Sequence[Learner]) -> list[Learner]:
    """The other personas that read the same lineage."""
    sharers = []
    for persona in personas:
        if persona.lineage == learner.lineage and persona != learner:
            sharers.append(persona)
    return sharers
