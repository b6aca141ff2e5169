"""Keywords as Discord's AutoMod has them: `cat` is a word, `cat*` starts one, `*cat` ends one."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from conditioning_admin.prompt.findings_disguises import readings
from conditioning_admin.prompt.folding import fold_for_keywords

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
            excused: list[range] | None = None
            for match in self._words.matches(folded):
                # Only now, since most texts have no keyword to excuse.
                if excused is None:
                    excused = self._allowed_spans(folded)
                if not _is_inside_any(match, excused):
                    return match.keyword.typed
        return ""

    def _allowed_spans(self, folded: str) -> list[range]:
        return [_with_wildcards(match, folded) for match in self._allowed.matches(folded)]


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


def _is_inside_any(match: Match, spans: list[range]) -> bool:
    return any(span.start <= match.start and match.end <= span.stop for span in spans)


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
