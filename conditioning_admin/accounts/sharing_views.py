"""Making, withdrawing and accepting an invitation to a server."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from conditioning_admin.accounts import services_invitations
from conditioning_admin.accounts.services import validate_name
from conditioning_admin.accounts.views_accounts import start_session
from conditioning_admin.discord.objects import is_discord_id
from conditioning_admin.errors import Invalid
from conditioning_admin.pages.forms import TextField, cleaned
from conditioning_admin.pages.responses import go_back, page_with_form, public_url
from conditioning_admin.pages.views_shown_once import page_with_secret, redirect_with_secret
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Role, ServerProfile
from conditioning_admin.permissions.models_accounts import Invitation

if TYPE_CHECKING:
    UserCreationForm = auth_forms.UserCreationForm[User]
else:
    UserCreationForm = auth_forms.UserCreationForm


class NoteForm(forms.Form):
    note = TextField(required=False, max_length=100)


class NewAccountForm(UserCreationForm):
    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        validate_name(name)
        return name


@page_with_form
def invite(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    access.require_operator(request)
    if request.method != "POST":
        return page_with_secret(request, lambda token: _link_page(request, token))
    if request.POST.get("role") not in Role.values:
        raise Invalid(_("“role” must be viewer or manager."))
    role = Role(request.POST["role"])
    user_disc_id = request.POST.get("user_disc_id", "").strip()
    if user_disc_id and not is_discord_id(user_disc_id):
        raise Invalid(_("A Discord id is a number of 17 to 20 digits, not a username."))
    note = cleaned(NoteForm(request.POST))["note"]

    token = services_invitations.invite(server_id, role, Author.of(request.user), user_disc_id, note)
    return redirect_with_secret(request, token)


def _link_page(request: Request, token: str) -> HttpResponse:
    made = services_invitations.find(token)
    if made is None:
        return redirect("sharing", request.place.discord_id)
    link = public_url(request, reverse("invitation", args=[token]))
    context = {
        "link": link,
        "invitation": made,
        "days": Invitation.LIFETIME.days,
        "is_local": _opens_only_on_this_computer(link),
    }
    return render(request, "accounts/invited.html", context)


def _opens_only_on_this_computer(link: str) -> bool:
    host = urlsplit(link).hostname or ""
    return host in ("localhost", "::1") or host.startswith("127.")


@require_POST
def withdraw(request: Request, server_id: str, invitation_id: int) -> HttpResponse:
    access.place(request, server_id, Need.MANAGE)
    access.require_operator(request)
    found = Invitation.unexpired(server_disc_id=server_id, pk=invitation_id).first()
    if found is None:
        return go_back(request, _("That invitation was used or withdrawn already."))
    services_invitations.withdraw(found, Author.of(request.user))
    return go_back(request, _("That invitation no longer works."))


@login_not_required
@sensitive_post_parameters()
@page_with_form
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    """A visitor makes a new account. Someone who is signed in adds the server to their own."""
    found = services_invitations.find(token)
    if found is None:
        return render(request, "accounts/dead_link.html", {"is_invitation": True}, status=410)
    account = request.user
    if not isinstance(account, User):
        return _accept_as_new_account(request, found)
    if request.method != "POST":
        return _invitation_page(request, found, form=None)
    services_invitations.accept(found, lambda: account)
    return redirect("server", found.server_disc_id)


def _accept_as_new_account(request: HttpRequest, found: Invitation) -> HttpResponse:
    if request.method != "POST":
        return _invitation_page(request, found, NewAccountForm())
    form = NewAccountForm(request.POST)
    with transaction.atomic():
        if not form.is_valid():
            return _invitation_page(request, found, form, status=422)
        account = services_invitations.accept(found, form.save)
    start_session(request, account)
    return redirect("server", found.server_disc_id)


def _invitation_page(
    request: HttpRequest, found: Invitation, form: NewAccountForm | None, status: int = 200
) -> HttpResponse:
    context = {"form": form, "invitation": found, "server_name": ServerProfile.of(found.server_disc_id).name}
    return render(request, "accounts/invitation.html", context, status=status)
