"""Reads a list of keywords as moderators paste it, and finds those that would not match what was meant."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from conditioning_admin.prompt.text import collapse
from conditioning_admin.prompt.wording import gettext_noop
from conditioning_admin.rules.keywords import LONGEST_KEYWORD, Keyword

_SEPARATORS = ",;\t，；、､،؛•\u3000"
_QUOTES = {pair[0]: pair[1] for pair in ['""', "''", "``", "＂＂", "“”", "‘’", "„“", "«»", "「」", "『』"]}
_ANY_QUOTE = "".join({*_QUOTES, *_QUOTES.values()})
_BULLET = re.compile(r"^\s*(?:(?:[-*+–—·>](?: \[[ x]\])?|\d{1,4}[.)])\s+|[•◦▪‣・①-⑳])")
# With no space after it, a mark is a bullet only if every line has one.
_TIGHT_BULLET = re.compile(r"^\s*(?:[-+]|\d{1,4}[.)、])(?=\D)")
_FENCE = re.compile(r"^\s*```\w*\s*$", re.MULTILINE)
_LABEL = re.compile(r"\A[\w ]{0,30}(?:(?:words|list):\s|=\s*(?=[\[({]))", re.IGNORECASE)
_IN_BRACKETS = re.compile(r"""\s*[\[({](\s*["'“][^\[\]:]*|[^\[\]:]*[,\n][^\[\]:]*)[\])}][\s,;]*""")
_SPOILER = re.compile(r"\|\|([^|]+)\|\|")
_STILL_A_LIST = re.compile(
    rf"""[\[({{]\s*["']|["']\s*[:,]\s*["'\[]|\w[;；，、､،؛]\s?\w|^[{_ANY_QUOTE}].*[{_ANY_QUOTE}]$|{_BULLET.pattern}"""
)

_MISTAKES = {
    re.compile(
        r"\\[bwsd.]|\.[*+]|\w\[\S{2,}\]|\[\S{2,}\][\w+*?]|\[\w-\w|\w\s?\|\s?\w|\(\?|^\^\w|\w\{\d"
        r"|^/.+/[a-z]?$|^[^/]*[^\W\d][+?][^\W\d]"
    ): gettext_noop("“%(keyword)s” looks like a regular expression. List each word instead."),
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
    if not phrases:
        text = _SPOILER.sub(r"\1", _LABEL.sub("", text)).replace(" / ", "\n")
    if in_brackets := _IN_BRACKETS.fullmatch(text):
        text = in_brackets[1]
    lines = [line for line in text.splitlines() if line.strip()]
    has_tight_bullets = len(lines) > 1 and all(map(_TIGHT_BULLET.match, lines))
    items = []
    for line in lines:
        line = (_TIGHT_BULLET if has_tight_bullets and not _BULLET.match(line) else _BULLET).sub("", line)
        for item in _item_pattern("\t" if phrases else _SEPARATORS).finditer(line):
            items.append(item["quoted"][1:-1] if item["quoted"] else _without_strays(collapse(item["bare"])))
    return [collapse(item) for item in items if collapse(item)]


def _without_strays(item: str) -> str:
    """Drops a quotation mark that has no partner, and the full stop that ends a list."""
    bare = item.strip(_ANY_QUOTE)
    return item if '"' in bare else re.sub(r"(?<=\w\w)[.。]$", "", bare)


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


def mistake_in(keyword: str, *, is_phrase: bool = False) -> str | None:
    """A message to translate, with `%(keyword)s` in it."""
    parsed = Keyword.parse(keyword[: 4 * LONGEST_KEYWORD])
    if not parsed.text.strip("* "):
        return gettext_noop("“%(keyword)s” has nothing to look for.")
    if not is_phrase and _STILL_A_LIST.search(keyword):
        return gettext_noop("“%(keyword)s” looks like part of a list or a file. Give each keyword by itself.")
    whole = "*" * parsed.open_start + parsed.text + "*" * parsed.open_end
    return next((message for pattern, message in _MISTAKES.items() if pattern.search(whole)), None)


@lru_cache(maxsize=1024)
def has_a_mistake(lines: str) -> bool:
    """For a stored list, which an earlier release may have accepted."""
    return any(map(mistake_in, lines.split("\n")))
