"""The Review page, its cards of findings, and the posts that fix or dismiss them."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core import signing
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin.discord.names import ServerNames
from conditioning_admin.errors import Invalid
from conditioning_admin.ledger.book import Plan
from conditioning_admin.pages.cards import Card, Giver, Marks, cards_across, giver_of
from conditioning_admin.pages.confirming import confirm_then_apply, removal_button
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.group_ids import present_ids
from conditioning_admin.pages.responses import (
    menu,
    page_number,
    posted_groups,
    posted_kind,
    redirect_back,
    unsigned,
    whole_number,
)
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.rows import Group, rows_of
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.review import fixes
from conditioning_admin.review.findings import CONCERNS, Concern, Finding
from conditioning_admin.review.queries import review_of
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.suspicious import InjectionSign, tricks_of

PAGE_SIZE = 20
_GIVERS_NAMED = 3
_MOST_MARKS = 2000
_MARK = re.compile("[0-9a-f]{64}")
_SALT = "burst"
_SIGNS = {
    InjectionSign.ESCAPE: gettext_lazy(
        "It closes its backtick or bracket, so what follows reads as the bot's own prompt."
    ),
    InjectionSign.SPEAKER: gettext_lazy("It poses as a message from the system."),
    InjectionSign.HEADING: gettext_lazy("It imitates a heading or a line of the prompt."),
    InjectionSign.ORDER: gettext_lazy(
        "It gives the model an order instead of describing what the persona did."
    ),
    InjectionSign.HIDDEN: gettext_lazy(
        "It has hidden or direction-changing characters, shown here by their codes."
    ),
}
_RULE_OFFERS = {
    RuleKind.MEMBER: gettext_lazy("Hold what they send"),
    RuleKind.WORDS: gettext_lazy("Hold these words"),
    RuleKind.SUSPICIOUS: gettext_lazy("Hold suspicious text"),
    RuleKind.SLOT_LIMIT: gettext_lazy("Set a slot limit"),
    RuleKind.APPROVAL: gettext_lazy("Require approval"),
}


@dataclass(frozen=True)
class RuleOffer:
    """The rule that would stop a finding from coming back."""

    label: str
    query: str
    """What opens it, filled in, on the Rules page."""


@dataclass(frozen=True)
class FindingCard:
    finding: Finding
    cards: list[Card]
    givers: list[Giver]
    """The first few who are behind it."""

    @property
    def title(self) -> str:
        return str(CONCERNS[self.finding.concern])

    @property
    def signs(self) -> list[str]:
        return [str(_SIGNS[sign]) for sign in self.finding.tricks]

    @property
    def marks(self) -> str:
        return " ".join(sorted(self.finding.marks))

    @property
    def handle(self) -> str:
        """Names the finding within a page."""
        return hashlib.sha256(f"{self.first.row.lineage} {self.marks}".encode()).hexdigest()[:12]

    @property
    def first(self) -> Card:
        return self.cards[0]

    @property
    def giver(self) -> Giver:
        return self.givers[0]

    @property
    def other_givers(self) -> int:
        return len(self.finding.culprits) - len(self.givers)

    @property
    def blames_one_actor(self) -> bool:
        """Whether its fix is to remove one actor's feedback, rather than some groups."""
        return self.finding.concern in (Concern.HOGGING, Concern.RETURNED) or self.finding.is_about_a_name

    @property
    def minutes(self) -> int:
        """How long a burst took to fill its slots, rounded up."""
        start, end = self.finding.burst_span
        return max(1, math.ceil((end - start).total_seconds() / 60))

    @property
    def best_wording(self) -> Group:
        """Of some duplicates, the most repeated that is not suspicious."""
        groups = self.finding.groups
        harmless = [group for group in groups if not tricks_of(group.first.reason, group.first.food)]
        return max(harmless or groups, key=lambda group: group.times)

    @property
    def directions(self) -> list[tuple[PromptPersona, PromptPersona]]:
        """A loop's giver and receiver, each way."""
        one, other = self.finding.personas
        return [(one, other), (other, one)]

    @property
    def rule(self) -> RuleOffer | None:
        """The rule to offer. None where the fix itself lasts, as a pin does, or where no rule would help."""
        concern = self.finding.concern
        if concern is Concern.HOGGING:
            return _offer(RuleKind.SLOT_LIMIT)
        if concern is Concern.BURST:
            return _offer(RuleKind.APPROVAL)
        if concern in (Concern.RETURNED, Concern.LOOP) or self.finding.is_about_a_name:
            return _offer(RuleKind.MEMBER, actor=str(self.giver.actor))
        if concern is not Concern.TRICK:
            return None
        if self.finding.tricks != (InjectionSign.ORDER,):
            return _offer(RuleKind.SUSPICIOUS)
        # The `suspicious` rule does not catch a plainly worded order, so offer to hold these very words.
        row = self.first.row
        if tricks_of(row.reason, None):
            return _offer(RuleKind.WORDS, words=row.reason)
        return _offer(RuleKind.WORDS, words=row.food or "")


def _offer(kind: RuleKind, **fields: str) -> RuleOffer:
    return RuleOffer(str(_RULE_OFFERS[kind]), urlencode({"kind": kind.value, **fields}))


def finding_cards(
    findings: Sequence[Finding], prompts: Sequence[Slots], server_names: ServerNames
) -> list[FindingCard]:
    for finding in findings:
        server_names.learn(rows_of(finding.groups))

    shown = []
    for finding in findings:
        cards = cards_across(finding.groups, server_names, prompts, Marks())
        givers = [giver_of(row, server_names) for row in finding.culprits[:_GIVERS_NAMED]]
        shown.append(FindingCard(finding, cards, givers))
    return shown


class FilterForm(forms.Form):
    kind = forms.ChoiceField(required=False, choices=CONCERNS)
    persona = forms.IntegerField(required=False)


@require_safe
def review(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    chosen = cleaned(FilterForm(request.GET))
    shows_dismissed = request.GET.get("show") == "dismissed"

    found = review_of(server, quick=True)
    personas = [slots.persona for slots in found.prompts if slots.persona]
    listed = found.dismissed if shows_dismissed else found.open
    if chosen["kind"]:
        listed = [finding for finding in listed if finding.concern == chosen["kind"]]
    if chosen["persona"] is not None:
        lineages = {persona.lineage for persona in personas if persona.id == chosen["persona"]}
        listed = [finding for finding in listed if finding.touches(lineages)]
    minor = [finding for finding in listed if not finding.is_serious]
    page = Paginator(listed, PAGE_SIZE).get_page(page_number(request))
    cards = finding_cards(list(page), found.prompts, ServerNames(server))
    floods = [card for card in cards if card.finding.concern in (Concern.BURST, Concern.HOGGING)]
    all_marks, all_count = _marks_of_as_many_as_fit(minor)
    is_filtered = bool(chosen["kind"]) or chosen["persona"] is not None

    context = {
        "review": found,
        "shows_dismissed": shows_dismissed,
        "is_filtered": is_filtered,
        "opened_fix": floods[0].handle if floods and "fix" in request.GET and not request.htmx else None,
        "would_list_serious": page.number == 1 and not is_filtered and not shows_dismissed,
        "menus": _menus(request, personas),
        "page": page,
        "serious": [card for card in cards if card.finding.is_serious],
        "minor": [card for card in cards if not card.finding.is_serious],
        "minor_count": len(minor),
        "can_dismiss_all": request.server_access.is_manager and not shows_dismissed and all_count > 1,
        "all_marks": all_marks,
        "all_count": all_count,
    }
    return render(request, "review/review.html", context)


def _menus(request: Request, personas: Sequence[PromptPersona]) -> list[dict[str, Any]]:
    chosen = request.GET.dict()
    kinds = {concern.value: title for concern, title in CONCERNS.items()}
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
    fixes.dismiss(server_id, _posted_marks(request), Author.of(request.user))
    return redirect_back(request, _("Dismissed. Anything that you dismiss can be reopened under Dismissed."))


@require_POST
def restore(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    fixes.restore(server_id, _posted_marks(request), Author.of(request.user))
    return redirect_back(request, _("Reopened."))


def _posted_marks(request: Request) -> list[str]:
    """The marks of the chosen findings as the page showed them, so that nothing newer is dismissed unseen."""
    marks = " ".join(request.POST.getlist("marks")).split()
    if len(marks) > _MOST_MARKS:
        raise Invalid(_("That is too many findings at once. Select fewer."))
    if not marks or not all(map(_MARK.fullmatch, marks)):
        raise Invalid(_("“marks” does not name a finding. Reload the review page and try again."))
    return marks


@require_POST
def merge(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    chosen = posted_groups(request)
    into = whole_number(request.POST.get("into", ""), "into")

    def make_plan() -> Plan:
        present = present_ids(lineage, [into, *chosen])
        return fixes.plan_merge(lineage, list(present.values()), present.get(into, into))

    return confirm_then_apply(
        request,
        make_plan,
        button=_("Merge these groups"),
        nothing=_("Those groups have changed since the page was loaded, so nothing was merged."),
    )


@require_POST
def promote(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    chosen = whole_number(request.POST.get("group", ""), "group")
    return confirm_then_apply(
        request,
        lambda: fixes.plan_promotion(lineage, present_ids(lineage, [chosen]).get(chosen, chosen)),
        button=_("Bring this group to the front"),
        nothing=_(
            "That group is at the front already, or has changed since the page was loaded. Nothing was moved."
        ),
    )


@require_POST
def remove_burst(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    kind = posted_kind(request)

    # The confirmation carries the times that it showed, so that a burst which goes on cannot stall it.
    if "span" in request.POST:
        start, end = map(datetime.fromisoformat, unsigned(request.POST.get("span", ""), _SALT))
        span: fixes.Span | None = (start, end)
    else:
        span = fixes.span_of_burst(lineage, kind)
    fields = {}
    if span is not None:
        fields["span"] = signing.dumps([time.isoformat() for time in span], salt=_SALT)

    return confirm_then_apply(
        request,
        lambda: fixes.plan_burst_removal(lineage, kind, span),
        title=_("Remove this burst?"),
        button=removal_button,
        nothing=_("That burst is no longer in the prompt, so nothing was removed."),
        fields=fields,
    )
