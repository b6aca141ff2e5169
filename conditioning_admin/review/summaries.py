"""Reads what goes into the summaries, for many servers at a time."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Exists, Max, OuterRef, QuerySet

from conditioning_admin.bot.models_bot import ConditioningRow, Persona, Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.queries_slots import slots_of_all
from conditioning_admin.bot.queries_times import real_updated_at
from conditioning_admin.discord.names import Directory
from conditioning_admin.permissions.models import ServerProfile
from conditioning_admin.prompt.folding import fold_for_search
from conditioning_admin.prompt.rows import rows_of
from conditioning_admin.review.detection import abuses_in
from conditioning_admin.review.findings_finding import Finding
from conditioning_admin.review.models import NEVER
from conditioning_admin.review.queries_attention import curation_for, samples_of

DAY = timedelta(days=1)


class Activity(NamedTuple):
    recent: int = 0
    """Rows that were added or repeated in the last day."""
    last_at: datetime = NEVER


def listed_servers() -> QuerySet[Server]:
    """All but private chats."""
    return Server.objects.exclude(is_dm_channel=True)


def serious_findings_in(server: Server, lineages: Collection[int]) -> list[Finding]:
    """The serious findings that touch these lineages, dismissed or not.

    Of the other lineages, it reads only those that could be the far side of a loop.
    """
    personas = learners(server)
    readers = [persona for persona in personas if persona.lineage in lineages]
    prompts = slots_of_all(server, readers)

    giver_ids = set()
    for slots in prompts:
        for row in rows_of(slots.groups):
            giver_ids.add(row.persona_id)
    far_lineages = set()
    for persona in personas:
        if persona.id in giver_ids and persona.lineage not in lineages:
            far_lineages.add(persona.lineage)
    far_readers = [persona for persona in personas if persona.lineage in far_lineages]
    prompts += slots_of_all(server, far_readers)

    samples = list(samples_of(Directory(server), prompts).values())
    serious = []
    for finding in abuses_in(samples, curation_for(server, samples)):
        if finding.is_serious and finding.touches(lineages):
            serious.append(finding)
    return serious


def without_feedback(server_ids: Collection[int]) -> set[int]:
    has_rows = Exists(ConditioningRow.objects.filter(server_id=OuterRef("pk")))
    return set(Server.objects.filter(~has_rows, pk__in=server_ids).values_list("pk", flat=True))


def activity_of(server_ids: Collection[int], now: datetime) -> dict[int, Activity]:
    """By serial id. A pinned row counts at its real time, and a row dated far ahead does not count."""
    rows = ConditioningRow.objects.alias(given_at=real_updated_at()).filter(given_at__lte=now + DAY)
    found = dict.fromkeys(server_ids, Activity())

    # The test on the stored time adds nothing to the answer, but lets the bot's index skip the older rows.
    recent = rows.filter(server_id__in=server_ids, updated_at__gte=now - DAY, given_at__gte=now - DAY)
    totals = recent.values_list("server_id").annotate(rows=Count("*"), last_at=Max(real_updated_at()))
    for server_id, count, last_at in totals:
        found[server_id] = Activity(count, last_at)

    quiet_ids = [server_id for server_id in server_ids if not found[server_id].recent]
    quiet = rows.filter(server_id__in=quiet_ids)
    for server_id, last_at in quiet.values_list("server_id").annotate(last_at=Max(real_updated_at())):
        found[server_id] = Activity(recent=0, last_at=last_at)
    return found


def persona_names_of(server_ids: Collection[int]) -> dict[int, str]:
    """By each server's serial id, its personas' names as `ServerSummary.persona_names` holds them."""
    personas = Persona.objects.filter(server_id__in=server_ids).order_by("pk")
    names = defaultdict(list)
    for server_id, name in personas.values_list("server_id", "persona_nickname"):
        names[server_id].append(name)
    return {server_id: _searchable(names[server_id]) for server_id in server_ids}


def profiles_of(server_disc_ids: Collection[str]) -> dict[str, ServerProfile]:
    """Each server's profile by its Discord id, with an unsaved one for a server that has none."""
    profiles = {}
    for server_id in server_disc_ids:
        profiles[server_id] = ServerProfile(server_disc_id=server_id)
    for profile in ServerProfile.objects.filter(server_disc_id__in=server_disc_ids):
        profiles[profile.server_disc_id] = profile
    return profiles


def names_in(profile: ServerProfile) -> str:
    """The server's id and names, folded for searching, as `ServerSummary.names` holds them."""
    return _searchable([profile.server_disc_id, profile.display_name, profile.discord_name])


def sort_name_of(profile: ServerProfile) -> str:
    """Named servers come before those that have only an id."""
    name = fold_for_search(profile.display_name or profile.discord_name)
    if name:
        return f"0 {name[:100]} {profile.server_disc_id}"
    return f"1 {profile.server_disc_id}"


def _searchable(texts: list[str]) -> str:
    return "\n".join(fold_for_search(text) for text in texts if text)
