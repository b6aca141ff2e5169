"""The list of servers and the queue of serious findings, read from the summaries.

Everything starts from `among`: the Discord ids of the servers that the reader may open, or None for all.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import Count, Max, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from conditioning_admin.accounts.sharing import unattended
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import names_by_lineage, personas_by_server
from conditioning_admin.bot.rows import Actor, any_of, read_rows
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.discord.names import Person, ServerNames, people, want_server_names
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.ledger.models import Notice
from conditioning_admin.pages.forms import ActorField, SearchForm, cleaned
from conditioning_admin.pages.responses import menu, page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.folding import fold_for_search
from conditioning_admin.prompt.rows import Row
from conditioning_admin.review import findings, following
from conditioning_admin.review.findings import Concern
from conditioning_admin.review.models import ORDERS, FindingGiver, KnownFinding, ServerSummary
from conditioning_admin.review.queries import serious_findings_of
from conditioning_admin.review.summaries import all_exist, list_new_servers, match_the_bot, profiles_of

Among = Collection[str] | None

MOST_REPEAT_GIVERS = 5
_PERSONAS_SHOWN = 3

_CONDITIONS = {
    "": Q(),
    "serious": Q(serious__gt=0),
    "held": Q(held__gt=0),
    "recent": Q(recent__gt=0),
    "no_rules": Q(rules=0, summarised_at__isnull=False),
}


@dataclass(frozen=True)
class ServerFilter:
    search: str = ""
    show: str = ""
    order: str = "urgent"
    is_reversed: bool = False


@dataclass(frozen=True)
class Totals:
    servers: int
    unsummarised: int
    serious: int
    """Findings, not servers."""


@dataclass(frozen=True)
class ServerLine:
    summary: ServerSummary
    profile: ServerProfile
    personas: list[tuple[int, str]]
    """Each one's id and name. Those that the search found come first."""
    worst: Concern | None

    @property
    def first_personas(self) -> list[tuple[int, str]]:
        return self.personas[:_PERSONAS_SHOWN]

    @property
    def other_personas(self) -> int:
        return len(self.personas[_PERSONAS_SHOWN:])


@dataclass(frozen=True)
class RepeatGiver:
    """Someone who is behind more than one serious finding."""

    actor: Actor
    person: Person
    findings: int
    servers: int


@dataclass(frozen=True)
class QueueLine:
    finding: KnownFinding
    profile: ServerProfile
    persona_names: list[str]
    row: Row | None
    """None if the feedback has gone since the worker looked."""
    giver: Person | None
    other_givers: int

    @property
    def actor(self) -> Actor | None:
        if self.row is None:
            return None
        return Actor.of(self.row)


def summaries(among: Among) -> QuerySet[ServerSummary]:
    if among is None:
        return ServerSummary.objects.all()
    return ServerSummary.objects.filter(server_disc_id__in=among)


def matching(among: Among, wanted: ServerFilter) -> QuerySet[ServerSummary]:
    found = summaries(among).filter(_CONDITIONS[wanted.show]).order_by(*ORDERS[wanted.order])
    if search := fold_for_search(wanted.search):
        found = found.filter(Q(names__contains=search) | Q(persona_names__contains=search))
    if wanted.is_reversed:
        return found.reverse()
    return found


def totals(among: Among) -> Totals:
    """The figures above the list. It takes three statements, since each can be answered from an index."""
    return Totals(
        servers=summaries(among).count(),
        unsummarised=summaries(among).filter(summarised_at=None).count(),
        serious=queue(among).count(),
    )


def server_lines(listed: Sequence[ServerSummary], search: str) -> list[ServerLine]:
    server_ids = [summary.server_disc_id for summary in listed]
    profiles = profiles_of(server_ids)
    personas = personas_by_server(server_ids)
    serious = KnownFinding.objects.filter(is_dismissed=False, summary__in=listed).order_by("-urgency")
    worst: dict[int, Concern] = {}
    for summary_id, concern in serious.values_list("summary", "concern"):
        worst.setdefault(summary_id, Concern(concern))

    wanted = fold_for_search(search)
    lines = []
    for summary in listed:
        own = _matches_first(personas[summary.server_disc_id], wanted)
        lines.append(ServerLine(summary, profiles[summary.server_disc_id], own, worst.get(summary.pk)))
    return lines


def _matches_first(personas: list[tuple[int, str]], folded_search: str) -> list[tuple[int, str]]:
    matches, others = [], []
    for persona_id, name in personas:
        if folded_search in fold_for_search(name):
            matches.append((persona_id, name))
        else:
            others.append((persona_id, name))
    return matches + others


def queue(among: Among, giver: Actor | None = None) -> QuerySet[KnownFinding]:
    """The serious findings that nobody has dismissed: the worst kind first, and then the newest."""
    found = KnownFinding.objects.filter(is_dismissed=False).order_by("-urgency", "-latest_at", "-id")
    if among is not None:
        found = found.filter(summary__server_disc_id__in=among)
    if giver is not None:
        found = found.filter(givers__actor_ref=refs.ref_of_actor(giver) or "")
    return found


def queue_lines(findings: Sequence[KnownFinding]) -> list[QueueLine]:
    """Takes findings with their summaries and givers loaded. Words and names are read as they are now."""
    servers = _servers_of([finding.summary for finding in findings])
    findings = [finding for finding in findings if finding.summary_id in servers]
    profiles = profiles_of([server.server_disc_id for server in servers.values()])
    persona_names = names_by_lineage([server.pk for server in servers.values()])
    rows = _quoted_rows(findings, servers)
    directories = {summary_id: ServerNames(server) for summary_id, server in servers.items()}

    lines = []
    for finding in findings:
        server = servers[finding.summary_id]
        names = []
        for lineage in dict.fromkeys([finding.lineage, finding.other_lineage]):
            names += persona_names[server.pk, lineage]
        row = rows.get(finding.row_id)
        giver = None
        if row is not None:
            giver = directories[finding.summary_id].person(row.member_id, row.actor_name)
        other_givers = max(len(finding.givers.all()) - 1, 0)
        lines.append(QueueLine(finding, profiles[server.server_disc_id], names, row, giver, other_givers))
    return lines


def _quoted_rows(findings: Sequence[KnownFinding], servers: dict[int, Server]) -> dict[int | None, Row]:
    """The row that each finding quotes, by its id. `servers` are by the summary's id."""
    conditions = []
    for finding in findings:
        # The server is checked too, since a restored backup can give a row's id to a row of another.
        conditions.append(Q(pk=finding.row_id, server_id=servers[finding.summary_id].pk))
    rows = read_rows(ConditioningRow.objects.filter(any_of(conditions)))
    return {row.id: row for row in rows}


def repeat_givers(among: Among, only: Actor | None = None) -> list[RepeatGiver]:
    """Those who are behind several findings, on the most servers first. `only` is listed even with one."""
    givers = FindingGiver.objects.filter(finding__in=queue(among).order_by())
    counts = givers.values_list("actor_ref").annotate(
        findings=Count("finding"),
        servers=Count("finding__summary", distinct=True),
        summary_id=Max("finding__summary"),
    )
    if only is None:
        counts = counts.filter(findings__gt=1)
    else:
        counts = counts.filter(actor_ref=refs.ref_of_actor(only) or "")
    leading = list(counts.order_by("-servers", "-findings", "actor_ref")[:MOST_REPEAT_GIVERS])

    actor_refs, summary_ids = [], []
    for actor_ref, _finding_count, _server_count, summary_id in leading:
        actor_refs.append(actor_ref)
        summary_ids.append(summary_id)
    present = refs.present(actor_refs)
    servers = _servers_of(list(ServerSummary.objects.filter(pk__in=summary_ids)))
    found = []
    for actor_ref, finding_count, server_count, summary_id in leading:
        if actor_ref not in present or summary_id not in servers:
            continue
        actor = refs.actor_of(actor_ref)
        # Servers can call one member by different names. This is one that the reader may see.
        if person := people(ServerNames(servers[summary_id]), [actor]).get(actor):
            found.append(RepeatGiver(actor, person, finding_count, server_count))
    return found


def _servers_of(listed: Collection[ServerSummary]) -> dict[int, Server]:
    """By the summary's id. A server that the bot no longer has is left out."""
    discord_ids = {summary.server_disc_id for summary in listed}
    servers = Server.objects.filter(server_disc_id__in=discord_ids)
    by_ref = {refs.ref_of(server): server for server in servers}
    found = {}
    for summary in listed:
        if summary.server_ref in by_ref:
            found[summary.pk] = by_ref[summary.server_ref]
    return found


SERVERS_PER_PAGE = 50
FINDINGS_PER_PAGE = 25

_INTRODUCED = "conditioning_admin_introduced"
_INTRODUCED_FOR_SECONDS = 365 * 86400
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
_REVERSED = "-"


def _sort_choices() -> list[tuple[str, str]]:
    choices = []
    for order in ORDERS:
        choices += [(order, order), (_REVERSED + order, order)]
    return choices


class _ServerFilterForm(SearchForm):
    show = forms.ChoiceField(required=False, choices=list(_SHOWN.items()))
    sort = forms.ChoiceField(required=False, choices=_sort_choices)


class _QueueForm(forms.Form):
    member = ActorField(required=False)


@dataclass(frozen=True)
class _Column:
    name: str
    label: str
    next_sort: str
    """What a press on its heading asks for."""
    direction: str = ""
    """For `aria-sort`, if the list is sorted by this column."""


@require_safe
def servers(request: Request) -> HttpResponse:
    chosen = cleaned(_ServerFilterForm(request.GET))
    wanted = ServerFilter(
        search=chosen["q"],
        show=chosen["show"],
        order=chosen["sort"].removeprefix(_REVERSED) or "urgent",
        is_reversed=chosen["sort"].startswith(_REVERSED),
    )
    among = access.server_ids(request)
    following.pass_on_what_was_done_by(request.user, among)
    page = _page_of_servers(among, wanted, page_number(request))
    lines = server_lines(list(page), wanted.search)
    want_server_names(line.profile.server_disc_id for line in lines)
    context = _standing(among) | {
        "page": page,
        "servers": [(line, _title(line.worst)) for line in lines],
        "search": wanted.search,
        "is_filtered": bool(wanted.search or wanted.show),
        "sort": chosen["sort"],
        "columns": _columns(wanted),
        "menu": menu("show", "", _SHOWN, chosen),
        "uses_discord": access.DISCORD_SIGN_IN in request.session,
        "first_visit": _INTRODUCED not in request.COOKIES,
    }
    if request.user.is_superuser:
        context["unattended"] = unattended()
    response = render(request, "review/servers.html", context)
    response.set_cookie(
        _INTRODUCED, "1", _INTRODUCED_FOR_SECONDS, httponly=True, samesite="Lax", secure=request.is_secure()
    )
    return response


@require_safe
def serious_findings(request: Request) -> HttpResponse:
    member = cleaned(_QueueForm(request.GET))["member"]
    among = access.server_ids(request)
    following.pass_on_what_was_done_by(request.user, among)
    list_new_servers(among)
    findings = queue(among, member).select_related("summary").prefetch_related("givers")
    page = Paginator(findings, FINDINGS_PER_PAGE).get_page(page_number(request))
    lines = queue_lines(list(page))
    want_server_names(line.profile.server_disc_id for line in lines)
    context = _standing(among) | {
        "page": page,
        "findings": [(line, _title(Concern(line.finding.concern))) for line in lines],
        "member": member,
        "repeat_givers": repeat_givers(among, member),
    }
    return render(request, "review/queue.html", context)


@require_safe
def review_count(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    summary = ServerSummary.objects.filter(
        server_disc_id=server_id, server_ref=refs.ref_of(server), summarised_at__isnull=False
    ).first()
    is_behind = Notice.objects.filter(server_disc_id=server_id, batch__change__account=request.user).exists()
    if summary is not None and not is_behind and worker_is_running():
        count = summary.serious
    else:
        # This is slower, but the summary is missing or may be out of date.
        count = sum(finding.is_serious for finding in serious_findings_of(server))
    return render(request, "review/_review_count.html", {"count": count})


def _page_of_servers(among: Among, wanted: ServerFilter, number: int) -> Page[ServerSummary]:
    """One page of the list, brought up to date with any servers that the bot has just added or deleted."""
    list_new_servers(among)
    page = Paginator(matching(among, wanted), SERVERS_PER_PAGE).get_page(number)
    if all_exist(page):
        return page
    match_the_bot()
    return Paginator(matching(among, wanted), SERVERS_PER_PAGE).get_page(number)


def _standing(among: Among) -> dict[str, Any]:
    """What `review/_standing.html` shows."""
    return {"totals": totals(among), "is_stalled": not worker_is_running()}


def _title(concern: Concern | None) -> str:
    if concern is None:
        return ""
    return str(findings.CONCERNS[concern])


def _columns(wanted: ServerFilter) -> list[_Column]:
    columns = []
    for name, label in _COLUMNS.items():
        if name != wanted.order:
            columns.append(_Column(name, str(label), next_sort=name))
            continue
        # Names begin at A, and figures at the highest.
        ascends = name == "name"
        next_sort = _REVERSED + name
        if wanted.is_reversed:
            ascends = not ascends
            next_sort = name
        direction = "ascending" if ascends else "descending"
        columns.append(_Column(name, str(label), next_sort, direction))
    return columns
