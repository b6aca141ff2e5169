"""The bot's mention conversion: links, mentions and macros."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from conditioning_admin.prompt.text import WHITESPACE

_ANY_CASE = re.IGNORECASE | re.ASCII
_ID = "[0-9]{17,19}"
_SPACE = f"[{WHITESPACE}]*"
_LINK = re.compile(
    rf"https?://(?:canary\.|ptb\.)?discord(?:app)?\.com/channels/(?:@me|{_ID})/({_ID})(?:/{_ID})?", _ANY_CASE
)
_MENTION = re.compile(rf"<(?:@!?({_ID})|#({_ID}))>")
_TRIGGER = re.compile(
    rf"<(?:@[!&]?|#){_ID}>|\{{(?:bot|char|user|user_formatted|user_term)\}}|{_LINK.pattern}", _ANY_CASE
)
_VARYING = rf"{_SPACE}(?:user_formatted{_SPACE}|user_term{_SPACE}|random{_SPACE}:[^{{}}]+)"

MARKS = re.compile(
    rf"(?P<varies>\{{\{{{_VARYING}\}}\}}|\{{{_VARYING}\}})|(?P<unresolved>{_MENTION.pattern})", _ANY_CASE
)
"""Finds what conversion leaves behind: macros that vary with the turn, and mentions that have no name."""


@dataclass(frozen=True)
class Names:
    """What each id becomes. An id that is missing stays a mention."""

    members: Mapping[str, str] = field(default_factory=dict)
    channels: Mapping[str, str] = field(default_factory=dict)
    """A channel's mention becomes "the channel named `…`", with this name between the backticks."""


def starts_conversion(text: str) -> bool:
    """The bot converts nothing in a text that lacks a mention, a link to a channel or a plain macro."""
    return _TRIGGER.search(text) is not None


def _links_as_mentions(text: str) -> str:
    return _LINK.sub(r"<#\1>", text) if "://" in text else text


def mentioned_ids(text: str) -> tuple[set[str], set[str]]:
    """The member ids and the channel ids that conversion will look up."""
    found = _MENTION.findall(_links_as_mentions(text))
    return {member for member, _ in found if member}, {channel for _, channel in found if channel}


def convert_mentions(text: str, names: Names) -> str:
    """Puts a name in place of each mention or channel link that `names` has one for."""

    def named(mention: re.Match[str]) -> str:
        member, channel = mention.groups()
        if member in names.members:
            return names.members[member]
        if channel in names.channels:
            return f"the channel named `{names.channels[channel]}`"
        return mention.group()

    return _MENTION.sub(named, _links_as_mentions(text))


def expand_macros(text: str, persona_name: str) -> str:
    """Replaces {bot}, {user} and {char} in that order, each first in double braces and then in single."""
    if "{" not in text:
        return text
    for macro, value in (("bot", persona_name), ("user", "User"), ("char", persona_name)):
        single = r"\{" + _SPACE + macro + _SPACE + r"\}"
        double = r"\{" + single + r"\}"
        replacement = value.replace("\\", r"\\")
        text = re.sub(double, replacement, text, flags=_ANY_CASE)
        text = re.sub(single, replacement, text, flags=_ANY_CASE)
    return text
