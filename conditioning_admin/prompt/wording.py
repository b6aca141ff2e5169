"""Lets the pure rules hold translatable text without importing Django."""

from collections.abc import Callable

Translate = Callable[[str], str]


def gettext_noop(text: str) -> str:
    """`makemessages` collects calls by this name. Whoever shows the text passes a real `Translate`."""
    return text
