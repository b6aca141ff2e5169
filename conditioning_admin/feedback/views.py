"""The persona page and a group's page. An orphaned lineage gets the same pages, without a prompt."""

import math
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from conditioning_admin.bot.filters import PAGE_SIZE, GroupFilter, group_page, summarize
from conditioning_admin.bot.personas import Lineage, orphaned_lineages, prompt_personas
from conditioning_admin.bot.rows import NEWEST_FIRST, in_groups, read_rows
from conditioning_admin.bot.settings import persona_models
from conditioning_admin.bot.slots import slots_of, slots_of_all
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.feedback.marks import marks_for
from conditioning_admin.feedback.queries import actor_person, newest_arrival
from conditioning_admin.lessons.queries import Limits, Wordings
from conditioning_admin.lessons.views import summary_of
from conditioning_admin.pages import forms, labels
from conditioning_admin.pages.cards import Card, cards_for, giver_of, sections_of, sharers_of
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.pages.live import digest_of, is_shown_already, render_live
from conditioning_admin.pages.responses import menu, page_number, redirect_back, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.block import build_block
from conditioning_admin.prompt.bot_rules import PUNISH, REWARD
from conditioning_admin.prompt.rows import rows_of
from conditioning_admin.prompt.slots import Slots, Status
from conditioning_admin.review.queries import review_of_prompts

_ACTOR_CHOICES = 40
_ROWS_ON_A_PAGE = 50


def feedback(request: Request, server_id: str, where: str) -> HttpResponse:
    """Opens on what is in the prompt. Any search, filter or page number lists all groups instead."""
    lineage = access.lineage(request, server_id, where)
    if lineage.persona is None and not lineage.rows.exists():
        # After the prune that empties an orphaned lineage, this must still be swapped in, with its Undo.
        status = 200 if request.htmx else 404
        return render(request, "feedback/nothing.html", {"lineage": lineage}, status=status)
    group_filter = forms.parse_group_filter(request.GET)
    parameters = forms.filter_parameters(group_filter)
    url = reverse("feedback", args=[server_id, lineage.where])
    slots = slots_of(lineage)
    is_on_list_tab = request.GET.get("show") == "all" or not slots.is_read
    lists_all = is_on_list_tab or bool(parameters) or "page" in request.GET
    newest = newest_arrival(lineage) if lists_all or not slots.groups else None
    digest = digest_of(lineage.server, slots.groups, lineage.persona, newest)
    if is_shown_already(request, digest):
        return HttpResponse(status=204)

    page = None
    if lists_all:
        page = group_page(lineage, slots, group_filter, page_number(request))
        if not page.groups and page.number > 1:
            last = min(_last_page(group_filter.count(lineage, slots)), page.number - 1)
            return redirect(f"{url}?{urlencode(parameters | {'page': last})}")
        groups = page.groups
    else:
        groups = [*slots.section(REWARD), *slots.section(PUNISH)]

    server_names = ServerNames(lineage.server)
    personas = prompt_personas(lineage.server)
    # It takes both sides to see a loop, so the prompts of personas who gave feedback here are read too.
    giver_ids = {row.persona_id for row in rows_of(slots.groups)}
    givers = [persona for persona in personas if persona.id in giver_ids and persona != lineage.persona]
    review = review_of_prompts(server_names, [slots, *slots_of_all(lineage.server, givers)])
    marks = marks_for(request, lineage.server, groups, review)
    wordings = Wordings(lineage.server)
    filler = {group.key for group in groups if group.has_reason and wordings.is_filler(group.first.reason)}
    cards = cards_for(groups, server_names, slots, replace(marks, filler=filler))
    context: dict[str, Any] = {
        "lineage": lineage,
        "personas": personas,
        "url": url,
        "digest": digest,
        "fixed_filters": {"show": "all"} if is_on_list_tab else {},
        "is_unread": not slots.is_read,
        "lists_all": lists_all,
        "page": page,
        "cards": cards,
        "sections": sections_of(slots, cards),
        "has_feedback": newest is not None,
        "has_slots": bool(slots.groups),
        "filter": group_filter,
        "parameters": parameters,
        "menus_are_in_use": any(name != "q" for name in parameters),
        "query": urlencode(parameters),
        "export_scope": f"persona={lineage.persona.id}" if lineage.persona else f"lineage={lineage.number}",
        "menus": _menus(lineage, group_filter, cards, server_names),
        "other_personas": [persona for persona in personas if persona.lineage != lineage.number],
    }
    if lineage.persona and not slots.groups:
        context["orphans"] = orphaned_lineages(lineage.server, personas)
    if lineage.persona:
        context |= summary_of(lineage, slots, wordings, Limits(lineage.server))
        context["model"] = persona_models(lineage.server).get(lineage.persona.id)
        context["prompt"] = with_names(build_block(slots), server_names)
        context["sharers"] = sharers_of(lineage.persona, personas)
    return render_live(request, "feedback/feedback.html", context)


def totals(request: Request, server_id: str, where: str) -> HttpResponse:
    """The number of matching groups. It is loaded after the page, since counting reads the whole lineage."""
    lineage = access.lineage(request, server_id, where)
    group_filter = forms.parse_group_filter(request.GET)
    # No other filter depends on what is in the prompt.
    slots = slots_of(lineage) if group_filter.status else Slots.fill(lineage.persona, [], settings.RULES)
    total = group_filter.count(lineage, slots)
    url = reverse("feedback", args=[server_id, lineage.where])
    context = {"total": total, "last_page": _last_page(total), "url": url}
    return render(request, "feedback/_groups.html#totals", context)


def group(request: Request, server_id: str, where: str, row_id: int) -> HttpResponse:
    lineage = access.lineage(request, server_id, where)
    keys = list(keys_named_by(lineage.server, [row_id], lineage.number))
    if not keys and "or" in request.GET:
        # The link names a second row of the group, in case the first has been deleted.
        spare_id = whole_number(request.GET["or"], "or")
        keys = list(keys_named_by(lineage.server, [spare_id], lineage.number))
    groups = summarize(lineage.server, keys)
    if not keys:
        raise Http404
    if not groups:
        # Back, or a link in another tab, often leads to a group that has just been pruned.
        list_url = reverse("feedback", args=[server_id, lineage.where])
        return redirect_back(request, _("That group is no longer here."), to=list_url, level=messages.INFO)
    server_names = ServerNames(lineage.server)
    slots = slots_of(lineage)
    marks = marks_for(request, lineage.server, groups, review_of_prompts(server_names, [slots]))
    [card] = cards_for(groups, server_names, slots, marks)

    all_rows = lineage.rows.filter(in_groups(keys)).order_by(*NEWEST_FIRST)
    page = Paginator(all_rows, _ROWS_ON_A_PAGE).get_page(page_number(request))
    rows = read_rows(page.object_list)  # type: ignore[arg-type]
    server_names.learn(rows)
    context = {
        "lineage": lineage,
        "personas": prompt_personas(lineage.server),
        "card": card,
        "page": page,
        "rows": [(row, giver_of(row, server_names)) for row in rows],
        "back": _list_behind(request, card),
    }
    return render(request, "feedback/group.html", context)


def _list_behind(request: Request, card: Card) -> str:
    """The list that a group's page was opened from, with its filters."""
    referrer = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(referrer, {request.get_host()})
    if is_ours and card.server_url in referrer and "/groups/" not in referrer:
        return referrer
    return card.home_url


def _last_page(total: int) -> int:
    return max(1, math.ceil(total / PAGE_SIZE))


def _menus(
    lineage: Lineage, group_filter: GroupFilter, cards: list[Card], server_names: ServerNames
) -> list[dict[str, Any]]:
    statuses = {str(status): label for status, label in forms.STATUS_CHOICES.items()}
    if lineage.persona and lineage.number >= 0:
        del statuses[Status.NOT_READ]
    listed = {*settings.RULES.actions, *(card.row.action for card in cards)}
    actions = {action: action for action in sorted(listed) if action}
    givers = _givers_listed(group_filter, cards, server_names)
    pins = {"": _("Either"), **forms.PINNED_CHOICES}
    chosen = forms.filter_parameters(group_filter)
    return [
        menu("type", _("Type"), {"": _("Both"), **labels.KINDS}, chosen),
        menu("status", _("Status"), {"": _("Any"), **statuses}, chosen),
        menu("action", _("Gesture"), {"": _("Any"), **actions}, chosen),
        menu("actor", _("From"), {"": _("Anyone"), **givers}, chosen),
        menu("age", pgettext("filter: how old", "Age"), {"": _("Any"), **labels.AGES}, chosen),
        menu("pinned", pgettext("filter: pinned or not", "Pin"), pins, chosen),
        menu("sort", pgettext("sorting", "Order"), {"": _("Newest"), "count": _("Most repeated")}, chosen),
    ]


def _givers_listed(group_filter: GroupFilter, cards: list[Card], server_names: ServerNames) -> dict[str, str]:
    """The choices of the From menu, by name: only those on this page, since a server can have thousands."""
    names: dict[str, str] = {}
    for card in cards:
        for giver in card.actors:
            if len(names) < _ACTOR_CHOICES:
                names[str(giver.actor)] = labels.short_name(giver.person)
    if group_filter.actor and str(group_filter.actor) not in names:
        person = actor_person(server_names, group_filter.actor)
        name = labels.short_name(person) if person else _("Someone with no feedback here")
        names[str(group_filter.actor)] = name
    return {actor: names[actor] for actor in sorted(names, key=lambda actor: names[actor].casefold())}
