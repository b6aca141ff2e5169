"""A server's general settings."""

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin.bot.personas import learners
from conditioning_admin.pages.forms import RenameForm, cleaned
from conditioning_admin.pages.responses import go_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ServerProfile
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.servers import services_servers


@require_safe
def general_settings(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    context = {
        "profile": ServerProfile.of(server_id),
        "has_personas": bool(learners(server)),
        "kinds": KINDS,
    }
    return render(request, "servers/settings.html", context)


@require_POST
def rename(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    name = cleaned(RenameForm(request.POST))["display_name"]
    profile = services_servers.rename(server_id, name, Author.of(request.user))
    return go_back(request, _("This server is now called %s.") % profile.name)
