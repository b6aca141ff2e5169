"""Standalone, the way from an empty dashboard to a bot that uses it: a server, a persona and a key."""

import json
import shlex

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin.accounts import services_api_keys
from conditioning_admin.bot.personas import learners
from conditioning_admin.pages.forms import TextField, validate_server_id
from conditioning_admin.pages.responses import go_back, page_with_form, public_url
from conditioning_admin.pages.views_shown_once import page_with_secret, redirect_with_secret
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.prompt.text import collapse
from conditioning_admin.servers import setup


class NameField(TextField):
    def to_python(self, value: str | None) -> str:
        return collapse(super().to_python(value) or "")


class ServerForm(forms.Form):
    name = NameField(max_length=100)
    server_id = forms.CharField(required=False, validators=[validate_server_id])


class PersonaForm(forms.Form):
    name = NameField(max_length=100)


@require_POST
def add_server(request: Request) -> HttpResponse:
    access.require_operator(request)
    _require_standalone()
    form = ServerForm(request.POST)
    if not form.is_valid():
        return render(request, "setup/add_server.html", {"server_form": form}, status=422)

    values = form.cleaned_data
    profile, is_new = setup.add_server(values["name"], values["server_id"], Author.of(request.user))
    next_step = reverse("connect", args=[profile.server_disc_id])
    if is_new:
        return go_back(request, _("Added the server %(name)s.") % {"name": profile.name}, to=next_step)
    message = _("The server %(name)s was here already.") % {"name": profile.name}
    return go_back(request, message, to=next_step, level=messages.INFO)


@require_POST
def add_persona(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    access.require_operator(request)
    _require_standalone()
    form = PersonaForm(request.POST)
    if not form.is_valid():
        return _connect_page(request, learners(server), persona_form=form)

    learner, is_new = setup.ensure_persona(server, form.cleaned_data["name"], None, Author.of(request.user))
    next_step = reverse("connect", args=[server_id])
    if is_new:
        return go_back(request, _("Added the persona %(name)s.") % {"name": learner.name}, to=next_step)
    message = _("The persona %(name)s was here already.") % {"name": learner.name}
    return go_back(request, message, to=next_step, level=messages.INFO)


@page_with_form
def connect(request: Request, server_id: str) -> HttpResponse:
    """The page with the steps that connect a bot. Posting to it makes a write key."""
    server = access.server(request, server_id, Need.MANAGE)
    _require_standalone()
    if request.method != "POST":
        return page_with_secret(
            request, lambda secret: _connect_page(request, learners(server), secret=secret)
        )
    _key, secret = services_api_keys.make_key(server_id, "", True, Author.of(request.user))
    return redirect_with_secret(request, secret)


def _require_standalone() -> None:
    if settings.ATTACHED:
        raise Http404


def _connect_page(
    request: Request, personas: list[Learner], *, secret: str = "", persona_form: PersonaForm | None = None
) -> HttpResponse:
    lines = ""
    if personas:
        lines = _shell_lines(request, personas[0], secret)
    context = {
        "personas": personas,
        "persona_form": persona_form,
        "secret": secret,
        "lines": lines,
    }
    return render(request, "setup/connect.html", context, status=422 if persona_form else 200)


def _shell_lines(request: Request, persona: Learner, secret: str) -> str:
    """Commands that record a gesture and fetch the block. They hold no name that a person chose."""
    api_url = public_url(request, reverse("api:api-root")).removesuffix("/")
    gesture = {
        "actor": {"member_id": "example-member", "name": "Zoe"},
        "target": {"persona_id": str(persona.id)},
        "action": "thank",
        "reason": "cited a source",
    }
    lines = []
    if secret:
        lines.append(f"KEY={secret}")
    lines += [
        f"API={shlex.quote(api_url)}",
        'curl -sS "$API/gestures" -H "Authorization: Bearer $KEY" -w "\\n\\n" \\',
        f"  -H 'Content-Type: application/json' -d {shlex.quote(json.dumps(gesture))}",
        f'curl -sS "$API/personas/{persona.id}/context.txt" -H "Authorization: Bearer $KEY" -w "\\n"',
    ]
    return "\n".join(lines)
