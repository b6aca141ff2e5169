"""The Inbox, and the posts that dismiss or reopen its findings."""

import re
from collections.abc import Sequence
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from conditioning_admin.errors import Invalid
from conditioning_admin.pages.live import is_shown_already, render_live
from conditioning_admin.pages.responses import page_number, redirect_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.review import dismissing
from conditioning_admin.review.cards import ItemCard, item_cards
from conditioning_admin.review.findings import Concern
from conditioning_admin.review.inbox import Inbox, Item
from conditioning_admin.rules.queries import holds_newcomers

PAGE_SIZE = 20
_MOST_MARKS = 2000
_MARK = re.compile("[0-9a-f]{64}")


def inbox(request: Request, server_id: str) -> HttpResponse:
    """Opens on what needs a decision. `show` lists the dismissed findings instead."""
    server = access.server(request, server_id)
    view = request.GET.get("show", "")
    found = Inbox(server)
    context: dict[str, Any] = {"held_count": found.held.by_actor.total()}
    if view == "dismissed":
        items = [Item([finding]) for finding in found.review.dismissed]
    elif is_shown_already(request, found.digest):
        return HttpResponse(status=204)
    else:
        view, items = "", found.items
        context |= {"digest": found.digest, "decided_count": found.decided_count}

    page = Paginator(items, PAGE_SIZE).get_page(page_number(request))
    cards = item_cards(list(page), found)
    context["holds_newcomers"] = holds_newcomers(server)
    if "fix" in request.GET and not request.htmx:
        context["opened_fix"] = _flood_among(cards, request.GET.get("persona", ""))
    return render_live(request, "review/inbox.html", context | {"view": view, "page": page, "items": cards})


def _flood_among(items: Sequence[ItemCard], persona_id: str) -> ItemCard | None:
    """An alert's link opens on the confirmation that ends the flood in one persona's prompt."""
    for item in items:
        for card in item.findings:
            is_theirs = card.first.persona and persona_id in ("", str(card.first.persona.id))
            if is_theirs and card.finding.concern in (Concern.RAID, Concern.BURST, Concern.HOGGING):
                return item if not item.accounts or item.accounts[0].is_ticked else None
    return None


def count(request: Request, server_id: str) -> HttpResponse:
    """The badge on the tab."""
    items = Inbox(access.server(request, server_id)).items
    return render(request, "review/inbox.html#count", {"count": len(items)})


def dismiss(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MODERATE)
    dismissing.dismiss(server_id, _posted_marks(request), request.author)
    return redirect_back(request, _("Dismissed. Anything that you dismiss can be reopened under Dismissed."))


def restore(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MODERATE)
    dismissing.restore(server_id, _posted_marks(request), request.author)
    return redirect_back(request, _("Reopened."))


def _posted_marks(request: Request) -> list[str]:
    """The marks of the chosen findings as the page showed them, so that nothing newer is dismissed unseen."""
    marks = " ".join(request.POST.getlist("marks")).split()
    if len(marks) > _MOST_MARKS:
        raise Invalid(_("That is too many findings at once. Select fewer."))
    if not marks or not all(map(_MARK.fullmatch, marks)):
        raise Invalid(_("“marks” does not name a finding. Reload the Inbox and try again."))
    return marks
