"""Pages that pick up news by themselves. An open one sends the digest of what it shows, every few seconds."""

import hashlib
from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from conditioning_admin.bot.models import Server
from conditioning_admin.ledger.models import Change
from conditioning_admin.prompt.rows import Group

_SHOWN_HEADER = "X-Shown"


def digest_of(server: Server, groups: Iterable[Group], *others: object) -> str:
    """A short text that changes when any of the groups does, or any of `others`, or after any change."""
    changes = Change.objects.filter(server_disc_id=server.server_disc_id).order_by("-pk")
    latest_change = changes.values_list("pk", "finished_at").first()
    facts = [(group.first.id, group.first.updated_at, group.times, group.row_count) for group in groups]
    return hashlib.sha256(repr((facts, latest_change, others)).encode()).hexdigest()[:16]


def asks_for_news(request: HttpRequest) -> bool:
    return _SHOWN_HEADER in request.headers


def is_shown_already(request: HttpRequest, digest: str) -> bool:
    return request.headers.get(_SHOWN_HEADER) == digest


def render_live(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    if asks_for_news(request):
        # Only parts of this answer are shown, so a waiting message must stay for the next page.
        context = context | {"messages": []}
    return render(request, template, context)
