"""The reward and punish switches, and the capabilities page."""

from django.conf import settings
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin.bot import settings as bot_settings
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.errors import Refused
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages.responses import go_back, posted_kind, wanted_state
from conditioning_admin.pages.views_outcomes import as_sentence
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.servers import services


@require_POST
def set_switch(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    assert lineage.learner
    return _switch(request, lineage.server, [lineage.learner])


@require_POST
def set_all_switches(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    return _switch(request, server, learners(server))


@require_safe
def capabilities(request: Request, server_id: str) -> HttpResponse:
    found = bot_settings.capabilities(access.server(request, server_id))
    leading, tools, context_flags, unknown = [], [], [], []
    for capability in found.values():
        if capability.key in (bot_settings.INTERACTIONS, bot_settings.MASTER):
            leading.append(capability)
        elif capability.is_context:
            context_flags.append(capability)
        elif capability.is_known:
            tools.append(capability)
        else:
            unknown.append(capability)
    sections = [
        (_("Conditioning and the master switch"), leading),
        (_("Tools"), tools),
        (_("Context"), context_flags),
        (_("Other flags that this bot has"), unknown),
    ]
    lacking_grant, changeable = set(), set()
    if request.place.can_write:
        for capability in found.values():
            if bot_settings.lacks_grant(capability):
                lacking_grant.add(capability.key)
            elif capability.is_known or request.place.is_operator:
                changeable.add(capability.key)
    context = {
        "sections": sections,
        "tools_are_off": bot_settings.MASTER in found and not found[bot_settings.MASTER].enabled,
        "changeable": changeable,
        "lacking_grant": lacking_grant,
        "lacking_grant_note": bot_settings.LACKS_GRANT,
    }
    return render(request, "capabilities/capabilities.html", context)


@require_POST
def set_capability(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    capability = bot_settings.capabilities(server).get(request.POST.get("capability", ""))
    if capability is None:
        raise Http404
    if not capability.is_known:
        access.require_operator(request)
    if bot_settings.lacks_grant(capability):
        raise Refused(str(bot_settings.LACKS_GRANT))
    change = services.set_capability(server, capability, wanted_state(request), Author.of(request.user))
    return _report(request, change)


def _switch(request: Request, server: Server, chosen: list[Learner]) -> HttpResponse:
    kind = posted_kind(request)
    change = services.set_switch(server, chosen, kind, wanted_state(request), Author.of(request.user))
    return _report(request, change)


def _report(request: Request, change: Change | None) -> HttpResponse:
    if change is None:
        return go_back(request, _("It was set that way already."))
    message = as_sentence(change.text)
    if settings.ATTACHED:
        message += " " + _("The bot can take 10 minutes to notice.")
    return go_back(request, message, change)
