"""The pages that make and revoke a server's API keys, and the operator's instance-wide ones."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.forms import TextField
from conditioning_admin.services import api_keys
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.views.pages import page_with_form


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
    return _page(request, api_keys.INSTANCE_WIDE, may_write=True)


@require_POST
def revoke_server_key(request: Request, server_id: str, key_id: int) -> HttpResponse:
    access.place(request, server_id, Need.MANAGE)
    return _revoke(request, server_id, key_id, reverse("api_keys", args=[server_id]))


@require_POST
def revoke_instance_key(request: Request, key_id: int) -> HttpResponse:
    _require_instance(request)
    return _revoke(request, api_keys.INSTANCE_WIDE, key_id, reverse("instance_keys"))


def _require_instance(request: Request) -> None:
    access.require_operator(request)
    if settings.ATTACHED:
        raise Http404


def _page(request: Request, server_id: str, may_write: bool) -> HttpResponse:
    form = KeyForm(request.POST if request.method == "POST" else None)
    made = secret = None
    if form.is_valid():
        writes = form.cleaned_data["access"] == "write"
        if writes and not may_write:
            raise PermissionDenied(_("Only an operator can make a write key for an attached bot."))
        # No redirect: the secret would have to be kept somewhere on the way.
        made, secret = api_keys.make_key(
            server_id, form.cleaned_data["name"], writes, Author.of(request.user)
        )
        form = KeyForm()
    keys = api_keys.keys_of(server_id)
    context = {
        "form": form,
        "may_write": may_write,
        "made": made,
        "secret": secret,
        "keys": keys.filter(revoked_at=None),
        "revoked": keys.exclude(revoked_at=None).order_by("-revoked_at")[:20],
        "api_url": request.build_absolute_uri(reverse("api:api-root")),
        "has_instance_keys": not settings.ATTACHED
        and api_keys.keys_of(api_keys.INSTANCE_WIDE).filter(revoked_at=None).exists(),
    }
    return render(request, "api/keys.html", context, status=422 if form.errors else 200)


def _revoke(request: Request, server_id: str, key_id: int, page_url: str) -> HttpResponse:
    key = get_object_or_404(api_keys.keys_of(server_id), pk=key_id)
    api_keys.revoke_key(key, Author.of(request.user))
    messages.success(request, _("The key %s no longer works.") % key)
    return HttpResponseRedirect(page_url, status=303)
