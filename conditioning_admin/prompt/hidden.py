"""Characters that a model reads and a person cannot see."""

import regex


def _as_tags(text: str) -> str:
    """Spells ASCII in Unicode's invisible tag characters."""
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


_JOINING_SCRIPTS = (
    "Arabic Syriac Nko Mongolian Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam "
    "Sinhala Tibetan Myanmar Khmer"
)
_JOINING = "".join(rf"\p{{scx={script}}}" for script in _JOINING_SCRIPTS.split())
_UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_PICTURE = r"\p{Extended_Pictographic}[\ufe0e\ufe0f]?\p{Emoji_Modifier}?"
# The flags of England, Scotland and Wales. Any other run of tag characters is a way to smuggle ASCII.
_FLAG_TAGS = "|".join([_as_tags("gbeng"), _as_tags("gbsct"), _as_tags("gbwls")])

# Each takes one invisible character at a time, so a run of them, which can carry a message, still shows.
_ORDINARY_USES = (
    rf"\U0001f3f4(?:{_FLAG_TAGS})\U000e007f",
    rf"{_PICTURE}(?:\u200d{_PICTURE})*",
    r"\p{Emoji}[\ufe0e\ufe0f]",
    rf"(?<=[[{_JOINING}]--\p{{Latin}}--\p{{DI}}])[\u200c\u200d]",
    rf"(?<={_UNSPACED})\u200b(?={_UNSPACED})",
    r"(?<=\p{Han})[\ufe00-\ufe02\U000e0100-\U000e011f]",
    r"(?<=[\p{Mongolian}&&\p{L}])[\u180b-\u180f]",
)
# U+2800 is the blank Braille cell. The marks that are taken out are visible Arabic number signs.
_INVISIBLE = r"[[\p{DI}\p{Cf}\p{Cc}\u2028\u2029\u2800]--[\t\n\r\p{Prepended_Concatenation_Mark}]]"
_ANY_INVISIBLE = regex.compile(_INVISIBLE, regex.V1)
_HIDDEN = regex.compile(rf"(?:{'|'.join(_ORDINARY_USES)})(*SKIP)(*FAIL)|({_INVISIBLE})", regex.V1)
# Tags and supplementary selectors spell text, an override reverses it, and the rest start a new line.
_NEVER_STRAY = regex.compile(r"[\U000e0000-\U000e01ef\u202d\u202e\v\f\x1c-\x1e\x85\u2028\u2029]")
_MOST_STRAYS = 6


def split_hidden(text: str) -> list[tuple[str, bool]]:
    """Consecutive pieces of the text. True marks one hidden or direction-changing character."""
    if not text:
        return []
    if (text.isascii() and text.isprintable()) or not _ANY_INVISIBLE.search(text):
        return [(text, False)]
    # `split` puts what the pattern captured at every second place.
    return [(piece, index % 2 == 1) for index, piece in enumerate(_HIDDEN.split(text)) if piece]


def has_hidden(text: str) -> bool:
    return any(hidden for _, hidden in split_hidden(text))


def hides_something(text: str) -> bool:
    """False for a few stray characters, such as copying leaves behind: they can spell and reorder nothing."""
    hidden = "".join(piece for piece, is_hidden in split_hidden(text) if is_hidden)
    return len(hidden) > _MOST_STRAYS or bool(_NEVER_STRAY.search(hidden))


def without_invisible(text: str) -> str:
    """Drops every invisible character, even the joiners of ordinary writing. Only for comparing texts."""
    return _ANY_INVISIBLE.sub("", text)
