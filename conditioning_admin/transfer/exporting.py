"""Conditioning rows as a file."""

import io
import tempfile
from collections.abc import Iterator
from functools import cache
from typing import IO

from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, orphaned_lineages, prompt_personas
from conditioning_admin.bot.rows import CHUNK, Rows, privacy_of, read_rows
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.prompt.pinning import is_pinned, real_time
from conditioning_admin.prompt.rows import Row
from conditioning_admin.transfer import origins
from conditioning_admin.transfer.formats.csv_file import write_csv
from conditioning_admin.transfer.formats.entries import Entry, PersonaEntry
from conditioning_admin.transfer.formats.json_file import write_json

FORMATS = ("json", "csv")


def all_lineages(server: Server) -> list[Lineage]:
    """Each persona's lineage, the main one's first, and then the orphaned ones."""
    personas = prompt_personas(server)
    return [Lineage.of(server, persona) for persona in personas] + orphaned_lineages(server, personas)


def export_file(
    server: Server, lineages: list[Lineage], file_format: str, group_filter: GroupFilter | None = None
) -> IO[bytes]:
    """Writes the whole export to a temporary file, and returns that file, open at its start.

    A slow download then holds no database connection, and a failed query cannot cut it short.
    """
    entries = _entries(server, lineages, group_filter or GroupFilter())
    text = io.TextIOWrapper(tempfile.TemporaryFile(), encoding="utf-8", newline="")  # noqa: SIM115
    try:
        if file_format == "csv":
            write_csv(entries, text, server.server_disc_id)
        else:
            personas = [lineage.persona for lineage in lineages if lineage.persona]
            listed = [PersonaEntry(one.name, one.lineage, one.reward_on, one.punish_on) for one in personas]
            write_json(entries, text, server.server_disc_id, listed)
    except BaseException:
        text.close()
        raise
    text.seek(0)
    return text.detach()


def _entries(server: Server, lineages: list[Lineage], group_filter: GroupFilter) -> Iterator[Entry]:
    """A lineage that personas share comes once, under the first of them."""
    privacy = privacy_of(server)
    member_origins = origins.marks_of_local_members()
    bot_database = cache(origins.bot_database_name)
    first_readers: dict[int, Lineage] = {}
    for lineage in lineages:
        first_readers.setdefault(lineage.number, lineage)
    for lineage in first_readers.values():
        for row in _matching_rows(lineage, group_filter):
            origin = member_origins.get(row.member_id or "")
            if origins.is_unknown_to_the_bot(row.action):
                origin = origins.mark(bot_database(), server.server_disc_id, row.action)
            is_member = row.member_id is not None
            is_named = is_member and privacy.allows_nicknames and row.member_id not in privacy.blacklisted_ids
            yield Entry(
                persona=lineage.persona.name if lineage.persona else None,
                lineage=row.lineage,
                type=row.kind,
                action=row.action,
                reason=row.reason,
                food=row.food,
                actor_id=row.member_id,
                actor_persona=None if is_member else row.actor_name,
                times=row.times,
                created_at=row.created_at,
                updated_at=real_time(row.updated_at),
                reason_normalized=row.normalized,
                actor_name=row.actor_name if is_named and row.actor_name else None,
                pinned=is_pinned(row.updated_at),
                origin=origin,
            )


def _matching_rows(lineage: Lineage, group_filter: GroupFilter) -> Iterator[Row]:
    if not group_filter.narrows:
        return _in_id_order(lineage.rows)
    slots = slots_of(lineage)
    rows = _in_id_order(group_filter.rows(lineage, slots))
    if not group_filter.needs_totals:
        return rows
    keys = set(group_filter.keys(lineage, slots))
    return (row for row in rows if row.group_key in keys)


def _in_id_order(rows: Rows) -> Iterator[Row]:
    """Reads the rows in batches, lowest id first.

    Ids break ties in time, and an import gives out new ones in the file's order, so this keeps the prompt.
    """
    ordered = rows.order_by("pk")
    batch = read_rows(ordered[:CHUNK])
    yield from batch
    while len(batch) == CHUNK:
        batch = read_rows(ordered.filter(pk__gt=batch[-1].id)[:CHUNK])
        yield from batch
