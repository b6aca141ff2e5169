"""Turns a file's bytes into text."""

import codecs
import io
import re
from contextlib import suppress
from typing import NamedTuple, TextIO

from conditioning_admin.prompt.wording import gettext_noop
from conditioning_admin.transfer.formats.charsets import CODE_PAGES, possible_encodings
from conditioning_admin.transfer.formats.formats_problems import BadFile

_BYTE_ORDER_MARK = "\ufeff"
_PIECE_LENGTH = 1 << 16
_SAMPLES = 3
_LONGEST_SAMPLE = 250
_NOT_ASCII = re.compile(r"[^\x00-\x7f\ufeff]")
_PHRASE = re.compile(r'[^,;|"\t\r\n\ufeff]+')
# No code page has these bytes inside a letter, so a phrase can be decoded by itself.
_RAW_PHRASE = re.compile(rb'[^,;"\t\r\n]+')


class Reading(NamedTuple):
    encoding: str
    label: str
    sample: str


class UnclearEncoding(BadFile):
    """The file can be read in several ways, and a person must say which is right."""

    def __init__(self, readings: list[Reading], line: int) -> None:
        super().__init__(
            gettext_noop(
                "The file's encoding is not clear, so nothing was imported. "
                "Choose the reading that is right. If none is, the file may be damaged: "
                "line %(line)s is the first that is not UTF-8."
            ),
            line=line,
        )
        self.readings = readings


def find_encoding(data: bytes) -> str:
    encodings = possible_encodings(data)
    if not encodings:
        raise BadFile(
            gettext_noop(
                "This is not a JSON or CSV file. In a spreadsheet, use Save As and pick CSV UTF-8. "
                "If it is one, choose its encoding."
            )
        )
    first, *code_pages = encodings
    if code_pages:
        raise UnclearEncoding(_readings(data, code_pages), _first_bad_line(data, "utf-8"))
    return first


def _readings(data: bytes, encodings: list[str]) -> list[Reading]:
    """The first phrase that is not ASCII, and as many more as it takes to tell the encodings apart."""
    samples = [""] * len(encodings)
    distinct = 0
    for phrase in _RAW_PHRASE.finditer(data):
        if phrase[0].isascii():
            continue
        longer = []
        for sample, encoding in zip(samples, encodings, strict=True):
            text = phrase[0].decode(encoding, errors="replace")[:_LONGEST_SAMPLE].strip()
            longer.append(f"{sample} … {text}" if sample else text)
        if len(set(longer)) > distinct:
            samples, distinct = longer, len(set(longer))
        if distinct == len(encodings):
            break
    return list(map(Reading, encodings, map(encoding_label, encodings), samples))


def encoding_label(encoding: str) -> str:
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return CODE_PAGES.get(name, name.upper())


def open_text(data: bytes, encoding: str) -> TextIO:
    """Decodes as it is read: one emoji would make a whole decoded file four times its size."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding=encoding, newline="")
    except (LookupError, ValueError):
        raise BadFile(
            gettext_noop("“%(name)s” is not an encoding. Use a name such as %(known)s."),
            name=encoding,
            known=["utf-8", "utf-16", *CODE_PAGES],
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
    return BadFile(
        gettext_noop("Line %(line)s is damaged, or is not in %(encoding)s. Choose the file's encoding."),
        line=_first_bad_line(data, encoding),
        encoding=encoding_label(encoding),
    )


def _first_bad_line(data: bytes, encoding: str) -> int:
    with suppress(UnicodeError):  # Some codecs do not say where.
        try:
            data.decode(encoding)
        except UnicodeDecodeError as error:
            good = error.object[: error.start].decode(encoding, errors="replace")
            return 1 + good.count("\n") + good.count("\r") - good.count("\r\n")
    return 1
