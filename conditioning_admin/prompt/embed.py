"""The message that shows a gesture in the channel, and who posts it."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from conditioning_admin.prompt.bot_rules import PUNISH, REWARD
from conditioning_admin.prompt.gestures import Gesture, Outcome, Party
from conditioning_admin.prompt.text import collapse
from conditioning_admin.prompt.wording import Translate, gettext_noop

COLOURS = {REWARD: 0xFF10CB, PUNISH: 0xE74C3C}
IGNORED_COLOURS = {REWARD: 0x7F0865, PUNISH: 0x73261E}

TITLES = {
    REWARD: (
        gettext_noop("Well earned"),
        gettext_noop("More of that, please"),
        gettext_noop("Credit where it is due"),
        gettext_noop("Somebody noticed"),
    ),
    PUNISH: (
        gettext_noop("That had it coming"),
        gettext_noop("Less of that, please"),
        gettext_noop("Actions, meet consequences"),
        gettext_noop("Caught in the act"),
    ),
}
IGNORED_TITLES = (
    gettext_noop("The cold shoulder"),
    gettext_noop("Not even a glance"),
    gettext_noop("It went unanswered"),
)
_DONE = gettext_noop("{actor} just {participle} {target}")
_IGNORED = gettext_noop("{target} paid no attention when {actor} {participle} them")
_WITH = gettext_noop("{gesture} with {food}")
_FOOTERS = {
    Outcome.SAVED: gettext_noop("{target} will keep this in mind."),
    Outcome.HELD: gettext_noop("This is waiting for a manager's approval."),
    Outcome.EMBED_ONLY: gettext_noop("Just for fun: nothing was saved."),
    Outcome.IGNORED: gettext_noop("{target} is not listening, so nothing was saved."),
}

# A backslash inside a custom emoji or a link would break it, and Discord reads no Markdown there.
_MARKDOWN = re.compile(r"(?P<verbatim><a?:\w+:[0-9]+>|https?://[\w./?=&%#:@+-]+)|[\\*_~`|\[\]]", re.ASCII)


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
    def escaped(found: re.Match[str]) -> str:
        if found["verbatim"]:
            return found["verbatim"]
        return "\\" + found.group()

    return _MARKDOWN.sub(escaped, text)


def build_embed(
    gesture: Gesture,
    outcome: Outcome,
    *,
    choose: Callable[[Sequence[str]], str] = random.choice,
    translate: Translate = gettext_noop,
) -> Embed:
    """`choose` picks one of several titles, as the bot does at random."""
    kind = gesture.action.kind
    titles: Sequence[str]
    if outcome is Outcome.IGNORED:
        titles = IGNORED_TITLES
        colour = IGNORED_COLOURS[kind]
        sentence = _IGNORED
    else:
        titles = TITLES[kind]
        colour = COLOURS[kind]
        sentence = _DONE
    footer = None
    if gesture.reason:
        footer = translate(_FOOTERS[outcome]).format(target=gesture.target.name)
    return Embed(
        title=translate(choose(titles)),
        description=_description(gesture, sentence, translate),
        colour=colour,
        footer=footer,
    )


def _description(gesture: Gesture, sentence: str, translate: Translate) -> str:
    text = translate(sentence).format(
        actor=escape_markdown(gesture.actor.label),
        participle=gesture.action.participle,
        target=escape_markdown(gesture.target.label),
    )
    if gesture.food:
        text = translate(_WITH).format(gesture=text, food=escape_markdown(collapse(gesture.food)))
    if text.startswith(("#", ">", "-")):
        # A name at the start of the line would otherwise open a heading, a quote or a list.
        text = f"\\{text}"
    if gesture.reason:
        return f"{text}: *{escape_markdown(gesture.reason)}*"
    return f"{text}."


class Via(StrEnum):
    WEBHOOK = "webhook"
    """A single-use webhook named after the member."""
    REPLY = "reply"
    """The command's own reply."""
    PERSONA = "persona"


@dataclass(frozen=True)
class Posting:
    via: Via
    credited_to: Party
    fallback: Via | None = None
    """What to try if the send is known to have failed. After an unknown outcome, it could post twice."""


def plan_posting(gesture: Gesture, *, webhooks_allowed: bool = True) -> Posting:
    if gesture.actor.is_persona:
        return Posting(Via.PERSONA, gesture.actor)
    if webhooks_allowed:
        return Posting(Via.WEBHOOK, gesture.actor, fallback=Via.REPLY)
    return Posting(Via.REPLY, gesture.actor)
