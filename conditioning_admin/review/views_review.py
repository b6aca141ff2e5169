"""The review page, and dismissals."""

import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin.discord.names import Directory
from conditioning_admin.errors import Invalid
from conditioning_admin.pages import labels
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import go_back, menu, page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.review import services_dismissals
from conditioning_admin.review.findings_finding import Finding
from conditioning_admin.review.queries import review_of
from conditioning_admin.review.views import finding_cards

PAGE_SIZE = 20
_MOST_MARKS = 2000
_MARK = re.compile("[0-9a-f]{64}")


class FilterForm(forms.Form):
    kind = forms.ChoiceField(required=False, choices=labels.CONCERNS)
    persona = forms.IntegerField(required=False)


@require_safe
def review(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    number = page_number(request)
    chosen = cleaned(FilterForm(request.GET))
    shows_dismissed = request.GET.get("show") == "dismissed"

    found = review_of(server, quick=True)
    personas = [slots.learner for slots in found.prompts if slots.learner]
    listed = _matching(found.dismissed if shows_dismissed else found.open, chosen, personas)
    minor = [finding for finding in listed if not finding.is_serious]
    page = Paginator(listed, PAGE_SIZE).get_page(number)
    cards = finding_cards(list(page), found.prompts, Directory(server))
    all_marks, all_count = _marks_of_as_many_as_fit(minor)
    is_filtered = bool(chosen["kind"]) or chosen["persona"] is not None

    context = {
        "review": found,
        "shows_dismissed": shows_dismissed,
        "is_filtered": is_filtered,
        "opens_fix": "fix" in request.GET and not request.htmx,
        "would_list_serious": page.number == 1 and not is_filtered and not shows_dismissed,
        "menus": _menus(request, personas),
        "page": page,
        "serious": [card for card in cards if card.finding.is_serious],
        "minor": [card for card in cards if not card.finding.is_serious],
        "minor_count": len(minor),
        "can_dismiss_all": request.place.is_manager and not shows_dismissed and all_count > 1,
        "all_marks": all_marks,
        "all_count": all_count,
    }
    return render(request, "review/review.html", context)


def _matching(findings: list[Finding], chosen: dict[str, Any], personas: Sequence[Learner]) -> list[Finding]:
    if chosen["kind"]:
        findings = [finding for finding in findings if finding.concern == chosen["kind"]]
    if chosen["persona"] is not None:
        lineages = {persona.lineage for persona in personas if persona.id == chosen["persona"]}
        findings = [finding for finding in findings if finding.touches(lineages)]
    return findings


def _menus(request: Request, personas: Sequence[Learner]) -> list[dict[str, Any]]:
    chosen = request.GET.dict()
    kinds = {concern.value: str(title) for concern, title in labels.CONCERNS.items()}
    menus = [menu("kind", _("Finding"), {"": _("Any"), **kinds}, chosen)]
    if len(personas) > 1:
        names = {str(persona.id): persona.name for persona in personas}
        menus.append(menu("persona", _("Persona"), {"": _("Any"), **names}, chosen))
    return menus


def _marks_of_as_many_as_fit(findings: Sequence[Finding]) -> tuple[str, int]:
    """The `marks` field of one post that covers the first findings, and how many it covers."""
    marks: set[str] = set()
    count = 0
    for finding in findings:
        if len(marks) + len(finding.marks) > _MOST_MARKS:
            break
        marks |= finding.marks
        count += 1
    return " ".join(sorted(marks)), count


@require_POST
def dismiss(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    services_dismissals.dismiss(server_id, _posted_marks(request), Author.of(request.user))
    return go_back(request, _("Dismissed. Anything that you dismiss can be reopened under Dismissed."))


@require_POST
def restore(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    services_dismissals.restore(server_id, _posted_marks(request), Author.of(request.user))
    return go_back(request, _("Reopened."))


def _posted_marks(request: Request) -> list[str]:
    """The marks of the chosen findings as the page showed them, so that nothing newer is dismissed unseen."""
    marks = " ".join(request.POST.getlist("marks")).split()
    if len(marks) > _MOST_MARKS:
        raise Invalid(_("That is too many findings at once. Select fewer."))
    if not marks or not all(map(_MARK.fullmatch, marks)):
        raise Invalid(_("“marks” does not name a finding. Reload the review page and try again."))
    return marks
