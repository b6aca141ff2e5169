"""Turns a file's bytes into text."""

import codecs
import io
import re
from typing import TextIO

import chardet

from conditioning_admin.formats.problems import BadFile
from conditioning_admin.prompt.wording import gettext_noop

ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Windows-1252",
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "cp1254": "Windows-1254",
    "cp932": "Shift JIS",
    "gb18030": "GB18030",
    "big5hkscs": "Big5",
    "cp949": "Windows-949",
}
"""Python's names and people's for the encodings that Excel saves."""

_OTHER_UNICODE_FORMS = ("ascii", "utf-8-sig", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Without this subset of Windows-1254 among the candidates, chardet takes short Turkish for Windows-1252.
_LATIN_TURKISH = "iso8859-9"
_BYTE_ORDER_MARK = "\ufeff"
_PIECE_LENGTH = 1 << 16
_SAMPLES = 3
_NOT_ASCII = re.compile(r"[^\x00-\x7f\ufeff]")
_PHRASE = re.compile(r'[^,;|"\t\r\n\ufeff]+')


def find_encoding(data: bytes) -> str:
    # All of the file is examined, because its only accent may be in the last row.
    guess = chardet.detect(
        data,
        include_encodings=[*ENCODINGS, *_OTHER_UNICODE_FORMS, _LATIN_TURKISH],
        prefer_superset=True,
        max_bytes=len(data) + 1,
        compat_names=False,
    )
    if guess["encoding"] is None:
        raise BadFile(
            gettext_noop(
                "This is not a JSON or CSV file. In a spreadsheet, use Save As and pick CSV UTF-8. "
                "If it is one, choose its encoding."
            )
        )
    return guess["encoding"]


def encoding_label(encoding: str) -> str:
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return ENCODINGS.get(name, name.upper())


def open_text(data: bytes, encoding: str) -> TextIO:
    """Decodes as it is read: one emoji would make a whole decoded file four times its size."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding=encoding, newline="")
    except (LookupError, ValueError):
        raise BadFile(
            gettext_noop("“%(name)s” is not an encoding. Use a name such as %(known)s."),
            name=encoding,
            known=list(ENCODINGS),
        ) from None
    if text.read(1) != _BYTE_ORDER_MARK:
        text.seek(0)
    return text


def sample_phrases(text: TextIO) -> list[str]:
    """The first few phrases that are not plain ASCII, in which a wrong encoding would show."""
    samples: list[str] = []
    while piece := text.read(_PIECE_LENGTH):
        if not _NOT_ASCII.search(piece):
            continue
        for phrase in _PHRASE.findall(piece):
            letter = _NOT_ASCII.search(phrase)
            if letter is None:
                continue
            start = max(0, letter.start() - 25)
            sample = phrase[start : start + 55].strip()
            if sample not in samples:
                samples.append(sample)
            if len(samples) == _SAMPLES:
                return samples
    return samples


def undecodable(data: bytes, encoding: str) -> BadFile:
    """The refusal of a file that failed to decode, with the line where it first does."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding=encoding, errors="replace")
    line = 1
    try:
        while piece := text.read(_PIECE_LENGTH):
            good, damage, _rest = piece.partition("\ufffd")
            line += good.count("\n")
            if damage:
                break
    except UnicodeError:
        line = 1  # UTF-16 and UTF-32 refuse to start without a byte-order mark.
    return BadFile(
        gettext_noop("Line %(line)s is damaged, or is not in %(encoding)s. Choose the file's encoding."),
        line=line,
        encoding=encoding_label(encoding),
    )
