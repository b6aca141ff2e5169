"""Reads what goes into the summaries, for many servers at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Exists, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import ConditioningRow, Persona, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import chunks, real_updated_at
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.ledger.models import Absence, HeldRow
from conditioning_admin.prompt.folding import fold_for_search
from conditioning_admin.prompt.rows import rows_of
from conditioning_admin.review.detection import abuses_in
from conditioning_admin.review.findings import Finding
from conditioning_admin.review.models import NEVER, KnownFinding, ServerSummary
from conditioning_admin.review.queries import curation_for, samples_of
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.queries import in_force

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
    personas = prompt_personas(server)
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

    samples = list(samples_of(ServerNames(server), prompts).values())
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


def refresh(servers: Collection[Server]) -> None:
    """Personas' names, activity, held feedback and rules."""
    serial_ids = {server.server_disc_id: server.pk for server in servers}
    persona_names = persona_names_of(serial_ids.values())
    activity = activity_of(serial_ids.values(), sql.bot_now())

    changed = []
    for summary in ServerSummary.objects.filter(server_disc_id__in=serial_ids):
        server_id = serial_ids[summary.server_disc_id]
        stored_activity = Activity(summary.recent, summary.last_activity)
        if summary.persona_names != persona_names[server_id] or stored_activity != activity[server_id]:
            summary.persona_names = persona_names[server_id]
            summary.recent, summary.last_activity = activity[server_id]
            changed.append(summary)
    ServerSummary.objects.bulk_update(changed, ["persona_names", "recent", "last_activity"])
    count_held_and_rules(serial_ids)


def rename(profile: ServerProfile) -> None:
    summary = ServerSummary.objects.filter(server_disc_id=profile.server_disc_id)
    summary.update(sort_name=sort_name_of(profile), names=names_in(profile))


def count_held_and_rules(server_disc_ids: Collection[str]) -> None:
    """In one statement, so that a count which was read earlier cannot overwrite a later one."""
    held = HeldRow.objects.filter(server_ref=OuterRef("server_ref"))
    held = held.exclude(actor_ref__in=Absence.objects.values("ref"))
    rules = Rule.objects.filter(in_force(timezone.now()), server_disc_id=OuterRef("server_disc_id"))
    counts = {
        "held": _total(held, "server_ref", Count("*")),
        "rules": _total(rules, "server_disc_id", Count("*")),
    }
    ServerSummary.objects.filter(server_disc_id__in=server_disc_ids).exclude(**counts).update(**counts)


def count_findings(summary: ServerSummary) -> None:
    findings = KnownFinding.objects.filter(summary=OuterRef("pk"), is_dismissed=False)
    ServerSummary.objects.filter(pk=summary.pk).update(
        urgency=_total(findings, "summary", Max("urgency")),
        serious=_total(findings, "summary", Count("*")),
    )


def _total(rows: QuerySet[Any], shared_column: str, aggregate: Count | Max) -> Coalesce:
    """An expression for the aggregate over all of `rows`, which is zero if there are none."""
    return Coalesce(Subquery(rows.values(shared_column).annotate(total=aggregate).values("total")), 0)


# More than one, since a server can be committed after one with a higher id.
_NEWEST_COMPARED = 20


def match_the_bot() -> None:
    """Compares every server. One that has been deleted and made again gets a fresh summary."""
    # Ours are read first, so that a server which another process lists meanwhile is not taken to be gone.
    known = dict(ServerSummary.objects.values_list("server_disc_id", "server_ref"))
    unlisted = []
    for server in listed_servers().order_by("pk"):
        if known.get(server.server_disc_id) == refs.ref_of(server):
            del known[server.server_disc_id]
        else:
            unlisted.append(server)
    for gone in chunks(known, 500):
        ServerSummary.objects.filter(server_disc_id__in=gone).delete()
    for servers in chunks(unlisted, 500):
        _add(servers)


def list_new_servers(among: Collection[str] | None) -> None:
    """Lets a page list a server before the worker has met it. It compares only the newest of `among`."""
    servers = listed_servers()
    if among is not None:
        servers = servers.filter(server_disc_id__in=among)
    newest = _refs_by_id(servers.order_by("-pk")[:_NEWEST_COMPARED])
    known = ServerSummary.objects.filter(server_disc_id__in=newest)
    if dict(known.values_list("server_disc_id", "server_ref")) != newest:
        match_the_bot()


def all_exist(summaries: Iterable[ServerSummary]) -> bool:
    known = {summary.server_disc_id: summary.server_ref for summary in summaries}
    servers = listed_servers().filter(server_disc_id__in=known)
    return known == _refs_by_id(servers)


def _refs_by_id(servers: Iterable[Server]) -> dict[str, str]:
    return {server.server_disc_id: refs.ref_of(server) for server in servers}


def summary_of(server: Server) -> ServerSummary:
    """Lists the server first, if need be."""
    summaries = ServerSummary.objects.filter(server_disc_id=server.server_disc_id)
    summary = summaries.first()
    if summary is not None and summary.server_ref == refs.ref_of(server):
        return summary
    summaries.exclude(server_ref=refs.ref_of(server)).delete()
    _add([server])
    return summaries.get()


def _add(servers: Collection[Server]) -> None:
    profiles = profiles_of([server.server_disc_id for server in servers])
    persona_names = persona_names_of([server.pk for server in servers])
    summaries = []
    for server in servers:
        summaries.append(
            ServerSummary(
                server_disc_id=server.server_disc_id,
                server_ref=refs.ref_of(server),
                sort_name=sort_name_of(profiles[server.server_disc_id]),
                names=names_in(profiles[server.server_disc_id]),
                persona_names=persona_names[server.pk],
            )
        )
    ServerSummary.objects.bulk_create(summaries, ignore_conflicts=True)
