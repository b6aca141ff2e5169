"""The tool that lets a persona make gestures, and when it has it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from conditioning_admin.prompt.placement import Model
from conditioning_admin.prompt.rules import KINDS, ActionText, Rules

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
        """With none on record, the bot chooses a model that we cannot see, so it is taken to have tools."""
        return replace(self, model_has_tools=model is None or model.has_tools)

    @property
    def is_deliberate(self) -> bool:
        return {"on": True, "off": False}.get(self.member_deliberate_mode, self.server_is_deliberate)

    @property
    def checklist(self) -> dict[Check, bool]:
        # The mode and the channel only take the tool away together, so changing either brings it back.
        survives_mode = not self.is_deliberate or self.channel is Channel.ORDINARY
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
    actions = rules.actions.values()
    by_kind = " ".join(
        f"To {kind}: {', '.join(action.key for action in actions if action.kind == kind)}." for kind in KINDS
    )
    food = " ".join(
        f"{use.value.capitalize()} for: {keys}."
        for use in (ActionText.REQUIRED, ActionText.OPTIONAL)
        if (keys := ", ".join(action.key for action in actions if action.text is use))
    )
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
                "action": _text(by_kind, enum=list(rules.actions)),
                "reason": _text("What they did to earn it.", maxLength=rules.max_length),
                "food": _text(f"What comes with the gesture. {food}", maxLength=rules.max_length),
                "sprite": _text("The variant of your appearance to post it with."),
            },
            "required": ["target", "action"],
        },
    }


def _text(description: str, **limits: object) -> dict[str, object]:
    return {"type": "string", "description": description, **limits}
