"""What a finding is, and what it is found in."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey
from conditioning_admin.prompt.slots import Learner, Slots
from conditioning_admin.rules.guard_rules import ActorIds, actor_ids
from conditioning_admin.rules.suspicious import InjectionSign


class Concern(StrEnum):
    """Most urgent first. Floods lead, because ending one often ends the other findings too."""

    HOGGING = "hogging"
    BURST = "burst"
    RETURNED = "returned"
    REPOSTED = "reposted"
    TRICK = "trick"
    LOOP = "loop"
    CONTRADICTION = "contradiction"
    DUPLICATES = "duplicates"
    PUSHED_OUT = "pushed_out"


class Severity(StrEnum):
    SERIOUS = "serious"
    """Someone is steering a prompt as it is sent now."""
    MINOR = "minor"


_ALWAYS_MINOR = {Concern.CONTRADICTION, Concern.DUPLICATES, Concern.PUSHED_OUT}


@dataclass(frozen=True)
class LineageSample:
    """The parts of one lineage that are looked at."""

    readers: tuple[Slots, ...]
    """One for each persona that shares the lineage."""
    nearby: tuple[Group, ...]
    """The groups in or near the prompt, in its order."""
    older: tuple[Group, ...] = ()
    """Groups from further back that are suspect or often repeated."""
    names: Mapping[GroupKey, Sequence[str]] = field(default_factory=dict)
    """For the groups that hold a slot, the name of each row's actor as the model reads it."""

    @property
    def learners(self) -> list[Learner]:
        return [slots.learner for slots in self.readers if slots.learner]

    @property
    def slots(self) -> int:
        """How many groups a section holds."""
        return self.readers[0].rules.slots

    def section(self, kind: str) -> list[Group]:
        """The groups of one kind in the prompt. Empty only if none of the personas is sent any."""
        sections = [slots.section(kind) for slots in self.readers]
        return max(sections, key=len)

    def is_in_prompt(self, group: Group) -> bool:
        return any(group.key in slots.numbers for slots in self.readers)


@dataclass(frozen=True)
class Curation:
    """What the server's managers have done lately, as far as it bears on the prompts."""

    now: datetime
    placed: Collection[RowKey] = ()
    """The rows that are as a manager's change left them: imported, copied, approved, restored and so on."""
    removed_at: Mapping[ActorIds, datetime] = field(default_factory=dict)
    """When each member's feedback was last removed."""
    pruned_at: Mapping[str, datetime] = field(default_factory=dict)
    """When each reason was last taken out, by its `similar.comparable` form."""


@dataclass(frozen=True)
class Finding:
    concern: Concern
    groups: tuple[Group, ...]
    is_in_prompt: bool
    tricks: tuple[InjectionSign, ...] = ()
    personas: tuple[Learner, ...] = ()
    """The two in a loop."""
    names: tuple[str, ...] = ()
    """Actors' names that are suspicious themselves."""
    rows: tuple[Row, ...] = ()
    """The rows at fault, where others in the same groups may be innocent."""
    removed_at: datetime | None = None
    """When the member or the reasons that are back were taken out."""

    @property
    def severity(self) -> Severity:
        if self.is_in_prompt and self.concern not in _ALWAYS_MINOR:
            return Severity.SERIOUS
        return Severity.MINOR

    @property
    def is_serious(self) -> bool:
        return self.severity is Severity.SERIOUS

    @property
    def is_about_a_name(self) -> bool:
        """Whether the feedback itself is harmless, and only who gave it is suspicious."""
        return bool(self.names) and not self.tricks

    @property
    def culprits(self) -> list[Row]:
        """A row from each member or persona who is behind it."""
        rows = list(self.rows)
        if not rows:
            rows = [group.first for group in self.groups]
        by_actor: dict[ActorIds, Row] = {}
        for row in rows:
            by_actor.setdefault(actor_ids(row), row)
        return list(by_actor.values())

    def touches(self, lineages: Collection[int]) -> bool:
        return any(group.first.lineage in lineages for group in self.groups)

    @cached_property
    def marks(self) -> frozenset[str]:
        """The digests that a dismissal stores. The finding stays hidden while all of its marks are stored.

        Most stand for one group's text, so that a repeat, or a group that leaves, does not bring it back.
        """
        if self.concern is Concern.RETURNED:
            # This forgives the member, whatever they go on to say, until they are removed again.
            user_id, persona_id = actor_ids(self.rows[0])
            mark = _mark(self.concern, user_id, persona_id, _seconds(self.removed_at))
            return frozenset([mark])
        marks = set()
        for group in self.groups:
            parts: list[object] = [self.concern, *group.key, group.first.reason, group.first.food]
            parts += sorted(self.names)
            if self.concern is Concern.BURST:
                # The same lines, sent again, are another burst.
                parts.append(_seconds(group.first.updated_at))
            elif self.concern is Concern.REPOSTED:
                parts.append(_seconds(group.first.created_at))
            marks.add(_mark(*parts))
        return frozenset(marks)

    @property
    def priority(self) -> tuple[bool, int]:
        """Sorts the serious findings first, then the others that touch a prompt."""
        return not self.is_in_prompt, list(Concern).index(self.concern)


def _mark(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _seconds(time: datetime | None) -> float | None:
    if time is None:
        return None
    return time.timestamp()
