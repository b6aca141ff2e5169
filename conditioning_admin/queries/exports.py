"""Conditioning rows as a file."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

from conditioning_admin.formats.csv_file import write_csv
from conditioning_admin.formats.entries import Entry
from conditioning_admin.formats.json_file import write_json
from conditioning_admin.models.bot import Server
from conditioning_admin.queries.filters import GroupFilter
from conditioning_admin.queries.personas import Lineage, learners
from conditioning_admin.queries.ranking import Rows
from conditioning_admin.queries.rows import CHUNK, server_rows
from conditioning_admin.queries.slots import slots_of

WRITERS = {"json": write_json, "csv": write_csv}

# In the order of `Entry`'s fields, after the persona.
_COLUMNS = (
    "persona_lineage_id",
    "conditioning_type",
    "action_key",
    "reason_text",
    "action_text",
    "user__user_disc_id",
    "actor_persona__persona_nickname",
    "count",
    "created_at",
    "updated_at",
    "reason_normalized",
)


def all_lineages(server: Server) -> list[Lineage]:
    """Each once, under the first persona that reads it, and then the orphaned ones."""
    found: dict[int, Lineage] = {}
    for learner in learners(server):
        found.setdefault(learner.lineage, Lineage.of(server, learner))
    others = server_rows(server).exclude(persona_lineage_id__in=found).order_by("persona_lineage_id")
    orphaned = others.values_list("persona_lineage_id", flat=True).distinct()
    return [*found.values(), *(Lineage(server, number) for number in orphaned)]


def export_file(
    server: Server, lineages: Iterable[Lineage], file_format: str, group_filter: GroupFilter | None = None
) -> IO[bytes]:
    """A temporary file: a slow reader then holds no connection, and a failure cannot cut a download short."""
    entries = chain.from_iterable(_entries(lineage, group_filter or GroupFilter()) for lineage in lineages)
    text = io.TextIOWrapper(tempfile.TemporaryFile(), encoding="utf-8", newline="")  # noqa: SIM115
    try:
        WRITERS[file_format](entries, text, server.server_disc_id)
    except BaseException:
        text.close()
        raise
    text.seek(0)
    return text.detach()


def _entries(lineage: Lineage, group_filter: GroupFilter) -> Iterator[Entry]:
    rows, keys = lineage.rows, None
    if group_filter.narrows:
        slots = slots_of(lineage)
        rows = group_filter.rows(lineage, slots)
        if group_filter.needs_totals:
            keys = set(group_filter.keys(lineage, slots))
    name = lineage.learner.name if lineage.learner else None
    for values in _in_id_order(rows):
        entry = Entry(name, *values)
        if keys is None or (lineage.number, entry.type, entry.action, entry.reason_normalized) in keys:
            yield entry


def _in_id_order(rows: Rows) -> Iterator[tuple[Any, ...]]:
    """Ids break ties in time, and an import gives out new ones in the file's order."""
    ordered = rest = rows.order_by("pk").values_list("pk", *_COLUMNS)
    while batch := list(rest[:CHUNK]):
        yield from (values[1:] for values in batch)
        if len(batch) < CHUNK:
            return
        rest = ordered.filter(pk__gt=batch[-1][0])
