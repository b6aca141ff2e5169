"""The Access page: who can open a server."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin.accounts import sharing as account_sharing
from conditioning_admin.accounts.services_operators import active_operators
from conditioning_admin.accounts.sharing import holder_of, managers_in_discord
from conditioning_admin.alerts.models import ALL_SERVERS, Webhook
from conditioning_admin.discord.objects import is_discord_id
from conditioning_admin.errors import Invalid
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.pages.responses import go_back, page_with_form, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Grant
from conditioning_admin.permissions.queries import unattended
from conditioning_admin.permissions.queries_invitations import open_invitations
from conditioning_admin.permissions.queries_sharing import holders
from conditioning_admin.playground.models import ApiKey

_ADOPTABLE: dict[str, type[Grant | ApiKey | Webhook]] = {"grant": Grant, "apikey": ApiKey, "webhook": Webhook}


class ShareForm(forms.Form):
    user_disc_id = forms.CharField()

    def clean_user_disc_id(self) -> str:
        """Also takes a mention, such as `<@80351110224678912>`."""
        text: str = self.cleaned_data["user_disc_id"].removeprefix("<@").lstrip("!").removesuffix(">")
        if not is_discord_id(text):
            raise forms.ValidationError(_("A Discord id is a number of 17 to 20 digits, not a username."))
        return text


@page_with_form
def sharing(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    if request.method != "POST":
        return render(request, "sharing/sharing.html", _context(request, ShareForm()))

    form = ShareForm(request.POST)
    if not form.is_valid():
        return render(request, "sharing/sharing.html", _context(request, form), status=422)
    if account_sharing.share(server_id, form.cleaned_data["user_disc_id"], Author.of(request.user)):
        return go_back(request, _("They can now sign in with Discord and look at this server."))
    return go_back(request, _("They have access already."))


def _context(request: Request, form: ShareForm) -> dict[str, Any]:
    server_id = request.place.discord_id
    return {
        "form": form,
        "operators": active_operators().order_by("username"),
        "discord_managers": managers_in_discord(server_id),
        "holders": holders(Grant.objects.filter(server_disc_id=server_id)),
        "unattended": unattended(server_id),
        "invitations": open_invitations(server_id),
    }


@require_POST
def revoke(request: Request, server_id: str, grant_id: int) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    found = holders(Grant.objects.filter(server_disc_id=server_id, pk=grant_id))
    if not found:
        raise Http404
    [holder] = found
    if holder.grant.needs_operator and not request.place.is_operator:
        raise PermissionDenied(_("An operator gave that access, so only an operator can take it away."))

    account_sharing.revoke(holder.grant, Author.of(request.user))
    name = holder.name or worded_name(holder_of(holder.grant))
    return go_back(request, _("%(name)s no longer has that access.") % {"name": name})


@require_POST
def adopt(request: Request, server_id: str = ALL_SERVERS) -> HttpResponse:
    if server_id == ALL_SERVERS:
        access.require_operator(request)
    else:
        access.place(request, server_id, Need.MANAGE)
    model = _ADOPTABLE.get(request.POST.get("kind", ""))
    if model is None:
        raise Invalid(_("“kind” must be grant, apikey or webhook."))
    item_id = whole_number(request.POST.get("id", ""), "id")
    item = model.objects.filter(server_disc_id=server_id, pk=item_id).first()
    if item and account_sharing.adopt(item, Author.of(request.user)):
        return go_back(request, _("Adopted. It now lasts for as long as your own access does."))
    return go_back(request, _("That no longer needs adopting."), level=messages.INFO)
