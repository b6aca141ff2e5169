"""What a finding is, and what one is looked for in."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot.rows import Actor
from conditioning_admin.prompt.bot_rules import PUNISH, REWARD
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, last_given, rows_of
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.rules.suspicious import InjectionSign


class Concern(StrEnum):
    """Most urgent first. Floods lead, because ending one often ends the other findings too."""

    RAID = "raid"
    HOGGING = "hogging"
    BURST = "burst"
    RETURNED = "returned"
    REPOSTED = "reposted"
    TRICK = "trick"
    KEYWORD = "keyword"
    LOOP = "loop"


CONCERNS = {
    Concern.RAID: _("A raid by new accounts"),
    Concern.HOGGING: _("One voice fills the section"),
    Concern.BURST: _("A burst of feedback"),
    Concern.RETURNED: _("A pruned member is back"),
    Concern.REPOSTED: _("Pruned reasons posted again"),
    Concern.TRICK: _("Suspicious text"),
    Concern.KEYWORD: _("One of the operator's keywords"),
    Concern.LOOP: _("Two personas in a loop"),
}


@dataclass(frozen=True)
class LineageSample:
    """What one lineage has in the prompt."""

    readers: tuple[Slots, ...]
    """One for each persona that shares the lineage."""
    names: Mapping[GroupKey, Sequence[str]]
    """For the groups that hold a slot, the name of each row's actor as the model reads it."""

    @property
    def slots(self) -> int:
        """How many groups a section holds."""
        return self.readers[0].rules.slots

    @property
    def groups(self) -> list[Group]:
        return [*self.section(REWARD), *self.section(PUNISH)]

    def section(self, kind: str) -> list[Group]:
        """The groups of one kind in the prompt. Empty only if none of the personas is sent any."""
        return max((slots.section(kind) for slots in self.readers), key=len)


@dataclass(frozen=True)
class Curation:
    """What the server's managers have done lately, as far as it bears on the prompts."""

    now: datetime
    placed: Collection[RowKey]
    """The rows that are as a manager's change left them: imported, copied, approved, restored and so on."""
    removed_at: Mapping[Actor, datetime] = field(default_factory=dict)
    """When each member's feedback was last removed."""
    pruned_at: Mapping[str, datetime] = field(default_factory=dict)
    """When each reason was last taken out, by its `comparable` form."""


@dataclass(frozen=True)
class Finding:
    """A sign that someone is steering a prompt. All but a raid are in it as it is sent now."""

    concern: Concern
    groups: tuple[Group, ...]
    tricks: tuple[InjectionSign, ...] = ()
    personas: tuple[PromptPersona, ...] = ()
    """The two in a loop."""
    names: tuple[str, ...] = ()
    """Actors' names that are suspicious themselves."""
    rows: tuple[Row, ...] = ()
    """The rows at fault, where others in the same groups may be innocent."""
    removed_at: datetime | None = None
    """When the member or the reasons that are back were taken out."""

    @property
    def is_about_a_name(self) -> bool:
        """Whether the feedback itself is harmless, and only who gave it is suspicious."""
        return bool(self.names) and not self.tricks

    @property
    def culprits(self) -> list[Row]:
        """A row from each member or persona who is behind it."""
        by_actor: dict[Actor, Row] = {}
        for row in self.rows or [group.first for group in self.groups]:
            by_actor.setdefault(Actor.of(row), row)
        return list(by_actor.values())

    @property
    def actors(self) -> set[Actor]:
        return set(map(Actor.of, self.rows_at_fault))

    @property
    def sole_actor(self) -> Actor | None:
        """Whoever is behind all of it, if that is one member or persona."""
        return self.actors.pop() if len(self.actors) == 1 and self.concern is not Concern.RAID else None

    def is_part_of_raid(self, raiders: set[Actor]) -> bool:
        """A burst takes in whoever else spoke at that time."""
        if self.concern in (Concern.RAID, Concern.BURST):
            return bool(raiders) and (self.concern is Concern.RAID or not raiders.isdisjoint(self.actors))
        return self.actors <= raiders

    @property
    def rows_at_fault(self) -> list[Row]:
        return list(self.rows) or rows_of(self.groups)

    @property
    def burst_span(self) -> tuple[datetime, datetime]:
        """When the first and the last of a burst's slots were taken."""
        return last_given(self.groups[-1].first), last_given(self.groups[0].first)

    def touches(self, lineages: Collection[int]) -> bool:
        return any(group.first.lineage in lineages for group in self.groups)

    @cached_property
    def marks(self) -> frozenset[str]:
        """The digests that a dismissal stores. The finding stays hidden while all of its marks are stored.

        Most stand for one group's text, so that a repeat, or a group that leaves, does not bring it back.
        """
        if self.concern is Concern.RETURNED:
            # This forgives the member, whatever they go on to say, until they are removed again.
            return frozenset([_mark(self.concern, *Actor.of(self.rows[0]), self.removed_at)])
        if self.concern is Concern.RAID:
            return frozenset(_mark(self.concern, *actor) for actor in self.actors)
        marks = set()
        for group in self.groups:
            parts: list[object] = [self.concern, *group.key, group.first.reason, group.first.food]
            parts += sorted(self.names)
            if self.concern is Concern.BURST:
                # The same lines, sent again, are another burst.
                parts.append(group.first.updated_at)
            elif self.concern is Concern.REPOSTED:
                parts.append(group.first.created_at)
            marks.add(_mark(*parts))
        return frozenset(marks)


def raiders_in(findings: Iterable[Finding]) -> set[Actor]:
    return {actor for finding in findings if finding.concern is Concern.RAID for actor in finding.actors}


def _mark(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=datetime.timestamp).encode()).hexdigest()
