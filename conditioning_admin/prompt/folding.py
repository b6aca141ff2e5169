"""Makes texts that read the same compare equal. Fold both sides, and never show or store the result."""

import re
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

# The two quotation marks, the reversed one, three modifier letters, the prime, and two lone acute accents.
_APOSTROPHES = re.compile("[\u2018\u2019\u201b\u02b9\u02bb\u02bc\u2032\u00b4\u1ffd]")
_DOTLESS_I = "\u0131"
_I_WITH_ADDED_DOTS = re.compile("i\u0307+")

# What never tells words apart: lines through, under and around a letter, the Arabic tatweel, and the vowel
# points that Hebrew and Arabic usually leave out.
_ORNAMENTS = re.compile(
    "[\u0305\u0332-\u0338\u033f\u035c-\u0362\u0488\u0489\u20d0-\u20f0"
    "\u0640\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670]"
)
# Of Latin, Greek and Cyrillic. Other marks make another letter, as in Japanese, Thai and the Indic scripts.
_ACCENT = "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f]"
_ACCENTS = re.compile(_ACCENT)
_HEAPED_ACCENTS = re.compile(_ACCENT + "{3,}")
# Vietnamese writes the tone of oa, oe and uy on either vowel.
_EARLY_TONE = re.compile("(o(?=.[ae])|u(?=.y))([\u0300\u0301\u0303\u0309\u0323])(.)")
_KATAKANA_AS_HIRAGANA = {code: code - 0x60 for code in [*range(0x30A1, 0x30F7), 0x30FD, 0x30FE]}
# Unicode does not take these apart into a letter and an accent.
_STROKED_LETTERS = str.maketrans("đðħłø", "ddhlo")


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


def fold(text: str) -> str:
    """Evens out width, letter case, apostrophes and spacing, and drops invisible characters.

    The dotted and the dotless i are one letter, and ß is ss. Kept-out reasons are stored as digests of this,
    so it must never change.
    """
    return _composed(_decomposed(text))


def fold_for_keywords(text: str) -> str:
    """Like `fold`, and evens out the ways to write one word. Accents stay, since they tell words apart."""
    text = _HEAPED_ACCENTS.sub("", _unadorned(text))
    return _composed(_EARLY_TONE.sub(r"\1\3\2", text))


def fold_for_search(text: str) -> str:
    """Like `fold_for_keywords`, and also drops accents, so that `giai thich` finds `giải thích`."""
    return _composed(_ACCENTS.sub("", _unadorned(text)).translate(_STROKED_LETTERS))


def _unadorned(text: str) -> str:
    return _ORNAMENTS.sub("", _decomposed(text)).translate(_KATAKANA_AS_HIRAGANA)


def _decomposed(text: str) -> str:
    """Folded, with each accent or other mark as a character of its own."""
    if text.isascii() and text.isprintable():
        return text.lower()
    # Before NFKD, which would make a lone accent a space, and after it, which can yield an apostrophe.
    text = _APOSTROPHES.sub("'", without_invisible(text))
    text = unicodedata.normalize("NFKD", text).casefold()
    text = _APOSTROPHES.sub("'", text)
    return _I_WITH_ADDED_DOTS.sub("i", text.replace(_DOTLESS_I, "i"))


def _composed(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


_OPENING_MARKS = "¡¿ "
_CLOSING_MARKS = ".!?,~。、〜।؟ "
_CONTRACTED_NOT = re.compile(r"(?<=[a-z])n't\b")


def comparable(reason: str) -> str:
    """The reason without its letter case, width, invisible characters and closing punctuation."""
    text = unicodedata.normalize("NFKC", without_invisible(reason)).casefold()
    text = " ".join(text.replace("’", "'").split())
    text = _CONTRACTED_NOT.sub("nt", text)
    # A reason such as "?" is all punctuation, and is not the same as "!".
    return text.lstrip(_OPENING_MARKS).rstrip(_CLOSING_MARKS) or text
