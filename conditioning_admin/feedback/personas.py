"""A server's first page: each persona's switches and prompt at a glance, and a search of all feedback."""

from typing import NamedTuple
from urllib.parse import urlencode

from django.http import HttpResponse

from conditioning_admin.accounts.sharing import unattended
from conditioning_admin.bot.personas import orphaned_lineages
from conditioning_admin.bot.settings import persona_models
from conditioning_admin.feedback.marks import marks_for
from conditioning_admin.feedback.queries import search_page
from conditioning_admin.lessons.queries import Wordings
from conditioning_admin.pages.cards import Card, Marks, Section, cards_across, sections_of, sharers_of
from conditioning_admin.pages.forms import SearchForm, cleaned
from conditioning_admin.pages.live import is_shown_already, render_live
from conditioning_admin.pages.responses import page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Group
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.prompt.turn import Model
from conditioning_admin.review.findings import CONCERNS
from conditioning_admin.review.inbox import Inbox
from conditioning_admin.rules.queries import obstacles, rules_covering
from conditioning_admin.rules.views import warnings_for
from conditioning_admin.servers.services import is_demo

LINES_AT_A_GLANCE = 3


class PersonaSummary(NamedTuple):
    persona: PromptPersona
    model: Model | None
    sections: list[Section]
    """With cards for only their first few groups."""
    lessons: int
    lines: int
    flagged: int
    new: int
    sharers: str
    """The names of the other personas on its lineage."""


def personas(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    search = cleaned(SearchForm(request.GET))["q"]
    inbox = Inbox(server)
    if is_shown_already(request, inbox.digest):
        return HttpResponse(status=204)

    page = search_page(inbox.server_names, inbox.personas, search, page_number(request)) if search else None
    groups = [Group.of([row]) for row in page or ()]
    marks = marks_for(request, server, [*groups, *inbox.in_slots], inbox.review)
    models, wordings = persona_models(server), Wordings(server)
    context = {
        "digest": inbox.digest,
        "waiting": len(inbox.items),
        "most_urgent": next((CONCERNS[finding.concern] for finding in inbox.review.open), ""),
        "personas": inbox.personas,
        "search": search,
        "query": urlencode({"q": search}),
        "page": page,
        "cards": cards_across(groups, inbox.server_names, inbox.prompts, marks),
        "is_demo": is_demo(server_id),
        "unattended": unattended(server_id) if request.server_access.is_manager else [],
        "warnings": warnings_for(request, obstacles(server, list(rules_covering(server)))),
        "all_switches": {kind: _state_of_all(inbox.personas, kind) for kind in KINDS},
        "summaries": [_summary(slots, inbox.personas, models, marks, wordings) for slots in inbox.prompts],
        "orphans": orphaned_lineages(server, inbox.personas),
    }
    return render_live(request, "feedback/personas.html", context)


def _state_of_all(personas: list[PromptPersona], kind: str) -> str:
    """As `aria-checked` has it."""
    states = {persona.is_on(kind) for persona in personas}
    if len(states) > 1:
        return "mixed"
    return "true" if True in states else "false"


def _summary(
    slots: Slots, personas: list[PromptPersona], models: dict[int, Model], marks: Marks, wordings: Wordings
) -> PersonaSummary:
    persona = slots.persona
    assert persona
    sent = slots.sent
    leading = [group for group in sent if slots.numbers[group.key] <= LINES_AT_A_GLANCE]
    return PersonaSummary(
        persona=persona,
        model=models.get(persona.id),
        sections=sections_of(slots, [Card(group, group.first, [], "", slots, marks) for group in leading]),
        lessons=wordings.lesson_count(sent),
        lines=len(sent),
        flagged=sum(group.key in marks.flagged for group in sent),
        new=sum(map(marks.is_new, sent)),
        sharers=", ".join(sharer.name for sharer in sharers_of(persona, personas)),
    )
