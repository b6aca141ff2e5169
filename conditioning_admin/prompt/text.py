"""How the bot cleans up what people type, and how this package marks its own texts for translation."""

import re

# JavaScript's whitespace. Python's lacks U+FEFF and adds U+0085 and U+001C to U+001F.
WHITESPACE = (
    "\t\n\v\f\r \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)
_WHITESPACE_RUN = re.compile(f"[{WHITESPACE}]+")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def trim(text: str) -> str:
    return text.strip(WHITESPACE)


def collapse(text: str) -> str:
    """The `reason_text` that the bot stores for a typed reason."""
    return _WHITESPACE_RUN.sub(" ", trim(text))


def normalize(text: str) -> str:
    """The `reason_normalized` that the bot stores for a typed reason."""
    return collapse(text).lower()


def is_storable(text: str) -> bool:
    """False for a NUL, which PostgreSQL refuses, and for a lone surrogate, which UTF-8 cannot encode."""
    return _UNSTORABLE.search(text) is None


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def gettext_noop(text: str) -> str:
    """Marks a text for `scripts/translations` to collect. It is translated later, by whoever shows it."""
    return text
