"""The list of servers, and one server's overview."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max

from conditioning_admin.models.access import ServerProfile
from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.queries.rows import server_rows
from conditioning_admin.queries.times import real_updated_at


@dataclass(frozen=True)
class LineageTotal:
    number: int
    rows: int
    newest: datetime | None


def find_servers(among: Collection[str] | None, search: str) -> list[ServerProfile]:
    """The servers whose name or id contains `search`, by name, and then those that have none.

    Names are in our database and servers in the bot's, so they are matched up in Python.
    """
    servers = Server.objects.exclude(is_dm_channel=True)
    profiles = ServerProfile.objects.all()
    if among is not None:
        servers = servers.filter(server_disc_id__in=among)
        profiles = profiles.filter(server_disc_id__in=among)
    named = {profile.server_disc_id: profile for profile in profiles}
    wanted = search.casefold()
    found = []
    for discord_id in servers.values_list("server_disc_id", flat=True):
        profile = named.get(discord_id) or ServerProfile(server_disc_id=discord_id)
        name = _folded_name(profile)
        if wanted in name or wanted in discord_id.casefold() or wanted in profile.discord_name.casefold():
            found.append(profile)
    return sorted(found, key=_named_ones_first)


def _folded_name(profile: ServerProfile) -> str:
    return (profile.display_name or profile.discord_name).casefold()


def _named_ones_first(profile: ServerProfile) -> tuple[bool, str, str]:
    name = _folded_name(profile)
    is_unnamed = not name
    return is_unnamed, name, profile.server_disc_id


def personas_by_server(discord_ids: Collection[str]) -> dict[str, list[tuple[int, str]]]:
    personas = Persona.objects.filter(server__server_disc_id__in=discord_ids).order_by("is_alter", "pk")
    found = defaultdict(list)
    for discord_id, pk, name in personas.values_list("server__server_disc_id", "pk", "persona_nickname"):
        found[discord_id].append((pk, name))
    return found


def lineage_totals(server: Server) -> dict[int, LineageTotal]:
    totals = (
        server_rows(server)
        .values_list("persona_lineage_id")
        .annotate(rows=Count("*"), newest=Max(real_updated_at()))
    )
    return {number: LineageTotal(number, rows, newest) for number, rows, newest in totals}
