"""What a change does to a block, line by line."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum

from conditioning_admin.prompt.block import Block, Line


class Move(StrEnum):
    STAYS = "stays"
    LEAVES = "leaves"
    ENTERS = "enters"
    WAS = "was"
    """The old text or place of a group that stays in the prompt."""
    BECOMES = "becomes"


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
    old_keys, new_keys = ({line.group.key for line in b.lines if line.group} for b in (before, after))
    in_both = old_keys & new_keys

    def moved(line: Line, if_kept: Move, otherwise: Move) -> DiffLine:
        return DiffLine(if_kept if line.group and line.group.key in in_both else otherwise, line)

    old_texts, new_texts = ([line.text for line in block.lines] for block in (before, after))
    lines: list[DiffLine] = []
    for tag, *span in SequenceMatcher(None, old_texts, new_texts, autojunk=False).get_opcodes():
        old, new = before.lines[span[0] : span[1]], after.lines[span[2] : span[3]]
        if tag == "equal":
            lines += [DiffLine(Move.STAYS, line) for line in new]
        else:
            lines += [moved(line, Move.WAS, Move.LEAVES) for line in old]
            lines += [moved(line, Move.BECOMES, Move.ENTERS) for line in new]
    return BlockDiff(before, after, tuple(lines))
