"""How a gesture is told: its message in the channel, who posts that, and what a persona reads of it."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from conditioning_admin.prompt.bot_rules import PUNISH, REWARD
from conditioning_admin.prompt.gestures import Gesture, Outcome
from conditioning_admin.prompt.mentions import Names, convert_mentions
from conditioning_admin.prompt.text import collapse
from conditioning_admin.prompt.turn import TOOL_NAME

COLOURS = {REWARD: 0xFF10CB, PUNISH: 0xE74C3C}
IGNORED_COLOURS = {REWARD: 0x7F0865, PUNISH: 0x73261E}

TITLES: dict[str, Sequence[str]] = {
    REWARD: ("Well earned", "More of that, please", "Credit where it is due", "Somebody noticed"),
    PUNISH: ("That had it coming", "Less of that, please", "Actions, meet consequences", "Caught in the act"),
}
IGNORED_TITLES = ("The cold shoulder", "Not even a glance", "It went unanswered")
_FOOTERS = {
    Outcome.SAVED: "{target} will keep this in mind.",
    Outcome.HELD: "This is waiting for a manager's approval.",
    Outcome.EMBED_ONLY: "Just for fun: nothing was saved.",
    Outcome.IGNORED: "{target} is not listening, so nothing was saved.",
}

# A backslash inside a custom emoji or a link would break it, and Discord reads no Markdown there.
_MARKDOWN = re.compile(r"(?P<verbatim><a?:\w+:[0-9]+>|https?://[\w./?=&%#:@+-]+)|[\\*_~`|\[\]]", re.ASCII)

# Of the message that tells a persona about a gesture.
ROLE = "user"
TAG = "DIALOGUE_HISTORY"
HINT = f"You may use `{TOOL_NAME}` to return the gesture."
RETURNABLE_ACTIONS = ("hug", "kiss")


@dataclass(frozen=True)
class Embed:
    title: str
    description: str
    colour: int
    footer: str | None

    @property
    def payload(self) -> dict[str, Any]:
        """As Discord's API takes it."""
        payload = {"title": self.title, "description": self.description, "color": self.colour}
        if self.footer:
            payload["footer"] = {"text": self.footer}
        return payload


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda found: found["verbatim"] or "\\" + found.group(), text)


def build_embed(
    gesture: Gesture, outcome: Outcome, *, choose: Callable[[Sequence[str]], str] = random.choice
) -> Embed:
    """`choose` picks one of several titles, as the bot does at random."""
    kind = gesture.action.kind
    titles, colour = TITLES[kind], COLOURS[kind]
    if outcome is Outcome.IGNORED:
        titles, colour = IGNORED_TITLES, IGNORED_COLOURS[kind]
    footer = _FOOTERS[outcome].format(target=gesture.target.name) if gesture.reason else None
    return Embed(choose(titles), _description(gesture, outcome), colour, footer)


def _description(gesture: Gesture, outcome: Outcome) -> str:
    actor, target = escape_markdown(gesture.actor.label), escape_markdown(gesture.target.label)
    text = f"{actor} just {gesture.action.participle} {target}"
    if outcome is Outcome.IGNORED:
        text = f"{target} paid no attention when {actor} {gesture.action.participle} them"
    if gesture.food:
        text += f" with {escape_markdown(collapse(gesture.food))}"
    if text.startswith(("#", ">", "-")):
        # A name at the start of the line would otherwise open a heading, a quote or a list.
        text = f"\\{text}"
    return f"{text}: *{escape_markdown(gesture.reason)}*" if gesture.reason else f"{text}."


class Via(StrEnum):
    WEBHOOK = "webhook"
    """A single-use webhook named after the member."""
    REPLY = "reply"
    """The command's own reply."""
    PERSONA = "persona"


@dataclass(frozen=True)
class Posting:
    via: Via
    fallback: Via | None = None
    """What to try if the send is known to have failed. After an unknown outcome, it could post twice."""


def plan_posting(gesture: Gesture, *, webhooks_allowed: bool = True) -> Posting:
    if gesture.actor.is_persona:
        return Posting(Via.PERSONA)
    if webhooks_allowed:
        return Posting(Via.WEBHOOK, fallback=Via.REPLY)
    return Posting(Via.REPLY)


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

    @property
    def is_returnable(self) -> bool:
        return self.gesture.action.key in RETURNABLE_ACTIONS

    @property
    def hint(self) -> str | None:
        return HINT if self.is_returnable and self.tool_available else None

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
    return f"_{description}_" if novelai else f"[System: {description}]"
