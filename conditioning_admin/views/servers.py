"""The list of servers, and a server's general settings."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.forms import RenameForm, SearchForm, cleaned
from conditioning_admin.models.access import ServerProfile
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.queries import servers as queries
from conditioning_admin.queries.discord_cache import want_server_names
from conditioning_admin.queries.personas import learners
from conditioning_admin.services import servers as services
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.views.pages import go_back, page_number

_INTRODUCED = "conditioning_admin_introduced"


@require_safe
def servers(request: Request) -> HttpResponse:
    search = cleaned(SearchForm(request.GET))["q"]
    page = Paginator(queries.find_servers(access.server_ids(request), search), 24).get_page(
        page_number(request)
    )
    personas = queries.personas_by_server([profile.server_disc_id for profile in page])
    want_server_names([profile.server_disc_id for profile in page])
    context = {
        "page": page,
        "search": search,
        "uses_discord": access.DISCORD_SIGN_IN in request.session,
        "servers": [(profile, personas[profile.server_disc_id]) for profile in page],
    }
    if request.htmx.target == "servers":
        return render(request, "servers/_servers.html", context)
    return _with_introduction(request, "servers/servers.html", context)


@require_safe
def general_settings(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    context = {
        "server": server,
        "profile": ServerProfile.of(server_id),
        "has_personas": bool(learners(server)),
        "kinds": KINDS,
    }
    return render(request, "servers/settings.html", context)


@require_POST
def rename(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    name = cleaned(RenameForm(request.POST))["display_name"]
    profile = services.rename(server_id, name, Author.of(request.user))
    return go_back(request, _("This server is now called %s.") % profile.name)


def _with_introduction(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    response = render(request, template, context | {"first_visit": _INTRODUCED not in request.COOKIES})
    response.set_cookie(
        _INTRODUCED, "1", 365 * 86400, httponly=True, samesite="Lax", secure=request.is_secure()
    )
    return response
