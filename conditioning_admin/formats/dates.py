"""Reads times as people and spreadsheets write them. One without a zone is in UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from conditioning_admin.formats.problems import BadValue, gettext_noop

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, len(name))
}
_LONGEST = 80
# Beyond these, moving a time into the database's zone could overflow.
_EARLIEST = datetime(1, 1, 2, tzinfo=UTC)
_LATEST = datetime(9999, 12, 31, 9, tzinfo=UTC)
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+\-Z]*)?|\d{8}(T\d{6}[\d.+\-Z]*)?")
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_UNIX_TIME = re.compile(r"(1\d{9})(?:\.(\d{1,6})|(\d{3}))?")
_CLOCK = re.compile(
    r"(?:t|\bat |\b)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?(?: \(.*\))?)?"
)
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b|[年月日]")
_SEPARATOR = re.compile(r"[ ,./-]+")


def write_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def parse_time(text: str, order: str | None = None) -> datetime:
    with suppress(ValueError, OverflowError):
        if len(text) <= _LONGEST:
            moment = _machine_time(text) or _written_time(text, order)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            if _EARLIEST <= moment <= _LATEST:
                return moment
    raise BadValue(
        gettext_noop("“%(value)s” is not a date that can be read. Write it like 2026-01-31 14:05."),
        value=text,
    )


def _machine_time(text: str) -> datetime | None:
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if _SPREADSHEET_DAY.fullmatch(text):
        return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if unix := _UNIX_TIME.fullmatch(text):
        microsecond = _microseconds(unix[2] or unix[3])
        return datetime.fromtimestamp(int(unix[1]), UTC).replace(microsecond=microsecond)
    return None


def _written_time(text: str, order: str | None) -> datetime:
    words = " ".join(text.lower().split())
    clock = _CLOCK.search(words)
    days = _possible_days(words.replace(clock[0], " ", 1) if clock else words, order)
    if not days:
        raise ValueError(text)
    if len(days) > 1:
        raise BadValue(
            gettext_noop(
                "“%(value)s” is ambiguous: it could be %(first)s or %(second)s. "
                "Write it that way, or choose a date order."
            ),
            value=text,
            first=days[0],
            second=days[1],
        )
    return datetime.combine(days[0], _time_of_day(clock) if clock else time())


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError(clock[0])
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    zone = timezone(-offset if clock["sign"] == "-" else offset)
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), _microseconds(clock["fraction"]), zone)


def _microseconds(fraction: str | None) -> int:
    return int((fraction or "")[:6].ljust(6, "0"))


def _possible_days(text: str, order: str | None) -> list[date]:
    text = _FILLER.sub(" ", text).strip(" ,./-")
    parts = _SEPARATOR.split(text)
    if len(parts) != 3:
        return []
    if len(parts[0]) == 4 and parts[0].isdecimal():
        orders = ["ymd"]
    elif parts[0] in _MONTH_NUMBERS:
        orders = ["mdy"]
    elif parts[1] in _MONTH_NUMBERS:
        orders = ["ymd" if order == "ymd" and len(parts[2]) < 4 else "dmy"]
    elif order:
        orders = [order]
    elif text.count(".") == 2 and _day(parts, "dmy"):
        orders = ["dmy"]  # Every country that writes dots and ends with the year starts with the day.
    else:
        orders = list(DATE_ORDERS)
    return sorted({day for candidate in orders if (day := _day(parts, candidate))})


def _day(parts: list[str], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return date(century + int(year), _MONTH_NUMBERS.get(month) or int(month), int(day))
    except ValueError:
        return None
