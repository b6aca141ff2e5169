"""Reads `.env` files as people save them. Errors never quote a line, since it may hold a password."""

import re
from collections.abc import Collection
from pathlib import Path

import chardet
from django.core.exceptions import ImproperlyConfigured

_LARGEST = 1_000_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932")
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
    encoding = chardet.detect(content, max_bytes=_LARGEST, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None or len(content) > _LARGEST:
        raise ImproperlyConfigured(f"{path} is not a text file of NAME=value lines. Save it as UTF-8.")
    # A damaged comment or another program's value is no reason to refuse the file.
    return content.decode(encoding, errors="replace")
