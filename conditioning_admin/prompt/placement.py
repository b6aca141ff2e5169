"""Where the block goes in a persona's prompt."""

from dataclasses import dataclass
from enum import StrEnum

NOVELAI = "novelai"
ANCHORS = ("dialogueExamples", "chatHistory")


@dataclass(frozen=True)
class Model:
    provider: str
    codename: str
    declares_tools: bool = True
    is_personas_own: bool = False

    @property
    def is_novelai(self) -> bool:
        return self.provider == NOVELAI

    @property
    def has_tools(self) -> bool:
        return self.declares_tools and not self.is_novelai


@dataclass(frozen=True)
class Node:
    """One entry of a SillyTavern preset. Its text belongs to the preset's author, so we never read it."""

    identifier: str
    name: str
    order: int
    is_marker: bool = False
    is_enabled: bool = True
    is_comment: bool = False
    is_depth_injection: bool = False

    @property
    def runs_in_place(self) -> bool:
        return self.is_enabled and not self.is_comment and not self.is_depth_injection

    @property
    def is_anchor(self) -> bool:
        return self.runs_in_place and self.is_marker and self.identifier in ANCHORS


@dataclass(frozen=True)
class Preset:
    name: str
    nodes: tuple[Node, ...]


class Part(StrEnum):
    """The parts of a prompt that has no preset, in the order that the bot sends them."""

    SYSTEM = "system"
    SERVER = "server"
    LOREBOOK = "lorebook"
    CONDITIONING = "conditioning"
    PEOPLE = "people"
    SAMPLES = "samples"
    HISTORY = "history"


@dataclass(frozen=True)
class Outline:
    parts: tuple[Part | Node, ...]
    """Holds `Part.CONDITIONING` once, or not at all on a turn that has no place for the block."""
    preset: Preset | None = None
    """The preset that shaped this turn."""
    anchor: Node | None = None


def outline(preset: Preset | None, *, novelai: bool = False, impersonation: bool = False) -> Outline:
    """The parts of one turn's prompt. With a preset, the block goes before its first anchor, or else last."""
    if novelai or impersonation:
        parts = list(Part)
        parts.remove(Part.CONDITIONING)
        return Outline(tuple(parts))
    if preset is None:
        return Outline(tuple(Part))
    nodes = [node for node in preset.nodes if node.runs_in_place]
    nodes.sort(key=lambda node: node.order)
    for place, node in enumerate(nodes):
        if node.is_anchor:
            return Outline((*nodes[:place], Part.CONDITIONING, *nodes[place:]), preset, anchor=node)
    return Outline((*nodes, Part.CONDITIONING), preset)
