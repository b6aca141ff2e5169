"""Turns a file's bytes into text."""

import codecs
import io
import re
from contextlib import suppress
from typing import NamedTuple, TextIO

import chardet

from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer.formats.problems import BadFile, Message

CODE_PAGES = {
    "cp1252": "Windows-1252",
    "cp1250": "Windows-1250",
    "cp1254": "Windows-1254",
    "cp1258": "Windows-1258",
    "cp1251": "Windows-1251",
    "mac-roman": "Mac Roman",
    "cp850": "DOS (850)",
    "koi8-r": "KOI8-R",
    "koi8-u": "KOI8-U",
    "cp932": "Shift JIS",
    "euc_jis_2004": "EUC-JP",
    "gb18030": "GB18030",
    "big5hkscs": "Big5",
    "cp949": "Windows-949",
}
"""Python's names and people's."""

_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_UNICODE = ("ascii", "utf-8", "utf-8-sig", *_WIDE)
_WINDOWS_LATIN = ("cp1252", "cp1250", "cp1254", "cp1258")
_LATIN = (*_WINDOWS_LATIN, "mac-roman", "cp850")

# How many times another's confidence the best needs, as measured by tests.benchmarks.encodings.
# The Latin code pages differ in few letters, so a lead among them says less.
_LEAD = 2
_LATIN_LEAD = 4
_LEAST_CONFIDENCE = 0.015

_ASCII = bytes(range(128))
# A double quote inside a word is a letter of another code page.
_PUNCTUATION = re.compile("[‘’“–—…]|”(?![a-z])".encode("cp1252"))
_BYTES_IN_A_LETTER = 3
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
        template = gettext_noop(
            "The file's encoding is not clear, so nothing was imported. Choose the reading that is right. "
            "If none is, the file may be damaged: line %(line)s is the first that is not UTF-8."
        )
        super().__init__(template, line=line)
        self.readings = readings


def possible_encodings(data: bytes) -> list[str]:
    """Empty if the data is not text, and one if its encoding is clear.

    Otherwise UTF-8, in which it would be damaged, and then a code page for each reading, the likeliest first.
    """
    # All of the file is examined, because its only accent may be in the last row.
    ranking = chardet.detect_all(
        data,
        ignore_threshold=True,
        include_encodings=[*_UNICODE, *CODE_PAGES],
        max_bytes=len(data) + 1,
        compat_names=False,
    )
    best = ranking[0]["encoding"]
    if best is None:
        return []
    if best in _UNICODE:
        return [best]
    is_english = any((one["encoding"], one["language"]) == ("cp1252", "en") for one in ranking)
    if best in _WINDOWS_LATIN and is_english and _PUNCTUATION.sub(b"", data).isascii():
        return [best]  # Every Windows code page reads these alike.

    confidences = {candidate["encoding"]: candidate["confidence"] for candidate in ranking}
    readings = _decoded_as(data, sorted(CODE_PAGES, key=lambda name: -confidences.get(name, 0)))
    near_equal = set()
    for name, reading in readings.items():
        lead = _LATIN_LEAD if best in _LATIN and name in _LATIN else _LEAD
        if confidences.get(name, 0) * lead >= confidences[best] or confidences[best] < _LEAST_CONFIDENCE:
            near_equal.add(reading)
    if near_equal == {readings.get(best)} and not _may_be_damaged_utf8(data):
        return [best]
    return ["utf-8", *dict.fromkeys(readings.values())]


def _decoded_as(data: bytes, encodings: list[str]) -> dict[str, str]:
    """For each encoding that can read the data, the first of them that gives the same text."""
    first_by_text: dict[int, str] = {}
    readings = {}
    for encoding in encodings:
        with suppress(UnicodeError):
            readings[encoding] = first_by_text.setdefault(hash(data.decode(encoding)), encoding)
    return readings


def _may_be_damaged_utf8(data: bytes) -> bool:
    """chardet stops ranking UTF-8 at the first bad byte, however much of the rest is good."""
    not_ascii = data.translate(None, _ASCII)
    bad_bytes = len(data) - len(data.decode(errors="ignore").encode())
    return bad_bytes <= max(_BYTES_IN_A_LETTER, len(not_ascii) / 3)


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
    return list(map(Reading, encodings, map(_label, encodings), samples))


def _label(encoding: str) -> str:
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return CODE_PAGES.get(name, name.upper())


def open_text(data: bytes, encoding: str) -> TextIO:
    """Decodes as it is read: one emoji would make a whole decoded file four times its size."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding=encoding, newline="")
    except (LookupError, ValueError):
        template = gettext_noop("“%(name)s” is not an encoding. Use a name such as %(known)s.")
        raise BadFile(template, name=encoding, known=["utf-8", "utf-16", *CODE_PAGES]) from None
    if text.read(1) != _BYTE_ORDER_MARK:
        text.seek(0)
    return text


def encoding_note(text: TextIO, encoding: str) -> Message | None:
    """Quotes the first few phrases that are not plain ASCII, in which a wrong encoding would show."""
    samples: list[str] = []
    while len(samples) < _SAMPLES and (piece := text.read(_PIECE_LENGTH)):
        if piece.isascii():
            continue
        for phrase in _PHRASE.findall(piece):
            if letter := _NOT_ASCII.search(phrase):
                start = max(0, letter.start() - 25)
                sample = phrase[start : start + 55].strip()
                if sample not in samples and len(samples) < _SAMPLES:
                    samples.append(sample)
    if not samples:
        return None
    template = gettext_noop(
        "The file was read as %(encoding)s. If these letters look wrong, choose another encoding: %(samples)s"
    )
    return Message(template, {"encoding": _label(encoding), "samples": samples})


def undecodable(data: bytes, encoding: str) -> BadFile:
    template = gettext_noop(
        "Line %(line)s is damaged, or is not in %(encoding)s. Choose the file's encoding."
    )
    return BadFile(template, line=_first_bad_line(data, encoding), encoding=_label(encoding))


def _first_bad_line(data: bytes, encoding: str) -> int:
    with suppress(UnicodeError):  # Some codecs do not say where.
        try:
            data.decode(encoding)
        except UnicodeDecodeError as error:
            return 1 + line_ends(error.object[: error.start].decode(encoding, errors="replace"))
    return 1


def line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")
