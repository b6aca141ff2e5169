"""What is wrong with a file, in words that are translated only if they are shown."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

_LONGEST_QUOTE = 60
_LONGEST_LIST = 20


class Message(NamedTuple):
    """A sentence with named placeholders, and the values that go in them."""

    template: str
    values: Mapping[str, object]

    def text(self, translate: Callable[[str], str] = str) -> str:
        quoted = {name: _quotable(value) for name, value in self.values.items()}
        return translate(self.template) % quoted


class Problem(NamedTuple):
    row: int | None
    """As a spreadsheet numbers it, or the place in a JSON file's list. None for the file as a whole."""
    field: str | None
    message: Message


class BadValue(Exception):
    """One value cannot be read. The rest of the file is still checked."""

    def __init__(self, template: str, **values: object) -> None:
        self.message = Message(template, values)

    def __str__(self) -> str:
        return self.message.text()


class BadFile(BadValue):
    """The file cannot be read any further."""


def _quotable(value: object) -> str:
    """Short, and with no character that would steer a terminal or hide in a page."""
    if isinstance(value, list):
        listed = ", ".join(_quotable(item) for item in value[:_LONGEST_LIST])
        if len(value) > _LONGEST_LIST:
            listed += "…"
        return listed
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "…"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
