"""The list of servers, the queue of serious findings over all of them, and the navigation's count."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from conditioning_admin.bot import refs
from conditioning_admin.discord.queries_discord_cache import want_server_names
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.pages import labels
from conditioning_admin.pages.forms import ActorField, SearchForm, cleaned
from conditioning_admin.pages.responses import menu, page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.queries import unattended
from conditioning_admin.review import following, server_list, triage_listing
from conditioning_admin.review.findings_finding import Concern
from conditioning_admin.review.models import ORDERS, ServerSummary
from conditioning_admin.review.queries_attention import serious_findings_of
from conditioning_admin.review.server_list import Among, ServerFilter
from conditioning_admin.rules.models_watching import Notice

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
    lines = server_list.server_lines(list(page), wanted.search)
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
    response = render(request, "servers/servers.html", context)
    response.set_cookie(
        _INTRODUCED, "1", _INTRODUCED_FOR_SECONDS, httponly=True, samesite="Lax", secure=request.is_secure()
    )
    return response


@require_safe
def serious_findings(request: Request) -> HttpResponse:
    member = cleaned(_QueueForm(request.GET))["member"]
    among = access.server_ids(request)
    following.pass_on_what_was_done_by(request.user, among)
    triage_listing.list_new_servers(among)
    findings = server_list.queue(among, member).select_related("summary").prefetch_related("givers")
    page = Paginator(findings, FINDINGS_PER_PAGE).get_page(page_number(request))
    lines = server_list.queue_lines(list(page))
    want_server_names(line.profile.server_disc_id for line in lines)
    context = _standing(among) | {
        "page": page,
        "findings": [(line, _title(Concern(line.finding.concern))) for line in lines],
        "member": member,
        "repeat_givers": server_list.repeat_givers(among, member),
    }
    return render(request, "triage/queue.html", context)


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
    return render(request, "triage/_review_count.html", {"count": count})


def _page_of_servers(among: Among, wanted: ServerFilter, number: int) -> Page[ServerSummary]:
    """One page of the list, brought up to date with any servers that the bot has just added or deleted."""
    triage_listing.list_new_servers(among)
    page = Paginator(server_list.matching(among, wanted), SERVERS_PER_PAGE).get_page(number)
    if triage_listing.all_exist(page):
        return page
    triage_listing.match_the_bot()
    return Paginator(server_list.matching(among, wanted), SERVERS_PER_PAGE).get_page(number)


def _standing(among: Among) -> dict[str, Any]:
    """What `triage/_standing.html` shows."""
    return {"totals": server_list.totals(among), "is_stalled": not worker_is_running()}


def _title(concern: Concern | None) -> str:
    if concern is None:
        return ""
    return str(labels.CONCERNS[concern])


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
