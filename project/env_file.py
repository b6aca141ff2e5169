"""Reads `.env` files as people save them. Errors never quote a line, since it may hold a password."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from conditioning_admin.formats.decoding import find_encoding
from conditioning_admin.formats.problems import BadFile

_LARGEST = 1_000_000
_NAME = re.compile(r"[\s\ufeff\u200b]*(?:(?:export|set)\s+|\$env:)?([A-Za-z_]\w*)\s*(=?)(.*)", re.IGNORECASE)
_QUOTED = re.compile(r"""(["'`])(.*?)\1\s*(?:#.*)?""")
_COMMENT = re.compile(r"\s+#.*")


def read(path: Path, wanted: Collection[str]) -> dict[str, str]:
    """Only the wanted names. Backslashes and `$` stay as written, for Windows paths and passwords."""
    values = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", _text_of(path)), 1):
        found = _NAME.fullmatch(line)
        if not found or (name := found[1].upper()) not in wanted:
            continue
        if not found[2]:
            raise ImproperlyConfigured(f"Line {number} of {path} has no = after {name}. Write {name}=value.")
        if quoted := _QUOTED.fullmatch(found[3].strip()):
            values[name] = quoted[2].replace("\\" + quoted[1], quoted[1])
        elif found[3].strip().startswith(tuple("\"'`“‘")):
            raise ImproperlyConfigured(
                f"Line {number} of {path} has a curly or unmatched quote. Put {name} between two plain ones."
            )
        else:
            values[name] = _COMMENT.sub("", found[3]).strip()
    return values


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise ImproperlyConfigured(f"{path} cannot be read: {error.strerror}.") from None
    with suppress(BadFile):
        if len(content) <= _LARGEST and "\0" not in (text := content.decode(find_encoding(content))):
            return text
    raise ImproperlyConfigured(f"{path} is not a text file of NAME=value lines. Save it as UTF-8.")
