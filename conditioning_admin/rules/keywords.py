"""Keywords as Discord's AutoMod has them: `cat` is a word, `cat*` starts one, `*cat` ends one."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import regex

from conditioning_admin.prompt.folding import fold_for_keywords, readings
from conditioning_admin.prompt.text import collapse, gettext_noop

MOST_KEYWORDS = 1000
MOST_ALLOWED = 100
LONGEST_KEYWORD = 60

_PREFIX_LENGTH = 3
# A letter or digit of a script that puts spaces between its words. Elsewhere a word can end anywhere.
_WORD_CHARACTER = regex.compile(
    r"[[\p{L}\p{N}\p{M}]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]]",
    regex.V1,
)
_HANGUL = regex.compile(r"\p{Hangul}")
# Korean writes these without a space after a noun. After one syllable, they too often make another word.
_PARTICLE = regex.compile(
    r"(?<=\p{Hangul}{2})(?:[은는이가을를의에도만와과로야아랑들]|으로|에게|에서|한테|처럼){1,2}\b"
)

# For reading a list that was pasted from elsewhere.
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


class Keyword(NamedTuple):
    typed: str
    text: str
    """Folded, and without its wildcards. Empty if nothing else was typed."""
    open_start: bool
    open_end: bool

    @classmethod
    def parse(cls, typed: str) -> "Keyword":
        """Only a lone asterisk is a wildcard. Several are the mask in `f***`."""
        folded = fold_for_keywords(typed)
        open_start = folded.startswith("*") and not folded.startswith("**")
        open_end = folded.endswith("*") and not folded.endswith("**")
        return cls(typed, folded[open_start : len(folded) - open_end].strip(), open_start, open_end)


class Match(NamedTuple):
    keyword: Keyword
    start: int
    end: int


class Keywords:
    """Keywords and the phrases that excuse them. The time for a text does not grow with their number."""

    def __init__(self, words: Iterable[str], allow: Iterable[str] = ()) -> None:
        self._words = _Index(words)
        self._allowed = _Index(allow)

    def found_in(self, text: str) -> str:
        """The first keyword that the text has, as it was typed. Empty if it has none."""
        for folded in dict.fromkeys(map(fold_for_keywords, readings(text))):
            matches = list(self._words.matches(folded))
            if not matches:
                continue
            excused = [_with_wildcards(match, folded) for match in self._allowed.matches(folded)]
            for match in matches:
                if not any(span.start <= match.start and match.end <= span.stop for span in excused):
                    return match.keyword.typed
        return ""


@lru_cache(maxsize=1024)
def keywords_from_lines(words: str, allow: str) -> Keywords:
    """From text with one keyword on each line. Cached, since indexing costs more than many searches."""
    return Keywords(words.split("\n"), allow.split("\n"))


class _Index:
    """Looks up the first characters at each position of a text, rather than try each keyword in turn."""

    def __init__(self, typed: Iterable[str]) -> None:
        self._by_text: dict[str, list[Keyword]] = {}
        self._lengths_by_prefix: dict[str, set[int]] = {}
        for line in typed:
            keyword = Keyword.parse(line)
            if keyword.text:
                self._by_text.setdefault(keyword.text, []).append(keyword)
                prefix = keyword.text[:_PREFIX_LENGTH]
                self._lengths_by_prefix.setdefault(prefix, set()).add(len(keyword.text))

    def matches(self, text: str) -> Iterator[Match]:
        for start, end in self._candidates(text):
            for keyword in self._by_text.get(text[start:end], ()):
                starts_well = keyword.open_start or _is_boundary(text, start)
                ends_well = keyword.open_end or _is_boundary(text, end) or _PARTICLE.match(text, end)
                if starts_well and ends_well:
                    yield Match(keyword, start, end)

    def _candidates(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each stretch of the text that begins like a keyword and has its length."""
        for prefix_length in range(1, _PREFIX_LENGTH + 1):
            for start in range(len(text) - prefix_length + 1):
                prefix = text[start : start + prefix_length]
                for length in self._lengths_by_prefix.get(prefix, ()):
                    if start + length <= len(text):
                        yield start, start + length


def _is_boundary(text: str, position: int) -> bool:
    if position in (0, len(text)):
        return True
    before, after = text[position - 1], text[position]
    if bool(_HANGUL.match(before)) != bool(_HANGUL.match(after)):
        return True
    return not (_WORD_CHARACTER.match(before) and _WORD_CHARACTER.match(after))


def _with_wildcards(match: Match, text: str) -> range:
    """The match, and the rest of the word that each of its asterisks stands for."""
    start, end = match.start, match.end
    while match.keyword.open_start and not _is_boundary(text, start):
        start -= 1
    while match.keyword.open_end and not _is_boundary(text, end):
        end += 1
    return range(start, end)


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
