"""Short files as people save them. A model wrote the reasons in `reasons.json`."""

import json
import random
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.transfer.formats.files import read

LANGUAGES = json.loads(Path(__file__).with_name("reasons.json").read_text(encoding="utf-8"))
SIZES = (1, 2, 3, 5, 10, 20, 50)
_TONES = "\u0300\u0301\u0303\u0309\u0323"


class Sample(NamedTuple):
    language: str
    encoding: str
    data: bytes
    reasons: list[str] | None
    """None for a damaged file, which has no right reading."""


def samples(seed, sizes=SIZES):
    """For each language, size and format: the file in its code pages, in UTF-8, and in damaged UTF-8."""
    chance = random.Random(seed)
    for language, about in LANGUAGES.items():
        for size in sizes:
            for write in (_csv, _json):
                reasons = chance.choices(about["reasons"], k=size)
                if language == "Vietnamese":
                    reasons = [_with_tones_apart(reason) for reason in reasons]
                text = write(reasons, chance)
                if text.isascii():
                    continue
                for encoding in (*about["encodings"], "utf-8"):
                    with suppress(UnicodeEncodeError):  # Not every code page has every letter.
                        yield Sample(language, encoding, text.encode(encoding), reasons)
                yield Sample(language, "damaged utf-8", _damaged(text.encode(), chance), None)


def outcome_of(sample):
    """A file that is refused, with its readings or with the line that is damaged, counts as asked."""
    contents = read(sample.data)
    if [problem.row for problem in contents.problems] == [None] and "UTF-8" in contents.problems[
        0
    ].message.text():
        return "asked"
    if [entry.reason for entry in contents.entries.values()] == sample.reasons:
        return "right"
    return "garbled"


def _csv(reasons, chance):
    rows = [f"Tomori,hug,{reason},{_member_id(chance)}" for reason in reasons]
    return "\r\n".join(["persona,action,reason,actor_id", *rows, ""])


def _json(reasons, chance):
    rows = [
        {"persona": "Tomori", "action": "hug", "reason": reason, "actor_id": _member_id(chance)}
        for reason in reasons
    ]
    return json.dumps({"version": 1, "rows": rows}, ensure_ascii=False, indent=1)


def _member_id(chance):
    return str(chance.randrange(10**17, 10**19))


def _with_tones_apart(reason):
    """Windows-1258 has few whole letters with a tone, so it stores the tone as a mark of its own."""
    letters = []
    for letter in reason:
        if not letter.encode("cp1258", "ignore"):
            parts = unicodedata.normalize("NFD", letter)
            [tone] = [part for part in parts if part in _TONES]
            letter = unicodedata.normalize("NFC", parts.replace(tone, "")) + tone
        letters.append(letter)
    return "".join(letters)


def _damaged(data, chance):
    """A stray byte is added anywhere, or one byte of a letter that is not ASCII is lost or changed."""
    while True:
        stray = bytes([chance.randrange(128, 256)])
        anywhere = chance.randrange(len(data))
        in_a_letter = chance.choice([place for place, byte in enumerate(data) if byte > 127])
        damaged = chance.choice(
            [
                data[:anywhere] + stray + data[anywhere:],
                data[:in_a_letter] + stray + data[in_a_letter + 1 :],
                data[:in_a_letter] + b"?" + data[in_a_letter + 1 :],
                data[:in_a_letter] + data[in_a_letter + 1 :],
            ]
        )
        if "\ufffd" in damaged.decode(errors="replace"):
            return damaged
