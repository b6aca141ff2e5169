"""The review page, its count in the navigation, and dismissals."""

import re

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.errors import Invalid
from conditioning_admin.queries.findings import review_of
from conditioning_admin.queries.names import Directory
from conditioning_admin.services import dismissals
from conditioning_admin.views.finding_cards import finding_cards
from conditioning_admin.views.pages import go_back, page_number

PAGE_SIZE = 20
_MOST_MARKS = 2000
_MARK = re.compile("[0-9a-f]{64}")


@require_safe
def review(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    number = page_number(request)
    found = review_of(server)
    shows_dismissed = request.GET.get("show") == "dismissed"
    page = Paginator(found.dismissed if shows_dismissed else found.open, PAGE_SIZE).get_page(number)
    directory = Directory(server)
    context = {
        "review": found,
        "shows_dismissed": shows_dismissed,
        "page": page,
        "cards": finding_cards(list(page), found.memories, directory),
        "directory": directory,
    }
    return render(request, "review/review.html", context)


@require_safe
def count(request: Request, server_id: str) -> HttpResponse:
    found = review_of(access.server(request, server_id), quick=True)
    return render(request, "review/_count.html", {"review": found})


@require_POST
def dismiss(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    dismissals.dismiss(server_id, _posted_marks(request))
    return go_back(request, _("Dismissed until its text changes. It is listed under Dismissed."))


@require_POST
def restore(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    dismissals.restore(server_id, _posted_marks(request))
    return go_back(request, _("That finding is open again."))


def _posted_marks(request: Request) -> list[str]:
    """They stand for the text that was on the page, so newer text is never dismissed unseen."""
    marks = request.POST.get("marks", "").split()
    if not 0 < len(marks) <= _MOST_MARKS or not all(map(_MARK.fullmatch, marks)):
        raise Invalid(_("“marks” does not name a finding. Reload the review page and try again."))
    return marks
