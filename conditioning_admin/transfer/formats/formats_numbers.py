"""Reads counts and ids, which spreadsheets like to reformat."""

import re

from conditioning_admin.prompt.wording import gettext_noop
from conditioning_admin.transfer.formats.formats_problems import BadValue

_WHOLE = re.compile(r"([+-]?\d{1,19})(?:[.,]0{1,2})?")
_GROUPED = re.compile(r"\d{1,3}(?P<separator>[,. '’\xa0\u202f])\d{3}(?:(?P=separator)\d{3}){0,5}")
# 1.000 is one in London and a thousand in Berlin, and 1,000 the other way round.
_THOUSANDS_OR_DECIMALS = re.compile(r"\d{1,3}[.,]000")
_FLOAT = re.compile(r"\d+([.,]\d+)?e\+?\d+|\d{16,}[.,]\d+", re.IGNORECASE)
_EXPONENT = re.compile(r"(?P<first>\d)[.,]?(?P<decimals>\d*)e\+?(?P<places>\d\d?)", re.IGNORECASE)
# A mention, a spreadsheet's formula for text, or digits with or without its apostrophe.
_WRAPPED_ID = re.compile(r"<@!?(\d+)>|=\"(\d+)\"|'?(\d+)")
_SPREADSHEET_DIGITS = 15


def parse_whole(text: str, lowest: int, highest: int) -> int:
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise BadValue(gettext_noop("“%(value)s” is ambiguous. Write it with digits only."), value=text)
    whole = _WHOLE.fullmatch(_without_exponent(_ungrouped(text)))
    if not whole or not lowest <= int(whole[1]) <= highest:
        raise BadValue(
            gettext_noop("“%(value)s” is not a whole number from %(lowest)s to %(highest)s."),
            value=text,
            lowest=lowest,
            highest=highest,
        )
    return int(whole[1])


def parse_member_id(text: str) -> str:
    """Takes a Discord id out of its wrapping. Other text is kept, since bridges have ids of their own."""
    bare = text.strip()
    if wrapped := _WRAPPED_ID.fullmatch(_ungrouped(bare)):
        return wrapped[1] or wrapped[2] or wrapped[3]
    if _FLOAT.fullmatch(bare):
        raise rounded_id(bare)
    return text


def looks_rounded(member_id: str) -> bool:
    """Whether the id ends in zeros, as a spreadsheet leaves it. A real id can too, so this is only a hint."""
    tail = member_id[_SPREADSHEET_DIGITS:]
    return member_id.isdecimal() and len(tail) > 1 and not tail.strip("0")


def rounded_id(text: str) -> BadValue:
    return BadValue(
        gettext_noop(
            "“%(value)s” is an id that a spreadsheet rounded. "
            "Format the column as text and enter the id again."
        ),
        value=text,
    )


def _without_exponent(text: str) -> str:
    """Writes 1.254E+03 as 1254.0. It leaves 1.25E+03 as it is, since that may have been rounded."""
    found = _EXPONENT.fullmatch(text)
    if found is None:
        return text
    decimals = found["decimals"]
    places = int(found["places"])
    if len(decimals) < places:
        return text
    whole = found["first"] + decimals[:places]
    fraction = decimals[places:].rstrip("0") or "0"
    return f"{whole}.{fraction}"


def _ungrouped(text: str) -> str:
    """Takes the separators out of 1,250,000."""
    if grouped := _GROUPED.fullmatch(text):
        return text.replace(grouped["separator"], "")
    return text
