"""Reads `.env` files as people save them. Errors never quote a line, since it may hold a password."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import chardet
from django.core.exceptions import ImproperlyConfigured

_LARGEST = 1_000_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932")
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
    """Only the wanted names. Backslashes and `$` stay as written, for Windows paths and passwords."""
    values = {}
    for name, value in read_all(path, checked=wanted).items():
        if name in wanted:
            values[name] = value
    return values


def read_all(path: Path, checked: Collection[str]) -> dict[str, str]:
    """Every value, by its name in capitals. A faulty line is an error if it is checked, and else skipped."""
    values = {}
    for number, text in enumerate(re.split(r"\r\n?|\n", _text_of(path)), 1):
        line = _LINE.fullmatch(text)
        if not line:
            continue
        name = line["name"].upper()
        try:
            values[name] = _value_of(line, name)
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

    return _DOLLAR.sub(replacement, values.get(name, ""))


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise ImproperlyConfigured(f"{path} cannot be read: {error.strerror}.") from None
    encoding = chardet.detect(content, max_bytes=_LARGEST, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None or len(content) > _LARGEST:
        raise ImproperlyConfigured(f"{path} is not a text file of NAME=value lines. Save it as UTF-8.")
    # A damaged comment or another program's value is no reason to refuse the file.
    return content.decode(encoding, errors="replace")
