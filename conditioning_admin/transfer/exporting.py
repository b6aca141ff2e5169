"""Conditioning rows as a file."""

import io
import tempfile
from collections.abc import Iterator
from functools import cache
from typing import IO

from django.conf import settings

from conditioning_admin.bot import sql
from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.bot.models import BotUser, Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.refs import ref_of
from conditioning_admin.bot.rows import CHUNK, Rows, privacy_of, read_rows, server_rows
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.installation.secrets import digest
from conditioning_admin.prompt.pinning import is_pinned, real_time
from conditioning_admin.prompt.rows import LOCAL_PREFIX, Row
from conditioning_admin.transfer.formats.csv_file import write_csv
from conditioning_admin.transfer.formats.entries import Entry, PersonaEntry
from conditioning_admin.transfer.formats.json_file import write_json

_LENGTH = 12


def mark(*parts: object) -> str:
    return digest(*parts)[:_LENGTH]


def of_local_members() -> dict[str, str]:
    """By member id, the marks of this dashboard's accounts. Every installation has a `local:1`."""
    if settings.ATTACHED:
        return {}
    marks = {}
    for user in BotUser.objects.filter(user_disc_id__startswith=LOCAL_PREFIX):
        if is_local(user.user_disc_id):
            marks[user.user_disc_id] = mark(ref_of(user))
    return marks


def is_local(member_id: str) -> bool:
    """False for a member who came from another installation, whose id ends in `@` and their mark."""
    return member_id.startswith(LOCAL_PREFIX) and "@" not in member_id


def bot_database_mark() -> str:
    """Names the attached bot's database. Unlike its rows, this outlasts a reset or a deleted server."""
    [(cluster, name)] = sql.fetch("SELECT system_identifier, current_database() FROM pg_control_system()", [])
    return f"{cluster}/{name}"


def is_unknown_to_the_bot(action: str) -> bool:
    """As far as we know: a newer bot may have more gestures."""
    return settings.ATTACHED and action not in settings.RULES.actions


FORMATS = ("json", "csv")


def all_lineages(server: Server) -> list[Lineage]:
    """Each persona's lineage, the main one's first, and then the orphaned ones."""
    found = [Lineage.of(server, persona) for persona in prompt_personas(server)]
    others = server_rows(server).exclude(persona_lineage_id__in=[lineage.number for lineage in found])
    for number in (
        others.order_by("persona_lineage_id").values_list("persona_lineage_id", flat=True).distinct()
    ):
        found.append(Lineage(server, number))
    return found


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
            write_json(entries, text, server.server_disc_id, _personas(lineages))
    except BaseException:
        text.close()
        raise
    text.seek(0)
    return text.detach()


def _personas(lineages: list[Lineage]) -> Iterator[PersonaEntry]:
    for lineage in lineages:
        if persona := lineage.persona:
            yield PersonaEntry(persona.name, persona.lineage, persona.reward_on, persona.punish_on)


def _entries(server: Server, lineages: list[Lineage], group_filter: GroupFilter) -> Iterator[Entry]:
    """A lineage that personas share comes once, under the first of them."""
    privacy = privacy_of(server)
    member_origins = of_local_members()
    bot_database = cache(bot_database_mark)
    first_readers: dict[int, Lineage] = {}
    for lineage in lineages:
        first_readers.setdefault(lineage.number, lineage)
    for lineage in first_readers.values():
        for row in _matching_rows(lineage, group_filter):
            origin = member_origins.get(row.member_id or "")
            if is_unknown_to_the_bot(row.action):
                origin = mark(bot_database(), server.server_disc_id, row.action)
            entry = _entry(lineage, row)._replace(origin=origin)
            if row.member_id is None:
                yield entry._replace(actor_persona=row.actor_name)
            elif not privacy.allows_nicknames or row.member_id in privacy.blacklisted_ids:
                yield entry
            else:
                yield entry._replace(actor_name=row.actor_name or None)


def _entry(lineage: Lineage, row: Row) -> Entry:
    """A row as the file has it, except for its actor's name."""
    return Entry(
        persona=lineage.persona.name if lineage.persona else None,
        lineage=row.lineage,
        type=row.kind,
        action=row.action,
        reason=row.reason,
        food=row.food,
        actor_id=row.member_id,
        actor_persona=None,
        times=row.times,
        created_at=row.created_at,
        updated_at=real_time(row.updated_at),
        reason_normalized=row.normalized,
        pinned=is_pinned(row.updated_at),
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
