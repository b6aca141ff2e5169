"""Which groups are in a persona's prompt, and why the others are not."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from conditioning_admin.prompt.bot_rules import KINDS, REWARD, Rules
from conditioning_admin.prompt.rows import Group, GroupKey, in_order


@dataclass(frozen=True)
class PromptPersona:
    """A persona as a reader of feedback: its name, the lineage that it reads, and its two switches."""

    id: int
    name: str
    lineage: int
    reward_on: bool = True
    punish_on: bool = True

    @property
    def where(self) -> str:
        """Its part of a page's address."""
        return f"personas/{self.id}"

    def is_on(self, kind: str) -> bool:
        return self.reward_on if kind == REWARD else self.punish_on


class Status(StrEnum):
    IN_PROMPT = "in_prompt"
    OVER_CAP = "over_cap"
    NO_REASON = "no_reason"
    SWITCHED_OFF = "switched_off"
    NOT_READ = "not_read"
    """No persona reads this lineage: it is orphaned, or negative."""


def leading(groups: Iterable[Group], limit: int) -> list[Group]:
    """The first `limit` groups with a reason, of each kind, from one lineage."""
    ordered = in_order(group for group in groups if group.has_reason)
    found = []
    for kind in KINDS:
        found += of_kind(ordered, kind)[:limit]
    return found


def of_kind(groups: Iterable[Group], kind: str) -> list[Group]:
    return [group for group in groups if group.first.kind == kind]


@dataclass(frozen=True)
class Slots:
    """The groups in one persona's prompt. Lists, the preview, diffs and the API ask it for a group's status.

    `bot.filters` repeats `status` as a condition on rows, and a property test holds the two equal.
    """

    persona: PromptPersona | None
    groups: tuple[Group, ...]
    """What would be sent with both switches on."""
    rules: Rules

    @classmethod
    def fill(cls, persona: PromptPersona | None, groups: Iterable[Group], rules: Rules) -> "Slots":
        return cls(persona, tuple(leading(groups, rules.slots)), rules)

    @property
    def is_read(self) -> bool:
        return self.persona is not None and self.persona.lineage >= 0

    def is_on(self, kind: str) -> bool:
        return self.is_read and self.persona is not None and self.persona.is_on(kind)

    @property
    def sent(self) -> list[Group]:
        return [group for group in self.groups if group.key in self.numbers]

    def section(self, kind: str) -> list[Group]:
        """The rewards, or the punishments, that the bot sends."""
        return of_kind(self.groups, kind) if self.is_on(kind) else []

    @cached_property
    def numbers(self) -> dict[GroupKey, int]:
        """The slot of each group in the prompt, counted from 1 in its section."""
        numbers = {}
        for kind in KINDS:
            for slot, group in enumerate(self.section(kind), start=1):
                numbers[group.key] = slot
        return numbers

    def status(self, group: Group) -> Status:
        if not group.has_reason:
            return Status.NO_REASON
        if not self.is_read:
            return Status.NOT_READ
        if not self.is_on(group.first.kind):
            return Status.SWITCHED_OFF
        if group.key in self.numbers:
            return Status.IN_PROMPT
        return Status.OVER_CAP
