"""What a finding is, and what it is found in."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from conditioning_admin.findings.orders import Trick
from conditioning_admin.prompt.rows import Group, GroupKey
from conditioning_admin.prompt.slots import Learner, Slots


class Concern(StrEnum):
    """Most urgent first."""

    TRICK = "trick"
    LOOP = "loop"
    HOGGING = "hogging"
    CONTRADICTION = "contradiction"
    DUPLICATES = "duplicates"
    PUSHED_OUT = "pushed_out"


@dataclass(frozen=True)
class Memory:
    """The parts of one lineage that are looked at."""

    readers: tuple[Slots, ...]
    """One for each persona that shares the lineage."""
    nearby: tuple[Group, ...]
    """The groups in or near the prompt, in its order."""
    older: tuple[Group, ...] = ()
    """Groups from further back that are suspect or often repeated."""
    names: Mapping[GroupKey, Sequence[str]] = field(default_factory=dict)
    """For the groups that hold a slot, their actors' names as the model reads them."""

    @property
    def learners(self) -> list[Learner]:
        return [slots.learner for slots in self.readers if slots.learner]

    def section(self, kind: str) -> list[Group]:
        """What any of the personas is sent."""
        return max((slots.section(kind) for slots in self.readers), key=len)

    def is_in_prompt(self, group: Group) -> bool:
        return any(group.key in slots.numbers for slots in self.readers)

    def reader_of(self, group: Group) -> Slots:
        """A persona that is sent the group, if any is."""
        return max(self.readers, key=lambda slots: group.key in slots.numbers)


@dataclass(frozen=True)
class Finding:
    concern: Concern
    groups: tuple[Group, ...]
    is_in_prompt: bool
    tricks: tuple[Trick, ...] = ()
    personas: tuple[Learner, ...] = ()
    """The two in a loop."""
    names: tuple[str, ...] = ()
    """Actors' names that are tricks themselves."""

    @property
    def marks(self) -> frozenset[str]:
        """What a dismissal remembers: each group's text, so that repeats and departures do not undo it."""
        texts = (
            (self.concern, *g.key, g.first.reason, g.first.food, *sorted(self.names)) for g in self.groups
        )
        return frozenset(hashlib.sha256(json.dumps(text).encode()).hexdigest() for text in texts)

    @property
    def priority(self) -> tuple[bool, int]:
        return not self.is_in_prompt, list(Concern).index(self.concern)
