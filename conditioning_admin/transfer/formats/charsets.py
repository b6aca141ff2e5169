"""Which encodings a file may be in, by chardet's ranking. Imports no Django."""

import re

import chardet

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

_UNICODE = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
)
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
    readings = _readings(data, sorted(CODE_PAGES, key=lambda name: -confidences.get(name, 0)))
    near_equal = set()
    for name, reading in readings.items():
        lead = _LATIN_LEAD if best in _LATIN and name in _LATIN else _LEAD
        if confidences.get(name, 0) * lead >= confidences[best] or confidences[best] < _LEAST_CONFIDENCE:
            near_equal.add(reading)
    if near_equal == {readings.get(best)} and not _may_be_damaged_utf8(data):
        return [best]
    return ["utf-8", *dict.fromkeys(readings.values())]


def _readings(data: bytes, encodings: list[str]) -> dict[str, str]:
    """For each encoding that can read the data, the first of them that gives the same text."""
    first_by_text: dict[int, str] = {}
    readings = {}
    for encoding in encodings:
        try:
            text_hash = hash(data.decode(encoding))
        except UnicodeError:
            continue
        readings[encoding] = first_by_text.setdefault(text_hash, encoding)
    return readings


def _may_be_damaged_utf8(data: bytes) -> bool:
    """chardet stops ranking UTF-8 at the first bad byte, however much of the rest is good."""
    not_ascii = data.translate(None, _ASCII)
    bad_bytes = len(data) - len(data.decode(errors="ignore").encode())
    return bad_bytes <= max(_BYTES_IN_A_LETTER, len(not_ascii) / 3)
