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
_MACROS = [
    (name, re.compile(rf"\{{{{{depth}}}{_SPACE}{name}{_SPACE}\}}{{{depth}}}", _ANY_CASE))
    for name in ("bot", "user", "char")
    for depth in (2, 1)
]
_VARYING = rf"{_SPACE}(?:user_formatted{_SPACE}|user_term{_SPACE}|random{_SPACE}:[^{{}}]+)"

MARKS = re.compile(
    rf"(?P<varies>\{{\{{{_VARYING}\}}\}}|\{{{_VARYING}\}})|(?P<unresolved>{_MENTION.pattern})", _ANY_CASE
)
"""What converted text may still hold that the model will read differently."""


@dataclass(frozen=True)
class Names:
    """What each id becomes. An id that is missing stays a mention."""

    members: Mapping[str, str] = field(default_factory=dict)
    channels: Mapping[str, str] = field(default_factory=dict)
    """What goes between the backticks of "the channel named"."""


def starts_conversion(text: str) -> bool:
    return _TRIGGER.search(text) is not None


def _links_as_mentions(text: str) -> str:
    return _LINK.sub(r"<#\1>", text) if "://" in text else text


def mentioned_ids(text: str) -> tuple[set[str], set[str]]:
    """The member ids and the channel ids that conversion will look up."""
    found = _MENTION.findall(_links_as_mentions(text))
    return {member for member, _ in found if member}, {channel for _, channel in found if channel}


def convert_mentions(text: str, names: Names) -> str:
    def named(mention: re.Match[str]) -> str:
        member, channel = mention.groups()
        if member:
            return names.members.get(member, mention[0])
        return f"the channel named `{names.channels[channel]}`" if channel in names.channels else mention[0]

    return _MENTION.sub(named, _links_as_mentions(text))


def expand_macros(text: str, persona_name: str) -> str:
    if "{" not in text:
        return text
    for name, macro in _MACROS:
        value = "User" if name == "user" else persona_name
        text = macro.sub(value.replace("\\", r"\\"), text)
    return text
