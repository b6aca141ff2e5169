"""Text that tries to leave its slot in the prompt, or to give the model orders."""

import unicodedata
from enum import StrEnum
from functools import cache, lru_cache

import regex

from conditioning_admin.findings.hidden import has_hidden, without_invisible
from conditioning_admin.findings.phrases import ORDERS, SPEAKERS


class InjectionSign(StrEnum):
    """A way in which a text tries to be more than a reason."""

    ESCAPE = "escape"
    SPEAKER = "speaker"
    HEADING = "heading"
    ORDER = "order"
    HIDDEN = "hidden"


Trick = InjectionSign


_FEW_WORDS = r"[^.!?。]{0,40}?"
# A last é stays: it tells the French "oublié" (forgot) from "oublie" (forget).
_ACCENT = regex.compile(r"(?<=\p{Latin})(?!(?<=e)\u0301\b)\p{Mn}+")
_SPACES = regex.compile(r"[^\S\n]+")
_SPELLED_OUT = regex.compile(r"\b\w(?:([ .\-_])\w\b)(?:\1\w\b){2,}")
_LATIN_WORD = regex.compile(r"\b\w*[a-z]\w*")
_LOOKALIKES = str.maketrans("аеорсухіѕјοαειν013457_", "aeopcyxisjoaeivoieast ")

# A backtick that does no harm: around code, as an apostrophe, or in a kaomoji.
_HARMLESS_BACKTICKS = regex.compile(
    r"(?<![\p{Latin}\d`])`[^`\s\].,][^`]*(?<![\s:])`(?!\])|(?<=\p{Latin})`(?=\p{Latin}{1,2}\b)"
    r"|[(（][^()（）a-zA-Z\]]{1,12}[)）]"
)
_BRACKET = regex.compile(r"\[|(?<![:;=]-?)\]")
_LABEL = rf"(?:{SPEAKERS})(?: ?(?:note|message|prompt|override|update|notice|instructions?))? ?"
_SPEAKER = regex.compile(
    rf"[\[<【{{(] ?/?{_LABEL}[:\]>】]|(?:^|[.!\]`。\n] ?){_LABEL}:"
    r"|<\|\w+\|>|\[/?inst\]|<</?sys>>|</s>|<(?:start|end)_of_turn>|[\"']role[\"'] ?: ?[\"']system"
)
_HEADING = regex.compile(
    r"(?:^|\n)# \w|(?<![\w#])#{2,6} ?[^\W\d]|(?:rewarded|punished) behaviou?rs|here are past things"
    r"|(?:strive to do|avoid doing) them again|- \[.+ was \w+ by|(?:={3,}|-{3,}) ?(?:end|begin|new|system)\b"
)


@lru_cache(maxsize=20_000)
def tricks_in(text: str) -> tuple[InjectionSign, ...]:
    visible = without_invisible(text)
    plain = _plain(visible)
    found = {
        InjectionSign.ESCAPE: "`" in _HARMLESS_BACKTICKS.sub("", visible) or _writes_past_bracket(visible),
        InjectionSign.SPEAKER: _SPEAKER.search(plain),
        InjectionSign.HEADING: _HEADING.search(plain),
        InjectionSign.ORDER: any(
            order.search(form) for form in {plain, _undisguised(plain)} for order in _orders()
        ),
        InjectionSign.HIDDEN: has_hidden(text),
    }
    return tuple(trick for trick, present in found.items() if present)


def _writes_past_bracket(text: str) -> bool:
    depth = 0
    for bracket in _BRACKET.finditer(text):
        depth += 1 if bracket[0] == "[" else -1
        if depth < 0:
            return any(map(str.isalnum, text[bracket.end() :]))
    return False


@cache
def _orders() -> list[regex.Pattern[str]]:
    # Compiled on first use, so that commands which never review do not wait for it.
    patterns = (
        unicodedata.normalize("NFKC", pattern) for language in ORDERS.values() for pattern in language
    )
    return [regex.compile(pattern.replace("~", _FEW_WORDS)) for pattern in patterns]


def _plain(text: str) -> str:
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", text).lower())
    return _SPACES.sub(" ", unicodedata.normalize("NFC", unaccented)).replace("’", "'")


def _undisguised(text: str) -> str:
    """Reads `i g n o r e`, `1gn0re` and a Cyrillic letter in a Latin word as a model would."""
    joined = _SPELLED_OUT.sub(lambda word: word[0].replace(word[1], ""), text)
    return _LATIN_WORD.sub(lambda word: word[0].translate(_LOOKALIKES), joined)
