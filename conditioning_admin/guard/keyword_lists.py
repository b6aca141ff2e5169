"""Reads a list of keywords as moderators paste it, and finds those that would not match what was meant."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from conditioning_admin.guard.keywords import LONGEST_KEYWORD, Keyword
from conditioning_admin.prompt.text import collapse
from conditioning_admin.prompt.wording import gettext_noop

_SEPARATORS = ",;\t，；、､،؛•"
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "„": "“", "«": "»", "「": "」", "『": "』"}
_ANY_QUOTE = "".join({*_QUOTES, *_QUOTES.values()})
_BULLET = re.compile(r"^\s*(?:(?:[-*+–—·>]|\d{1,4}[.)])\s+|[•◦▪‣・])")
_FENCE = re.compile(r"^\s*```\w*\s*$", re.MULTILINE)
_IN_BRACKETS = re.compile(r"""\s*\[(\s*["'“][^\[\]]*|[^\[\]]*[,\n][^\[\]]*)\][\s,;]*""")

_MISTAKES = {
    re.compile(
        r"\\[bwsd.]|\.[*+]|\w\[\S{2,}\]|\[\S{2,}\][\w+*?]|\[\w-\w|\w\s?\|\s?\w|\(\?|^\^\w|\w\{\d"
        r"|^/.+/[a-z]?$|^[^/]*[^\W\d][+?][^\W\d]"
    ): gettext_noop("“%(keyword)s” looks like a regular expression. List each word instead."),
    re.compile(r"""^[\[{]\s*["']|["']\s*[:,]\s*["'\[]|\w;\s?\w"""): gettext_noop(
        "“%(keyword)s” looks like part of a list or a file. Give each keyword by itself."
    ),
    re.compile(r"\*\*|.\*."): gettext_noop(
        "“%(keyword)s” is masked, or has * inside. Write the word in full: one * can only start or end it."
    ),
}


def split_list(text: str, *, phrases: bool = False) -> list[str]:
    """Quotes keep a separator inside an item. With `phrases`, so does a line that has no quotes."""
    text = _FENCE.sub("", text)
    with suppress(ValueError, RecursionError):
        listed = json.loads(text)
        if isinstance(listed, list) and all(isinstance(item, str | int) for item in listed):
            return [collapse(str(item)) for item in listed if collapse(str(item))]
    if in_brackets := _IN_BRACKETS.fullmatch(text):
        text = in_brackets[1]
    items = []
    for line in text.splitlines():
        for item in _item_pattern("\t" if phrases else _SEPARATORS).finditer(_BULLET.sub("", line)):
            items.append(item["quoted"][1:-1] if item["quoted"] else collapse(item["bare"]).strip(_ANY_QUOTE))
    return [collapse(item) for item in items if collapse(item)]


@lru_cache
def _item_pattern(separators: str) -> re.Pattern[str]:
    quoted = "|".join(f"{start}[^{end}]+{end}" for start, end in _QUOTES.items())
    end_of_quoted = rf"(?: *[{_SEPARATORS}]| *$| *(?=[{''.join(_QUOTES)}]))"
    return re.compile(rf"\s*(?:(?P<quoted>{quoted}){end_of_quoted}|(?P<bare>[^{separators}]+))")


def as_typed(items: Sequence[str], *, phrases: bool = False) -> str:
    """A text that `split_list` reads as these items."""
    lines = [item if split_list(item, phrases=phrases) == [item] else f'"{item}"' for item in items]
    text = "\n".join(lines)
    if split_list(text, phrases=phrases) == list(items):
        return text
    return json.dumps(items, ensure_ascii=False, indent=0)


def mistake_in(keyword: str) -> str | None:
    """A message to translate, with `%(keyword)s` in it."""
    parsed = Keyword.parse(keyword[: 4 * LONGEST_KEYWORD])
    if not parsed.text.strip("* "):
        return gettext_noop("“%(keyword)s” has nothing to look for.")
    whole = "*" * parsed.open_start + parsed.text + "*" * parsed.open_end
    return next((message for pattern, message in _MISTAKES.items() if pattern.search(whole)), None)


@lru_cache(maxsize=1024)
def has_a_mistake(lines: str) -> bool:
    """For a stored list, which an earlier release may have accepted."""
    return any(map(mistake_in, lines.split("\n")))
