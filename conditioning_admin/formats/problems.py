"""What a reader has to say about a file, kept untranslated until it is shown."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

_LONGEST_QUOTE = 60
_LONGEST_LIST = 20


def gettext_noop(template: str) -> str:
    """Has the name that `makemessages` looks for."""
    return template


class Message(NamedTuple):
    template: str
    values: Mapping[str, object]

    def text(self, translate: Callable[[str], str] = str) -> str:
        return translate(self.template) % {name: _quotable(value) for name, value in self.values.items()}


class Problem(NamedTuple):
    row: int | None
    """As a spreadsheet numbers it, or the place in a JSON file's list. None for the file as a whole."""
    field: str | None
    message: Message


class BadValue(Exception):
    def __init__(self, template: str, **values: object) -> None:
        self.message = Message(template, values)
        super().__init__(template)

    def __str__(self) -> str:
        return self.message.text()


class BadFile(BadValue):
    """The file cannot be read any further."""


def _quotable(value: object) -> str:
    """Short, and with no character that would steer a terminal or hide in a page."""
    if isinstance(value, list):
        return ", ".join(map(_quotable, value[:_LONGEST_LIST])) + ("…" if value[_LONGEST_LIST:] else "")
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "…"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
