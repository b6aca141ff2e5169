"""What a persona reads when it reacts to a gesture, and on later turns."""

from dataclasses import dataclass
from typing import Any

from conditioning_admin.prompt.embed import Embed
from conditioning_admin.prompt.gestures import Gesture
from conditioning_admin.prompt.mentions import Names, convert_mentions
from conditioning_admin.prompt.text import collapse
from conditioning_admin.prompt.tool import TOOL_NAME

ROLE = "user"
TAG = "DIALOGUE_HISTORY"
HINT = f"You may use `{TOOL_NAME}` to return the gesture."
RETURNABLE_ACTIONS = ("hug", "kiss")


@dataclass(frozen=True)
class Reaction:
    """Its texts have their mentions converted. Macros stay as written, unlike the block's."""

    gesture: Gesture
    embed: Embed
    names: Names
    tool_available: bool
    """To the receiving persona."""
    chain_starter: str | None = None
    """For a persona's gesture, the id of the member whose message or gesture led to it."""

    @property
    def is_returnable(self) -> bool:
        return self.gesture.action.key in RETURNABLE_ACTIONS

    @property
    def hint(self) -> str | None:
        return HINT if self.is_returnable and self.tool_available else None

    @property
    def access_member_id(self) -> str | None:
        return self.gesture.actor.member_id or self.chain_starter

    @property
    def is_human_engagement(self) -> bool:
        """Also whether the turn may write short-term memory."""
        return not self.gesture.actor.is_persona

    def text(self, *, novelai: bool = False, embed_in_history: bool = False) -> str:
        if novelai:
            return f"*{convert_mentions(sentence(self.gesture), self.names)}*"
        event = self.embed.description if embed_in_history else sentence(self.gesture)
        hint = f" {self.hint}" if self.hint else ""
        return f"[System: {convert_mentions(event, self.names)}{hint}]"

    def item(
        self, message_id: str | None = None, *, novelai: bool = False, embed_in_history: bool = False
    ) -> dict[str, Any]:
        """With the embed in the fetched history, this takes the place of that entry."""
        return {
            "role": ROLE,
            "metadataTag": TAG,
            "parts": [
                {"type": "text", "text": self.text(novelai=novelai, embed_in_history=embed_in_history)}
            ],
            "metadata": {"messageId": message_id},
        }


def sentence(gesture: Gesture) -> str:
    food = f" with {collapse(gesture.food)}" if gesture.food else ""
    reason = f": {gesture.reason}" if gesture.reason else ""
    return f"{gesture.actor.label} just {gesture.action.participle} {gesture.target.label}{food}{reason}."


def later_history(embed: Embed, names: Names, *, novelai: bool = False) -> str:
    description = convert_mentions(embed.description, names)
    return f"_{description}_" if novelai else f"[System: {description}]"
