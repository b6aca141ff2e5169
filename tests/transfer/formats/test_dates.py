from datetime import UTC, datetime

import pytest

from conditioning_admin.transfer.formats.dates import parse_time
from conditioning_admin.transfer.formats.problems import BadValue


@pytest.mark.parametrize(
    "text",
    [
        "2026-11-25T14:05:00Z",
        "2026-11-25 14:05",
        "2026-11-25 23:05:00+09",
        "2026-11-25 23:05:00 +0900",
        "2026-11-25 14:05:00 UTC",
        "2026/11/25 14:05",
        "2026年11月25日 14:05",
        "25/11/2026 14:05",
        "25.11.2026, 14:05:00",
        "25.11.26 14:05",
        "11/25/2026 2:05 PM",
        "11/25/26 2:05\u202fp.m.",
        "25-Nov-26 14:05",
        "November 25th, 2026 at 2:05pm",
        "Wed, 25 Nov 2026 14:05:00 GMT",
        "Wed Nov 25 2026 09:05:00 GMT-0500 (Eastern Standard Time)",
        "Wed Nov 25 14:05:00 2026",
        "20261125T140500Z",
        "46351.58680556",
        "1795615500",
        "1795615500000",
    ],
)
def test_common_spellings_give_the_same_moment(text):
    assert parse_time(text).isoformat() == "2026-11-25T14:05:00+00:00"


@pytest.mark.parametrize(
    ("text", "order", "moment"),
    [
        ("01/02/2026", "dmy", "2026-02-01"),
        ("01/02/2026", "mdy", "2026-01-02"),
        ("26/01/02", "ymd", "2026-01-02"),
        ("2026/01/02", "dmy", "2026-01-02"),
        ("02/02/2026 12:30 AM", None, "2026-02-02T00:30"),
        ("01.02.2026", None, "2026-02-01"),
    ],
)
def test_a_date_order_settles_only_what_is_in_doubt(text, order, moment):
    assert parse_time(text, order) == datetime.fromisoformat(moment).replace(tzinfo=UTC)


def test_a_date_that_contradicts_the_chosen_order_is_refused():
    with pytest.raises(BadValue, match="not a date"):
        parse_time("25/11/2026", "mdy")


@pytest.mark.parametrize("text", ["01/02/2026", "1-2-2026 10:00", "25/11/26"])
def test_an_ambiguous_date_is_named(text):
    with pytest.raises(BadValue, match=f"“{text}” is ambiguous"):
        parse_time(text)


@pytest.mark.parametrize(
    "text",
    [
        "soon",
        "9999-12-31 23:59",
        "2026",
        "Nov 2026",
        "Wed 25 11",
        "25 Nov 2pm",
        "32 Nov 26",
        "112526",
        "2026-25-11",
        "2026-11-25 14:05 PM EST",
        "2026-11-25 25:00",
        "05:00.0",
        "2026-02-30",
        "2026-11-25 14:05 CST",
        "0001-01-01T00:00+09",
    ],
)
def test_a_partial_or_impossible_date_is_refused(text):
    with pytest.raises(BadValue, match="not a date"):
        parse_time(text)
