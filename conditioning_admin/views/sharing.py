"""The Access page: who can open a server."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.discord.objects import is_discord_id
from conditioning_admin.log_lines import worded_name
from conditioning_admin.models.access import Grant, Identity, Role
from conditioning_admin.queries.alerts import live_webhooks
from conditioning_admin.queries.invitations import open_invitations
from conditioning_admin.queries.sharing import holders
from conditioning_admin.services import sharing as services
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.operators import active_operators
from conditioning_admin.views.pages import go_back, page_with_form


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
    own_identity = Identity.objects.filter(account=request.user, signs_in=True)
    if form.is_valid() and own_identity.filter(user_disc_id=form.cleaned_data["user_disc_id"]).exists():
        # A grant to themselves would outlast their rights in Discord.
        form.add_error("user_disc_id", _("That is your own id."))
    if form.errors:
        return render(request, "sharing/sharing.html", _context(request, form), status=422)
    if services.share(server_id, form.cleaned_data["user_disc_id"], Author.of(request.user)):
        return go_back(request, _("They can now sign in with Discord and look at this server."))
    return go_back(request, _("They have access already."))


def _context(request: Request, form: ShareForm) -> dict[str, Any]:
    server_id = request.place.discord_id
    listed = []
    for holder in holders(Grant.objects.filter(server_disc_id=server_id)):
        may_revoke = request.place.level >= services.level_to_revoke(holder.grant)
        listed.append((holder, may_revoke))
    return {
        "form": form,
        "operators": active_operators().order_by("username"),
        "discord_managers": services.managers_in_discord(server_id),
        "holders": listed,
        "invitations": open_invitations(server_id),
    }


@require_POST
def revoke(request: Request, server_id: str, grant_id: int) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    found = holders(Grant.objects.filter(server_disc_id=server_id, pk=grant_id))
    if not found:
        raise Http404
    [holder] = found
    if request.place.level < services.level_to_revoke(holder.grant):
        raise PermissionDenied(_("An operator gave that access, so only an operator can take it away."))

    name = holder.name or worded_name(services.holder_of(holder.grant))
    level = messages.SUCCESS
    if holder.keys and request.POST.get("keys") == "revoke":
        count = len(services.revoke_with_keys(holder.grant, Author.of(request.user)))
        message = ngettext(
            "%(name)s no longer has that access, and %(count)d key of theirs is revoked.",
            "%(name)s no longer has that access, and %(count)d keys of theirs are revoked.",
            count,
        ) % {"name": name, "count": count}
    else:
        services.revoke(holder.grant, Author.of(request.user))
        message = _("%(name)s no longer has that access.") % {"name": name}
        if holder.keys:
            level = messages.WARNING
            message = ngettext(
                "%(name)s no longer has that access, but %(count)d key that they made still works.",
                "%(name)s no longer has that access, but %(count)d keys that they made still work.",
                len(holder.keys),
            ) % {"name": name, "count": len(holder.keys)}

    # A manager, or a key of theirs, may have pointed the webhook at any channel.
    if holder.grant.role == Role.MANAGER and live_webhooks().filter(server_disc_id=server_id).exists():
        level = messages.WARNING
        message += " " + _("Alerts still go to the same webhook. If they can read its channel, replace it.")
    return go_back(request, message, level=level)
