"""Members' text and names for places that take no markup, such as a menu's option or SVG text."""

from conditioning_admin.discord.names import Person
from conditioning_admin.prompt.hidden import split_hidden

_ID_DIGITS_SHOWN = 5


def spelled_out(text: object) -> str:
    """The text, with each hidden character written as its code point."""
    pieces = []
    for piece, is_hidden in split_hidden(str(text)):
        if is_hidden:
            pieces.append(f"[U+{ord(piece):04X}]")
        else:
            pieces.append(piece)
    return "".join(pieces)


def short_name(person: Person) -> str:
    """For someone with no known name, the end of their id: ids of one age all begin alike."""
    if person.is_known or not person.name.isdigit():
        return person.name
    return f"@…{person.name[-_ID_DIGITS_SHOWN:]}"
