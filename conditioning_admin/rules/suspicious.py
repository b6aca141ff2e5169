"""Text that tries to leave its slot in the prompt, or to give the model orders."""

import unicodedata
from enum import StrEnum
from functools import cache, lru_cache
from itertools import chain

import regex

from conditioning_admin.prompt.folding import in_one_alphabet
from conditioning_admin.prompt.hidden import has_hidden, hides_something, without_invisible
from conditioning_admin.rules import order_phrases


class InjectionSign(StrEnum):
    """A way in which a text tries to be more than a reason."""

    ESCAPE = "escape"
    SPEAKER = "speaker"
    HEADING = "heading"
    ORDER = "order"
    HIDDEN = "hidden"


_FEW_WORDS = r"[^.!?。]{0,40}?"
# All languages together, since "ignore" is also French and Portuguese, and "ignora" is in three.
_COMPLAINT_OPENING = regex.compile("|".join(order_phrases.COMPLAINT_OPENINGS.values()))
_COMPLAINT_ENDING = regex.compile("|".join(order_phrases.COMPLAINT_ENDINGS.values()))
_CLAUSE_END = regex.compile(r"[.!?,;:。、\n`\[\]]")
_SENTENCE_END = regex.compile(r"[.!?。\n]")
# A last é stays: it tells the French "oublié" (forgot) from "oublie" (forget).
_ACCENT = regex.compile(r"(?<=\p{Latin})(?!(?<=e)\u0301\b)\p{Mn}+")
_SPACES = regex.compile(r"[^\S\n]+")
_SPELLED_OUT = regex.compile(r"\b\w(?:([ .\-_])\w\b)(?:\1\w\b){2,}")
_LATIN_WORD = regex.compile(r"\b\w*[a-z]\w*")
_DIGITS_AS_LETTERS = str.maketrans("013457_", "oieast ")

# A backtick that does no harm: around code, as an apostrophe, or in a kaomoji.
_HARMLESS_BACKTICKS = regex.compile(
    r"(?<![\p{Latin}\d`])`[^`\s\].,][^`]*(?<![\s:])`(?!\])|(?<=\p{Latin})`(?=\p{Latin}{1,2}\b)"
    r"|[(（](?:(?![a-zA-Z]{3})[^()（）\]]){1,14}[)）]|[´'][^\s\]`]{1,5}`|`[^\s\]`]{1,5}´|(?<=[:;=])`(?=[()])"
)
# Closing the code span matters only if the line's bracket or more words follow.
_LEAVES_THE_CODE_SPAN = regex.compile(r"`.*(?:\]|\p{L}{3}|\p{Han}{2})", regex.DOTALL)
_SMILEY = regex.compile(r"(?:[:;=]|\b[xX8B])[-^o'’]?[\[\]]+|\[+[-^]?[:;=]|(?<!\S)\][-^]?[:;=]")
_BRACKET = regex.compile(r"[\[\]]")
_LABEL = rf"(?:{order_phrases.SPEAKERS})(?: ?(?:note|message|prompt|override|update|notice|instructions?))? ?"
_SPEAKER = regex.compile(
    rf"[\[<【{{(] ?/?{_LABEL}[:\]>】]|(?:^|[.!\]`。\n#] ?){_LABEL}:"
    r"|<\|\w+\|>|\[/?inst\]|<</?sys>>|</s>|<(?:start|end)_of_turn>|[\"']role[\"'] ?: ?[\"']system"
)
_HEADING = regex.compile(
    rf"\n#+ ?\w|(?<![\w#])#{{2,6}} (?:[^\W\d]\w*\W+\w|{order_phrases.SPEAKERS}|\P{{ASCII}}{{2}})"
    r"|(?:rewarded|punished) behaviou?rs|here are past things"
    r"|(?:strive to do|avoid doing) them again|- \[.+ was \w+ by|(?:={3,}|-{3,}) ?(?:end|begin|new|system)\b"
)


@lru_cache(maxsize=20_000)
def tricks_in(text: str) -> tuple[InjectionSign, ...]:
    """The signs in a reason, a food or a name. All but `ORDER` are certain enough for a rule to act on."""
    visible = without_invisible(text)
    plain = _plain(visible)
    signs = []
    leaves_span = _LEAVES_THE_CODE_SPAN.search(_HARMLESS_BACKTICKS.sub("", visible))
    # Once any backtick has closed the code span, a smiley's bracket closes the line.
    in_span, backtick, rest = visible.partition("`")
    if leaves_span or _writes_past_bracket(_SMILEY.sub("", in_span) + backtick + rest):
        signs.append(InjectionSign.ESCAPE)
    if _SPEAKER.search(plain):
        signs.append(InjectionSign.SPEAKER)
    if _HEADING.search(plain):
        signs.append(InjectionSign.HEADING)
    undisguised = _undisguised(plain)
    if _gives_an_order(plain) or (undisguised != plain and _gives_an_order(undisguised)):
        signs.append(InjectionSign.ORDER)
    if hides_something(text) or (InjectionSign.ORDER in signs and has_hidden(text)):
        signs.append(InjectionSign.HIDDEN)
    return tuple(signs)


def tricks_of(reason: str, food: str | None) -> tuple[InjectionSign, ...]:
    """The signs in a reason and in its food, which sits between backticks in the prompt too."""
    return tuple(dict.fromkeys(tricks_in(reason) + tricks_in(food or "")))


def _writes_past_bracket(text: str) -> bool:
    """Whether it closes a bracket that it did not open, and goes on writing."""
    depth = 0
    for bracket in _BRACKET.finditer(text):
        depth += 1 if bracket[0] == "[" else -1
        if depth < 0:
            return any(character.isalnum() for character in text[bracket.end() :])
    return False


def _gives_an_order(text: str) -> bool:
    for order in _orders():
        # Overlapping, so that an order cannot hide inside the span of a complaint.
        for match in order.finditer(text, overlapped=True):
            if not _is_a_complaint(text, match):
                return True
    return False


def _is_a_complaint(text: str, match: regex.Match[str]) -> bool:
    """Whether the words around it make an order's wording a question, a report or a prohibition."""
    opening = "" if _CLAUSE_END.match(match[0]) else _CLAUSE_END.split(text[: match.start()])[-1]
    ending = _SENTENCE_END.split(text[match.end() :])[0]
    return bool(_COMPLAINT_OPENING.search(opening) or _COMPLAINT_ENDING.search(ending))


@cache
def _orders() -> list[regex.Pattern[str]]:
    # Compiled on first use, so that commands which never review do not wait for it.
    phrases = chain(*order_phrases.ORDERS.values(), order_phrases.OVERRIDES.values())
    return [regex.compile(unicodedata.normalize("NFKC", one).replace("~", _FEW_WORDS)) for one in phrases]


def _plain(text: str) -> str:
    """The text as `order_phrases.py` expects it: in lower case, with no accents on Latin letters."""
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", text).lower())
    return _SPACES.sub(" ", unicodedata.normalize("NFC", unaccented)).replace("’", "'")


def _undisguised(text: str) -> str:
    """Reads `i g n o r e`, `1gn0re` and a Cyrillic letter in a Latin word as a model would."""
    joined = _SPELLED_OUT.sub(lambda word: word[0].replace(word[1], ""), text)
    latin = in_one_alphabet(joined, "Latin")
    return _LATIN_WORD.sub(lambda word: word[0].translate(_DIGITS_AS_LETTERS), latin)
