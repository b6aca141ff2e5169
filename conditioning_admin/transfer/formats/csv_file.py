"""The CSV format: written for Excel, and read however it was saved."""

import csv
import re
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TextIO

from conditioning_admin.prompt.text import gettext_noop, normalize, trim
from conditioning_admin.transfer.formats import entries
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.dates import write_time
from conditioning_admin.transfer.formats.entries import ALL_FIELDS, SERVER_ID, Entry
from conditioning_admin.transfer.formats.fields import NO_TIME
from conditioning_admin.transfer.formats.problems import BadFile

_COLUMNS = (*entries.FIELDS, SERVER_ID, *entries.OPTIONAL_FIELDS)
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_LONGEST_HEADER = 10_000
# Excel shows a longer number as 1.2E+11, and saves what it shows.
_PLAIN_NUMBERS = range(10**11)

_GUARD = "'"

_FORMULA = "[=+\\-@＝＋－＠]"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Formulas, then what would become a number, a date, an error or a truth value, and lose its spelling.
_CHANGED_BY_SPREADSHEET = re.compile(
    rf"{_FORMULA}|['#\s\x00-\x1f]|[$€£¥(., ]*\d|{_MONTH}[ ./-]*\d[\d ,./:-]*$|(true|false)$", re.IGNORECASE
)
# Where the list separator is a semicolon, Excel starts a new cell in the middle of ours.
_INNER_FORMULA = re.compile(rf"(?<=[;\t\r\n])(?=[ \"]*{_FORMULA}|')")
_INNER_GUARD = re.compile(r"(?<=[;\t\r\n])'")
_GUARDED_FORMULA = re.compile(_GUARD + _FORMULA)

# The bot's schema sets no limit on a reason, and the module's own is 128 kB.
csv.field_size_limit(entries.MAX_ROW_LENGTH)


class _Header(NamedTuple):
    line: int
    separator: str
    headings: list[str]
    fields: list[str | None]
    """What each heading stands for, or None where it is not known."""

    @property
    def known(self) -> int:
        return len(set(self.fields) - {None})


class _Lines:
    """A file's lines, with a limit on the length of a row. The reader calls `end_row` after each row."""

    def __init__(self, file: TextIO) -> None:
        self.row_number = 1
        self._file = file
        self._room = entries.MAX_ROW_LENGTH

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(self._room + 1):
            self._room -= len(line)
            if self._room < 0:
                template = gettext_noop(
                    "Row %(row)s is longer than %(limit)s characters, "
                    "or has a quotation mark that is not closed."
                )
                raise BadFile(template, row=self.row_number, limit=f"{entries.MAX_ROW_LENGTH:,}")
            yield line

    def end_row(self) -> None:
        self.row_number += 1
        self._room = entries.MAX_ROW_LENGTH


def write_csv(rows: Iterable[Entry], out: TextIO, server_id: str) -> None:
    # Without the mark, Excel reads the file in the machine's own code page.
    out.write("\ufeff")
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    server_cell = _guard(server_id)
    writer.writerows(_cells(entry, server_cell) for entry in rows)


def _cells(entry: Entry, server_cell: str) -> tuple[object, ...]:
    # Left empty where it follows from the reason, so that editing the reason is enough.
    follows_from_reason = entry.reason_normalized == normalize(entry.reason)
    is_plain_number = entry.lineage is None or entry.lineage in _PLAIN_NUMBERS
    return (
        _guard(entry.persona),
        entry.lineage if is_plain_number else f"{_GUARD}{entry.lineage}",
        entry.type,
        _guard(entry.action),
        _guard(entry.reason or None),
        _guard(entry.food),
        _guard(entry.actor_id),
        _guard(entry.actor_persona),
        entry.times,
        write_time(entry.created_at) if entry.created_at else NO_TIME,
        write_time(entry.updated_at) if entry.updated_at else NO_TIME,
        "" if follows_from_reason else _guard(entry.reason_normalized),
        server_cell,
        _guard(entry.actor_name),
        "yes" if entry.pinned else "",
        _guard(entry.origin),
    )


def _guard(text: str | None) -> str:
    """The cell to write for a text. None becomes an empty cell, and empty text becomes a lone apostrophe."""
    if text is None:
        return ""
    cell = _INNER_FORMULA.sub(_GUARD, text)
    if _needs_guard(text):
        return _GUARD + cell
    return cell


def _unguard(cell: str) -> str | None:
    """The text that `_guard` was given."""
    if _GUARD not in cell:
        return trim(cell) or None
    text = _INNER_GUARD.sub("", cell)
    if text.startswith(_GUARD) and _needs_guard(text.removeprefix(_GUARD)):
        return text.removeprefix(_GUARD)
    return trim(text)


def _unguard_typed(cell: str) -> str | None:
    """Like `_unguard`, for a row that a person typed. There, the apostrophe of `'90s music` is text."""
    text = trim(cell)
    if _GUARDED_FORMULA.match(text):
        return text.removeprefix(_GUARD)
    return text or None


def _needs_guard(text: str) -> bool:
    return not text or text != trim(text) or _CHANGED_BY_SPREADSHEET.match(text) is not None


def read_csv(open_file: Callable[[], TextIO], contents: Contents) -> None:
    header = _find_header(open_file())
    _check_header(header, contents)
    entries.check_row_count(_records(open_file(), header))
    for number, cells in _records(open_file(), header):
        values = _values(header, cells)
        if trim("".join(cells[len(header.fields) :])):
            template = gettext_noop(
                "This row has more cells than the header. Quote any text that has “%(mark)s”."
            )
            contents.refuse(number, template, mark=header.separator)
        elif not values.get("lineage") and _swallows_a_row(cells, header, contents.options.rules.actions):
            template = gettext_noop("A quotation mark here runs on into the next row. Close or remove it.")
            contents.refuse(number, template)
        else:
            contents.add(number, values)


def _swallows_a_row(cells: list[str], header: _Header, gestures: Container[str]) -> bool:
    """Whether two stray quotation marks have made one cell of a row's end and a later row's start.

    Such a cell differs from honest text of several lines in having a gesture just where its column would be.
    """
    action = header.fields.index("action")
    for column, cell in enumerate(cells):
        lines = cell.splitlines()
        if len(lines) < 2 or cell.count(header.separator) < len(cells) - 1:
            continue
        first_row = cells[:column] + lines[0].split(header.separator)
        last_row = lines[-1].split(header.separator) + cells[column + 1 :]
        if all(action < len(row) and trim(row[action]).lower() in gestures for row in (first_row, last_row)):
            return True
    return False


def _values(header: _Header, cells: list[str]) -> dict[str, str | None]:
    by_field = {"reason": ""}
    by_field.update((field, cell) for field, cell in zip(header.fields, cells, strict=False) if field)
    is_exported = trim(by_field.get("lineage", "") + by_field.get(SERVER_ID, ""))
    read = _unguard if is_exported else _unguard_typed
    return {field: read(cell) for field, cell in by_field.items()}


def _records(file: TextIO, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The rows under the header, each with the number that a spreadsheet would give it."""
    lines = _Lines(file)
    for _line in islice(lines, header.line):
        lines.end_row()
    try:
        for cells in csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True):
            # Text copied from a chat ends with a code fence.
            is_blank = trim("".join(cells)) in ("", "```")
            # Files that were joined repeat the header, with a byte-order mark in its first cell.
            if not is_blank and cells[1:] != header.headings[1:]:
                yield lines.row_number, cells
            lines.end_row()
    except csv.Error:
        template = gettext_noop(
            "Row %(row)s has a quotation mark that is not closed, or text after a closing one. "
            "Inside quoted text, write each quotation mark twice."
        )
        raise BadFile(template, row=lines.row_number) from None


def _find_header(file: TextIO) -> _Header:
    """The first line that names the needed columns, or else the one that names the most."""
    nearest = _Header(line=0, separator=",", headings=[], fields=[])
    lines = _Lines(file)
    for line in islice(lines, _LINES_ABOVE_HEADER):
        for separator in _SEPARATORS:
            headings = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
            fields = [entries.field_named(heading) for heading in headings]
            header = _Header(lines.row_number, separator, headings, fields)
            if "action" in fields and "reason" in fields and "actor_id" in fields:
                return header
            if header.known > nearest.known:
                nearest = header
        lines.end_row()
    if nearest.known < 2:
        template = gettext_noop("No header was found. A CSV file needs the columns %(names)s.")
        raise BadFile(template, names=["persona", "action", "reason", "actor_id"])
    return nearest


def _check_header(header: _Header, contents: Contents) -> None:
    fields = header.fields
    needed = ["action", "reason"]
    if contents.options.needs_persona:
        needed.insert(0, "persona")
    if "actor_persona" not in fields:
        needed.append("actor_id")
    if missing := [field for field in needed if field not in fields]:
        template = gettext_noop("The header in row %(row)s lacks these columns: %(names)s.")
        raise BadFile(template, row=header.line, names=missing)
    if repeated := [field for field in ALL_FIELDS if fields.count(field) > 1]:
        template = gettext_noop("The header in row %(row)s has these columns twice: %(names)s.")
        raise BadFile(template, row=header.line, names=repeated)
    contents.note_ignored([name for name in header.headings if trim(name) and not entries.field_named(name)])
    # A trailing separator adds a nameless column, which must not hide a row that has slipped to the right.
    while not trim(header.headings[len(fields) - 1]):
        fields.pop()
