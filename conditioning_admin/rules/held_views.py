"""The Inbox's list of held feedback, and the two decisions on held feedback: approve and discard."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib.humanize.templatetags.humanize import intcomma
from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import Person, ServerNames, people
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.log_lines import groups_phrase
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.writing import Outcome
from conditioning_admin.pages import labels
from conditioning_admin.pages.confirming import confirm_then_apply
from conditioning_admin.pages.forms import ActorField, TextField, cleaned
from conditioning_admin.pages.responses import menu, page_number, posted_numbers
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.rows import grouped
from conditioning_admin.rules.holding import plan_approve, plan_discard
from conditioning_admin.rules.models import KIND_NAMES, rule_name
from conditioning_admin.rules.queries import HeldFeedback, HeldFilter
from conditioning_admin.rules.services import set_trusted

_ROWS_ON_A_PAGE = 50
_ACTORS_IN_THE_MENU = 40
_LARGEST_ID = 2**63 - 1


class HeldFilterForm(forms.Form):
    q = TextField(required=False, max_length=1000)
    type = forms.ChoiceField(required=False, choices=list(labels.KINDS.items()))
    actor = ActorField(required=False)
    lineage = forms.IntegerField(required=False, min_value=-_LARGEST_ID, max_value=_LARGEST_ID)
    rule = forms.IntegerField(required=False, min_value=0, max_value=_LARGEST_ID)
    rule_kind = forms.ChoiceField(required=False, choices=list(KIND_NAMES.items()))
    decided = forms.ChoiceField(required=False, choices=[("true", "true"), ("false", "false")])
    without = TextField(required=False)

    def clean_without(self) -> tuple[Actor | None, ...]:
        return tuple(map(ActorField().clean, self.cleaned_data["without"].split()))


class CutOffForm(forms.Form):
    """Where a confirmation's list ended. A decision leaves alone what was held or repeated after that."""

    shown_at = forms.DateTimeField(required=False)
    last_id = forms.IntegerField(required=False)


class TrustForm(forms.Form):
    trust = forms.BooleanField(
        required=False,
        label=gettext_lazy("And trust whoever gave it to pass every rule"),
        help_text=gettext_lazy("That lifts any hold on them, and an undo does not end it."),
    )


@dataclass(frozen=True)
class HeldLine:
    held: HeldRow
    actor: Actor
    person: Person
    persona_names: list[str]

    @property
    def rule_name(self) -> str:
        return rule_name(self.held.holding)


def held(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    held_filter = _parse_filter(request.GET)
    parameters = {name: request.GET[name] for name in HeldFilterForm.base_fields if request.GET.get(name)}
    feedback = HeldFeedback(server)
    page = Paginator(feedback.matching_ids(held_filter), _ROWS_ON_A_PAGE).get_page(page_number(request))
    on_page = {row: refs.actor_of(row.actor_ref) for row in feedback.load(list(page))}

    in_menu = [actor for actor, _rows in feedback.by_actor.most_common(_ACTORS_IN_THE_MENU)]
    if held_filter.actor and held_filter.actor in feedback.by_actor:
        in_menu.append(held_filter.actor)
    persons = people(ServerNames(server), [*in_menu, *on_page.values()])
    givers = {str(actor): persons[actor].name for actor in in_menu if actor in persons}
    readers = grouped((persona.lineage, persona.name) for persona in prompt_personas(server))
    lines = [
        HeldLine(row, actor, persons[actor], readers.get(row.lineage, []))
        for row, actor in on_page.items()
        if actor in persons
    ]
    menus = _menus(parameters, givers, readers)
    context = {
        "page": page,
        "lines": lines,
        "filter": held_filter,
        "is_narrowed": held_filter != HeldFilter(),
        "parameters": parameters,
        "fixed_filters": {name: parameters[name] for name in ("rule", "without") if name in parameters},
        "query": urlencode(parameters),
        "menus": menus,
        "menus_are_in_use": any(one["chosen"] for one in menus),
        "held_count": feedback.by_actor.total(),
    }
    return render(request, "rules/held.html", context)


def _menus(
    chosen: dict[str, Any], givers: dict[str, str], readers: dict[int, list[str]]
) -> list[dict[str, Any]]:
    lineages = {str(lineage): ", ".join(names) for lineage, names in readers.items()}
    if "actor" in chosen:
        givers.setdefault(chosen["actor"], _("Someone with nothing held"))
    if "lineage" in chosen:
        lineages.setdefault(chosen["lineage"], _("A deleted persona"))
    statuses = {"": _("Any"), "false": _("Needs a decision"), "true": _("Already decided")}
    return [
        menu("decided", _("Status"), statuses, chosen),
        menu("rule_kind", _("Rule"), {"": _("Any"), **KIND_NAMES}, chosen),
        menu("actor", _("From"), {"": _("Anyone"), **givers}, chosen),
        menu("lineage", _("Persona"), {"": _("Any"), **lineages}, chosen),
        menu("type", _("Type"), {"": _("Both"), **labels.KINDS}, chosen),
    ]


def approve(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.PRUNE)
    return _decide(request, server, plan_approve, _("Approve feedback in %(groups)s"))


def discard(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.PRUNE)
    return _decide(request, server, plan_discard, _("Discard feedback in %(groups)s"))


def _decide(
    request: Request,
    server: Server,
    plan_for: Callable[[Server, Iterable[HeldRow]], Plan],
    button: str,
) -> HttpResponse:
    cut_off = cleaned(CutOffForm(request.POST))
    shown_at = cut_off["shown_at"] or timezone.now()
    last_id = cut_off["last_id"] or HeldRow.objects.aggregate(last=Max("pk", default=0))["last"]
    if "matching" in request.POST:
        chosen = HeldFeedback(server).matching(_parse_filter(request.POST))
        why_nothing = _("No held feedback matches.")
    else:
        chosen = HeldFeedback(server).load(posted_numbers(request, "held"))
        why_nothing = _("That is no longer held.") if "held" in request.POST else _("Nothing was selected.")
    shown = [row for row in chosen if row.pk <= last_id and row.held_at <= shown_at]
    about_late_rows = ""
    if late := len(chosen) - len(shown):
        about_late_rows = ngettext(
            "%(count)s more was held or repeated after the confirmation was shown, and is still held.",
            "%(count)s more were held or repeated after the confirmation was shown, and are still held.",
            late,
        ) % {"count": intcomma(late)}
    offers_trust = plan_for is plan_approve and request.server_access.is_manager
    choices = TrustForm(request.POST) if offers_trust else forms.Form(request.POST)

    def afterwards(_outcome: Outcome) -> str:
        if not cleaned(choices).get("trust"):
            return about_late_rows
        for actor in {refs.actor_of(row.actor_ref) for row in shown}:
            set_trusted(server, actor, True, request.author)
        trusted = _("They are trusted, so their feedback passes every rule.")
        return f"{trusted} {about_late_rows}".strip()

    return confirm_then_apply(
        request,
        lambda: plan_for(server, shown),
        button=lambda plan: button % {"groups": groups_phrase(plan.group_count)},
        nothing=_("Nothing changed.") + " " + (about_late_rows or why_nothing),
        fields={"shown_at": shown_at.isoformat(), "last_id": str(last_id)},
        choices=choices,
        afterwards=afterwards,
    )


def _parse_filter(values: Mapping[str, Any]) -> HeldFilter:
    """A bad value is refused, since ignoring it would widen a decision on all that match."""
    data = cleaned(HeldFilterForm(values))
    return HeldFilter(
        search=data["q"],
        kind=data["type"],
        actor=data["actor"],
        lineage=data["lineage"],
        rule_id=data["rule"],
        rule_kind=data["rule_kind"],
        is_decided={"true": True, "false": False}.get(data["decided"]),
        without=data["without"],
    )
