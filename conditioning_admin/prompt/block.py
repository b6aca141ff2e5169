"""The conditioning block, exactly as the bot words it, and how two blocks differ."""

import math
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import StrEnum
from typing import Any

from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD, Rules
from conditioning_admin.prompt.mentions import Names, convert_mentions, expand_macros, starts_conversion
from conditioning_admin.prompt.rows import Group, actor_label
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
    def groups(self) -> list[Group]:
        return [line.group for line in self.lines if line.group]

    @property
    def item(self) -> dict[str, Any] | None:
        """The block as one of the bot's context items."""
        if not self.lines:
            return None
        return {"role": ROLE, "metadataTag": TAG, "parts": [{"type": "text", "text": self.text}]}

    def converted(self, names: Names) -> "Block":
        """The block after the bot has put names in place of mentions, links and macros."""
        # No pattern can span two lines, so only the decision to convert needs the whole text.
        if not starts_conversion(self.text):
            return self
        lines = []
        for line in self.lines:
            text = expand_macros(convert_mentions(line.text, names), self.persona_name)
            lines.append(Line(text, line.kind, line.group))
        return replace(self, lines=tuple(lines))


def build_block(slots: Slots, *, impersonation: bool = False) -> Block:
    """The block before mention conversion."""
    name = slots.persona.name if slots.persona else ""
    if impersonation:
        return Block(name, absence=Absence.IMPERSONATION)
    lines: list[Line] = []
    for kind in KINDS:
        groups = slots.section(kind)
        if not groups:
            continue
        if lines:
            lines.append(Line(""))
        lines.append(Line(_HEADINGS[kind], kind))
        lines.append(Line(_INTRODUCTIONS[kind].format(name), kind))
        lines += [Line(_group_line(group, name, slots.rules), kind, group) for group in groups]
    if not lines:
        return Block(name, absence=_absence(slots))
    return Block(name, tuple(lines))


def _group_line(group: Group, name: str, rules: Rules) -> str:
    first = group.first
    text = f"- [{name} was {rules.participle(first.action)} by {_actors(group)}. Reason: `{first.reason}`"
    if first.food:
        text += f" with `{first.food}`"
    text += "]"
    if group.times > 1:
        text += f" ({group.times} times)"
    return text


def _actors(group: Group) -> str:
    """Members come before personas, and each in the order of their rows."""
    rows = sorted(group.rows, key=lambda row: row.member_id is None)
    return ", ".join(actor_label(row.member_id, row.actor_name) for row in rows)


def _absence(slots: Slots) -> Absence:
    if not slots.is_read:
        return Absence.NEGATIVE_LINEAGE
    if not slots.is_on(REWARD) and not slots.is_on(PUNISH):
        return Absence.SWITCHED_OFF
    return Absence.HIDDEN_SECTION if slots.groups else Absence.NO_REASONS


def estimate_tokens(text: str) -> int:
    """A rough count, at four bytes of UTF-8 to a token. The bot can use any model, and tokenizers differ."""
    return math.ceil(len(text.encode()) / 4)


class Move(StrEnum):
    STAYS = "stays"
    LEAVES = "leaves"
    ENTERS = "enters"
    WAS = "was"
    """The old text or place of a group that stays in the prompt."""
    BECOMES = "becomes"
    """The new text or place of such a group."""


_SIGNS = {Move.STAYS: " ", Move.LEAVES: "-", Move.WAS: "-", Move.ENTERS: "+", Move.BECOMES: "+"}


@dataclass(frozen=True)
class DiffLine:
    move: Move
    line: Line
    new_slot: int | None = None
    """Only in `BlockDiff.steps`, for a line that changes its place and not its text."""

    @property
    def sign(self) -> str:
        return _SIGNS[self.move] if self.new_slot is None else "↕"


@dataclass(frozen=True)
class BlockDiff:
    before: Block
    after: Block
    lines: tuple[DiffLine, ...]

    @property
    def is_empty(self) -> bool:
        return self.before.text == self.after.text

    @property
    def text(self) -> str:
        return "\n".join(f"{entry.sign} {entry.line.text}" for entry in self.lines)

    @property
    def steps(self) -> list[DiffLine]:
        """The lines as a page shows them: one that only moves is there once, in its new place."""
        old_texts = {entry.line.text for entry in self.lines if entry.move is Move.WAS}
        new_texts = {entry.line.text for entry in self.lines if entry.move is Move.BECOMES}
        steps = []
        for entry in self.lines:
            only_moves = entry.line.text in old_texts and entry.line.text in new_texts
            if only_moves and entry.move is Move.BECOMES:
                section = [line for line in self.after.lines if line.group and line.kind == entry.line.kind]
                steps.append(replace(entry, new_slot=section.index(entry.line) + 1))
            elif not (only_moves and entry.move is Move.WAS):
                steps.append(entry)
        return steps


def diff_blocks(before: Block, after: Block) -> BlockDiff:
    """Compares the texts, and tells a group that leaves or enters from one that only changes or moves."""
    kept_keys = {group.key for group in before.groups} & {group.key for group in after.groups}

    def is_kept(line: Line) -> bool:
        return line.group is not None and line.group.key in kept_keys

    old_texts, new_texts = [line.text for line in before.lines], [line.text for line in after.lines]
    matcher = SequenceMatcher(None, old_texts, new_texts, autojunk=False)
    lines = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            lines += [DiffLine(Move.STAYS, line) for line in after.lines[new_start:new_end]]
            continue
        for line in before.lines[old_start:old_end]:
            lines.append(DiffLine(Move.WAS if is_kept(line) else Move.LEAVES, line))
        for line in after.lines[new_start:new_end]:
            lines.append(DiffLine(Move.BECOMES if is_kept(line) else Move.ENTERS, line))
    return BlockDiff(before, after, tuple(lines))
