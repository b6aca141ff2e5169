"""Probes of the bot's table, and what they have seen. Each is one statement, however many servers it has."""

import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db import connections
from django.db.models import Count, Max, Min, Q
from django.utils import timezone

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import BotTimeField, ConditioningRow, Persona, Server
from conditioning_admin.bot.rows import among
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.installation.status import Progress
from conditioning_admin.ledger import pins
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.prompt.pinning import CHOSEN_FROM
from conditioning_admin.prompt.rows import UNDATED, Row, last_given
from conditioning_admin.rules.kinds import instant_of
from conditioning_admin.rules.models import Rule, SeenRow

CLOCK_CHANGE = timedelta(hours=3)
"""More than any zone's clocks are ever put back by."""
# A process that takes over reads this much again, and finds that it has been dealt with.
STORE_WATERMARK_EVERY = timedelta(minutes=30)

paused = threading.Lock()
"""A probe holds this while its rules act. Threads share one core, and a rule matters more than history."""

_LINEAGES = """
    SELECT DISTINCT servers.server_disc_id, personas.server_id, personas.persona_lineage_id
    FROM servers JOIN personas ON personas.server_id = servers.server_id
"""
_OR_ALL = "(%s AND is_dm_channel IS NOT TRUE) OR"
_IN_WINDOW = """
    history.server_id = lineage.server_id AND history.persona_lineage_id = lineage.persona_lineage_id
    AND history.updated_at >= %s AND history.updated_at < %s
"""
# The bot's indexes lead with server and lineage, so each lineage needs a probe of its own. OFFSET 0 keeps
# PostgreSQL from scanning the table instead, and CROSS JOIN does the same for SQLite.
_RECENT_ROWS = {
    "postgresql": f"""
        SELECT lineage.server_disc_id, recent.*
        FROM ({_LINEAGES} WHERE {_OR_ALL} server_disc_id = ANY(%s)) AS lineage
        CROSS JOIN LATERAL (SELECT conditioning_id, persona_lineage_id, count, updated_at
                            FROM conditioning_history AS history WHERE {_IN_WINDOW} OFFSET 0) AS recent
    """,
    "sqlite": f"""
        SELECT lineage.server_disc_id, conditioning_id, history.persona_lineage_id, count, history.updated_at
        FROM ({_LINEAGES} WHERE {_OR_ALL} server_disc_id IN (SELECT value FROM json_each(%s))) AS lineage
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
    vendor = connections[settings.BOT_ALIAS].vendor
    listed = list(server_disc_ids)
    servers = json.dumps(listed) if vendor == "sqlite" else listed
    window = _window(since, now, until=CHOSEN_FROM)
    found = sql.execute(_RECENT_ROWS[vendor], [ALL_SERVERS in listed, servers, *window])
    return list(map(Sighting._make, found))


def active_lineages(since: datetime, now: datetime) -> list[tuple[str, int]]:
    """The server's Discord id and the number of every lineage that has been given something since then."""
    return sql.execute(_ACTIVE_LINEAGES, _window(since, now, until=now + CLOCK_CHANGE))


def _window(since: datetime, now: datetime, until: datetime) -> list[Any]:
    """Bounds for `updated_at` as it is stored. They leave out rows that are dated ahead or have no time."""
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
    listed = Server.objects.filter(server_disc_id__in=server_disc_ids)
    servers = dict(listed.values_list("pk", "server_disc_id"))
    sizes = (
        ConditioningRow.objects.filter(server_id__in=servers)
        .values_list("server_id", "persona_lineage_id")
        .annotate(
            rows=Count("*"),
            pinned=Count("updated_at", filter=Q(updated_at__gte=CHOSEN_FROM)),
            newest=Max("updated_at", filter=Q(updated_at__lt=CHOSEN_FROM)),
        )
    )
    switches = ("config__reward_conditioning_enabled", "config__punish_conditioning_enabled")
    columns = ("server_id", "persona_lineage_id", "pk", "persona_nickname", *switches)
    personas = Persona.objects.filter(server_id__in=servers).order_by("pk").values_list(*columns)
    facts: dict[tuple[int, int], list[object]] = defaultdict(list)
    for server_id, lineage, *values in [*sizes, *personas]:
        facts[server_id, lineage] += values

    outlines: dict[str, dict[str, str]] = {server_disc_id: {} for server_disc_id in server_disc_ids}
    for (server_id, lineage), known in facts.items():
        text = json.dumps(known, default=str)
        outlines[servers[server_id]][str(lineage)] = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    return outlines


class Watermark(Progress):
    """The time up to which one kind of probe has read."""

    def __init__(self, name: str, overlap: timedelta) -> None:
        super().__init__(name, STORE_WATERMARK_EVERY)
        # A row is dated when its transaction begins, so it can appear after later ones.
        self._overlap = overlap
        self.moved_at: datetime | None = None
        """When this process last finished such a probe."""

    def start(self, now: datetime) -> datetime:
        """Where the next probe begins. The very first goes back to the oldest rule."""
        reached = self.reached()
        if reached is None:
            reached = Rule.objects.filter(is_on=True).aggregate(oldest=Min("since"))["oldest"] or now
        return min(reached, now) - self._overlap

    def move_to(self, now: datetime) -> None:
        super().move_to(now)
        self.moved_at = timezone.now()

    def clear(self) -> None:
        if self.stored():
            Checkpoint.objects.filter(name=self.name).delete()


EACH_SECOND = Watermark("probed", timedelta(seconds=10))
EACH_MINUTE = Watermark("probed again", timedelta(minutes=5))
OTHER_SERVERS = Watermark("probed the others", timedelta(seconds=10))


def digest_of(server: Server, row: Row) -> str:
    return Sighting(server.server_disc_id, row.id, row.lineage, row.times, row.updated_at or UNDATED).digest


def unseen(digests: Iterable[str]) -> set[str]:
    wanted = set(digests)
    return wanted - set(among(SeenRow.objects.values_list("pk", flat=True), wanted))


def unseen_rows(server: Server, rows: Iterable[Row]) -> list[Row]:
    by_digest = {digest_of(server, row): row for row in rows}
    return [by_digest[digest] for digest in unseen(by_digest)]


def mark_seen(digests: Iterable[str]) -> set[str]:
    """Returns those that nobody had marked yet. Call it in a transaction."""
    new, now = unseen(digests), timezone.now()
    SeenRow.objects.bulk_create([SeenRow(digest, now) for digest in new], batch_size=2000)
    return new


def repair_pins(server: Server) -> None:
    """Dates a pinned row ahead again after a repeat, but only once the rules have seen that repeat."""
    pins.keep_pins(server, lambda row: not yet_to_be_judged(server, [row]), EACH_SECOND.reached())


def yet_to_be_judged(server: Server, rows: Iterable[Row]) -> list[Row]:
    """Those that a probe is going to find."""
    now = sql.bot_now()
    start = EACH_MINUTE.start(now)
    recent = [row for row in rows if start - CLOCK_CHANGE < last_given(row) < CHOSEN_FROM]
    return unseen_rows(server, [row for row in recent if instant_of(last_given(row), now) >= start])
