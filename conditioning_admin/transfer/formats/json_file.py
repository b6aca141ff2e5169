"""The JSON format, which holds every stored value exactly."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TextIO

from conditioning_admin.prompt.wording import gettext_noop
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.dates import write_time
from conditioning_admin.transfer.formats.entries import (
    FIELDS,
    OPTIONAL_FIELDS,
    SERVER_ID,
    Entry,
    PersonaEntry,
    check_row_count,
    field_named,
)
from conditioning_admin.transfer.formats.fields import NO_TIME, read_persona
from conditioning_admin.transfer.formats.formats_json_stream import JsonStream
from conditioning_admin.transfer.formats.formats_problems import BadFile, BadValue, Problem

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
