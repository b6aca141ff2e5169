import json
import re
import tracemalloc
from datetime import timedelta

import pytest

from conditioning_admin.transfer.formats.entries import MAX_BYTES, MAX_ROW_LENGTH, MAX_ROWS
from tests.support.processes import ROOT
from tests.transfer.formats.files import ADA, HEADER, HUG, NOW, entries_of, only_problem, read, written

PLAIN = f"{HEADER}\nTomori,hug,Café “olé”,{ADA}\n"
CAFE = HUG._replace(lineage=None, reason="Café “olé”", reason_normalized="café “olé”")


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\n\n,,,\n"),
        'Our "best" feedback, by action\n\n' + PLAIN,
        f"```csv\n{PLAIN}```",
        "sep=;\n" + PLAIN.replace(",", ";"),
        f"Actor ID,REASON,Action,Persona\n<@{ADA}>,Café   “olé”,HUG,Tomori",
        *(PLAIN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    ],
)
def test_the_least_csv_is_read_however_it_was_saved(content):
    assert entries_of(content) == [CAFE]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"PK\x03\x04\x14\x00", "not a JSON or CSV file"),
        (f"Tomori,hug,kind,{ADA}", "No header"),
        ("persona,reason,action\n", "lacks these columns: actor_id"),
        (f"{HEADER},Reason\n", "twice: reason"),
        (f'{HEADER}\nTomori,hug,"kind,{ADA}\nTomori,hug,nice,{ADA}', "Row 2 has a quotation mark"),
        ('{"version": 2, "rows": []}', "format version 2"),
        ('// saved\n{"version": 1, "rows": []}', "Line 1 is not valid JSON"),
        ('[{"action": "hug"}]', "not a conditioning export"),
        ('{"version": 1, "rows": []} {}', "trailing garbage"),
        pytest.param('{"version": ' + "1" * 5000 + "}", "number that is too long", id="endless"),
        pytest.param('{"rows": [' + "{},\n" * 50_000 + "oops", "Line 50001 is not valid", id="late"),
        ('{"version": 1 "rows": []}', "Expecting ',' or '}'"),
        ('{"version": 1, "rows": [],}', "Expecting property name"),
        ('{"version" 1}', "Expecting ':'"),
        ('{"version": 1, "rows": [{"reason": "cut sho', "Unterminated string"),
        ('{"version": 1, "rows": [{"count": 1, "Count": 2}]}', "has “count” twice"),
        ('{"version": 1, "rows": [[]]}', "must be an object"),
        ('{"name": "Tomori"}', "not a conditioning export"),
        ('{"version": 1,\n"rows": [', "Line 2 is not valid JSON"),
        pytest.param('{"rows":' + "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(content, cause):
    assert cause in only_problem(content)[2]


def test_json_copied_from_a_chat_is_read():
    assert entries_of(b"```json\n" + written([HUG], "json") + b"```") == [HUG]


@pytest.mark.parametrize("value", ["NaN", "しり"])
def test_a_json_error_quotes_the_text_around_it(value):
    assert f'"count":{value}' in only_problem(f'{{"version":1,"rows":[{{"count":{value}}}]}}')[2]


def test_files_past_the_limits_are_refused_before_any_row_is_read():
    assert "50 MB" in only_problem(b"x" * (MAX_BYTES + 1))[2]
    assert "200,000 rows" in only_problem(HEADER + "\nx,x,x,x" * (MAX_ROWS + 1))[2]
    assert "200,000 rows" in only_problem(json.dumps({"version": 1, "rows": [{}] * (MAX_ROWS + 1)}))[2]


@pytest.mark.parametrize(
    ("row", "field", "cause"),
    [
        (f",hug,kind,{ADA}", "persona", "Name the persona"),
        (f"Tomori,wave,kind,{ADA}", "action", "“wave” is not a gesture"),
        (f"Tomori,hug,{'x' * 251},{ADA}", "reason", "251 characters"),
        (f"Tomori,hug,a\x00b,{ADA}", "reason", "NUL"),
        ("Tomori,hug,kind,", "actor_id", "Discord id"),
        ("Tomori,hug,kind,1.4E+18", "actor_id", "“1.4E+18” is an id that a spreadsheet rounded"),
        ('Tomori,hug,kind,"1,49755E+18"', "actor_id", "rounded"),
        (f"Tomori,hug,kind,{ADA},punish", "type", "The type of hug is reward"),
        (f"Tomori,hug,kind,{ADA},treat", "type", "neither"),
        (f"Tomori,hug,kind,{ADA},,0", "count", "whole number"),
        (f"Tomori,hug,kind,{ADA},,2.5", "count", "whole number"),
        (f"Tomori,hug,kind,{ADA},,2147483648", "count", "whole number"),
        (f"Tomori,hug,kind,{ADA},,1.25E+03", "count", "whole number"),
        (f"Tomori,hug,kind,{ADA},,1.000", "count", "ambiguous"),
        (f"Tomori,hug,kind,{ADA},,,01/02/2026", "updated_at", "2026-01-02 or 2026-02-01"),
        (f"Tomori,hug,kind,{ADA},,,,extra", None, "more cells"),
    ],
)
def test_a_bad_value_is_named_by_its_spreadsheet_row_and_field(row, field, cause):
    content = f'Title\n{HEADER},type,count,updated_at,\nTomori,hug,"two\nlines",{ADA}\n\n{row}'
    number, found_field, text = only_problem(content)
    assert number == 5
    assert found_field == field
    assert cause in text


@pytest.mark.parametrize("count", ["1250", "1,250", "1.250", "1 250", "1250.0", "1.250E+03", "１２５０"])
def test_a_count_is_read_as_a_spreadsheet_formats_it(count):
    assert entries_of(f'{HEADER},count\nTomori,hug,kind,{ADA},"{count}"')[0].times == 1250


@pytest.mark.parametrize(
    ("start", "filler", "end"),
    [
        pytest.param(f"{HEADER}\nTomori,hug,🌸", "a ", ",1", id="csv cell"),
        pytest.param(f"{HEADER}\nTomori,hug,", "a,", "", id="csv cells"),
        pytest.param(f'{HEADER}\nTomori,hug,"', "a" * 99 + "\n", '",1', id="csv lines"),
        pytest.param("", "a ", "", id="csv header"),
        pytest.param('{"version":1,"rows":[{"reason":"🌸', "a ", '"}]}', id="json text"),
        pytest.param('{"version":1,"rows":[{"reason":"', "\\n", '"}]}', id="json escapes"),
        pytest.param('{"version":1,"other":[', '"' + "a" * 99 + '",', "1]}", id="json head"),
    ],
)
def test_one_huge_row_is_refused_without_being_held_in_memory(start, filler, end):
    data = (start + filler * (20 * MAX_ROW_LENGTH // len(filler)) + end).encode()
    tracemalloc.start()
    try:
        _row, _field, text = only_problem(data, encoding="utf-8")
        _now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "longer than 1,000,000 characters" in text
    assert peak < len(data)


@pytest.mark.parametrize(
    "reason", ["kind, short, clear,\nand funny", "a, b, c\r\nd, e, f, g", "one\ntwo, hug, x"]
)
def test_a_quoted_cell_of_two_lines_is_one_reason(reason):
    (entry,) = entries_of(f'{HEADER}\nTomori,hug,"{reason}",{ADA}')
    assert entry.reason == " ".join(reason.split())


@pytest.mark.parametrize(
    "content",
    [
        f'{HEADER}\nTomori,hug,"great joke,{ADA}\nTomori,hug,was 6",{ADA}',
        f'reason,action,persona,actor_id\n"great joke,hug,Tomori,{ADA}\nwas 6",bonk,Tomori,{ADA}',
    ],
)
def test_stray_quotation_marks_cannot_join_two_rows(content):
    row, _field, text = only_problem(content)
    assert row == 2
    assert "runs on into the next row" in text


@pytest.mark.parametrize(
    ("cell", "pinned"), [("yes", True), ("TRUE", True), ("1", True), ("No", False), ("", False)]
)
def test_a_pin_is_read_as_people_and_spreadsheets_mark_it(cell, pinned):
    (entry,) = entries_of(f"{HEADER},pinned\nTomori,hug,kind,{ADA},{cell}")
    assert entry.pinned is pinned


def test_an_unclear_pin_is_named():
    assert "“maybe” is neither yes nor no" in only_problem(f"{HEADER},pinned\nTomori,hug,kind,{ADA},maybe")[2]


def test_every_bad_field_of_every_row_is_reported():
    problems = read(f"{HEADER}\nTomori,wave,kind,\nTomori,hug,kind,{ADA}\n,hug,kind,{ADA}").problems
    assert [problem[:2] for problem in problems] == [(2, "action"), (2, "actor_id"), (4, "persona")]


@pytest.mark.parametrize(
    ("change", "field"),
    [({"count": True}, "count"), ({"reason": ["a"]}, "reason"), ({"reason": "\ud800"}, "reason")],
)
def test_a_bad_json_value_is_named_by_its_place_and_field(change, field):
    document = json.loads(written([HUG, HUG], "json"))
    document["rows"][1] |= change
    assert only_problem(json.dumps(document))[:2] == (2, field)


def test_rows_without_a_time_get_distinct_milliseconds_with_the_last_newest():
    entries = entries_of(HEADER + f"\nTomori,hug,kind,{ADA}" * 3)
    assert [NOW - entry.updated_at for entry in entries] == [timedelta(milliseconds=age) for age in (2, 1, 0)]


def test_a_typed_apostrophe_stays_unless_it_guards_a_formula():
    entries = entries_of(f"{HEADER}\nTomori,hug,'90s music,'{ADA}\nTomori,hug,'=1+1,{ADA}")
    assert [(entry.reason, entry.actor_id) for entry in entries] == [("'90s music", ADA), ("=1+1", ADA)]


def test_the_persona_column_is_not_needed_when_one_is_chosen():
    assert entries_of(f"action,reason,actor_id\nhug,kind,{ADA}", needs_persona=False)[0].persona is None


def test_what_is_ignored_or_odd_is_noted():
    contents = read(f"{HEADER},food,updated_at,cuont\nTomori,hug,kind,{ADA},tea,2030-01-01,3")
    ignored, food, future = (note.text() for note in contents.notes)
    assert "cuont" in ignored
    assert "food is ignored" in food
    assert "future" in future
    assert contents.entries[2].food is None


def test_the_manuals_examples_can_be_imported():
    manual = (ROOT / "docs" / "export-import.md").read_text(encoding="utf-8")
    typed, exported = re.findall(r"```(?:csv|json)\n(.*?)```", manual, re.DOTALL)
    assert entries_of(typed)[0].reason == "kept it short"
    assert written(entries_of(exported), "json", read(exported).personas).decode() == exported


def test_a_constant_that_is_no_number_is_found_outside_the_strings():
    assert "Line 2 is not valid" in only_problem(b'{"version":1,"rows":[{"reason":"NaN",\n"times":NaN}]}')[2]


def test_a_long_list_that_is_not_the_rows_is_not_called_a_row():
    text = only_problem(b'{"Rows": [' + b'{"reason": "x"},' * 100_000 + b"{}]}")[2]
    assert text == "What starts at line 1 is longer than 1,000,000 characters. Only “rows” may be."
