"""The persona page: switches, groups and the live block. An orphaned lineage gets the groups alone."""

import math
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from conditioning_admin import access, labels
from conditioning_admin.access import Request
from conditioning_admin.forms import filter_parameters, parse_group_filter
from conditioning_admin.prompt.block import build_block
from conditioning_admin.prompt.slots import Slots, Status
from conditioning_admin.queries.filters import Actor, GroupFilter
from conditioning_admin.queries.groups import PAGE_SIZE, group_page, summarize
from conditioning_admin.queries.members import actor_person
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import Lineage, learners
from conditioning_admin.queries.rows import NEWEST_FIRST, in_groups, keys_of, read_rows
from conditioning_admin.queries.slots import slots_of, with_names
from conditioning_admin.views.cards import Card, cards_for, sections_of
from conditioning_admin.views.pages import menu, page_number

_ACTOR_CHOICES = 40


@require_safe
def feedback(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where)
    group_filter = parse_group_filter(request.GET)
    slots = slots_of(lineage)
    page = group_page(lineage, slots, group_filter, page_number(request))
    parameters = filter_parameters(group_filter)
    url = reverse("feedback", args=[server_id, lineage.where])
    if not page.groups and page.number > 1:
        last = min(_last_page(group_filter.count(lineage, slots)), page.number - 1)
        return redirect(f"{url}?{urlencode(parameters | {'page': last})}")

    directory = Directory(lineage.server)
    cards = cards_for(page.groups, directory, slots)
    scope: dict[str, Any] = (
        {"persona": lineage.learner.id} if lineage.learner else {"lineage": lineage.number}
    )
    context: dict[str, Any] = {
        "lineage": lineage,
        "server": lineage.server,
        "directory": directory,
        "url": url,
        "page": page,
        "cards": cards,
        "filter": group_filter,
        "parameters": parameters,
        "query": urlencode(parameters),
        "export_query": urlencode(scope | parameters),
    }
    if request.htmx.target == "groups":
        return render(request, "feedback/_groups.html", context)
    context["menus"] = _menus(lineage, group_filter, cards, directory)
    if lineage.learner:
        context["prompt"] = with_names(build_block(slots), directory)
        context["sections"] = sections_of(slots)
        on_lineage = learners(lineage.server, persona_lineage_id=lineage.number)
        context["sharers"] = [other for other in on_lineage if other.id != lineage.learner.id]
    return render(request, "feedback/feedback.html", context)


@require_safe
def totals(request: Request, server_id: str, where: str) -> HttpResponse:
    """Loaded after the page, because counting reads the whole lineage."""
    lineage = access.lineage(request, server_id, where)
    group_filter = parse_group_filter(request.GET)
    slots = slots_of(lineage) if group_filter.status else Slots.fill(lineage.learner, [], settings.RULES)
    total = group_filter.count(lineage, slots)
    context = {
        "total": total,
        "last_page": _last_page(total),
        "url": reverse("feedback", args=[server_id, lineage.where]),
    }
    return render(request, "feedback/_totals.html", context)


@require_safe
def group(request: Request, server_id: str, where: str, row_id: int) -> HttpResponse:
    lineage = access.lineage(request, server_id, where)
    keys = list(keys_of(lineage.rows, [row_id]))
    directory = Directory(lineage.server)
    if not (cards := cards_for(summarize(lineage.server, keys), directory, slots_of(lineage))):
        raise Http404
    page = Paginator(lineage.rows.filter(in_groups(keys)).order_by(*NEWEST_FIRST), 50).get_page(
        page_number(request)
    )
    rows = read_rows(page.object_list)  # type: ignore[arg-type]
    directory.learn(rows)
    context = {
        "lineage": lineage,
        "directory": directory,
        "card": cards[0],
        "page": page,
        "rows": [
            (r, Actor(r.user_id, r.persona_id), directory.person(r.member_id, r.actor_name)) for r in rows
        ],
    }
    return render(request, "feedback/group.html", context)


def _last_page(total: int) -> int:
    return max(1, math.ceil(total / PAGE_SIZE))


def _menus(
    lineage: Lineage, group_filter: GroupFilter, cards: list[Card], directory: Directory
) -> list[dict[str, Any]]:
    actions = {*settings.RULES.actions, *(card.row.action for card in cards), group_filter.action} - {""}
    # A server can have thousands of actors. The members page leads to the rest.
    actors: dict[str, Any] = {}
    if group_filter.actor:
        chosen = actor_person(directory, group_filter.actor)
        actors[str(group_filter.actor)] = chosen.name if chosen else _("Someone with no feedback here")
    for card in cards:
        for giver in card.actors:
            if len(actors) < _ACTOR_CHOICES:
                actors[str(giver.actor)] = giver.person.name
    statuses = {
        status: label
        for status, label in labels.STATUSES.items()
        if status != Status.NOT_READ or lineage.learner is None or lineage.number < 0
    }
    chosen_values = filter_parameters(group_filter)
    menus: list[tuple[str, str, dict[Any, Any]]] = [
        ("type", _("Type"), {"": _("Both"), **labels.KINDS}),
        ("status", _("Status"), {"": _("Any")} | {str(status): label for status, label in statuses.items()}),
        ("action", _("Gesture"), {"": _("Any")} | {action: action for action in sorted(actions)}),
        ("actor", _("From"), {"": _("Anyone")} | dict(sorted(actors.items(), key=lambda a: a[1].lower()))),
        ("age", _("Age"), {"": _("Any"), **labels.AGES}),
        ("sort", _("Order"), {"": _("Newest"), "count": _("Most repeated")}),
    ]
    return [menu(*one, chosen_values) for one in menus]
