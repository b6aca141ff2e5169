"""The conditioning block, exactly as the bot words it."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from conditioning_admin.prompt.mentions import Names, convert_mentions, expand_macros, starts_conversion
from conditioning_admin.prompt.rows import Group, actor_label
from conditioning_admin.prompt.rules import KINDS, PUNISH, REWARD, Rules
from conditioning_admin.prompt.slots import Slots

ROLE = "system"
TAG = "KNOWLEDGE_SERVER_CONDITIONING"

_HEADINGS = {REWARD: "## Rewarded Behaviors", PUNISH: "## Punished Behaviors"}
_INTRODUCTIONS = {
    REWARD: "Here are past things {} did that got rewarded for. Strive to do them again:",
    PUNISH: "Here are past things {} did that got punished for. Avoid doing them again:",
}


class Absence(StrEnum):
    """Why there is no block."""

    IMPERSONATION = "impersonation"
    NEGATIVE_LINEAGE = "negative_lineage"
    SWITCHED_OFF = "switched_off"
    HIDDEN_SECTION = "hidden_section"
    NO_REASONS = "no_reasons"


@dataclass(frozen=True)
class Line:
    text: str
    kind: str | None = None
    group: Group | None = None


@dataclass(frozen=True)
class Block:
    persona_name: str
    lines: tuple[Line, ...] = ()
    absence: Absence | None = None

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def item(self) -> dict[str, Any] | None:
        if not self.lines:
            return None
        return {"role": ROLE, "metadataTag": TAG, "parts": [{"type": "text", "text": self.text}]}

    def converted(self, names: Names) -> "Block":
        # No pattern can span two lines, so only the decision to convert needs the whole text.
        if not starts_conversion(self.text):
            return self
        lines = (
            Line(expand_macros(convert_mentions(line.text, names), self.persona_name), line.kind, line.group)
            for line in self.lines
        )
        return replace(self, lines=tuple(lines))


def build_block(slots: Slots, *, impersonation: bool = False) -> Block:
    """The block before mention conversion."""
    name = slots.learner.name if slots.learner else ""
    if impersonation:
        return Block(name, absence=Absence.IMPERSONATION)
    lines: list[Line] = []
    for kind in KINDS:
        if groups := slots.section(kind):
            if lines:
                lines.append(Line(""))
            lines += [Line(_HEADINGS[kind], kind), Line(_INTRODUCTIONS[kind].format(name), kind)]
            lines += [Line(_group_line(group, name, slots.rules), kind, group) for group in groups]
    return Block(name, tuple(lines), None if lines else _absence(slots))


def _group_line(group: Group, name: str, rules: Rules) -> str:
    first = group.first
    members = [actor_label(row.member_id, row.actor_name) for row in group.rows if row.member_id is not None]
    actors = ", ".join(members + [row.actor_name or "" for row in group.rows if row.member_id is None])
    food = f" with `{first.food}`" if first.food else ""
    times = f" ({group.times} times)" if group.times > 1 else ""
    return (
        f"- [{name} was {rules.participle(first.action)} by {actors}. Reason: `{first.reason}`{food}]{times}"
    )


def _absence(slots: Slots) -> Absence:
    if not slots.is_read:
        return Absence.NEGATIVE_LINEAGE
    if not any(map(slots.is_on, KINDS)):
        return Absence.SWITCHED_OFF
    return Absence.HIDDEN_SECTION if slots.groups else Absence.NO_REASONS


def estimate_tokens(text: str) -> int:
    """Four bytes of UTF-8 to a token: every model's tokenizer differs, and the bot can use any."""
    return math.ceil(len(text.encode()) / 4)
