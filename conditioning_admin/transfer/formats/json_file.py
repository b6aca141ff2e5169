"""The JSON format, which holds every stored value exactly."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, TextIO

import ijson

from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.dates import write_time
from conditioning_admin.transfer.formats.entries import (
    FIELDS,
    MAX_ROW_LENGTH,
    OPTIONAL_FIELDS,
    SERVER_ID,
    BadFile,
    BadValue,
    Entry,
    PersonaEntry,
    Problem,
    check_row_count,
    field_named,
)
from conditioning_admin.transfer.formats.fields import NO_TIME, read_persona

NESTED = object()
"""Stands for a list or an object where the format has no use for one."""

Event = tuple[str, Any]

_PIECE_LENGTH = 1 << 14
_DEEPEST = 100
_PAIR_LENGTH = len(r"\ud83c\udf38")
_CODE_FENCE = re.compile(r"```\w*\s*")
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)


class JsonStream:
    """ijson's events for a file, with a limit on the length of a row. Call `end_row` after each row."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._line = 1
        self._row_length = 0
        self.events = self._parse()

    def end_row(self) -> None:
        self._row_length = 0

    def object_keys(self) -> Iterator[str]:
        """The keys of the object that has just started. The caller reads each one's value."""
        for kind, key in self.events:
            if kind == "end_map":
                return
            yield key

    def value(self, event: Event) -> object:
        """The text, number, truth value or null of this event. A list or an object is passed over."""
        kind, value = event
        if kind in ("start_map", "start_array"):
            self._pass_over_nested()
            return NESTED
        if isinstance(value, Decimal):
            return float(value)
        return value

    def _pass_over_nested(self) -> None:
        depth = 1
        while depth:
            kind, _value = next(self.events)
            if kind in ("start_map", "start_array"):
                depth += 1
            elif kind in ("end_map", "end_array"):
                depth -= 1
            if depth > _DEEPEST:
                raise BadFile(gettext_noop("The JSON is nested too deeply."))

    def _parse(self) -> Iterator[Event]:
        # ijson does not say where an error is, so it is given one line at a time.
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events)
        starts_a_line = True
        try:
            while piece := self._read_piece():
                # Text copied from a chat is wrapped in a code fence.
                if not (starts_a_line and _CODE_FENCE.fullmatch(piece)):
                    parser.send(_ESCAPES.sub(_mark_half_character, piece).encode())
                yield from events
                events.clear()
                starts_a_line = piece.endswith(("\n", "\r"))
                if starts_a_line:
                    self._line += 1
            parser.close()
        except ijson.JSONError as error:
            raise _syntax_error(error, self._line) from None
        except (ArithmeticError, SystemError):
            raise BadFile(
                gettext_noop("Line %(line)s has a number that is too long."), line=self._line
            ) from None
        yield from events

    def _read_piece(self) -> str:
        """A line, or as much of a long one as ends outside an escape."""
        piece = more = self._file.readline(_PIECE_LENGTH)
        while more and "\\" in piece[-_PAIR_LENGTH:] and not piece.endswith(("\n", "\r")):
            more = self._file.readline(_PIECE_LENGTH)
            piece += more
            self._check_length(len(piece))
        self._row_length += len(piece)
        self._check_length(self._row_length)
        return piece

    def _check_length(self, length: int) -> None:
        if length > MAX_ROW_LENGTH:
            raise BadFile(
                gettext_noop("The row at line %(line)s is longer than %(limit)s characters."),
                line=self._line,
                limit=f"{MAX_ROW_LENGTH:,}",
            )


def _syntax_error(error: Exception, line: int) -> BadFile:
    """ijson's message has the cause on its first line, and the text around the error on its second."""
    (message,) = error.args
    if isinstance(message, bytes):
        message = message.decode(errors="replace")
    first_line, _newline, rest = message.partition("\n")
    explanation = first_line.split("error: ")[-1]
    cause = explanation.split(",")[0].rstrip(".")
    nearby = rest.split("\n")[0].strip()
    if not nearby:
        return BadFile(gettext_noop("Line %(line)s is not valid JSON: %(cause)s."), line=line, cause=cause)
    return BadFile(
        gettext_noop("Line %(line)s is not valid JSON: %(cause)s, near “%(text)s”."),
        line=line,
        cause=cause,
        text=nearby,
    )


def _mark_half_character(escape: re.Match[str]) -> str:
    """ijson would read half a surrogate pair as "?". As a NUL it is refused, with its row and field."""
    if escape["half"]:
        return r"\u0000"
    return escape[0]


FORMAT = "conditioning-admin"
VERSION = 1

Pairs = list[tuple[str, object]]
"""An object's keys and values, as a list, so that a repeated key can be seen."""

_KNOWN_FIELDS = {*FIELDS, *OPTIONAL_FIELDS}
_HEAD_KEYS = ("format", "version", SERVER_ID)
_MOST_IGNORED_KEYS = 100
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=write_time).encode
_field_named = lru_cache(maxsize=256)(field_named)


def write_json(
    entries: Iterable[Entry], out: TextIO, server_id: str, personas: Iterable[PersonaEntry] = ()
) -> None:
    listed = [persona._asdict() for persona in personas]
    head = {"format": FORMAT, "version": VERSION, SERVER_ID: server_id, "personas": listed}
    out.write(_encode(head).removesuffix("}") + ',"rows":[')
    separator = "\n"
    for entry in entries:
        out.write(separator + _encode(_as_object(entry)))
        separator = ",\n"
    out.write("\n]}\n")


def _as_object(entry: Entry) -> dict[str, object]:
    values: dict[str, object] = {
        "persona": entry.persona,
        "lineage": entry.lineage,
        "type": entry.type,
        "action": entry.action,
        "reason": entry.reason,
        "food": entry.food,
        "actor_id": entry.actor_id,
        "actor_persona": entry.actor_persona,
        "count": entry.times,
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "reason_normalized": entry.reason_normalized,
    }
    if entry.actor_name is not None:
        values["actor_name"] = entry.actor_name
    if entry.pinned:
        values["pinned"] = True
    if entry.origin is not None:
        values["origin"] = entry.origin
    return values


def read_json(open_file: Callable[[], TextIO], contents: Contents) -> None:
    # A first pass checks the syntax, the size and the version, which may come after the rows.
    head: dict[str, Any] = {}
    for count, _row in enumerate(_rows(open_file(), head), 1):
        check_row_count(count)
    _check_head(head)
    if head.get(SERVER_ID) is not None:
        contents.server_ids.add(str(head[SERVER_ID]))
    for pairs in head.get("personas", []):
        try:
            contents.personas.append(read_persona(dict(pairs or [])))
        except BadValue as error:
            contents.problems.append(Problem(None, "personas", error.message))

    ignored: set[str] = set()
    for number, pairs in enumerate(_rows(open_file(), {}), 1):
        if pairs is None:
            contents.refuse(number, gettext_noop("A row must be an object."))
            continue
        values = dict(pairs)
        if len(values) < len(pairs):
            contents.refuse(number, gettext_noop("This row has “%(name)s” twice."), name=_repeated_key(pairs))
            continue
        if len(ignored) < _MOST_IGNORED_KEYS:
            ignored.update(values.keys() - _KNOWN_FIELDS)
        _spell_out_null_times(values)
        contents.add(number, values)
    contents.note_ignored(sorted(ignored))


def _repeated_key(pairs: Pairs) -> str:
    counts = Counter(key for key, _value in pairs)
    [(key, _count)] = counts.most_common(1)
    return key


def _spell_out_null_times(values: dict[str, object]) -> None:
    """In an exported row, null means that the database had no time, not that the time was left out."""
    if values.get("lineage") is None:
        return
    for field in ("created_at", "updated_at"):
        if field in values and values[field] is None:
            values[field] = NO_TIME


def _rows(file: TextIO, head: dict[str, object]) -> Iterator[Pairs | None]:
    """Yields each row, or None for one that is no object. Fills `head` with the document's other keys."""
    stream = JsonStream(file)
    kind, _value = next(stream.events)
    if kind != "start_map":
        return
    for key in stream.object_keys():
        event = next(stream.events)
        if key == "rows" and event == ("start_array", None):
            head["has_rows"] = True
            for row in _listed_objects(stream):
                yield row
                stream.end_row()
        elif key == "personas" and event == ("start_array", None):
            head[key] = list(_listed_objects(stream))
        elif key in _HEAD_KEYS:
            head[key] = stream.value(event)
        else:
            stream.value(event)
    # Reading to the end finds any text after the document.
    next(stream.events, None)


def _listed_objects(stream: JsonStream) -> Iterator[Pairs | None]:
    for event in stream.events:
        kind, _value = event
        if kind == "end_array":
            return
        if kind == "start_map":
            yield _pairs(stream)
        else:
            stream.value(event)
            yield None


def _pairs(stream: JsonStream) -> Pairs:
    pairs = []
    for key in stream.object_keys():
        value = stream.value(next(stream.events))
        pairs.append((_field_named(key) or key, value))
    return pairs


def _check_head(head: dict[str, object]) -> None:
    is_ours = head.get("format", FORMAT) == FORMAT and isinstance(head.get("version"), int | float | str)
    if is_ours and str(head["version"]) not in (str(VERSION), f"{VERSION}.0"):
        raise BadFile(
            gettext_noop("The file has format version %(found)s, and this dashboard reads %(known)s."),
            found=head["version"],
            known=VERSION,
        )
    if not is_ours or "has_rows" not in head:
        raise BadFile(
            gettext_noop("This JSON is not a conditioning export, which has “version” and a list of “rows”.")
        )
