"""A server's settings and, standalone, the way to a bot that uses it: a server, a persona and a key."""

import json
import shlex

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from conditioning_admin.accounts import sharing
from conditioning_admin.bot import settings as bot_settings
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages import responses
from conditioning_admin.pages.confirming import as_sentence
from conditioning_admin.pages.forms import TextField, one_value, validate_server_id
from conditioning_admin.pages.labels import KINDS
from conditioning_admin.pages.responses import redirect_back, wanted_state
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.prompt.text import collapse
from conditioning_admin.servers import services, setup


def general_settings(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id)
    return render(request, "servers/settings.html", {"profile": ServerProfile.of(server_id)})


def rename(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    name = one_value(request.POST, "display_name", TextField(required=False, max_length=100))
    profile = services.rename(server_id, name, request.author)
    return redirect_back(request, _("This server is now called %s.") % profile.name)


def set_switch(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    assert lineage.persona
    return _switch(request, lineage.server, [lineage.persona])


def set_all_switches(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    return _switch(request, server, prompt_personas(server))


def _switch(request: Request, server: Server, chosen: list[PromptPersona]) -> HttpResponse:
    kind = one_value(request.POST, "kind", forms.ChoiceField(choices=KINDS))
    change = services.set_switch(server, chosen, kind, wanted_state(request), request.author)
    return _report(request, change)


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
    if request.server_access.can_write:
        for capability in found.values():
            if bot_settings.lacks_grant(capability):
                lacking_grant.add(capability.key)
            elif capability.is_known or request.server_access.is_operator:
                changeable.add(capability.key)
    context = {
        "sections": sections,
        "tools_are_off": bot_settings.MASTER in found and not found[bot_settings.MASTER].enabled,
        "changeable": changeable,
        "lacking_grant": lacking_grant,
        "lacking_grant_note": bot_settings.LACKS_GRANT,
    }
    return render(request, "servers/capabilities.html", context)


def set_capability(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    capability = bot_settings.capabilities(server).get(request.POST.get("capability", ""))
    if capability is None:
        raise Http404
    change = services.set_capability(server, capability, wanted_state(request), request.author)
    return _report(request, change)


def _report(request: Request, change: Change | None) -> HttpResponse:
    if change is None:
        return redirect_back(request, _("It was set that way already."))
    message = as_sentence(change.text)
    if settings.ATTACHED:
        message += " " + _("The bot can take 10 minutes to notice.")
    return redirect_back(request, message, change)


class NameField(TextField):
    def to_python(self, value: str | None) -> str:
        return collapse(super().to_python(value) or "")


class ServerForm(forms.Form):
    name = NameField(max_length=100)
    server_id = forms.CharField(required=False, validators=[validate_server_id])


class PersonaForm(forms.Form):
    name = NameField(max_length=100)


def add_server(request: Request) -> HttpResponse:
    access.require_operator(request)
    access.require_standalone()
    form = ServerForm(request.POST)
    if not form.is_valid():
        return render(request, "servers/add_server.html", {"server_form": form}, status=422)

    values = form.cleaned_data
    profile, is_new = setup.add_server(values["name"], values["server_id"], request.author)
    next_step = reverse("connect", args=[profile.server_disc_id])
    if is_new:
        return redirect_back(request, _("Added the server %(name)s.") % {"name": profile.name}, to=next_step)
    message = _("The server %(name)s was here already.") % {"name": profile.name}
    return redirect_back(request, message, to=next_step, level=messages.INFO)


def add_persona(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    access.require_operator(request)
    access.require_standalone()
    form = PersonaForm(request.POST)
    if not form.is_valid():
        return _connect_page(request, server, form=form)

    persona, is_new = setup.ensure_persona(server, form.cleaned_data["name"], None, request.author)
    next_step = reverse("connect", args=[server_id])
    if is_new:
        return redirect_back(request, _("Added the persona %(name)s.") % {"name": persona.name}, to=next_step)
    message = _("The persona %(name)s was here already.") % {"name": persona.name}
    return redirect_back(request, message, to=next_step, level=messages.INFO)


def connect(request: Request, server_id: str) -> HttpResponse:
    """The page with the steps that connect a bot. Posting to it makes a write key."""
    server = access.server(request, server_id, Need.MANAGE)
    access.require_standalone()
    if request.method != "POST":
        return responses.page_with_secret(request, lambda secret: _connect_page(request, server, secret))
    _key, secret = sharing.make_key(server_id, "", True, request.author)
    return responses.redirect_with_secret(request, secret)


def _connect_page(
    request: Request, server: Server, secret: str = "", form: PersonaForm | None = None
) -> HttpResponse:
    personas = prompt_personas(server)
    lines = _shell_lines(request, personas[0], secret) if personas else ""
    context = {"personas": personas, "persona_form": form, "secret": secret, "lines": lines}
    return render(request, "servers/connect.html", context, status=422 if form else 200)


def _shell_lines(request: Request, persona: PromptPersona, secret: str) -> str:
    """Commands that record a gesture and fetch the block. They hold no name that a person chose."""
    api_url = responses.public_url(request, reverse("api:api-root")).removesuffix("/")
    gesture = {
        "actor": {"member_id": "example-member", "name": "Zoe"},
        "target": {"persona_id": str(persona.id)},
        "action": "thank",
        "reason": "cited a source",
    }
    lines = [f"KEY={secret}"] if secret else []
    lines += [
        f"API={shlex.quote(api_url)}",
        'curl -sS "$API/gestures" -H "Authorization: Bearer $KEY" -w "\\n\\n" \\',
        f"  -H 'Content-Type: application/json' -d {shlex.quote(json.dumps(gesture))}",
        f'curl -sS "$API/personas/{persona.id}/context.txt" -H "Authorization: Bearer $KEY" -w "\\n"',
    ]
    return "\n".join(lines)
