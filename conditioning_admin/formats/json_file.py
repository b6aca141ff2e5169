"""The JSON format, which holds every stored value exactly."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, TextIO

from conditioning_admin.formats.contents import Contents
from conditioning_admin.formats.dates import write_time
from conditioning_admin.formats.entries import FIELDS, SERVER_ID, Entry, check_row_count, field_named
from conditioning_admin.formats.fields import NO_TIME
from conditioning_admin.formats.problems import BadFile, gettext_noop

FORMAT = "conditioning-admin"
VERSION = 1

_PIECE = 1 << 20
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=write_time).encode
_field_named = lru_cache(maxsize=256)(field_named)


class _Object(NamedTuple):
    """A third the size of a dictionary, because rows share their keys and many of their values."""

    keys: tuple[str, ...]
    values: tuple[object, ...]


def write_json(entries: Iterable[Entry], out: TextIO, server_id: str) -> None:
    head = {"format": FORMAT, "version": VERSION, SERVER_ID: server_id}
    out.write(_encode(head).removesuffix("}") + ',"rows":[')
    separator = "\n"
    for entry in entries:
        out.write(separator + _encode(dict(zip(FIELDS, entry, strict=True))))
        separator = ",\n"
    out.write("\n]}\n")


def read_json(file: TextIO, contents: Contents) -> None:
    document = _parse(file)
    head = dict(zip(*document, strict=True)) if isinstance(document, _Object) else {}
    rows = _rows_of(head)
    if SERVER_ID in head:
        contents.server_ids.add(str(head[SERVER_ID]))
    check_row_count(len(rows))
    ignored: set[str] = set()
    rows.reverse()
    for number in range(1, len(rows) + 1):
        row = rows.pop()  # Frees each row as its entry is made.
        if not isinstance(row, _Object):
            contents.refuse(number, gettext_noop("A row must be an object."))
            continue
        names = [_field_named(key) or key for key in row.keys]
        values = dict(zip(names, row.values, strict=True))
        if len(values) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            contents.refuse(number, gettext_noop("This row has “%(name)s” twice."), name=repeated)
            continue
        ignored.update(values.keys() - FIELDS)
        for field in ("created_at", "updated_at"):
            if values.get(field, "") is None and values.get("lineage") is not None:
                values[field] = NO_TIME
        contents.add(number, values)
    contents.note_ignored(sorted(ignored))


def _parse(file: TextIO) -> object:
    shared: dict[object, Any] = {}

    def compact(pairs: list[tuple[str, object]]) -> _Object:
        keys = tuple([key for key, _ in pairs])
        values = [shared.setdefault(value, value) if type(value) is str else value for _, value in pairs]
        return _Object(shared.setdefault(keys, keys), tuple(values))

    # Python stores text at the width of its widest character, so one emoji would quadruple the file.
    pieces = iter(lambda: file.read(_PIECE), "")
    text = "".join(_NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], piece) for piece in pieces)
    try:
        return json.loads(text, object_pairs_hook=compact)
    except json.JSONDecodeError as error:
        raise BadFile(
            gettext_noop("Line %(line)s is not valid JSON: %(cause)s."),
            line=error.lineno,
            cause=error.msg.removesuffix(" at").removesuffix(" starting"),
        ) from None
    except (RecursionError, ValueError):
        raise BadFile(gettext_noop("The JSON is nested too deeply, or has an endless number.")) from None


def _rows_of(head: dict[str, object]) -> list[object]:
    if head.get("format", FORMAT) == FORMAT and str(head.get("version", VERSION)) not in ("1", "1.0"):
        raise BadFile(
            gettext_noop("The file has format version %(found)s, and this dashboard reads %(known)s."),
            found=head["version"],
            known=VERSION,
        )
    rows = head.get("rows")
    if head.get("format", FORMAT) != FORMAT or "version" not in head or not isinstance(rows, list):
        raise BadFile(
            gettext_noop("This JSON is not a conditioning export, which has “version” and a list of “rows”.")
        )
    return rows
