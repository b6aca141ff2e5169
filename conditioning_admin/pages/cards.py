"""Groups and sections, as the shared templates show them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from conditioning_admin.bot.filters import ACTORS_SHOWN
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import Person, ServerNames
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages import labels
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import group_time, is_chosen_group, is_pinned_group
from conditioning_admin.prompt.rows import Group, GroupKey, Row
from conditioning_admin.prompt.slots import PromptPersona, Slots, Status


class Flag(NamedTuple):
    """What a finding says of a group."""

    concern: str
    label: str


class Giver(NamedTuple):
    person: Person
    times: int
    actor: Actor


@dataclass(frozen=True)
class Marks:
    """What makes a group stand out for one reader."""

    last_visit: datetime | None = None
    flagged: Mapping[GroupKey, Flag] = field(default_factory=dict)
    reworded_by: Mapping[GroupKey, Change] = field(default_factory=dict)
    copied_by: Mapping[GroupKey, Change] = field(default_factory=dict)
    """The copy that gave a group its time, where no member did."""
    filler: Container[GroupKey] = ()

    def is_new(self, group: Group) -> bool:
        if group.key in self.copied_by:
            return False
        time = group_time(group)
        return self.last_visit is not None and time is not None and time > self.last_visit


@dataclass(frozen=True)
class Card:
    """One group, as `pages/groups/_group.html` and the `group_line` tag show it."""

    group: Group
    row: Row
    actors: list[Giver]
    """The first few who gave it."""
    server_url: str
    slots: Slots | None
    """The slots of the persona that it is shown for."""
    marks: Marks
    is_one_members: bool = False
    """It shows one member's row of the group, as a feed does."""

    @property
    def persona(self) -> PromptPersona | None:
        return self.slots.persona if self.slots else None

    @cached_property
    def home_url(self) -> str:
        """The page of its persona, or else of its lineage."""
        if self.persona:
            return f"{self.server_url}personas/{self.persona.id}/"
        return f"{self.server_url}lineages/{self.row.lineage}/"

    @cached_property
    def url(self) -> str:
        return group_link(self.home_url, self.group, self.row)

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
        return any(whole.key == key and is_pinned_group(whole) for whole in self.slots.groups)

    @property
    def flag(self) -> Flag | None:
        return self.marks.flagged.get(self.group.key)

    @cached_property
    def slot(self) -> int | None:
        return self.slots.numbers.get(self.group.key) if self.slots else None

    @cached_property
    def status(self) -> Status | None:
        return self.slots.status(self.group) if self.slots else None

    @property
    def status_text(self) -> str:
        if self.slots is None or self.status is None:
            return ""
        if self.status == Status.IN_PROMPT:
            values = {"slot": self.slot, "slots": self.slots.rules.slots}
            return _("In the prompt, slot %(slot)s of %(slots)s") % values
        return f"{labels.STATUSES[self.status]}: {labels.STATUS_REASONS[self.status]}"


def cards_for(
    groups: Sequence[Group], server_names: ServerNames, slots: Slots | None = None, marks: Marks | None = None
) -> list[Card]:
    """With `slots`, each card says whether its group is in that persona's prompt."""
    for group in groups:
        server_names.learn(group.rows[:ACTORS_SHOWN])
    server_url = reverse("server", args=[server_names.server.server_disc_id])
    cards = []
    for group in groups:
        givers = [giver_of(row, server_names) for row in group.rows[:ACTORS_SHOWN]]
        cards.append(Card(group, group.first, givers, server_url, slots, marks or Marks()))
    return cards


def cards_across(
    groups: Sequence[Group], server_names: ServerNames, prompts: Sequence[Slots], marks: Marks
) -> list[Card]:
    """Cards for rows of any of a server's lineages, each shown for a persona that is sent it, if one is."""
    server_names.learn(group.first for group in groups)
    server_url = reverse("server", args=[server_names.server.server_disc_id])
    cards = []
    for group in groups:
        giver = giver_of(group.first, server_names)
        slots = _prompt_for(group, prompts)
        cards.append(Card(group, group.first, [giver], server_url, slots, marks, is_one_members=True))
    return cards


def _prompt_for(group: Group, prompts: Sequence[Slots]) -> Slots:
    """Of the prompts of the group's lineage, the first that has the group in a slot, or else the first."""
    readers = [slots for slots in prompts if slots.persona and slots.persona.lineage == group.first.lineage]
    for slots in readers:
        if group.key in slots.numbers:
            return slots
    return readers[0] if readers else Slots.fill(None, [], settings.RULES)


def group_link(home_url: str, group: Group, row: Row) -> str:
    """The group's URL. It names `row`, and another row if it has one, in case the bot deletes the first."""
    url = f"{home_url}groups/{row.id}/"
    for other in group.rows:
        if other.id not in (None, row.id):
            return f"{url}?or={other.id}"
    return url


def giver_of(row: Row, server_names: ServerNames) -> Giver:
    return Giver(server_names.person(row.member_id, row.actor_name), row.times, Actor.of(row))


@dataclass(frozen=True)
class Section:
    """The rewards or the punishments of one persona's prompt."""

    kind: str
    on: bool
    used: int
    pinned: int
    chosen: int
    left_for_members: int
    cards: list[Card]


def sections_of(slots: Slots, cards: Sequence[Card] = ()) -> list[Section]:
    sections = []
    for kind in KINDS:
        groups = slots.section(kind)
        pinned = sum(map(is_pinned_group, groups))
        is_on = slots.persona is not None and slots.persona.is_on(kind)
        own_cards = [card for card in cards if card.row.kind == kind]
        chosen = sum(map(is_chosen_group, groups))
        left = slots.rules.slots - pinned - chosen
        sections.append(Section(kind, is_on, len(groups), pinned, chosen, left, own_cards))
    return sections


def sharers_of(persona: PromptPersona, personas: Sequence[PromptPersona]) -> list[PromptPersona]:
    """The other personas that read the same lineage."""
    return [other for other in personas if other.lineage == persona.lineage and other != persona]
