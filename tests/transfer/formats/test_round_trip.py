import csv
import io
import json
import random
import re
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from conditioning_admin.transfer.formats.entries import MAX_ROW_LENGTH, Entry
from tests.support.examples import examples
from tests.transfer.formats.files import ADA, HUG, entries_of, only_problem, read, written

AWKWARD = ["'", "=", "-", "@", ";", ",", '"', " ", "\t", "\r", "\n", "\ufeff", "\x85", "1", "a", "none", "🌸"]
texts = st.one_of(
    st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join),
    st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=8),
)
times = st.none() | st.datetimes(datetime(1, 1, 2), datetime(9999, 12, 31), timezones=st.just(UTC))
member_ids = st.sampled_from([ADA, "18446744073709551615", "007", "@mia:example.org", "pb:12345", "ext:=1"])


@st.composite
def stored_entries(draw):
    actor = draw(st.tuples(member_ids, st.none()) | st.tuples(st.none(), texts))
    return Entry(
        draw(st.none() | texts),
        draw(st.integers(-(2**63), 2**63 - 1)),
        draw(st.sampled_from(["reward", "punish"])),
        draw(texts),
        draw(texts),
        draw(st.none() | texts),
        *actor,
        draw(st.integers(1, 2**31 - 1)),
        draw(times),
        draw(times),
        draw(texts),
        actor_name=draw(st.none() | texts),
        pinned=draw(st.booleans()),
        origin=draw(st.sampled_from([None, "012345678e12", "abcdef012345"])),
    )


def cells_of(entry, separator=","):
    lines = io.StringIO(written([entry], "csv").decode("utf-8-sig"), newline="")
    return list(csv.reader(lines, delimiter=separator))[1:]


@pytest.mark.parametrize("file_format", ["json", "csv"])
@examples(60)
@given(entries=st.lists(stored_entries(), max_size=3))
@example(entries=[HUG._replace(created_at=None, updated_at=None)])
def test_anything_the_schema_allows_is_read_back_unchanged(file_format, entries):
    assert entries_of(written(entries, file_format)) == entries


@pytest.mark.parametrize("file_format", ["json", "csv"])
def test_a_stored_reason_far_past_the_limit_is_read_back(file_format):
    entry = HUG._replace(reason="X" * 200_000, reason_normalized="x" * 200_000)
    assert entries_of(written([entry], file_format)) == [entry]


def test_a_reason_that_postgresql_could_not_index_is_refused():
    entry = HUG._replace(reason_normalized=random.Random(1).randbytes(2000).hex())
    assert "longer than the database can hold" in only_problem(written([entry], "json"))[2]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@examples(60)
@given(text=texts)
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(separator, text):
    rows = cells_of(HUG._replace(reason=text, food=f"a;{text}", lineage=-1), separator)
    assert not [cell for row in rows for cell in row if re.match(r" *[=+\-@]", cell)]


@pytest.mark.parametrize("text", [ADA, "007", "1/2", "50%", "$5", "Jan 5", "TRUE", "#N/A", "=1+1", "＝1"])
def test_text_that_excel_would_reformat_is_guarded(text):
    assert f"'{text}" in cells_of(HUG._replace(reason=text))[0]


def test_csv_has_the_mark_that_makes_excel_read_japanese():
    data = written([HUG._replace(reason="しりとり")], "csv")
    assert data.startswith(b"\xef\xbb\xbfpersona,")
    assert ",しりとり,".encode() in data


def test_json_has_a_version_and_keeps_ids_as_text():
    document = json.loads(written([HUG], "json"))
    assert document["format"] == "conditioning-admin"
    assert document["version"] == 1
    assert document["rows"][0]["actor_id"] == ADA
    assert document["rows"][0]["updated_at"] == "2026-12-01T09:30:00Z"


def test_a_reason_edited_in_an_exported_csv_gets_its_own_group():
    (entry,) = entries_of(written([HUG], "csv").replace(b"Was kind", b"'Tis Nice"))
    assert entry.reason == "'Tis Nice"
    assert entry.reason_normalized == "'tis nice"


def test_exports_joined_end_to_end_are_one_file():
    assert entries_of(written([HUG], "csv") * 2) == [HUG, HUG]


@pytest.mark.parametrize("file_format", ["json", "csv"])
@examples(60)
@given(place=st.integers(0, 400), length=st.integers(0, 20), junk=st.binary(max_size=4))
def test_a_damaged_file_gives_rows_or_printable_problems(file_format, place, length, junk):
    data = written([HUG, HUG], file_format)
    contents = read(data[:place] + junk + data[place + length :])
    assert contents.entries or contents.problems
    assert all(problem.message.text().isprintable() for problem in contents.problems)


def test_json_reads_the_same_wherever_a_piece_of_the_file_ends():
    entries = [HUG._replace(reason='🌸 "x"' * length, times=1234567) for length in range(1000)]
    document = json.dumps(json.loads(written(entries, "json")) | {"version": 1.0}, sort_keys=True)
    assert len(document) > 3 * MAX_ROW_LENGTH
    assert entries_of(document) == entries


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_json_error_far_into_a_file_has_its_line(line_end):
    row = f'{{"reason": "{"a" * 1000}"}},{line_end}'
    assert "Line 3001 is not valid JSON" in only_problem('{"rows": [' + row * 3000 + '{"reason" 1}]}')[2]
