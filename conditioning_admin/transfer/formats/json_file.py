"""The JSON format, which holds every stored value exactly."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NoReturn, TextIO

from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer.formats import entries
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.dates import write_time
from conditioning_admin.transfer.formats.decoding import line_ends
from conditioning_admin.transfer.formats.entries import ALL_FIELDS, SERVER_ID, Entry, PersonaEntry
from conditioning_admin.transfer.formats.fields import NO_TIME, read_persona
from conditioning_admin.transfer.formats.problems import BadFile, BadValue, Problem

FORMAT = "conditioning-admin"
VERSION = 1

_MOST_IGNORED_KEYS = 100
_LOOK_AHEAD = entries.MAX_ROW_LENGTH + 100  # So that a word which is cut off starts past the limit.
_PIECE_LENGTH = 1 << 18
# Text copied from a chat is wrapped in a code fence.
_SPACE = re.compile(r"[ \t\r\n]+|(?<![^\r\n])```\w*")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity')
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=write_time).encode
_field_named = lru_cache(maxsize=256)(entries.field_named)


def write_json(
    rows: Iterable[Entry], out: TextIO, server_id: str, personas: Iterable[PersonaEntry] = ()
) -> None:
    listed = [persona._asdict() for persona in personas]
    head = {"format": FORMAT, "version": VERSION, SERVER_ID: server_id, "personas": listed}
    out.write(_encode(head).removesuffix("}") + ',"rows":[')
    separator = "\n"
    for entry in rows:
        row = dict(zip(ALL_FIELDS, entry, strict=True))
        for field, default in Entry._field_defaults.items():
            if row[field] == default:
                del row[field]
        out.write(separator + _encode(row))
        separator = ",\n"
    out.write("\n]}\n")


def read_json(open_file: Callable[[], TextIO], contents: Contents) -> None:
    # A first pass checks the syntax, the size and the version, which may come after the rows.
    head: dict[str, Any] = {}
    entries.check_row_count(_rows(open_file(), head))
    _check_head(head)
    if head.get(SERVER_ID) is not None:
        contents.server_ids.add(str(head[SERVER_ID]))
    for persona in head.get("personas", []):
        try:
            pairs = persona.pairs if isinstance(persona, _Object) else []
            contents.personas.append(read_persona(dict(pairs)))
        except BadValue as error:
            contents.problems.append(Problem(None, "personas", error.message))

    ignored: set[str] = set()
    for number, row in enumerate(_rows(open_file(), {}), 1):
        if not isinstance(row, _Object):
            contents.refuse(number, gettext_noop("A row must be an object."))
            continue
        values = dict(row.pairs)
        if len(values) < len(row.pairs):
            [(repeated, _count)] = Counter(key for key, _value in row.pairs).most_common(1)
            contents.refuse(number, gettext_noop("This row has “%(name)s” twice."), name=repeated)
            continue
        if len(ignored) < _MOST_IGNORED_KEYS:
            ignored.update(values.keys() - ALL_FIELDS)
        # In an exported row, null means that the database had no time, not that the time was left out.
        for field in ("created_at", "updated_at"):
            if field in values and values[field] is None and values.get("lineage") is not None:
                values[field] = NO_TIME
        contents.add(number, values)
    contents.note_ignored(sorted(ignored))


def _rows(file: TextIO, head: dict[str, Any]) -> Iterator[object]:
    """Yields each row, and fills `head` with the document's other keys."""
    reader = _Reader(file)
    if reader.peek() == "[":
        return
    if not reader.takes("{"):
        reader.fail("Expecting '{'")
    for _member in reader.items_until("}"):
        key = reader.key()
        if key == "rows" and reader.takes("["):
            head["has_rows"] = True
            yield from (reader.value() for _row in reader.items_until("]"))
            continue
        value = reader.value()
        if key in ("format", "version", SERVER_ID) or (key == "personas" and isinstance(value, list)):
            head[key] = value
    if reader.peek():
        reader.fail("trailing garbage")


def _check_head(head: dict[str, object]) -> None:
    is_ours = head.get("format", FORMAT) == FORMAT and isinstance(head.get("version"), int | float | str)
    if is_ours and str(head["version"]) not in (str(VERSION), f"{VERSION}.0"):
        template = gettext_noop("The file has format version %(found)s, and this dashboard reads %(known)s.")
        raise BadFile(template, found=head["version"], known=VERSION)
    if not is_ours or "has_rows" not in head:
        raise BadFile(
            gettext_noop("This JSON is not a conditioning export, which has “version” and a list of “rows”.")
        )


class _Object:
    """Keeps its keys and values as a list, so that a repeated key can be seen."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        self.pairs = [(_field_named(key) or key, value) for key, value in pairs]


class _Reader:
    """Gives `json` one row at a time. Parsed whole, a file of 50 MB with one emoji takes 300 MB more."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._decoder = json.JSONDecoder(object_pairs_hook=_Object, parse_constant=self._refuse_constant)
        self._text = ""
        """A part of the file. From `_at` on, it has more than the longest row, or all that is left."""
        self._at = 0
        self._first_line = 1
        self._move_to(0)

    def peek(self) -> str:
        """The next character after any space. Empty at the end of the file."""
        while space := _SPACE.match(self._text, self._at):
            self._move_to(space.end())
        return self._text[self._at : self._at + 1]

    def takes(self, mark: str) -> bool:
        if self.peek() != mark:
            return False
        self._move_to(self._at + 1)
        return True

    def items_until(self, closing: str) -> Iterator[None]:
        """Stops before each item of the list or object that has just started, for the caller to read it."""
        if self.takes(closing):
            return
        yield
        while self.takes(","):
            yield
        if not self.takes(closing):
            self.fail(f"Expecting ',' or '{closing}'")

    def key(self) -> object:
        if self.peek() != '"':
            self.fail("Expecting property name enclosed in double quotes")
        key = self.value()
        if not self.takes(":"):
            self.fail("Expecting ':' delimiter")
        return key

    def value(self) -> object:
        self.peek()
        try:
            value, end = self._decoder.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            # If only our part of the file has ended, the row is too long, and moving there says so.
            self._move_to(len(self._text) if error.msg.startswith("Unterminated") else error.pos)
            self.fail(error.msg.removesuffix(" at").removesuffix(" starting"))
        except RecursionError:
            raise BadFile(gettext_noop("The JSON is nested too deeply.")) from None
        except ValueError:
            template = gettext_noop("Line %(line)s has a number that is too long.")
            raise BadFile(template, line=self._line()) from None
        self._move_to(end)
        return value

    def fail(self, cause: str) -> NoReturn:
        template = gettext_noop("Line %(line)s is not valid JSON: %(cause)s, near “%(text)s”.")
        nearby = " ".join(self._text[max(0, self._at - 30) : self._at + 30].split())
        raise BadFile(template, line=self._line(), cause=cause, text=nearby)

    def _refuse_constant(self, name: str) -> NoReturn:
        self._at = next(found for found in _TOKEN.finditer(self._text, self._at) if found[0] == name).start()
        self.fail(f"{name} is not a number")

    def _move_to(self, place: int) -> None:
        if place - self._at > entries.MAX_ROW_LENGTH:
            template = gettext_noop(
                "What starts at line %(line)s is longer than %(limit)s characters. Only “rows” may be."
            )
            raise BadFile(template, line=self._line(), limit=f"{entries.MAX_ROW_LENGTH:,}")
        self._at = place
        while len(self._text) - self._at < _LOOK_AHEAD and (more := self._file.read(_PIECE_LENGTH)):
            self._first_line = self._line()
            self._text, self._at = self._text[self._at :] + more, 0

    def _line(self) -> int:
        return self._first_line + line_ends(self._text[: self._at])
