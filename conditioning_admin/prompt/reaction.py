"""What a persona reads when it reacts to a gesture, and on later turns."""

from dataclasses import dataclass
from typing import Any

from conditioning_admin.prompt.embed import Embed
from conditioning_admin.prompt.gestures import Gesture
from conditioning_admin.prompt.mentions import Names, convert_mentions
from conditioning_admin.prompt.text import collapse
from conditioning_admin.prompt.turn import TOOL_NAME

ROLE = "user"
TAG = "DIALOGUE_HISTORY"
HINT = f"You may use `{TOOL_NAME}` to return the gesture."
RETURNABLE_ACTIONS = ("hug", "kiss")


@dataclass(frozen=True)
class Reaction:
    """The message that tells a persona about a gesture that it has just received.

    Mentions in it are converted to names. Unlike in the block, macros stay as written.
    """

    gesture: Gesture
    embed: Embed
    names: Names
    tool_available: bool
    """Whether the receiving persona has the tool, and so could return the gesture."""
    chain_starter: str | None = None
    """For a persona's gesture, the id of the member whose message or gesture led to it."""

    @property
    def is_returnable(self) -> bool:
        return self.gesture.action.key in RETURNABLE_ACTIONS

    @property
    def hint(self) -> str | None:
        if self.is_returnable and self.tool_available:
            return HINT
        return None

    @property
    def access_member_id(self) -> str | None:
        """The member whose access decides whether the bot lets this turn run."""
        return self.gesture.actor.member_id or self.chain_starter

    @property
    def is_human_engagement(self) -> bool:
        """Whether a member made the gesture. Only then may the turn write short-term memory."""
        return not self.gesture.actor.is_persona

    def text(self, *, novelai: bool = False, embed_in_history: bool = False) -> str:
        if novelai:
            return f"*{convert_mentions(sentence(self.gesture), self.names)}*"
        event = self.embed.description if embed_in_history else sentence(self.gesture)
        text = convert_mentions(event, self.names)
        if self.hint:
            text += f" {self.hint}"
        return f"[System: {text}]"

    def item(
        self, message_id: str | None = None, *, novelai: bool = False, embed_in_history: bool = False
    ) -> dict[str, Any]:
        """The context item. If the embed is in the fetched history, this takes the place of that entry."""
        text = self.text(novelai=novelai, embed_in_history=embed_in_history)
        return {
            "role": ROLE,
            "metadataTag": TAG,
            "parts": [{"type": "text", "text": text}],
            "metadata": {"messageId": message_id},
        }


def sentence(gesture: Gesture) -> str:
    text = f"{gesture.actor.label} just {gesture.action.participle} {gesture.target.label}"
    if gesture.food:
        text += f" with {collapse(gesture.food)}"
    if gesture.reason:
        text += f": {gesture.reason}"
    return f"{text}."


def later_history(embed: Embed, names: Names, *, novelai: bool = False) -> str:
    """How the gesture reads in the history of the turns after the reaction."""
    description = convert_mentions(embed.description, names)
    if novelai:
        return f"_{description}_"
    return f"[System: {description}]"
