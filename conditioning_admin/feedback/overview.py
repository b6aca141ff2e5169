"""A server's first page: what needs a decision, the newest feedback, and the personas."""

from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from urllib.parse import urlencode

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from conditioning_admin.accounts.sharing import unattended
from conditioning_admin.bot.personas import orphaned_lineages, prompt_personas
from conditioning_admin.bot.settings import persona_models
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.marks import digest_of, is_shown_already, marks_for, render_live
from conditioning_admin.feedback.queries import feed_page
from conditioning_admin.pages.cards import Marks, Section, cards_across, sections_of, sharers_of
from conditioning_admin.pages.forms import SearchForm, cleaned
from conditioning_admin.pages.responses import page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.pinning import group_time
from conditioning_admin.prompt.rows import Group
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.prompt.turn import Model
from conditioning_admin.review.queries import serious_findings
from conditioning_admin.review.views import finding_cards
from conditioning_admin.rules.queries import held_count, obstacles, rules_of
from conditioning_admin.rules.views import warnings_for
from conditioning_admin.servers.services import is_demo

DECISIONS_SHOWN = 3


@dataclass(frozen=True)
class PersonaSummary:
    persona: PromptPersona
    model: Model | None
    sections: list[Section]
    flagged: int
    new: int
    newest: datetime | None
    sharers: str
    """The names of the other personas on its lineage."""


@require_safe
def overview(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    search = cleaned(SearchForm(request.GET))["q"]
    number = page_number(request)
    personas = prompt_personas(server)
    prompts = slots_of_all(server, personas)
    server_names = ServerNames(server)
    held = held_count(server_id)
    in_slots = list(chain.from_iterable(slots.groups for slots in prompts))
    digest = digest_of(server, in_slots, personas, held)
    if is_shown_already(request, digest):
        return HttpResponse(status=204)

    page = feed_page(server_names, personas, search, number)
    groups = [Group.of([row]) for row in page]
    findings = serious_findings(server_names, prompts, groups)
    marks = marks_for(request, server, [*groups, *in_slots], findings)
    serious = [finding for finding in findings if finding.is_serious]
    models = persona_models(server)
    context = {
        "personas": personas,
        "search": search,
        "query": urlencode({"q": search}),
        "page": page,
        "cards": cards_across(groups, server_names, prompts, marks),
        "is_demo": is_demo(server_id),
        "digest": digest,
        "decisions": finding_cards(serious[:DECISIONS_SHOWN], prompts, server_names),
        "more_decisions": len(serious[DECISIONS_SHOWN:]),
        "held_count": held,
        "unattended": unattended(server_id) if request.server_access.is_manager else [],
        "warnings": warnings_for(request, obstacles(server, list(rules_of(server)))),
        "summaries": [_summary(slots, personas, models, marks) for slots in prompts],
        "orphans": orphaned_lineages(server, personas),
    }
    return render_live(request, "feedback/overview.html", context)


def _summary(
    slots: Slots, personas: list[PromptPersona], models: dict[int, Model], marks: Marks
) -> PersonaSummary:
    persona = slots.persona
    assert persona
    sent = [group for group in slots.groups if group.key in slots.numbers]
    return PersonaSummary(
        persona=persona,
        model=models.get(persona.id),
        sections=sections_of(slots),
        flagged=sum(group.key in marks.flagged for group in sent),
        new=sum(map(marks.is_new, sent)),
        newest=max(filter(None, map(group_time, slots.groups)), default=None),
        sharers=", ".join(sharer.name for sharer in sharers_of(persona, personas)),
    )
