"""Reads times as people and spreadsheets write them. One without a zone is in UTC.

dateutil does the reading. But it guesses where a date is partial or ambiguous, so those are refused here.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from dateutil import parser

from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer.formats.problems import BadValue

DATE_ORDERS = ("dmy", "mdy", "ymd")

_LONGEST = 80
# Beyond these, moving a time into the database's zone could overflow.
_EARLIEST = datetime(1, 1, 2, tzinfo=UTC)
_LATEST = datetime(9999, 12, 31, 9, tzinfo=UTC)
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+\-Z]*)?|\d{8}(T\d{6}[\d.+\-Z]*)?")
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_UNIX_TIME = re.compile(r"(?P<seconds>1\d{9})(?P<fraction>\.\d{1,6}|\d{3})?")
# "GMT" is left out of the offset, because dateutil reads GMT-5 as five hours ahead.
_TIME_OF_DAY = re.compile(
    r"(t|\bat |\b)(?P<clock>\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\b\.?)?)"
    r" ?(z|utc|gmt)? ?((?P<offset>[+-]\d\d?(:?[0-5]\d)?)( \(.*\))?)?"
)
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b|[年月日]")
_SEPARATOR = re.compile(r"[ ,./-]+")


def write_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def parse_time(text: str, order: str | None = None) -> datetime:
    """`order` is one of DATE_ORDERS. It settles only a date that could be read in more than one way."""
    with suppress(ValueError, OverflowError):
        if len(text) <= _LONGEST:
            moment = _machine_time(text) or _written_time(text, order)
            if moment.tzinfo is None:
                moment = moment.replace(tzinfo=UTC)
            if _EARLIEST <= moment <= _LATEST:
                return moment.astimezone(UTC)
    template = gettext_noop("“%(value)s” is not a date that can be read. Write it like 2026-01-31 14:05.")
    raise BadValue(template, value=text)


def _machine_time(text: str) -> datetime | None:
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if _SPREADSHEET_DAY.fullmatch(text):
        days = float(text.replace(",", "."))
        return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(days * 86400))
    if unix := _UNIX_TIME.fullmatch(text):
        fraction = (unix["fraction"] or "").removeprefix(".")
        microsecond = int(fraction.ljust(6, "0"))
        return datetime.fromtimestamp(int(unix["seconds"]), UTC).replace(microsecond=microsecond)
    return None


def _written_time(text: str, order: str | None) -> datetime:
    # The day and the clock are read apart, so that a large file's repeats of each come from a cache.
    day_text = " ".join(text.lower().split())
    time_of_day = time()
    if found := _TIME_OF_DAY.search(day_text):
        day_text = day_text.replace(found[0], " ", 1)
        time_of_day = _read_clock(found["clock"], found["offset"] or "")
    days = _possible_days(day_text, order)
    if not days:
        raise ValueError(text)
    if len(days) > 1:
        template = gettext_noop(
            "“%(value)s” is ambiguous: it could be %(first)s or %(second)s. "
            "Write it that way, or choose a date order."
        )
        raise BadValue(template, value=text, first=days[0], second=days[1])
    return datetime.combine(days[0], time_of_day)


@lru_cache(maxsize=4096)
def _read_clock(clock: str, offset: str) -> time:
    return parser.parse(f"{clock.replace('.m', 'm').rstrip('.')} {offset}").timetz()


@lru_cache(maxsize=4096)
def _possible_days(text: str, chosen_order: str | None) -> list[date]:
    text = _FILLER.sub(" ", text).strip(" ,./-")
    parts = _SEPARATOR.split(text)
    if len(parts) != 3:
        return []
    days = {_day_in_order(parts, order) for order in _possible_orders(text, parts, chosen_order)}
    return sorted(day for day in days if day)


def _possible_orders(text: str, parts: list[str], chosen_order: str | None) -> tuple[str, ...]:
    first, second, third = parts
    if first.isdecimal() and len(first) == 4:
        return ("ymd",)
    if first.isalpha():
        return ("mdy",)
    if second.isalpha():
        if chosen_order == "ymd" and len(third) < 4:
            return ("ymd",)
        return ("dmy",)
    if chosen_order:
        return (chosen_order,)
    if text.count(".") == 2 and _day_in_order(parts, "dmy"):
        return ("dmy",)  # Every country that writes dots and ends with the year starts with the day.
    return DATE_ORDERS


def _day_in_order(parts: list[str], order: str) -> date | None:
    written_year = parts[order.index("y")]
    written_day = parts[order.index("d")]
    if len(written_year) not in (2, 4) or len(written_day) > 2:
        return None
    with suppress(ValueError):
        day = parser.parse("/".join(parts), dayfirst=order == "dmy", yearfirst=order == "ymd").date()
        # Where the order that it was given fits no date, dateutil quietly takes another.
        if day.day == int(written_day) and f"{day.year:04}".endswith(f"{int(written_year):02}"):
            return day
    return None
