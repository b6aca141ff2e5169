"""Finds the encoding that a file was saved in."""

import codecs
import io
import re
from typing import TextIO

from conditioning_admin.formats.problems import BadFile, gettext_noop

WINDOWS_WESTERN = "Windows-1252"
WINDOWS_JAPANESE = "cp932"

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF", b"\x89PNG", b"\xff\xd8\xff")
_PIECE = 1 << 20
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_SHIFT_JIS_KANA = re.compile(rb"(?:\x82[\x9f-\xf1]|\x83[\x40-\x96]){2}|[\x88-\x9f].\x82[\x9f-\xf1]")
# Nearly any bytes decode as Windows-1252. These give away another script, or a Mac's accents: a long run
# of different non-ASCII letters, and a capital or a symbol inside a word.
_NOT_WESTERN = re.compile(
    rb"([\x80-\x83\x86-\x90\x98-\x9f\xa1-\xff])(?!\1)[\x80-\x83\x86-\x90\x98-\x9f\xa2-\xff]{3}"
    rb"|[a-z][\x83\x87-\x8c\x8e\x9f]|[a-z][\xa3\xa5\xb1\xb3\xb6\xb9\xbf][a-z]"
)


def open_text(data: bytes, encoding: str) -> TextIO:
    """Decodes as it is read: one emoji would make a whole decoded file four times its size."""
    return io.TextIOWrapper(io.BytesIO(data), encoding=encoding, newline="")


def find_encoding(data: bytes) -> str:
    if data.startswith(_NOT_TEXT):
        raise BadFile(
            gettext_noop("This is not a JSON or CSV file. In a spreadsheet, use Save As and pick CSV UTF-8.")
        )
    declared = next((name for mark, name in _MARKS if data.startswith(mark)), None) or _unmarked_utf16(data)
    line = _first_bad_line(data, declared or "utf-8")
    if line is None:
        return declared or "utf-8"
    if not declared and not _is_mostly_utf8(data):
        if _SHIFT_JIS_KANA.search(data) and _first_bad_line(data, WINDOWS_JAPANESE) is None:
            return WINDOWS_JAPANESE
        if not _NOT_WESTERN.search(data) and _first_bad_line(data, WINDOWS_WESTERN) is None:
            return WINDOWS_WESTERN
    raise BadFile(
        gettext_noop("Line %(line)s is damaged or in an unknown encoding. Save the file as UTF-8."), line=line
    )


def _unmarked_utf16(data: bytes) -> str | None:
    start = data[:2000]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) * 8 <= len(start):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _first_bad_line(data: bytes, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    for start in range(0, len(data), _PIECE):
        try:
            decoder.decode(data[start : start + _PIECE], final=start + _PIECE >= len(data))
        except UnicodeDecodeError as error:
            return data.count(b"\n", 0, start + error.start) + 1
    return None


def _is_mostly_utf8(data: bytes) -> bool:
    first = _HIGH_BYTE.search(data)
    sample = data[first.start() : first.start() + _PIECE] if first else b""
    rest, characters = _UTF8_CHARACTER.subn(b"", sample)
    return characters >= len(_HIGH_BYTE.findall(rest))
