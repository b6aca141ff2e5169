"""The JSON format, which holds every stored value exactly."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TextIO

from conditioning_admin.formats.contents import Contents
from conditioning_admin.formats.dates import write_time
from conditioning_admin.formats.entries import FIELDS, SERVER_ID, Entry, check_row_count, field_named
from conditioning_admin.formats.fields import NO_TIME
from conditioning_admin.formats.json_stream import JsonStream
from conditioning_admin.formats.problems import BadFile, gettext_noop

FORMAT = "conditioning-admin"
VERSION = 1

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=write_time).encode
_field_named = lru_cache(maxsize=256)(field_named)


def write_json(entries: Iterable[Entry], out: TextIO, server_id: str) -> None:
    head = {"format": FORMAT, "version": VERSION, SERVER_ID: server_id}
    out.write(_encode(head).removesuffix("}") + ',"rows":[')
    separator = "\n"
    for entry in entries:
        out.write(separator + _encode(dict(zip(FIELDS, entry, strict=True))))
        separator = ",\n"
    out.write("\n]}\n")


def read_json(open_file: Callable[[], TextIO], contents: Contents) -> None:
    # A first pass checks the syntax, the size and the version, which may come after the rows.
    head: dict[str, object] = {}
    for count, _ in enumerate(_rows(open_file(), head), 1):
        check_row_count(count)
    _check_head(head)
    if SERVER_ID in head:
        contents.server_ids.add(str(head[SERVER_ID]))
    ignored: set[str] = set()
    for number, row in enumerate(_rows(open_file(), {}), 1):
        if not isinstance(row, tuple):
            contents.refuse(number, gettext_noop("A row must be an object."))
            continue
        values = {_field_named(key) or key: value for key, value in row}
        if len(values) < len(row):
            [(repeated, _)] = Counter(_field_named(key) or key for key, _ in row).most_common(1)
            contents.refuse(number, gettext_noop("This row has “%(name)s” twice."), name=repeated)
            continue
        ignored.update(values.keys() - FIELDS)
        for field in ("created_at", "updated_at"):
            if values.get(field, "") is None and values.get("lineage") is not None:
                values[field] = NO_TIME
        contents.add(number, values)
    contents.note_ignored(sorted(ignored))


def _rows(file: TextIO, head: dict[str, object]) -> Iterator[object]:
    """Fills `head` with the document's other keys on the way."""
    stream = JsonStream(file)
    if stream.peek() == "[":
        return
    for key in stream.keys():  # noqa: SIM118
        if key == "rows" and stream.peek() == "[":
            head[key] = []
            yield from stream.items()
        else:
            head[key] = stream.value()
    stream.end()


def _check_head(head: dict[str, object]) -> None:
    is_ours = head.get("format", FORMAT) == FORMAT and "version" in head
    if is_ours and str(head["version"]) not in (str(VERSION), f"{VERSION}.0"):
        raise BadFile(
            gettext_noop("The file has format version %(found)s, and this dashboard reads %(known)s."),
            found=head["version"],
            known=VERSION,
        )
    if not is_ours or head.get("rows") != []:
        raise BadFile(
            gettext_noop("This JSON is not a conditioning export, which has “version” and a list of “rows”.")
        )
