"""The worker's looks at the bot's table. A probe is one statement, however many servers it covers."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db import connections
from django.db.models import Count, Max, Q

from conditioning_admin.bot.models_bot import ConditioningRow, Persona, Server
from conditioning_admin.bot.models_fields import BotTimeField
from conditioning_admin.prompt.pinning import PINNED_FROM

CLOCK_CHANGE = timedelta(hours=3)
"""More than any zone's clocks are ever put back by."""

_LINEAGES = """
    SELECT DISTINCT servers.server_disc_id, personas.server_id, personas.persona_lineage_id
    FROM servers JOIN personas ON personas.server_id = servers.server_id
"""
_IN_WINDOW = """
    history.server_id = lineage.server_id AND history.persona_lineage_id = lineage.persona_lineage_id
    AND history.updated_at >= %s AND history.updated_at < %s
"""
# The bot's indexes lead with server and lineage, so each lineage needs a probe of its own. OFFSET 0 keeps
# PostgreSQL from scanning the table instead, and CROSS JOIN does the same for SQLite.
_RECENT_ROWS = {
    "postgresql": f"""
        SELECT lineage.server_disc_id, recent.*
        FROM ({_LINEAGES} WHERE servers.server_disc_id = ANY(%s)) AS lineage
        CROSS JOIN LATERAL (SELECT conditioning_id, persona_lineage_id, count, updated_at
                            FROM conditioning_history AS history WHERE {_IN_WINDOW} OFFSET 0) AS recent
    """,
    "sqlite": f"""
        SELECT lineage.server_disc_id, conditioning_id, history.persona_lineage_id, count, history.updated_at
        FROM ({_LINEAGES} WHERE servers.server_disc_id IN (SELECT value FROM json_each(%s))) AS lineage
        CROSS JOIN conditioning_history AS history WHERE {_IN_WINDOW}
    """,
}
_ACTIVE_LINEAGES = f"""
    SELECT lineage.server_disc_id, lineage.persona_lineage_id FROM ({_LINEAGES}) AS lineage
    WHERE (SELECT 1 FROM conditioning_history AS history WHERE {_IN_WINDOW} LIMIT 1) IS NOT NULL
"""


class Sighting(NamedTuple):
    """One version of a row. A repeat makes another."""

    server_disc_id: str
    row_id: int | None
    lineage: int
    times: int
    updated_at: datetime

    @property
    def digest(self) -> str:
        # With the time as stored, since a reset of the bot gives the same id to another row.
        stored_time = self.updated_at.replace(tzinfo=None).isoformat()
        version = f"{self.server_disc_id} {self.row_id} {self.times} {stored_time}"
        return hashlib.blake2b(version.encode(), digest_size=16).hexdigest()


def recent_rows(server_disc_ids: Collection[str], since: datetime, now: datetime) -> list[Sighting]:
    """The rows that these servers' personas have been given since then, and possibly some older ones."""
    connection = connections[settings.BOT_ALIAS]
    listed = list(server_disc_ids)
    servers = json.dumps(listed) if connection.vendor == "sqlite" else listed
    with connection.cursor() as cursor:
        cursor.execute(_RECENT_ROWS[connection.vendor], [servers, *_window(since, now, until=PINNED_FROM)])
        return list(map(Sighting._make, cursor.fetchall()))


def active_lineages(since: datetime, now: datetime) -> list[tuple[str, int]]:
    """The server's Discord id and the number of every lineage that has been given something since then."""
    with connections[settings.BOT_ALIAS].cursor() as cursor:
        cursor.execute(_ACTIVE_LINEAGES, _window(since, now, until=now + CLOCK_CHANGE))
        return list(cursor.fetchall())


def _window(since: datetime, now: datetime, until: datetime) -> list[Any]:
    """Bounds for `updated_at` as it is stored. They leave out pinned rows and rows with no time."""
    connection = connections[settings.BOT_ALIAS]
    connection.ensure_connection()
    # The bot's times are local. If the clocks have been put back since, later rows have earlier times.
    offset_then = since.astimezone(connection.timezone).utcoffset() or timedelta()
    offset_after = min(now, since + CLOCK_CHANGE).astimezone(connection.timezone).utcoffset() or timedelta()
    if offset_after < offset_then:
        since -= offset_then - offset_after
    field = BotTimeField()
    return [field.get_db_prep_value(since, connection), field.get_db_prep_value(until, connection)]


def lineage_outlines(server_disc_ids: Collection[str]) -> dict[str, dict[str, str]]:
    """By server and lineage, a digest that changes with a deletion, a lost pin, a rename or a switch.

    The rows are counted from the bot's index on time, so this reads none of them.
    """
    servers = dict(
        Server.objects.filter(server_disc_id__in=server_disc_ids).values_list("pk", "server_disc_id")
    )
    sizes = (
        ConditioningRow.objects.filter(server_id__in=servers)
        .values_list("server_id", "persona_lineage_id")
        .annotate(
            rows=Count("*"),
            pinned=Count("updated_at", filter=Q(updated_at__gte=PINNED_FROM)),
            newest=Max("updated_at", filter=Q(updated_at__lt=PINNED_FROM)),
        )
    )
    personas = (
        Persona.objects.filter(server_id__in=servers)
        .order_by("pk")
        .values_list(
            "server_id",
            "persona_lineage_id",
            "pk",
            "persona_nickname",
            "config__reward_conditioning_enabled",
            "config__punish_conditioning_enabled",
        )
    )
    facts: dict[tuple[int, int], list[object]] = defaultdict(list)
    for server_id, lineage, *values in [*sizes, *personas]:
        facts[server_id, lineage] += values

    outlines: dict[str, dict[str, str]] = {server_disc_id: {} for server_disc_id in server_disc_ids}
    for (server_id, lineage), known in facts.items():
        text = json.dumps(known, default=str)
        server_disc_id = servers[server_id]
        outlines[server_disc_id][str(lineage)] = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    return outlines
