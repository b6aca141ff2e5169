"""Makes texts that read the same compare equal. Fold both sides, and never show or store the result."""

import re
import unicodedata

from conditioning_admin.prompt.hidden import without_invisible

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
