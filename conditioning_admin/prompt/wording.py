"""Lets the pure rules hold translatable text without importing Django."""

from collections.abc import Callable

Translate = Callable[[str], str]


def gettext_noop(text: str) -> str:
    """`scripts/translations` looks for this name. Whoever shows the text passes a real `Translate`."""
    return text
