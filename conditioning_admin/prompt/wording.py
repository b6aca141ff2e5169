"""Lets the pure rules hold translatable text without importing Django."""

from collections.abc import Callable

Translate = Callable[[str], str]


def gettext_noop(text: str) -> str:
    """Marks a text for `scripts/translations` to collect. It is translated later, by whoever shows it."""
    return text
