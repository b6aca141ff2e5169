"""The tool that lets a persona make gestures, and when it has it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from conditioning_admin.prompt.bot_rules import KINDS, ActionText, Rules
from conditioning_admin.prompt.placement import Model

TOOL_NAME = "interact_with_target"
TARGET_MAX_LENGTH = 100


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
        failed = []
        for check, passed in self.checklist.items():
            if not passed:
                failed.append(check)
        return failed

    @property
    def is_available(self) -> bool:
        return not self.failed


def tool_definition(rules: Rules) -> dict[str, Any]:
    """A name, a description and a JSON Schema: the part that every provider's tool format shares."""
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
                "action": _text(_actions_by_kind(rules), enum=list(rules.actions)),
                "reason": _text("What they did to earn it.", maxLength=rules.max_length),
                "food": _text(_food_description(rules), maxLength=rules.max_length),
                "sprite": _text("The variant of your appearance to post it with."),
            },
            "required": ["target", "action"],
        },
    }


def _actions_by_kind(rules: Rules) -> str:
    sentences = []
    for kind in KINDS:
        sentences.append(f"To {kind}: {', '.join(rules.action_keys(kind))}.")
    return " ".join(sentences)


def _food_description(rules: Rules) -> str:
    uses = []
    for use, word in ((ActionText.REQUIRED, "Required"), (ActionText.OPTIONAL, "Optional")):
        keys = [action.key for action in rules.actions.values() if action.text is use]
        if keys:
            uses.append(f"{word} for: {', '.join(keys)}.")
    return "What comes with the gesture. " + " ".join(uses)


def _text(description: str, **limits: object) -> dict[str, object]:
    return {"type": "string", "description": description, **limits}
