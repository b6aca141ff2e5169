"""The pages that make and revoke a server's API keys, and the operator's instance-wide ones."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin.accounts import services_api_keys
from conditioning_admin.pages.forms import TextField
from conditioning_admin.pages.responses import page_with_form
from conditioning_admin.pages.views_shown_once import page_with_secret, redirect_with_secret
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.queries import in_force, with_state

_REVOKED_KEYS_SHOWN = 20


class KeyForm(forms.Form):
    name = TextField(required=False, max_length=100)
    access = forms.ChoiceField(required=False, choices=[("read", "read"), ("write", "write")])


@page_with_form
def server_keys(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    return _page(request, server_id, may_write=request.place.is_operator or not settings.ATTACHED)


@page_with_form
def instance_keys(request: Request) -> HttpResponse:
    _require_instance(request)
    return _page(request, services_api_keys.INSTANCE_WIDE, may_write=True)


@require_POST
def revoke_server_key(request: Request, server_id: str, key_id: int) -> HttpResponse:
    access.place(request, server_id, Need.MANAGE)
    return _revoke(request, server_id, key_id, reverse("api_keys", args=[server_id]))


@require_POST
def revoke_instance_key(request: Request, key_id: int) -> HttpResponse:
    _require_instance(request)
    return _revoke(request, services_api_keys.INSTANCE_WIDE, key_id, reverse("instance_keys"))


def _require_instance(request: Request) -> None:
    access.require_operator(request)
    if settings.ATTACHED:
        raise Http404


def _page(request: Request, server_id: str, may_write: bool) -> HttpResponse:
    context = _context(request, server_id, may_write)
    if request.method != "POST":
        return page_with_secret(
            request, lambda secret: render(request, "api/keys.html", context | {"secret": secret})
        )
    form = KeyForm(request.POST)
    if not form.is_valid():
        return render(request, "api/keys.html", context | {"form": form}, status=422)
    writes = form.cleaned_data["access"] == "write"
    if writes and not may_write:
        raise PermissionDenied(_("Only an operator can make a write key for an attached bot."))
    _key, secret = services_api_keys.make_key(
        server_id, form.cleaned_data["name"], writes, Author.of(request.user)
    )
    return redirect_with_secret(request, secret)


def _context(request: Request, server_id: str, may_write: bool) -> dict[str, Any]:
    keys = services_api_keys.keys_of(server_id)
    for_all_servers = services_api_keys.keys_of(services_api_keys.INSTANCE_WIDE).filter(revoked_at=None)
    return {
        "form": KeyForm(),
        "may_write": may_write,
        "keys": with_state(keys.filter(revoked_at=None)),
        "revoked": keys.exclude(revoked_at=None).order_by("-revoked_at")[:_REVOKED_KEYS_SHOWN],
        "api_url": request.build_absolute_uri(reverse("api:api-root")),
        "has_instance_keys": not settings.ATTACHED and bool(in_force(for_all_servers)),
    }


def _revoke(request: Request, server_id: str, key_id: int, page_url: str) -> HttpResponse:
    key = get_object_or_404(services_api_keys.keys_of(server_id), pk=key_id)
    services_api_keys.revoke_key(key, Author.of(request.user))
    messages.success(request, _("The key %(key)s no longer works.") % {"key": key})
    return HttpResponseRedirect(page_url, status=303)
