"""What the lists of feedback share: their marks, and picking up new feedback."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.queries_clock import on_bots_clock
from conditioning_admin.discord.names import Directory
from conditioning_admin.feedback.services_placements import PLACING_KINDS, placements
from conditioning_admin.feedback.services_rewording import rewordings
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.pages.cards import Card, Marks, giver_of
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.services_visits import last_visit
from conditioning_admin.prompt.rows import Group, Row
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.review.findings_finding import Finding
from conditioning_admin.review.queries_attention import flagged_groups

_SHOWN_HEADER = "X-Shown"
"""An open page sends the digest of what it shows, to ask whether there is anything newer."""


def marks_for(
    request: Request, server: Server, groups: Sequence[Group], findings: Iterable[Finding]
) -> Marks:
    """What makes any of these groups stand out for this reader: new, flagged, or touched by a manager."""
    # A page that asks for news by itself does not count as a visit.
    is_looking = _SHOWN_HEADER not in request.headers
    since = last_visit(request.user, request.place.discord_id, is_looking=is_looking)
    # Most servers have no such change, and this is a much cheaper question than which groups have one.
    changes = Change.objects.filter(
        server_disc_id=server.server_disc_id, kind__in=[Kind.REWORD, *PLACING_KINDS]
    )
    kinds = set(changes.order_by().values_list("kind", flat=True).distinct())
    reworded_by = {}
    if Kind.REWORD in kinds:
        for key, change in rewordings(server, groups).items():
            reworded_by[key] = change.author_name
    placed_by = {}
    if kinds.intersection(PLACING_KINDS):
        placed_by = placements(server, groups)
    return Marks(on_bots_clock(since), flagged_groups(findings), reworded_by, placed_by)


def digest_of(server: Server, groups: Iterable[Group], *others: object) -> str:
    """A short text that changes when any of the groups does, or any of `others`, or after any change."""
    changes = Change.objects.filter(server_disc_id=server.server_disc_id).order_by("-pk")
    latest_change = changes.values_list("pk", "finished_at").first()
    facts = []
    for group in groups:
        facts.append((group.first.id, group.first.updated_at, group.times, group.row_count))
    return hashlib.sha256(repr((facts, latest_change, others)).encode()).hexdigest()[:16]


def is_shown_already(request: Request, digest: str) -> bool:
    return request.headers.get(_SHOWN_HEADER) == digest


def render_live(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    if _SHOWN_HEADER in request.headers:
        # Only parts of this answer are shown, so a waiting message must stay for the next page.
        context = context | {"messages": []}
    return render(request, template, context)


def as_groups(rows: Iterable[Row]) -> list[Group]:
    return [Group.of([row]) for row in rows]


def cards_across(
    groups: Sequence[Group], directory: Directory, prompts: Sequence[Slots], marks: Marks
) -> list[Card]:
    """Cards for rows of any of a server's lineages, each shown for a persona that is sent it, if one is."""
    directory.learn(group.first for group in groups)
    server_url = reverse("server", args=[directory.server.server_disc_id])
    cards = []
    for group in groups:
        giver = giver_of(group.first, directory)
        slots = _prompt_for(group, prompts)
        cards.append(Card(group, group.first, [giver], server_url, slots, marks, is_one_members=True))
    return cards


def _prompt_for(group: Group, prompts: Sequence[Slots]) -> Slots:
    """Of the prompts of the group's lineage, the first that has the group in a slot, or else the first."""
    readers = []
    for slots in prompts:
        if slots.learner and slots.learner.lineage == group.first.lineage:
            readers.append(slots)
    for slots in readers:
        if group.key in slots.numbers:
            return slots
    if readers:
        return readers[0]
    return Slots.fill(None, [], settings.RULES)
