"""What a text reads as, once Discord's formatting and letters from other alphabets are seen through."""

import string
import unicodedata
from functools import cache

import regex
from confusable_homoglyphs.confusables import confusables_data

from conditioning_admin.prompt.hidden import without_invisible

FORMATTING = "*_~|`"

_UNFORMATTED = str.maketrans("", "", FORMATTING)
_ALPHABETS = {
    "Latin": string.ascii_lowercase,
    "Cyrillic": "абвгдежзиклмнопрстуфхцчшщъыьэюяіј",
    "Greek": "αβγδεζηθικλμνξοπρστυφχψω",
}
_WORD_WITH_A_LETTER_OF = {
    script: regex.compile(rf"(?<![\p{{L}}\p{{M}}])[\p{{L}}\p{{M}}]*\p{{{script}}}[\p{{L}}\p{{M}}]*")
    for script in _ALPHABETS
}


def readings(text: str) -> list[str]:
    """The text itself comes first. A word in one alphabet is never read as a word of another."""
    found = [text, text.translate(_UNFORMATTED)]
    if not text.isascii():
        for visible in {unicodedata.normalize("NFKC", without_invisible(one)) for one in found}:
            found += [in_one_alphabet(visible, script) for script in _ALPHABETS]
    return list(dict.fromkeys(found))


def in_one_alphabet(text: str, script: str) -> str:
    """Each word that has a letter of that script gets its letters for those that only look like them."""
    return str(_WORD_WITH_A_LETTER_OF[script].sub(lambda word: word[0].translate(_lookalikes(script)), text))


def lookalike_pairs() -> list[tuple[str, str]]:
    """Each character that a reading can replace, with its replacement."""
    return [(chr(code), letter) for script in _ALPHABETS for code, letter in _lookalikes(script).items()]


@cache
def _lookalikes(script: str) -> dict[int, str]:
    """From Unicode's table of confusables, which links each character only to one model of its shape."""
    own = regex.compile(rf"\p{{{script}}}")
    table: dict[int, str] = {}
    # Capitals come last, and so stand in for small letters that are shaped like one, such as м.
    for letter in _ALPHABETS[script] + _ALPHABETS[script].upper():
        for other in sorted(_alike(letter).union(*map(_alike, _alike(letter)))):
            if other.isalpha() and other.isupper() == letter.isupper() and not own.match(other):
                table.setdefault(ord(other), letter)
                table.setdefault(ord(other.lower()[0]), letter)
    return {code: letter for code, letter in table.items() if chr(code).lower() != chr(code).upper()}


def _alike(character: str) -> set[str]:
    return {entry["c"] for entry in confusables_data.get(character, ()) if len(entry["c"]) == 1}
