"""Who has access to a server."""

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Place, Request
from conditioning_admin.discord.objects import is_discord_id
from conditioning_admin.models.access import Grant, Identity, Role
from conditioning_admin.queries.invitations import open_invitations
from conditioning_admin.services import sharing as services
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.discord.permissions import managers_seen
from conditioning_admin.views.pages import go_back, page_with_form


class ShareForm(forms.Form):
    user_disc_id = forms.CharField()

    def clean_user_disc_id(self) -> str:
        text: str = self.cleaned_data["user_disc_id"].removeprefix("<@").lstrip("!").removesuffix(">")
        if not is_discord_id(text):
            raise forms.ValidationError(_("A Discord id is a number of 17 to 20 digits, not a username."))
        return text


@page_with_form
def sharing(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    form = ShareForm(request.POST if request.method == "POST" else None)
    own = Identity.objects.filter(account=request.user, signs_in=True)
    # It would outlast their rights in Discord.
    if form.is_valid() and own.filter(user_disc_id=form.cleaned_data["user_disc_id"]).exists():
        form.add_error("user_disc_id", _("That is your own id."))
    if form.is_valid():
        if services.share(server_id, form.cleaned_data["user_disc_id"], Author.of(request.user)):
            return go_back(request, _("They can now sign in with Discord and look at this server."))
        return go_back(request, _("They have access already."))
    grants = Grant.objects.filter(server_disc_id=server_id).select_related("account").order_by("role", "pk")
    context = {
        "form": form,
        "invitations": open_invitations(server_id),
        "operators": User.objects.filter(is_superuser=True, is_active=True).order_by("username"),
        "discord_managers": managers_seen(server_id),
        "grants": [(grant, services.holder_of(grant), _may_revoke(request.place, grant)) for grant in grants],
    }
    return render(request, "sharing/sharing.html", context, status=422 if form.errors else 200)


@require_POST
def revoke(request: Request, server_id: str, grant_id: int) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    grant = get_object_or_404(Grant, server_disc_id=server_id, pk=grant_id)
    if not _may_revoke(request.place, grant):
        raise PermissionDenied(_("An operator gave that access, so only an operator can take it away."))
    services.revoke(grant, Author.of(request.user))
    return go_back(request, _("%s no longer has that access.") % services.holder_of(grant))


def _may_revoke(place: Place, grant: Grant) -> bool:
    return place.is_operator or (grant.role == Role.VIEWER and bool(grant.user_disc_id))
