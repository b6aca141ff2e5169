"""Reads `.env` files as people save them. Errors never quote a line, since it may hold a password."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from conditioning_admin.transfer.formats.decoding import CODE_PAGES, possible_encodings

_LARGEST = 1_000_000
_DAMAGE = "\ufffd"
_LINE = re.compile(
    r"[\s\ufeff\u200b]*(?:(?:export|set)\s+|\$env:)?(?P<name>[A-Za-z_]\w*)\s*(?P<equals>=?)(?P<value>.*)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?P<quote>["'`])(?P<inside>.*?)(?P=quote)\s*(?:#.*)?""")
_OPENING_QUOTES = ('"', "'", "`", "“", "‘")
_COMMENT = re.compile(r"\s#.*")
# Bun leaves the backslash before a dollar sign that ends the value.
_DOLLAR = re.compile(r"\\\$(?!$)|\$\{(?P<braced>\w+)(?::-(?P<default>[^}]*))?\}|\$(?P<bare>\w+)", re.ASCII)
_MOST_REFERENCES = 100


def read(path: Path, wanted: Collection[str]) -> dict[str, str]:
    """The wanted names of our own file. Backslashes and `$` stay as written, for paths and passwords."""
    content = _content_of(path)
    encodings = possible_encodings(content)
    if not encodings:
        raise _not_text(path)
    values = _values_in(content.decode(encodings[0], errors="replace"), path, wanted)
    if encodings[0] in CODE_PAGES:
        # Comments in a code page must not spoil a value that was added in UTF-8.
        in_utf8 = _values_in(content.decode(errors="replace"), path, checked=())
        values |= {name: value for name, value in in_utf8.items() if _DAMAGE not in value}
    return {name: value for name, value in values.items() if name in wanted}


def read_utf8(path: Path, checked: Collection[str]) -> dict[str, str]:
    """Every value of the bot's file, which is UTF-8 to the bot whatever a comment in it holds."""
    return _values_in(_content_of(path).decode(errors="replace"), path, checked)


def _values_in(content: str, path: Path, checked: Collection[str]) -> dict[str, str]:
    """Every value, by its name in capitals. A faulty line is an error if it is checked, and else skipped."""
    values = {}
    for number, text in enumerate(re.split(r"\r\n?|\n", content), 1):
        line = _LINE.fullmatch(text)
        if not line:
            continue
        name = line["name"].upper()
        try:
            values[name] = _value_of(line, name)
            if _DAMAGE in values[name]:
                raise ValueError(f"is not UTF-8. Type the value of {name} again, and save the file as UTF-8.")
        except ValueError as fault:
            if name in checked:
                raise ImproperlyConfigured(f"Line {number} of {path} {fault}") from None
    return values


def _value_of(line: re.Match[str], name: str) -> str:
    if not line["equals"]:
        raise ValueError(f"has no = after {name}. Write {name}=value.")
    written = line["value"].strip()
    if quoted := _QUOTED.fullmatch(written):
        return quoted["inside"].replace("\\" + quoted["quote"], quoted["quote"])
    if written.startswith(_OPENING_QUOTES):
        raise ValueError(f"has a curly or unmatched quote. Put {name} between two plain ones.")
    return _COMMENT.sub("", line["value"]).strip()


def expand(name: str, values: Mapping[str, str]) -> str:
    r"""A value as Bun, which runs the bot, reads it: `\$` is a dollar sign, and `${OTHER}` is another value.

    A `$word` that names nothing in the file stays as written, since it is most likely part of a password.
    """
    references = 0

    def replacement(found: re.Match[str]) -> str:
        nonlocal references
        other = found["braced"] or found["bare"]
        if not other:
            return "$"
        if found["braced"] and other in os.environ:
            return os.environ[other]
        if other.upper() in values:
            references += 1
            if references > _MOST_REFERENCES:
                raise ImproperlyConfigured(f"{name} refers to values that refer to each other without end.")
            return _DOLLAR.sub(replacement, values[other.upper()])
        if found["bare"]:
            return found.group()
        return found["default"] or ""

    value = _DOLLAR.sub(replacement, values.get(name, ""))
    if _DAMAGE in value:
        raise ImproperlyConfigured(f"{name} refers to a value that is not UTF-8. Save the file as UTF-8.")
    return value


def _content_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise ImproperlyConfigured(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > _LARGEST:
        raise _not_text(path)
    return content


def _not_text(path: Path) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"{path} is not a text file of NAME=value lines. Save it as UTF-8.")
