"""A persona's turn: whether it has the tool that makes gestures, and where the block goes in its prompt."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from conditioning_admin.prompt.bot_rules import KINDS, ActionText, Rules

TOOL_NAME = "interact_with_target"
TARGET_MAX_LENGTH = 100
NOVELAI = "novelai"
ANCHORS = ("dialogueExamples", "chatHistory")


class Channel(StrEnum):
    ORDINARY = "ordinary"
    ROLEPLAY = "roleplay"
    DM = "dm"


class Check(StrEnum):
    CAPABILITY = "capability"
    MASTER_SWITCH = "master_switch"
    MODEL = "model"
    IMPERSONATION = "impersonation"
    DELIBERATE_MODE = "deliberate_mode"
    CHANNEL = "channel"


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
class ToolFacts:
    """One persona's turn, as far as the tool depends on it."""

    capability_on: bool = True
    master_switch_on: bool = True
    model_has_tools: bool = True
    impersonation: bool = False
    server_is_deliberate: bool = False
    member_deliberate_mode: str = "follow"
    channel: Channel = Channel.ORDINARY

    def with_model(self, model: Model | None) -> "ToolFacts":
        """These facts for a turn on `model`. None means that the bot chooses one, taken to have tools."""
        return replace(self, model_has_tools=model is None or model.has_tools)

    @property
    def is_deliberate(self) -> bool:
        """Whether Deliberate Tool Mode is on. A member's own choice comes before the server's."""
        if self.member_deliberate_mode in {"on", "off"}:
            return self.member_deliberate_mode == "on"
        return self.server_is_deliberate

    @property
    def depends_on_mode(self) -> bool:
        return self.channel is not Channel.ORDINARY

    @property
    def checklist(self) -> dict[Check, bool]:
        # The mode and the channel only take the tool away together, so changing either brings it back.
        survives_mode = not (self.is_deliberate and self.depends_on_mode)
        return {
            Check.CAPABILITY: self.capability_on,
            Check.MASTER_SWITCH: self.master_switch_on,
            Check.MODEL: self.model_has_tools,
            Check.IMPERSONATION: not self.impersonation,
            Check.DELIBERATE_MODE: survives_mode,
            Check.CHANNEL: survives_mode,
        }

    @property
    def failed(self) -> list[Check]:
        return [check for check, passed in self.checklist.items() if not passed]

    @property
    def is_available(self) -> bool:
        return not self.failed


def tool_definition(rules: Rules) -> dict[str, Any]:
    """A name, a description and a JSON Schema: the part that every provider's tool format shares."""
    actions_by_kind = " ".join(f"To {kind}: {', '.join(rules.action_keys(kind))}." for kind in KINDS)
    return {
        "name": TOOL_NAME,
        "description": (
            "Make a playful gesture at another persona or a member, posted for the channel to see. "
            "A persona remembers it if you give a reason. Once a turn at most, and never at yourself."
        ),
        "parameters": {
            "type": "object",
            "properties": {
                "target": _text(
                    "Who receives it, by name. Start with persona: or user: if the name could be either.",
                    minLength=1,
                    maxLength=TARGET_MAX_LENGTH,
                ),
                "action": _text(actions_by_kind, enum=list(rules.actions)),
                "reason": _text("What they did to earn it.", maxLength=rules.max_length),
                "food": _text(_food_description(rules), maxLength=rules.max_length),
                "sprite": _text("The variant of your appearance to post it with."),
            },
            "required": ["target", "action"],
        },
    }


def _food_description(rules: Rules) -> str:
    uses = []
    for use, word in ((ActionText.REQUIRED, "Required"), (ActionText.OPTIONAL, "Optional")):
        keys = [action.key for action in rules.actions.values() if action.text is use]
        if keys:
            uses.append(f"{word} for: {', '.join(keys)}.")
    return "What comes with the gesture. " + " ".join(uses)


def _text(description: str, **limits: object) -> dict[str, object]:
    return {"type": "string", "description": description, **limits}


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
    """Holds `Part.CONDITIONING` once, or not at all on a turn that has no place for feedback."""
    preset: Preset | None = None
    """The preset that shaped this turn."""
    anchor: Node | None = None


def outline(preset: Preset | None, *, novelai: bool = False, impersonation: bool = False) -> Outline:
    """The parts of one turn's prompt. With a preset, the block goes before its first anchor, or else last."""
    if novelai or impersonation:
        return Outline(tuple(part for part in Part if part is not Part.CONDITIONING))
    if preset is None:
        return Outline(tuple(Part))
    nodes = sorted((node for node in preset.nodes if node.runs_in_place), key=lambda node: node.order)
    for place, node in enumerate(nodes):
        if node.is_anchor:
            return Outline((*nodes[:place], Part.CONDITIONING, *nodes[place:]), preset, anchor=node)
    return Outline((*nodes, Part.CONDITIONING), preset)
