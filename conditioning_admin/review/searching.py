"""The operator's search of every server's feedback, for a text or a member."""

from collections import defaultdict
from dataclasses import dataclass

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from conditioning_admin.bot.models import BotUser, ConditioningRow, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.refs import named_rows
from conditioning_admin.bot.rows import ROW_COLUMNS
from conditioning_admin.bot.search import might_contain, text_matcher
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.pages.cards import Card, Marks, cards_across
from conditioning_admin.pages.forms import ActorField, SearchForm, cleaned, one_value
from conditioning_admin.pages.responses import page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.rows import Row, group_rows, rows_of

MOST_ROWS = 2000
_SERVERS_ON_A_PAGE = 10
_GROUPS_OF_A_SERVER = 20
_MEMBERS_OFFERED = 10


@dataclass(frozen=True)
class Matches:
    profile: ServerProfile
    cards: list[Card]
    more: int


def search(request: Request) -> HttpResponse:
    access.require_operator(request)
    text = cleaned(SearchForm(request.GET))["q"]
    member = None if text else one_value(request.GET, "member", ActorField(required=False))
    if not text and not member:
        return render(request, "review/search.html")

    # It stops at the limit and in no order, so that a common word does not read the whole table.
    candidates = ConditioningRow.objects.filter(member.rows if member else might_contain(text))
    found = list(candidates.values_list("server_id", *ROW_COLUMNS)[: MOST_ROWS + 1])
    has_it = text_matcher(text)
    by_server = defaultdict(list)
    for server_pk, *values in found[:MOST_ROWS]:
        row = Row(*values)
        if member or has_it(row.reason) or has_it(row.food or ""):
            by_server[server_pk].append(row)

    most_first = sorted(by_server, key=lambda pk: (-len(by_server[pk]), pk))
    page = Paginator(most_first, _SERVERS_ON_A_PAGE).get_page(page_number(request))
    servers = Server.objects.in_bulk(list(page))
    named = Q(user_disc_id=text.strip("<@!>")) | Q(personalization__user_nickname__icontains=text)
    members = BotUser.objects.filter(Q(pk=member.user_id) if member else named)
    context = {
        "search": text,
        "member": member,
        "members": members.values_list("pk", "user_disc_id", "personalization__user_nickname")[
            :_MEMBERS_OFFERED
        ],
        "page": page,
        "servers": [_matches(servers[pk], by_server[pk]) for pk in page if pk in servers],
        "stopped_at": MOST_ROWS if len(found) > MOST_ROWS else None,
    }
    return render(request, "review/search.html", context)


def _matches(server: Server, rows: list[Row]) -> Matches:
    groups = group_rows(rows)
    shown = group_rows(named_rows(server, rows_of(groups[:_GROUPS_OF_A_SERVER])))
    cards = cards_across(shown, ServerNames(server), slots_of_all(server, prompt_personas(server)), Marks())
    return Matches(ServerProfile.of(server.server_disc_id), cards, len(groups) - len(shown))
