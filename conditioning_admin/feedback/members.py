"""The table of a server's members, and each one's page."""

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor, server_rows
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.marks import marks_for
from conditioning_admin.feedback.queries import find_member, held_from, member_page, page_of, removals_of
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import TABLE, Move
from conditioning_admin.pages.cards import cards_across
from conditioning_admin.pages.forms import SearchForm, cleaned
from conditioning_admin.pages.responses import page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.rows import Group, Row
from conditioning_admin.review.queries import review_of_prompts
from conditioning_admin.rules.models import rule_name

ROWS_ON_A_PAGE = 20
HELD_SHOWN = 5
REMOVALS_SHOWN = 10
_FATES = {
    Kind.APPROVE: _("Held, then approved"),
    Kind.DISCARD: _("Held, then discarded"),
    Kind.PRUNE: _("Pruned"),
    Kind.REMOVE_ACTOR: _("Pruned"),
    Kind.GO_BACK: _("Pruned by going back"),
}


def members(request: Request, server_id: str) -> HttpResponse:
    server_names = ServerNames(access.server(request, server_id))
    search = cleaned(SearchForm(request.GET))["q"]
    context = {"page": member_page(server_names, search, page_number(request)), "search": search}
    return render(request, "feedback/members.html", context)


def member(request: Request, server_id: str, actor: str) -> HttpResponse:
    server = access.server(request, server_id)
    server_names = ServerNames(server)
    personas = prompt_personas(server)
    prompts = slots_of_all(server, personas)
    found = find_member(server_names, Actor.parse(actor), prompts)
    if found is None:
        raise Http404

    page = page_of(server_rows(server).filter(found.actor.rows), page_number(request), ROWS_ON_A_PAGE)
    groups = [Group.of([row]) for row in page]
    marks = marks_for(request, server, groups, review_of_prompts(server_names, prompts))
    held = held_from(server, found.actor)
    moves = removals_of(server, found.actor)
    shown = list(ledger_queries.read(moves[:REMOVALS_SHOWN]))
    changes = Change.objects.in_bulk([saved.change_id for saved in shown])
    context = {
        "member": found,
        "personas": personas,
        "page": page,
        "cards": cards_across(groups, server_names, prompts, marks),
        "held": [(row, rule_name(row.holding)) for row in held[:HELD_SHOWN]],
        "held_count": held.count(),
        "removals": [_removal(saved.move, changes[saved.change_id]) for saved in shown],
        "more_removals": moves.count() - len(shown),
    }
    return render(request, "feedback/member.html", context)


def _removal(move: Move, change: Change) -> tuple[Row, Change, str, str]:
    """Also what became of the row, and the rule that had held it, if one had."""
    fate = _FATES[Kind(change.kind)]
    if change.kind == Kind.GO_BACK and move.target == TABLE:
        fate = _("Held, then restored by going back")
    return move.source_row, change, str(fate), rule_name(move.holding) if move.holding else ""
