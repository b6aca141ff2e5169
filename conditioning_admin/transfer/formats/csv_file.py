"""The CSV format: written for Excel, and read however it was saved."""

import csv
from collections.abc import Callable, Container, Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple, TextIO

from conditioning_admin.prompt.text import gettext_noop, normalize, trim
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.dates import write_time
from conditioning_admin.transfer.formats.entries import (
    FIELDS,
    MAX_ROW_LENGTH,
    OPTIONAL_FIELDS,
    SERVER_ID,
    BadFile,
    Entry,
    check_row_count,
    field_named,
)
from conditioning_admin.transfer.formats.fields import GUARD, NO_TIME, guard, unguard, unguard_typed

_COLUMNS = (*FIELDS, SERVER_ID, *OPTIONAL_FIELDS)
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_LONGEST_HEADER = 10_000
# Excel shows a longer number as 1.2E+11, and saves what it shows.
_PLAIN_NUMBERS = range(10**11)

# The bot's schema sets no limit on a reason, and the module's own is 128 kB.
csv.field_size_limit(MAX_ROW_LENGTH)


class _Header(NamedTuple):
    line: int
    separator: str
    headings: list[str]
    fields: list[str | None]
    """What each heading stands for, or None where it is not known."""


class _Lines:
    """A file's lines, with a limit on the length of a row. The reader calls `end_row` after each row."""

    def __init__(self, file: TextIO) -> None:
        self.row_number = 1
        self._file = file
        self._room = MAX_ROW_LENGTH

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(self._room + 1):
            self._room -= len(line)
            if self._room < 0:
                raise BadFile(
                    gettext_noop(
                        "Row %(row)s is longer than %(limit)s characters, "
                        "or has a quotation mark that is not closed."
                    ),
                    row=self.row_number,
                    limit=f"{MAX_ROW_LENGTH:,}",
                )
            yield line

    def end_row(self) -> None:
        self.row_number += 1
        self._room = MAX_ROW_LENGTH


def write_csv(entries: Iterable[Entry], out: TextIO, server_id: str) -> None:
    # Without the mark, Excel reads the file in the machine's own code page.
    out.write("\ufeff")
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    server_cell = guard(server_id)
    for entry in entries:
        writer.writerow(_cells(entry, server_cell))


def _cells(entry: Entry, server_cell: str) -> tuple[object, ...]:
    return (
        guard(entry.persona),
        _lineage_cell(entry.lineage),
        entry.type,
        guard(entry.action),
        guard(entry.reason or None),
        guard(entry.food),
        guard(entry.actor_id),
        guard(entry.actor_persona),
        entry.times,
        _time_cell(entry.created_at),
        _time_cell(entry.updated_at),
        _normalized_cell(entry),
        server_cell,
        guard(entry.actor_name),
        "yes" if entry.pinned else "",
        guard(entry.origin),
    )


def _lineage_cell(lineage: int | None) -> str:
    if lineage is None:
        return ""
    if lineage in _PLAIN_NUMBERS:
        return str(lineage)
    return f"{GUARD}{lineage}"


def _time_cell(time: datetime | None) -> str:
    if time is None:
        return NO_TIME
    return write_time(time)


def _normalized_cell(entry: Entry) -> str:
    """Empty where it follows from the reason, so that editing the reason is enough."""
    if entry.reason_normalized == normalize(entry.reason):
        return ""
    return guard(entry.reason_normalized)


def read_csv(open_file: Callable[[], TextIO], contents: Contents) -> None:
    header = _find_header(open_file())
    _check_header(header, contents)
    # Counting is many times faster than reading, so a file with too many rows is refused at once.
    for count, _record in enumerate(_records(open_file(), header), 1):
        check_row_count(count)
    for number, cells in _records(open_file(), header):
        extra_cells = cells[len(header.fields) :]
        if trim("".join(extra_cells)):
            contents.refuse(
                number,
                gettext_noop("This row has more cells than the header. Quote any text that has “%(mark)s”."),
                mark=header.separator,
            )
            continue
        values = _values(header, cells)
        if not values.get("lineage") and _swallows_a_row(cells, header, contents.options.rules.actions):
            contents.refuse(
                number, gettext_noop("A quotation mark here runs on into the next row. Close or remove it.")
            )
        else:
            contents.add(number, values)


def _swallows_a_row(cells: list[str], header: _Header, gestures: Container[str]) -> bool:
    """Whether two stray quotation marks have made one cell of a row's end and a later row's start.

    Such a cell differs from honest text of several lines in having a gesture just where its column would be.
    """
    for column, cell in enumerate(cells):
        lines = cell.splitlines()
        if len(lines) < 2 or cell.count(header.separator) < len(cells) - 1:
            continue
        first_row = cells[:column] + lines[0].split(header.separator)
        last_row = lines[-1].split(header.separator) + cells[column + 1 :]
        if _has_gesture(first_row, header, gestures) and _has_gesture(last_row, header, gestures):
            return True
    return False


def _has_gesture(cells: list[str], header: _Header, gestures: Container[str]) -> bool:
    column = header.fields.index("action")
    return column < len(cells) and trim(cells[column]).lower() in gestures


def _values(header: _Header, cells: list[str]) -> dict[str, str | None]:
    by_field = {"reason": ""}
    for field, cell in zip(header.fields, cells, strict=False):
        if field:
            by_field[field] = cell
    is_exported = trim(by_field.get("lineage", "") + by_field.get(SERVER_ID, ""))
    read = unguard if is_exported else unguard_typed
    return {field: read(cell) for field, cell in by_field.items()}


def _records(file: TextIO, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The rows under the header, each with the number that a spreadsheet would give it."""
    lines = _Lines(file)
    for _line in islice(lines, header.line):
        lines.end_row()
    try:
        for cells in csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True):
            if _holds_feedback(cells, header):
                yield lines.row_number, cells
            lines.end_row()
    except csv.Error:
        raise BadFile(
            gettext_noop(
                "Row %(row)s has a quotation mark that is not closed, or text after a closing one. "
                "Inside quoted text, write each quotation mark twice."
            ),
            row=lines.row_number,
        ) from None


def _holds_feedback(cells: list[str], header: _Header) -> bool:
    # Text copied from a chat ends with a code fence.
    if trim("".join(cells)) in ("", "```"):
        return False
    # Files that were joined repeat the header, with a byte-order mark in its first cell.
    return cells[1:] != header.headings[1:]


def _find_header(file: TextIO) -> _Header:
    """The first line that names the needed columns, or else the one that names the most."""
    nearest = _Header(line=0, separator=",", headings=[], fields=[])
    lines = _Lines(file)
    for line in islice(lines, _LINES_ABOVE_HEADER):
        for separator in _SEPARATORS:
            headings = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
            fields = [field_named(heading) for heading in headings]
            header = _Header(lines.row_number, separator, headings, fields)
            if "action" in fields and "reason" in fields and "actor_id" in fields:
                return header
            if _known_fields(header) > _known_fields(nearest):
                nearest = header
        lines.end_row()
    if _known_fields(nearest) < 2:
        raise BadFile(
            gettext_noop("No header was found. A CSV file needs the columns %(names)s."),
            names=["persona", "action", "reason", "actor_id"],
        )
    return nearest


def _known_fields(header: _Header) -> int:
    known = {field for field in header.fields if field is not None}
    return len(known)


def _check_header(header: _Header, contents: Contents) -> None:
    fields = header.fields
    needed = ["action", "reason"]
    if contents.options.needs_persona:
        needed.insert(0, "persona")
    if "actor_persona" not in fields:
        needed.append("actor_id")
    missing = [field for field in needed if field not in fields]
    if missing:
        raise BadFile(
            gettext_noop("The header in row %(row)s lacks these columns: %(names)s."),
            row=header.line,
            names=missing,
        )
    repeated = [field for field in (*FIELDS, *OPTIONAL_FIELDS) if fields.count(field) > 1]
    if repeated:
        raise BadFile(
            gettext_noop("The header in row %(row)s has these columns twice: %(names)s."),
            row=header.line,
            names=repeated,
        )
    unknown = []
    for heading in header.headings:
        if trim(heading) and not field_named(heading):
            unknown.append(heading)
    contents.note_ignored(unknown)
    # A trailing separator adds a nameless column, which must not hide a row that has slipped to the right.
    while not trim(header.headings[len(fields) - 1]):
        fields.pop()
