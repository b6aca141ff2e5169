"""The list of servers and the queue of serious findings, read from the summaries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from conditioning_admin.accounts.sharing import unattended
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.bot.personas import names_by_lineage, personas_by_server
from conditioning_admin.bot.rows import Actor, any_of, read_rows
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.discord.names import Person, ServerNames, people, want_server_names
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.pages.cards import Giver, giver_of
from conditioning_admin.pages.forms import ActorField, SearchForm, cleaned, one_value
from conditioning_admin.pages.responses import menu, page_number, set_cookie
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.folding import fold_for_search
from conditioning_admin.prompt.rows import Row
from conditioning_admin.review import following
from conditioning_admin.review.findings import CONCERNS, Concern
from conditioning_admin.review.models import ORDERS, FindingGiver, KnownFinding, ServerSummary
from conditioning_admin.review.summaries import list_new_servers, match_the_bot, servers_of

Among = Collection[str] | None
"""The Discord ids of the servers that the reader may open, or None for all."""

SERVERS_PER_PAGE = 50
FINDINGS_PER_PAGE = 25
MOST_REPEAT_GIVERS = 5
_PERSONAS_SHOWN = 3
_INTRODUCED = "conditioning_admin_introduced"
_INTRODUCED_FOR_SECONDS = 365 * 86400
_REVERSED = "-"
_CONDITIONS = {
    "": Q(),
    "serious": Q(serious__gt=0),
    "held": Q(held__gt=0),
    "recent": Q(recent__gt=0),
    "no_rules": Q(rules=0, summarised_at__isnull=False),
}
_SHOWN = {
    "": _("All servers"),
    "serious": _("With serious findings"),
    "held": _("With held feedback"),
    "recent": _("Active in the last day"),
    "no_rules": _("Without rules"),
}
_COLUMNS = {
    "name": _("Server"),
    "serious": _("Serious findings"),
    "held": _("Held"),
    "recent": _("Last day"),
    "activity": _("Last activity"),
    "rules": _("Rules"),
}
_SORTS = [*ORDERS, *[_REVERSED + order for order in ORDERS]]


class _ServerFilterForm(SearchForm):
    show = forms.ChoiceField(required=False, choices=list(_SHOWN.items()))
    sort = forms.ChoiceField(required=False, choices=[(sort, sort) for sort in _SORTS])


@dataclass(frozen=True)
class _Column:
    label: str
    next_sort: str
    """What a press on its heading asks for."""
    direction: str = ""
    """For `aria-sort`, if the list is sorted by this column."""


@dataclass(frozen=True)
class ServerLine:
    summary: ServerSummary
    profile: ServerProfile
    personas: list[tuple[int, str]]
    """The id and name of the first few. Those that the search found come first."""
    other_personas: int
    worst: str
    """The title of its most urgent finding, if it has any."""


def servers(request: Request) -> HttpResponse:
    chosen = cleaned(_ServerFilterForm(request.GET))
    among = access.server_ids(request)
    following.pass_on_what_was_done_by(request.user, among)
    list_new_servers(among)
    found = matching(among, chosen["q"], chosen["show"], chosen["sort"])
    if "start" in request.GET:
        first_two = list(found.values_list("server_disc_id", flat=True)[:2])
        return redirect("server", first_two[0]) if len(first_two) == 1 else redirect("servers")
    page = Paginator(found, SERVERS_PER_PAGE).get_page(page_number(request))
    if len(servers_of(page)) < len(page):  # The bot has just deleted one.
        match_the_bot()
        page = Paginator(found, SERVERS_PER_PAGE).get_page(page_number(request))
    lines = _server_lines(list(page), chosen["q"])
    want_server_names(line.profile.server_disc_id for line in lines)
    context = _standing(among) | {
        "page": page,
        "servers": lines,
        "search": chosen["q"],
        "is_filtered": bool(chosen["q"] or chosen["show"]),
        "sort": chosen["sort"],
        "columns": [_column(name, chosen["sort"]) for name in _COLUMNS],
        "menu": menu("show", "", _SHOWN, chosen),
        "uses_discord": access.DISCORD_SIGN_IN in request.session,
        "first_visit": _INTRODUCED not in request.COOKIES,
    }
    if request.user.is_superuser:
        context["unattended"] = unattended()
    response = render(request, "review/servers.html", context)
    set_cookie(response, _INTRODUCED, "1", _INTRODUCED_FOR_SECONDS)
    return response


def matching(among: Among, search: str = "", show: str = "", sort: str = "") -> QuerySet[ServerSummary]:
    order = ORDERS[sort.removeprefix(_REVERSED) or "urgent"]
    found = ServerSummary.objects.filter(_CONDITIONS[show]).order_by(*order)
    if among is not None:
        found = found.filter(server_disc_id__in=among)
    if folded := fold_for_search(search):
        found = found.filter(Q(names__contains=folded) | Q(persona_names__contains=folded))
    return found.reverse() if sort.startswith(_REVERSED) else found


def _server_lines(listed: Sequence[ServerSummary], search: str) -> list[ServerLine]:
    server_ids = [summary.server_disc_id for summary in listed]
    profiles = ServerProfile.of_each(server_ids)
    personas = personas_by_server(server_ids)
    serious = KnownFinding.objects.filter(is_dismissed=False, summary__in=listed).order_by("urgency")
    worst = dict(serious.values_list("summary", "concern"))  # The last of each summary's stays.

    wanted = fold_for_search(search)
    lines = []
    for summary in listed:
        own = personas[summary.server_disc_id]
        first = sorted(own, key=lambda persona: wanted not in fold_for_search(persona[1]))[:_PERSONAS_SHOWN]
        title = _title(worst[summary.pk]) if summary.pk in worst else ""
        lines.append(
            ServerLine(summary, profiles[summary.server_disc_id], first, len(own) - len(first), title)
        )
    return lines


def _column(name: str, sort: str) -> _Column:
    label = str(_COLUMNS[name])
    # Names begin at A, and figures at the highest.
    usual, opposite = ("ascending", "descending") if name == "name" else ("descending", "ascending")
    if sort == name:
        return _Column(label, next_sort=_REVERSED + name, direction=usual)
    if sort == _REVERSED + name:
        return _Column(label, next_sort=name, direction=opposite)
    return _Column(label, next_sort=name)


def _standing(among: Among) -> dict[str, Any]:
    """What `review/_standing.html` shows. It takes three statements, since an index can answer each."""
    return {
        "server_count": matching(among).count(),
        "unsummarised": matching(among).filter(summarised_at=None).count(),
        "serious_count": _queue(among).count(),
        "is_stalled": not worker_is_running(),
    }


def _title(concern: str) -> str:
    return str(CONCERNS[Concern(concern)])


@dataclass(frozen=True)
class QueueLine:
    finding: KnownFinding
    title: str
    profile: ServerProfile
    persona_names: list[str]
    row: Row | None
    """None if the feedback has gone since the worker looked."""
    giver: Giver | None
    other_givers: int


@dataclass(frozen=True)
class RepeatGiver:
    """Someone who is behind more than one serious finding."""

    actor: Actor
    person: Person
    findings: int
    servers: int


def serious_findings(request: Request) -> HttpResponse:
    member = one_value(request.GET, "member", ActorField(required=False))
    among = access.server_ids(request)
    following.pass_on_what_was_done_by(request.user, among)
    list_new_servers(among)
    findings = _queue(among, member).select_related("summary").prefetch_related("givers")
    page = Paginator(findings, FINDINGS_PER_PAGE).get_page(page_number(request))
    lines = _queue_lines(list(page))
    want_server_names(line.profile.server_disc_id for line in lines)
    context = _standing(among) | {
        "page": page,
        "findings": lines,
        "member": member,
        "repeat_givers": _repeat_givers(among, member),
    }
    return render(request, "review/queue.html", context)


def _queue(among: Among, giver: Actor | None = None) -> QuerySet[KnownFinding]:
    """The serious findings that nobody has dismissed: the worst kind first, and then the newest."""
    found = KnownFinding.objects.filter(is_dismissed=False).order_by("-urgency", "-latest_at", "-id")
    if among is not None:
        found = found.filter(summary__server_disc_id__in=among)
    if giver is not None:
        found = found.filter(givers__actor_ref=refs.ref_of_actor(giver) or "")
    return found


def _queue_lines(findings: Sequence[KnownFinding]) -> list[QueueLine]:
    """Takes findings with their summaries and givers loaded. Words and names are read as they are now."""
    servers = servers_of([finding.summary for finding in findings])
    findings = [finding for finding in findings if finding.summary_id in servers]
    profiles = ServerProfile.of_each([server.server_disc_id for server in servers.values()])
    persona_names = names_by_lineage([server.pk for server in servers.values()])
    server_names = {summary_id: ServerNames(server) for summary_id, server in servers.items()}
    # The server is checked too, since a restored backup can give a row's id to a row of another.
    is_quoted = any_of(Q(pk=one.row_id, server_id=servers[one.summary_id].pk) for one in findings)
    rows = {row.id: row for row in read_rows(ConditioningRow.objects.filter(is_quoted))}

    lines = []
    for finding in findings:
        server = servers[finding.summary_id]
        names = []
        for lineage in dict.fromkeys([finding.lineage, finding.other_lineage]):
            names += persona_names[server.pk, lineage]
        row = rows.get(finding.row_id)
        giver = giver_of(row, server_names[finding.summary_id]) if row else None
        other_givers = max(len(finding.givers.all()) - 1, 0)
        profile = profiles[server.server_disc_id]
        lines.append(QueueLine(finding, _title(finding.concern), profile, names, row, giver, other_givers))
    return lines


def _repeat_givers(among: Among, only: Actor | None = None) -> list[RepeatGiver]:
    """Those who are behind several findings, on the most servers first. `only` is listed even with one."""
    givers = FindingGiver.objects.filter(finding__in=_queue(among).order_by())
    counts = givers.values_list("actor_ref").annotate(
        findings=Count("finding"),
        servers=Count("finding__summary", distinct=True),
        summary_id=Max("finding__summary"),
    )
    if only is None:
        counts = counts.filter(findings__gt=1)
    else:
        counts = counts.filter(actor_ref=refs.ref_of_actor(only) or "")
    leading = counts.order_by("-servers", "-findings", "actor_ref")[:MOST_REPEAT_GIVERS]

    actors = refs.present_actors(actor_ref for actor_ref, *_counts in leading)
    servers = servers_of(list(ServerSummary.objects.filter(pk__in=[pk for *_others, pk in leading])))
    found = []
    for actor_ref, finding_count, server_count, summary_id in leading:
        if actor_ref in actors and summary_id in servers:
            actor = actors[actor_ref]
            # Servers can call one member by different names. This is one that the reader may see.
            if person := people(ServerNames(servers[summary_id]), [actor]).get(actor):
                found.append(RepeatGiver(actor, person, finding_count, server_count))
    return found
