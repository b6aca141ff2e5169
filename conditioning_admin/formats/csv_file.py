"""The CSV format: written for Excel, and read however it was saved."""

import csv
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple, TextIO

from conditioning_admin.formats.cells import guard, unguard, unguard_typed
from conditioning_admin.formats.contents import Contents
from conditioning_admin.formats.dates import write_time
from conditioning_admin.formats.entries import (
    FIELDS,
    MAX_BYTES,
    SERVER_ID,
    Entry,
    check_row_count,
    field_named,
)
from conditioning_admin.formats.fields import NO_TIME
from conditioning_admin.formats.problems import BadFile, gettext_noop
from conditioning_admin.prompt.text import normalize, trim

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_LONGEST_HEADER = 10_000
# Excel shows a longer number as 1.2E+11, and saves what it shows.
_PLAIN_NUMBERS = range(10**11)

# The bot's schema sets no limit on a reason, and the module's own is 128 kB.
csv.field_size_limit(MAX_BYTES)


class _Header(NamedTuple):
    line: int
    separator: str
    headings: list[str]
    fields: list[str | None]


def write_csv(entries: Iterable[Entry], out: TextIO, server_id: str) -> None:
    # Without the mark, Excel reads the file in the machine's own code page.
    out.write("\ufeff")
    writer = csv.writer(out)
    writer.writerow([*FIELDS, SERVER_ID])
    server_cell = guard(server_id)
    writer.writerows((*_cells(entry), server_cell) for entry in entries)


def _cells(entry: Entry) -> tuple[object, ...]:
    # Left empty where it follows from the reason, so that editing the reason is enough.
    is_usual = entry.reason_normalized == normalize(entry.reason)
    return (
        guard(entry.persona),
        entry.lineage if entry.lineage is None or entry.lineage in _PLAIN_NUMBERS else f"'{entry.lineage}",
        entry.type,
        guard(entry.action),
        guard(entry.reason or None),
        guard(entry.food),
        guard(entry.actor_id),
        guard(entry.actor_persona),
        entry.times,
        _time_cell(entry.created_at),
        _time_cell(entry.updated_at),
        guard(None if is_usual else entry.reason_normalized),
    )


def _time_cell(time: datetime | None) -> str:
    return write_time(time) if time else NO_TIME


def read_csv(open_file: Callable[[], TextIO], contents: Contents) -> None:
    header = _find_header(open_file())
    _check_header(header, contents)
    # Counting is many times faster than reading, so a file with too many rows is refused at once.
    for count, _ in enumerate(_records(open_file(), header), 1):
        check_row_count(count)
    for number, cells in _records(open_file(), header):
        if any(map(trim, cells[len(header.fields) :])):
            contents.refuse(
                number,
                gettext_noop("This row has more cells than the header. Quote any text that has “%(mark)s”."),
                mark=header.separator,
            )
            continue
        values = _values(header, cells)
        if not values.get("lineage") and any(_swallows_a_row(cell, header) for cell in cells):
            contents.refuse(
                number, gettext_noop("A quotation mark here runs on into the next row. Close or remove it.")
            )
        else:
            contents.add(number, values)


def _swallows_a_row(cell: str, header: _Header) -> bool:
    return "\n" in cell.replace("\r", "\n") and cell.count(header.separator) >= len(header.fields) - 1


def _values(header: _Header, cells: list[str]) -> dict[str, str | None]:
    found = {field: cell for field, cell in zip(header.fields, cells, strict=False) if field}
    found.setdefault("reason", "")
    is_exported = trim(found.get("lineage", "") + found.get(SERVER_ID, ""))
    read = unguard if is_exported else unguard_typed
    return {field: read(cell) for field, cell in found.items()}


def _records(file: TextIO, header: _Header) -> Iterator[tuple[int, list[str]]]:
    number = header.line
    lines = islice(file, header.line, None)
    try:
        for cells in csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True):
            number += 1
            # Text copied from a chat ends with a code fence, and files joined together repeat the header.
            if trim("".join(cells)) not in ("", "```") and cells[1:] != header.headings[1:]:
                yield number, cells
    except csv.Error:
        raise BadFile(
            gettext_noop(
                "Row %(row)s has a quotation mark that is not closed, or text after a closing one. "
                "Inside quoted text, write each quotation mark twice."
            ),
            row=number + 1,
        ) from None


def _find_header(file: TextIO) -> _Header:
    candidates = []
    for number, line in enumerate(islice(file, _LINES_ABOVE_HEADER), 1):
        for separator in _SEPARATORS:
            headings = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
            header = _Header(number, separator, headings, list(map(field_named, headings)))
            if {"action", "reason", "actor_id"} <= set(header.fields):
                return header
            candidates.append(header)
    nearest = max(candidates, key=_known_fields, default=None)
    if nearest is None or _known_fields(nearest) < 2:
        raise BadFile(
            gettext_noop("No header was found. A CSV file needs the columns %(names)s."),
            names=["persona", "action", "reason", "actor_id"],
        )
    return nearest


def _known_fields(header: _Header) -> int:
    return len(set(header.fields) - {None})


def _check_header(header: _Header, contents: Contents) -> None:
    fields = header.fields
    needed = {
        "persona": contents.options.needs_persona,
        "action": True,
        "reason": True,
        "actor_id": "actor_persona" not in fields,
    }
    if missing := [field for field, is_needed in needed.items() if is_needed and field not in fields]:
        raise BadFile(
            gettext_noop("The header in row %(row)s lacks these columns: %(names)s."),
            row=header.line,
            names=missing,
        )
    if repeated := [field for field in FIELDS if fields.count(field) > 1]:
        raise BadFile(
            gettext_noop("The header in row %(row)s has these columns twice: %(names)s."),
            row=header.line,
            names=repeated,
        )
    contents.note_ignored([name for name in header.headings if trim(name) and not field_named(name)])
    # A trailing separator adds a nameless column, which must not hide a row that has slipped to the right.
    while not trim(header.headings[len(fields) - 1]):
        fields.pop()
