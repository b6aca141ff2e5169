"""Makes texts that read the same compare equal. Fold both sides, and never show or store the result."""

import re
import unicodedata

from conditioning_admin.findings.hidden import without_invisible

# The two quotation marks, the reversed one, three modifier letters, the prime, and two lone acute accents.
_APOSTROPHES = re.compile("[\u2018\u2019\u201b\u02b9\u02bb\u02bc\u2032\u00b4\u1ffd]")
_DOTLESS_I = "\u0131"
_I_WITH_ADDED_DOTS = re.compile("i\u0307+")

# The accents of Latin, Greek and Cyrillic, and the vowel points that Hebrew and Arabic usually leave out.
# Other marks make another letter: Japanese voicing marks, and the vowels of Thai and the Indic scripts.
_ACCENTS = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670]"
)
# Unicode does not take these apart into a letter and an accent.
_STROKED_LETTERS = {"đ": "d", "ð": "d", "ħ": "h", "ł": "l", "ø": "o"}


def fold(text: str) -> str:
    """Evens out width, letter case, apostrophes and spacing, and drops invisible characters.

    Accents stay, since they tell words apart. The dotted and the dotless i are one letter, and ß is ss.
    """
    return _composed(_decomposed(text))


def fold_for_search(text: str) -> str:
    """Like `fold`, and also drops accents, so that `giai thich` finds `giải thích`."""
    text = _ACCENTS.sub("", _decomposed(text))
    for stroked, plain in _STROKED_LETTERS.items():
        text = text.replace(stroked, plain)
    return _composed(text)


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
