"""Making, withdrawing and accepting an invitation to a server."""

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.discord.objects import is_discord_id
from conditioning_admin.errors import Invalid
from conditioning_admin.models.access import Role, ServerProfile
from conditioning_admin.models.accounts import Invitation
from conditioning_admin.services import invitations
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.views.accounts import start_session
from conditioning_admin.views.pages import go_back, page_with_form, public_url


@require_POST
def invite(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    access.require_operator(request)
    if request.POST.get("role") not in Role.values:
        raise Invalid(_("“role” must be viewer or manager."))
    role = Role(request.POST["role"])
    user_disc_id = request.POST.get("user_disc_id", "").strip()
    if user_disc_id and not is_discord_id(user_disc_id):
        raise Invalid(_("A Discord id is a number of 17 to 20 digits, not a username."))
    token = invitations.invite(server_id, role, Author.of(request.user), user_disc_id)
    link = public_url(request, reverse("invitation", args=[token]))
    context = {
        "link": link,
        "role": role,
        "days": Invitation.LIFETIME.days,
        "is_local": link.partition("//")[2].startswith(("127.", "localhost", "[::1]")),
    }
    return render(request, "accounts/invited.html", context)


@require_POST
def withdraw(request: Request, server_id: str, invitation_id: int) -> HttpResponse:
    access.place(request, server_id, Need.MANAGE)
    access.require_operator(request)
    for found in Invitation.unexpired(server_disc_id=server_id, pk=invitation_id):
        invitations.withdraw(found, Author.of(request.user))
        return go_back(request, _("That invitation no longer works."))
    return go_back(request, _("That invitation was used or withdrawn already."))


@login_not_required
@sensitive_post_parameters()
@page_with_form
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    """A visitor makes a new account. Someone who is signed in adds the server to their own."""
    if (found := invitations.find(token)) is None:
        return render(request, "accounts/dead_link.html", {"is_invitation": True}, status=410)
    account, is_post = request.user, request.method == "POST"
    form: UserCreationForm[User] | None = None
    if isinstance(account, User) and is_post:
        invitations.accept(found, lambda: account)
        return redirect("server", found.server_disc_id)
    if not account.is_authenticated:
        form = UserCreationForm(request.POST if is_post else None)
        try:
            if form.is_valid():
                start_session(request, invitations.accept(found, form.save))
                return redirect("server", found.server_disc_id)
        except IntegrityError:
            form.add_error("username", _("Someone has just taken that name."))
    context = {"form": form, "invitation": found, "server_name": ServerProfile.of(found.server_disc_id).name}
    return render(request, "accounts/invitation.html", context, status=422 if form and form.errors else 200)
