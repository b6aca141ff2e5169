"""Keeps a summary for each of the bot's servers, and fills in its names and figures, many at a time."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import ConditioningRow, Persona, Server
from conditioning_admin.bot.rows import chunks, delete_among, real_updated_at
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.ledger.models import Absence, HeldRow
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.prompt.folding import fold_for_search
from conditioning_admin.prompt.rows import grouped
from conditioning_admin.review.models import NEVER, KnownFinding, ServerSummary
from conditioning_admin.rules.models import OptOut, Rule
from conditioning_admin.rules.queries import in_force

DAY = timedelta(days=1)
# More than one, since a server can be committed after one with a higher id.
_NEWEST_COMPARED = 20


def listed_servers() -> QuerySet[Server]:
    """All but private chats."""
    return Server.objects.exclude(is_dm_channel=True)


def servers_of(summaries: Collection[ServerSummary]) -> dict[int, Server]:
    """By the summary's id. A server that the bot has deleted, or has made again since, is left out."""
    summary_ids = {(summary.server_disc_id, summary.server_ref): summary.pk for summary in summaries}
    found = {}
    for server in listed_servers().filter(server_disc_id__in=[one.server_disc_id for one in summaries]):
        if summary_id := summary_ids.get((server.server_disc_id, refs.ref_of(server))):
            found[summary_id] = server
    return found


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
    delete_among(ServerSummary.objects.all(), known, "server_disc_id")
    for servers in chunks(unlisted, 500):
        _add(servers)


def list_new_servers(among: Collection[str] | None) -> None:
    """Lets a page list a server before the worker has met it. It compares only the newest of `among`."""
    servers = listed_servers()
    if among is not None:
        servers = servers.filter(server_disc_id__in=among)
    newest = {one.server_disc_id: refs.ref_of(one) for one in servers.order_by("-pk")[:_NEWEST_COMPARED]}
    known = ServerSummary.objects.filter(server_disc_id__in=newest)
    if dict(known.values_list("server_disc_id", "server_ref")) != newest:
        match_the_bot()


def summary_of(server: Server) -> ServerSummary:
    """Lists the server first, if need be."""
    summaries = ServerSummary.objects.filter(server_disc_id=server.server_disc_id)
    if summary := summaries.filter(server_ref=refs.ref_of(server)).first():
        return summary
    summaries.exclude(server_ref=refs.ref_of(server)).delete()
    _add([server])
    return summaries.get()


def _add(servers: Collection[Server]) -> None:
    profiles = ServerProfile.of_each([server.server_disc_id for server in servers])
    persona_names = _persona_names([server.pk for server in servers])
    summaries = []
    for server in servers:
        summary = ServerSummary(server_disc_id=server.server_disc_id, server_ref=refs.ref_of(server))
        summary.sort_name, summary.names = _sort_name_and_names(profiles[server.server_disc_id])
        summary.persona_names = persona_names[server.pk]
        summaries.append(summary)
    ServerSummary.objects.bulk_create(summaries, ignore_conflicts=True)


def refresh_name(server_disc_id: str) -> None:
    sort_name, names = _sort_name_and_names(ServerProfile.of(server_disc_id))
    ServerSummary.objects.filter(server_disc_id=server_disc_id).update(sort_name=sort_name, names=names)


def _sort_name_and_names(profile: ServerProfile) -> tuple[str, str]:
    """As a summary holds them. Named servers come before those that have only an id."""
    names = _searchable([profile.server_disc_id, profile.display_name, profile.discord_name])
    if name := fold_for_search(profile.display_name or profile.discord_name):
        return f"0 {name[:100]} {profile.server_disc_id}", names
    return f"1 {profile.server_disc_id}", names


def _persona_names(server_ids: Collection[int]) -> dict[int, str]:
    """By each server's serial id, its personas' names as `ServerSummary.persona_names` holds them."""
    personas = Persona.objects.filter(server_id__in=server_ids).order_by("pk")
    names = grouped(personas.values_list("server_id", "persona_nickname"))
    return {server_id: _searchable(names[server_id]) for server_id in server_ids}


def _searchable(texts: list[str]) -> str:
    return "\n".join(fold_for_search(text) for text in texts if text)


def refresh_figures(servers: Collection[Server]) -> None:
    """Personas' names, activity, held feedback and rules."""
    serial_ids = {server.server_disc_id: server.pk for server in servers}
    persona_names = _persona_names(serial_ids.values())
    activity = _activity(serial_ids.values())
    summaries = ServerSummary.objects.filter(server_disc_id__in=serial_ids)
    changed = []
    for summary in summaries:
        server_id = serial_ids[summary.server_disc_id]
        current = (persona_names[server_id], *activity[server_id])
        if (summary.persona_names, summary.recent, summary.last_activity) != current:
            summary.persona_names, summary.recent, summary.last_activity = current
            changed.append(summary)
    ServerSummary.objects.bulk_update(changed, ["persona_names", "recent", "last_activity"])

    # In one statement, so that a count which was read earlier cannot overwrite a later one.
    held = HeldRow.objects.filter(server_ref=OuterRef("server_ref"))
    held = held.exclude(actor_ref__in=Absence.objects.values("ref"))
    counts = {"held": _total(held, "server_ref", Count("*")), "rules": rule_count()}
    summaries.exclude(**counts).update(**counts)


def rule_count() -> Coalesce:
    """An expression for the rules in force on a summary's server, the operator's included."""
    covering = Q(server_disc_id=OuterRef("server_disc_id")) | Q(server_disc_id=ALL_SERVERS)
    opted_out = OptOut.objects.filter(server_disc_id=OuterRef(OuterRef("server_disc_id"))).values("rule")
    rules = Rule.objects.filter(in_force(timezone.now()), covering).exclude(pk__in=opted_out)
    return _total(rules, "is_on", Count("*"))


def _activity(server_ids: Collection[int]) -> dict[int, tuple[int, datetime]]:
    """By serial id, how many rows were given in the last day, and when the last of all was.

    A pinned row counts at its real time, and a row dated far ahead does not count.
    """
    now = sql.bot_now()
    rows = ConditioningRow.objects.alias(given_at=real_updated_at()).filter(given_at__lte=now + DAY)
    # The test on the stored time adds nothing to the answer, but lets the bot's index skip the older rows.
    recent = rows.filter(server_id__in=server_ids, updated_at__gte=now - DAY, given_at__gte=now - DAY)
    totals = recent.values_list("server_id").annotate(rows=Count("*"), last_at=Max(real_updated_at()))
    found = {server_id: (count, last_at) for server_id, count, last_at in totals}

    quiet = rows.filter(server_id__in=set(server_ids) - found.keys())
    for server_id, last_at in quiet.values_list("server_id").annotate(last_at=Max(real_updated_at())):
        found[server_id] = (0, last_at)
    return dict.fromkeys(server_ids, (0, NEVER)) | found


def count_findings(summary: ServerSummary) -> None:
    findings = KnownFinding.objects.filter(summary=OuterRef("pk"), is_dismissed=False)
    ServerSummary.objects.filter(pk=summary.pk).update(
        urgency=_total(findings, "summary", Max("urgency")),
        serious=_total(findings, "summary", Count("*")),
    )


def _total(rows: QuerySet[Any], shared_column: str, aggregate: Count | Max) -> Coalesce:
    """An expression for the aggregate over all of `rows`, which is zero if there are none."""
    return Coalesce(Subquery(rows.values(shared_column).annotate(total=aggregate).values("total")), 0)
