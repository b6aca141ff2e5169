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
    new_slot: int | None = None
    """Only in `BlockDiff.steps`, for a line that changes its place and not its text."""

    @property
    def sign(self) -> str:
        if self.new_slot is not None:
            return "↕"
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

    @property
    def steps(self) -> list[DiffLine]:
        """The lines as a page shows them: one that only moves is there once, in its new place."""
        old_texts = {entry.line.text for entry in self.lines if entry.move is Move.WAS}
        new_texts = {entry.line.text for entry in self.lines if entry.move is Move.BECOMES}
        steps = []
        for entry in self.lines:
            only_moves = entry.line.text in old_texts and entry.line.text in new_texts
            if only_moves and entry.move is Move.WAS:
                continue
            if only_moves and entry.move is Move.BECOMES:
                steps.append(DiffLine(entry.move, entry.line, new_slot=_slot_of(entry.line, self.after)))
            else:
                steps.append(entry)
        return steps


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


def _slot_of(line: Line, block: Block) -> int:
    section = [other for other in block.lines if other.group and other.kind == line.kind]
    return section.index(line) + 1


def _group_keys(block: Block) -> set[GroupKey]:
    return {line.group.key for line in block.lines if line.group}


def _texts(block: Block) -> list[str]:
    return [line.text for line in block.lines]
