"""The gestures and limits that a bot works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

REWARD = "reward"
PUNISH = "punish"
KINDS = (REWARD, PUNISH)


class ActionText(Enum):
    """Whether an action takes a text besides its reason, as `feed` takes a food."""

    IGNORED = "ignored"
    OPTIONAL = "optional"
    REQUIRED = "required"


@dataclass(frozen=True)
class Action:
    key: str
    kind: str
    participle: str
    text: ActionText = ActionText.IGNORED


def _by_key(*actions: Action) -> dict[str, Action]:
    return {action.key: action for action in actions}


BOT_ACTIONS = _by_key(
    Action("headpat", REWARD, "headpatted"),
    Action("hug", REWARD, "hugged"),
    Action("kiss", REWARD, "kissed"),
    Action("tickle", REWARD, "tickled"),
    Action("feed", REWARD, "fed", ActionText.REQUIRED),
    Action("spank", PUNISH, "spanked"),
    Action("pinch", PUNISH, "pinched"),
    Action("bite", PUNISH, "bitten"),
    Action("squeeze", PUNISH, "squeezed"),
    Action("bonk", PUNISH, "bonked"),
)

STANDALONE_ACTIONS = _by_key(
    Action("thank", REWARD, "thanked", ActionText.OPTIONAL),
    Action("praise", REWARD, "praised", ActionText.OPTIONAL),
    Action("correct", PUNISH, "corrected", ActionText.OPTIONAL),
)


@dataclass(frozen=True)
class Rules:
    slots: int = 10
    max_length: int = 250
    actions: Mapping[str, Action] = field(default_factory=lambda: BOT_ACTIONS)

    def action_keys(self, kind: str) -> list[str]:
        """The keys of the actions that reward, or of those that punish."""
        return [action.key for action in self.actions.values() if action.kind == kind]

    def participle(self, action_key: str) -> str:
        return self.actions[action_key].participle if action_key in self.actions else action_key
