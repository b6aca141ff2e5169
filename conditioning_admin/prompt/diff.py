"""What a change does to a block, line by line."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum

from conditioning_admin.prompt.block import Block, Line
from conditioning_admin.prompt.rows import GroupKey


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

    @property
    def sign(self) -> str:
        return _SIGNS[self.move]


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


def diff_blocks(before: Block, after: Block) -> BlockDiff:
    """Compares the texts, and tells a group that leaves or enters from one that only changes or moves."""
    kept_keys = _group_keys(before) & _group_keys(after)

    def is_kept(line: Line) -> bool:
        return line.group is not None and line.group.key in kept_keys

    matcher = SequenceMatcher(None, _texts(before), _texts(after), autojunk=False)
    lines = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            for line in after.lines[new_start:new_end]:
                lines.append(DiffLine(Move.STAYS, line))
            continue
        for line in before.lines[old_start:old_end]:
            lines.append(DiffLine(Move.WAS if is_kept(line) else Move.LEAVES, line))
        for line in after.lines[new_start:new_end]:
            lines.append(DiffLine(Move.BECOMES if is_kept(line) else Move.ENTERS, line))
    return BlockDiff(before, after, tuple(lines))


def _group_keys(block: Block) -> set[GroupKey]:
    return {line.group.key for line in block.lines if line.group}


def _texts(block: Block) -> list[str]:
    return [line.text for line in block.lines]
